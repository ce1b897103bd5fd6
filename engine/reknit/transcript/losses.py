"""A lost turn as a person sees it, for the statistics and the notices."""

from reknit.core.interface.notes import Decision


def is_users_wish(verdict: Decision) -> bool:
    return verdict.facts.get("end") == "given_up"


def why_not_retried(verdict: Decision) -> str:
    if is_users_wish(verdict):
        return "you gave up"
    vetoes = [each.reason.partition(": ")[2] for each in verdict.skipped if each.vetoed]
    return vetoes[-1] if vetoes else "no rule retries it"
