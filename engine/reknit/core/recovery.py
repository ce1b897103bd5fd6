"""The end of an attempt: classify it, remint if need be, and pick an action."""

from reknit.core import conversation, endings, tools
from reknit.core.commands import Commit
from reknit.core.context import Attempt, Cause, Context
from reknit.core.events import Ended, Failure, Piece
from reknit.core.judge import Inquiry, decide
from reknit.core.notes import Fault
from reknit.core.seeds import fraction
from reknit.core.vetoes import invariant_veto, policy_veto
from reknit.policy.compiled import Rules
from reknit.policy.facts import Value
from reknit.policy.rules import Action, RecoverRule
from reknit.policy.units import show_duration

# After a finish reason these lose nothing that matters, so the answer stands.
_HARMLESS_AFTER_FINISH = (
    "eof",
    "reset",
    "idle_timeout",
    "progress_timeout",
    "transport_timeout",
    "tool_timeout",
    "shutdown",
)
_SILENCES = ("headers_timeout", "idle_timeout", "progress_timeout")
_MAX_DOUBLINGS = 32


def end_attempt(context: Context, attempt: Attempt, ended: Ended) -> None:
    endings.close_attempt(context)
    end = ended.end
    if end == "finished" or end in _HARMLESS_AFTER_FINISH:
        end = "finished" if attempt.finish else "eof" if end == "finished" else end
    if context.response is None:
        _lose_held_run(context, "eof" if end == "finished" else end, ended.failure)
        return
    if end == "finished" and attempt.splice and not attempt.splice.joined:
        rest = attempt.splice.flush()
        endings.deliver(context, context.gate.offer(Piece("text", rest)) if rest else [])
        end = "restarted" if attempt.splice.restarted else end
    silence = _count_stall(context, attempt, end)
    failure = ended.failure or Failure()
    own = _attempt_facts(context, attempt, end, failure, ended.unsent)
    facts = context.facts | own
    is_whole = end == "finished" and _is_whole(context, attempt)
    if attempt.finish and is_whole and not any(context.policy.classify.matching(facts)):
        endings.accept(context, attempt, attempt.finish, facts)
        return
    inquiry = Inquiry(context.policy.classify, facts)
    rule = inquiry.next_match()
    own["class"] = fault_class = rule.class_ if rule else "unclassified"
    status = failure.status if failure.status and 400 <= failure.status < 600 else rule and rule.http_status
    cause = Cause(own, failure, status or None, ended.payload)
    context.out += [
        Fault(attempt.number, fault_class, end, endings.describe(cause), silence),
        inquiry.decision(fault_class),
    ]
    _recover(context, attempt, cause)


def _is_whole(context: Context, attempt: Attempt) -> bool:
    calls = context.open_calls()
    if context.caller.request.duplex:
        return all(call.stage == "row" for call in calls)
    return attempt.finish in ("limit", "filter", "refusal") or all(call.stage == "ready" for call in calls)


def _lose_held_run(context: Context, end: str, failure: Failure | None) -> None:
    """Nobody is waiting, so the loss is judged when the host comes back."""
    run = context.turn.run
    assert run is not None
    run.end, run.failure = end, failure
    endings.settle(context, "abandoned", context.facts | {"end": end})
    context.out.append(Commit(context.state))


def _count_stall(context: Context, attempt: Attempt, end: str) -> int:
    turn = context.turn
    if attempt.checkpointed:
        turn.fruitless = 0
    elif attempt.mode == "resume" and not attempt.released:
        turn.fruitless += 1
    if end not in _SILENCES:
        turn.stalled = 0
        return 0
    silence = context.now - (attempt.last_byte if end == "idle_timeout" else attempt.last_progress)
    turn.stalled += silence
    return silence


def _attempt_facts(context: Context, attempt: Attempt, end: str, failure: Failure, unsent: int) -> dict[str, Value]:
    assert context.response is not None
    turn, calls = context.turn, context.open_calls()
    facts: dict[str, Value] = {
        "attempt.number": turn.attempts,
        "attempt.mode": attempt.mode,
        "end": end,
        "finish": attempt.finish,
        "http.status": attempt.status,
        "error.status": failure.status,
        "error.type": failure.type,
        "error.code": failure.code,
        "error.reason": failure.reason,
        "error.names": tuple(dict.fromkeys(filter(None, (failure.type, failure.code, failure.reason)))) or None,
        "error.message": failure.message or None,
        "error.retryable": failure.retryable,
        "retry_after": failure.retry_after,
        "headers.sent": context.response.headers_sent,
        "output.delivered": context.gate.delivered,
        "output.produced": attempt.produced,
        "output.answer": attempt.answered or bool(context.gate.text),
        "tools.open": len(calls),
        "tools.started": sum(call.stage != "row" for call in calls),
        "tools.cut": sum(call.stage == "started" for call in calls),
        "tools.released": attempt.released,
        "tools.unanswered": len(context.unanswered_calls()),
        "tools.stopped": turn.stopped,
        "barriers": tuple(turn.barriers) or None,
        "checkpoint.eligible": turn.checkpoint is not None,
        "upload.ambiguous": attempt.unwritten > unsent,
        "resumes.fruitless": turn.fruitless,
        "stall.duration": turn.stalled,
        "route.fallbacks": max(0, context.caller.request.fallbacks - turn.target),
        "load.retrying": context.load.retrying if context.load else 0,
        "load.retrying_percent": 100 * context.load.retrying // max(1, context.load.active) if context.load else 0,
    }
    return {name: value for name, value in facts.items() if value is not None}


def _recover(context: Context, attempt: Attempt, cause: Cause) -> None:
    assert context.response is not None
    response, turn = context.response, context.turn
    over_limit = _remint(context, cause)
    facts = context.facts | cause.facts | {"budget.spent": False}
    for guard in context.policy.guards.matching(facts):
        decide(
            Rules("guards", (guard,)), facts, lambda _: "guard", context.out, f"forbids {', '.join(guard.rule.forbids)}"
        )
    inquiry = Inquiry(context.policy.recover, facts)
    rule, action = _choose(context, attempt, inquiry, facts, over_limit)
    cause.facts["budget.spent"] = facts["budget.spent"]
    # A continuation is our own request, so its failure must not hide the fault that the host suffered.
    if attempt.mode != "continue" or response.first_cause is None:
        response.first_cause = cause
    told = response.first_cause
    told.facts["budget.spent"] = facts["budget.spent"]
    if rule is None or action == "fail":
        context.out.append(inquiry.decision("fail"))
        endings.signal(context, "final", told, rule.id if rule else None)
        return
    wait, detail = _spend(context, attempt, rule, action, cause.failure)
    turn.not_before = context.now + wait
    context.out.append(inquiry.decision(action, detail, wait))
    if action == "host_retry":
        endings.signal(context, "retry", told, rule.id)
        return
    tools.discard_unreleased(context)
    if action in ("rebuild", "failover") and context.caller.request.duplex and not cause.facts["reminted"]:
        conversation.mint(context)
    turn.target += action == "failover"
    response.next_mode, turn.run, turn.outcome_at = action, None, context.now
    context.out.append(Commit(context.state))


def _remint(context: Context, cause: Cause) -> str | None:
    """Replace a poisoned conversation. Returns why nothing may be retried, if a limit is passed."""
    inquiry = Inquiry(context.policy.remint, context.facts | cause.facts)
    rule = inquiry.next_match() if context.caller.request.duplex else None
    cause.facts["reminted"] = rule is not None
    if rule is None:
        return None
    count = context.state.remints[rule.id] = context.state.remints.get(rule.id, 0) + 1
    conversation.mint(context)
    context.out.append(inquiry.decision("remint", f"{count} in a row, limit {rule.limit}"))
    return (
        f"`{rule.id}` has passed its limit of {rule.limit}" if rule.limit is not None and count > rule.limit else None
    )


def _choose(
    context: Context, attempt: Attempt, inquiry: Inquiry[RecoverRule], facts: dict[str, Value], over_limit: str | None
) -> tuple[RecoverRule | None, Action]:
    while rule := inquiry.next_match():
        for action in rule.do:
            if action == "fail":
                return rule, action
            reason = invariant_veto(context, attempt, action) or policy_veto(context, action, facts) or over_limit
            if reason is None and rule.budget:
                limit = context.settings.budgets.limit(rule.budget)
                if limit is not None and context.turn.spent.get(rule.budget, 0) >= limit:
                    reason, facts["budget.spent"] = f"the `{rule.budget}` budget of {limit} is spent", True
            if reason is None:
                return rule, action
            inquiry.veto(f"{action}: {reason}")
    return None, "fail"


def _spend(context: Context, attempt: Attempt, rule: RecoverRule, action: Action, failure: Failure) -> tuple[int, str]:
    backoff, spent = context.settings.backoff, context.turn.spent
    account = rule.budget or f"rule:{rule.id}"  # an uncounted rule still backs off
    count = spent[account] = spent.get(account, 0) + 1
    wait = min(backoff.initial << min(count - 1, _MAX_DOUBLINGS), backoff.max)
    wait += round(wait * backoff.jitter * fraction(context.caller.request.seed, attempt.number))
    if action == "failover":
        wait = 0  # the next upstream has done nothing to back off from
    elif action != "host_retry":  # a host is given the Retry-After to obey for itself
        wait = max(wait, failure.retry_after or 0)
    limit = context.settings.budgets.limit(rule.budget) if rule.budget else None
    paid = f", {rule.budget} {count}/{'∞' if limit is None else limit}" if rule.budget else ""
    return wait, f"in {show_duration(wait)}{paid}"
