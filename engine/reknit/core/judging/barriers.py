"""Raises and lifts barriers, as the policy's `barriers` rules say."""

from reknit.core.context import Context
from reknit.core.judging.decisions import decide


def note_activity(context: Context, kind: str, name: str = "") -> None:
    facts = context.facts | {"activity": kind, "activity.name": name}
    first = next(context.policy.barriers.matching(facts), None)
    if first and first.rule.id not in context.turn.barriers:
        decide(context.policy.barriers, facts, lambda _: "barrier", context.out, f"{kind} {name}".strip())
        context.turn.barriers.append(first.rule.id)


def lift_barriers(context: Context, cause: str) -> None:
    lifted = {entry.rule.id for entry in context.policy.barriers if cause in entry.rule.until}
    context.turn.barriers = [name for name in context.turn.barriers if name not in lifted]
