"""Why an action may not be taken: first the invariants, which no policy can lift, then the policy's own limits."""

from reknit.core.context import Attempt, Context
from reknit.policy.facts import Facts
from reknit.policy.rules import Action

_SEEN = "the host has seen output, and a fresh answer is never appended to it"


def invariant_veto(context: Context, attempt: Attempt, action: Action) -> str | None:
    request, gate = context.caller.request, context.gate
    if context.is_stopping and action != "host_retry":
        return "Reknit is shutting down"
    if action in ("resume", "rebuild") and not request.duplex:
        return "this upstream keeps no conversation"
    if action in ("resend", "rebuild", "failover") and gate.delivered:
        return _SEEN
    if action in ("resend", "rebuild", "failover", "host_retry") and context.unanswered_calls():
        return "a released call has no result, so it could run twice"
    if action == "resend" and attempt.released:
        return "this attempt released calls, which could run twice"
    if action == "failover" and context.turn.target >= request.fallbacks:
        return "the route has no further upstream"
    if action == "resume":
        if context.turn.checkpoint is None:
            return "there is no eligible checkpoint"
        return _SEEN if gate.delivered and gate.output_since_checkpoint else None
    if action == "continue":
        if request.duplex:
            return "this upstream resumes instead"
        return None if gate.last_output == "text" and gate.continuable else "only delivered plain text can be continued"
    return None


def policy_veto(context: Context, action: Action, facts: Facts) -> str | None:
    for barrier in context.policy.barriers:
        if barrier.rule.id in context.turn.barriers and action in barrier.rule.forbids:
            return f"the barrier `{barrier.rule.id}` stands"
    for guard in context.policy.guards.matching(facts):
        if action in guard.rule.forbids:
            return f"the guard `{guard.rule.id}` holds"
    return None
