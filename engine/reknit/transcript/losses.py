"""A lost turn as a person sees it, for the statistics and the notices."""

from reknit.core.notes import Decision
from reknit.core.state import Turn

_SOON = 60_000  # ms; the agents' own back-offs are shorter


def why_not_retried(verdict: Decision) -> str:
    vetoes = [each.reason.partition(": ")[2] for each in verdict.skipped if each.vetoed]
    return vetoes[-1] if vetoes else "no rule retries it"


def repeats_refusal(before: Turn, after: Turn, host: str) -> bool:
    """Agents retry some errors that were relayed as they came, such as a 401. To the core each try is a new turn.

    That is right for budgets, but to a person it is one failure.
    """
    was_relayed = before.outcome == "final" and before.verdict is None
    is_soon = (after.step_began or 0) - before.outcome_at <= _SOON
    return was_relayed and is_soon and after.exact == before.exact and host != "unknown"
