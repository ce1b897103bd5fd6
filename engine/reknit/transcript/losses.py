"""A lost turn as a person sees it, for the statistics and the notices."""

from reknit.core.interface.notes import Decision, Skipped
from reknit.core.recovery import IDLE_EDITS


def is_users_wish(verdict: Decision) -> bool:
    return verdict.facts.get("end") == "given_up"


def why_not_retried(verdict: Decision) -> str:
    if is_users_wish(verdict):
        return "you gave up"
    return what_stopped_a_retry(verdict) or "no rule retries it"


def what_stopped_a_retry(verdict: Decision) -> str:
    """Empty if no rule tried one."""
    if vetoes := [each.reason.partition(": ")[2] for each in verdict.skipped if is_real_veto(each)]:
        return vetoes[-1]
    return "no rule found anything to mend" if any(each.vetoed for each in verdict.skipped) else ""


def is_real_veto(skipped: Skipped) -> bool:
    """Many rules try their edits on any refusal, so it is no news when one finds nothing to change."""
    return skipped.vetoed and IDLE_EDITS not in skipped.reason
