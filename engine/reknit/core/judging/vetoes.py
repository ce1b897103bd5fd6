"""Why an action may not be taken: first the invariants, which no policy can lift, then the policy's own limits."""

from reknit.core.context import Context
from reknit.policy.actions import ACTIONS
from reknit.policy.facts import Facts


def invariant_veto(action: str, facts: Facts) -> str | None:
    holding = (veto for veto in ACTIONS[action].vetoes if veto.condition.failing_clause(facts) is None)
    return next((veto.reason for veto in holding), None)


def policy_veto(context: Context, action: str, facts: Facts) -> str | None:
    for barrier in context.policy.barriers:
        if barrier.rule.id in context.turn.barriers and action in barrier.rule.forbidden:
            return f"the barrier `{barrier.rule.id}` stands"
    for guard in context.policy.guards.matching(facts):
        if action in guard.rule.forbidden:
            return f"the guard `{guard.rule.id}` holds"
    return None
