"""The end of an attempt: classify it, remint if need be, and pick an action."""

from dataclasses import replace

from reknit.core import conversation, endings, tools
from reknit.core.attempt_facts import attempt_facts
from reknit.core.commands import Commit
from reknit.core.context import Attempt, Cause, Context, Response
from reknit.core.decisions import RuleWalk, decide
from reknit.core.digests import fraction
from reknit.core.events import Ended, Failure, Piece
from reknit.core.notes import Fault
from reknit.core.signals import describe
from reknit.core.vetoes import invariant_veto, policy_veto
from reknit.policy.actions import ACTIONS
from reknit.policy.compiled import Rules
from reknit.policy.facts import Value
from reknit.policy.rules import RecoverRule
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
NOT_JOINED = "the continuation cannot be told from a repeat of the delivered text"


def end_attempt(context: Context, attempt: Attempt, ended: Ended) -> None:
    endings.close_attempt(context)
    ended = attempt.failing or ended
    if ended.end == "finished" or ended.end in _HARMLESS_AFTER_FINISH:
        ended = replace(ended, end="finished" if attempt.finish else "eof" if ended.end == "finished" else ended.end)
    if context.response is None:
        _lose_held_run(context, "eof" if ended.end == "finished" else ended.end, ended.failure)
        return
    if ended.end == "finished" and (lack := _lack_of_continuation(context, context.response, attempt)):
        ended = Ended("restarted", Failure(lack))
    silence = _count_stall(context, attempt, ended.end)
    is_whole = ended.end == "finished" and _is_whole(context, attempt)
    own = attempt_facts(context, attempt, ended, is_whole=is_whole)
    facts = context.facts | own
    if is_whole and not any(context.policy.classify.matching(facts)):
        endings.accept(context, attempt, facts)
        return
    walk = RuleWalk(context.policy.classify, facts)
    rule, failure = walk.next_match(), ended.failure or Failure()
    own["class"] = fault_class = rule.class_ if rule else "unclassified"
    status = failure.status if failure.status and 400 <= failure.status < 600 else rule and rule.http_status
    cause = Cause(own, failure, status or None, ended.payload)
    context.out += [
        Fault(attempt.number, fault_class, ended.end, describe(cause), silence),
        walk.decision(fault_class),
    ]
    _recover(context, context.response, attempt, cause)


def _lack_of_continuation(context: Context, response: Response, attempt: Attempt) -> str | None:
    """A continuation that has finished makes the answer whole only if it supplies what was cut."""
    if (splice := attempt.splice) is None:
        return None
    rest = splice.flush()
    endings.deliver(context, context.gate.offer(Piece("text", rest)) if rest else [])
    if splice.failed:
        return NOT_JOINED
    if attempt.finish in endings.CUT_SHORT:
        return None  # the host is told that it is not whole
    made = [call.name for call in context.open_calls()]
    if len(made) < len(response.owed_calls) or not set(response.owed_calls) <= {"", *made}:
        return "the continuation did not make the call that was cut"
    return None if made or splice.added else "the continuation added nothing"


def _is_whole(context: Context, attempt: Attempt) -> bool:
    calls = context.open_calls()
    if context.upstream.waits_for_results:
        return all(call.stage == "row" for call in calls)
    return attempt.finish in endings.CUT_SHORT or all(call.stage == "ready" for call in calls)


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


def _recover(context: Context, response: Response, attempt: Attempt, cause: Cause) -> None:
    over_limit = _remint(context, cause)
    facts = context.facts | cause.facts | {"budget.spent": False}
    for guard in context.policy.guards.matching(facts):
        decide(
            Rules("guards", (guard,)), facts, lambda _: "guard", context.out, f"forbids {', '.join(guard.rule.forbids)}"
        )
    walk = RuleWalk(context.policy.recover, facts)
    rule, action = _choose(context, response, walk, facts, over_limit)
    told = response.first_cause = _cause_to_tell(attempt, response.first_cause, cause)
    cause.facts["budget.spent"] = told.facts["budget.spent"] = facts["budget.spent"]
    if rule is None or ACTIONS[action].tried_again_by is None:
        context.out.append(walk.decision(action))
        if action == "pass":
            endings.pass_on(context, attempt, told)
        else:
            endings.signal(context, "final", told, rule.id if rule else None)
        return
    wait, detail = _spend(context, attempt, rule, action, cause.failure)
    context.turn.not_before = context.now + wait
    context.out.append(walk.decision(action, detail, wait))
    if ACTIONS[action].tried_again_by == "host":
        endings.signal(context, "retry", told, rule.id)
    else:
        _plan_attempt(context, response, rule, action, is_reminted=bool(cause.facts["reminted"]))


def _cause_to_tell(attempt: Attempt, first: Cause | None, latest: Cause) -> Cause:
    """A request that we made up is not the host's, so its failure must not hide the fault that the host suffered."""
    if first and (attempt.mode == "continue" or (attempt.mode == "amend" and latest.status == first.status)):
        return first
    return latest


def _plan_attempt(context: Context, response: Response, rule: RecoverRule, action: str, *, is_reminted: bool) -> None:
    turn = context.turn
    if action == "amend":
        response.mends |= _new_mends(context, response, rule)
    elif action == "continue":
        response.method = rule.method or response.method
        response.owed_calls = max(response.owed_calls, [call.name for call in context.open_calls()], key=len)
    tools.discard_unreleased(context)
    if action == "rebuild" and not is_reminted:
        conversation.mint(context)
    turn.target += action == "failover"
    response.next_mode, turn.run, turn.outcome_at = action, None, context.now
    context.out.append(Commit(context.state))


def _new_mends(context: Context, response: Response, rule: RecoverRule) -> dict[str, str]:
    left = set(context.caller.request.defects) - response.repairs.keys() - response.mends.keys()
    return {defect: repair for edit in rule.edits for defect, repair in edit.repairs.items() if defect in left}


def _remint(context: Context, cause: Cause) -> str | None:
    """Replace a poisoned conversation. Returns why nothing may be retried, if a limit is passed."""
    walk = RuleWalk(context.policy.remint, context.facts | cause.facts)
    rule = walk.next_match() if context.upstream.keeps_conversation else None
    cause.facts["reminted"] = rule is not None
    if rule is None:
        return None
    count = context.state.remints[rule.id] = context.state.remints.get(rule.id, 0) + 1
    conversation.mint(context)
    context.out.append(walk.decision("remint", f"{count} in a row, limit {rule.limit}"))
    return (
        f"`{rule.id}` has passed its limit of {rule.limit}" if rule.limit is not None and count > rule.limit else None
    )


def _choose(
    context: Context, response: Response, walk: RuleWalk[RecoverRule], facts: dict[str, Value], over_limit: str | None
) -> tuple[RecoverRule | None, str]:
    while rule := walk.next_match():
        for action in rule.do:
            if action == "fail":
                return rule, action
            reason = invariant_veto(action, facts) or policy_veto(context, action, facts)
            if reason is None and ACTIONS[action].takes("edits") and not _new_mends(context, response, rule):
                reason = "its edits change nothing"
            if reason is None and ACTIONS[action].tried_again_by:
                reason = over_limit or _spent_budget(context, rule, facts)
            if reason is None:
                return rule, action
            walk.veto(f"{action}: {reason}")
    return None, "fail"


def _spent_budget(context: Context, rule: RecoverRule, facts: dict[str, Value]) -> str | None:
    limit = context.settings.budgets.limit(rule.budget) if rule.budget else None
    if rule.budget is None or limit is None or context.turn.spent.get(rule.budget, 0) < limit:
        return None
    facts["budget.spent"] = True
    return f"the `{rule.budget}` budget of {limit} is spent"


def _spend(context: Context, attempt: Attempt, rule: RecoverRule, action: str, failure: Failure) -> tuple[int, str]:
    backoff, spent = context.settings.backoff, context.turn.spent
    account = rule.budget or f"rule:{rule.id}"  # an uncounted rule still backs off
    count = spent[account] = spent.get(account, 0) + 1
    wait = min(backoff.initial << min(count - 1, _MAX_DOUBLINGS), backoff.max)
    wait += round(wait * backoff.jitter * fraction(context.caller.request.seed, attempt.number))
    wait = wait if rule.wait is None else rule.wait
    if not ACTIONS[action].waits:
        wait = 0
    elif ACTIONS[action].tried_again_by == "reknit":  # a host is given the Retry-After to obey for itself
        wait = max(wait, failure.retry_after or 0)
    limit = context.settings.budgets.limit(rule.budget) if rule.budget else None
    paid = f", {rule.budget} {count}/{'∞' if limit is None else limit}" if rule.budget else ""
    return wait, f"in {show_duration(wait)}{paid}"
