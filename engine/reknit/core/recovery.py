"""The end of an attempt: classify it, remint if need be, and pick an action."""

from dataclasses import dataclass, field, replace

from reknit.core import endings
from reknit.core.answer import tools
from reknit.core.context import Attempt, Cause, Context, Response
from reknit.core.digests import gist
from reknit.core.interface.commands import Commit
from reknit.core.interface.events import Ended, Failure, Piece
from reknit.core.interface.notes import Decision, Fault
from reknit.core.interface.plan import Mend
from reknit.core.judging import costs
from reknit.core.judging.attempt_facts import attempt_facts, output_facts
from reknit.core.judging.decisions import RuleWalk, decide
from reknit.core.judging.signals import describe
from reknit.core.judging.vetoes import invariant_veto, policy_veto
from reknit.core.sending import conversation, mending, route
from reknit.core.state import Turn
from reknit.policy.actions import ACTIONS
from reknit.policy.compiled import Rules
from reknit.policy.facts import Value
from reknit.policy.rules import RecoverRule
from reknit.policy.settings import fill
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
IDLE_EDITS = "its edits change nothing"
NOT_JOINED = "the continuation cannot be told from a repeat of the delivered text"


@dataclass(slots=True)
class _Choice:
    rule: RecoverRule
    action: str
    wait: int
    mends: list[Mend] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def end_attempt(context: Context, attempt: Attempt, ended: Ended) -> None:
    endings.close_attempt(context)
    if attempt.failing and ended.end != "given_up":
        ended = attempt.failing
    if ended.end == "finished" or ended.end in _HARMLESS_AFTER_FINISH:
        ended = replace(ended, end="finished" if attempt.finish else "eof" if ended.end == "finished" else ended.end)
    if context.response is None:
        _lose_held_run(context, "eof" if ended.end == "finished" else ended.end, ended.failure)
        return
    if ended.end == "finished" and not context.upstream.waits_for_results:
        tools.note_limit(context, attempt)
        if lack := _lack_of_continuation(context, context.response, attempt) or _lack_of_redo(context, attempt):
            ended = Ended("restarted", Failure(lack))
    _count_complaint(context.turn, ended)
    silence = _count_stall(context, attempt, ended.end)
    is_whole = ended.end == "finished" and _is_whole(context, attempt)
    own = attempt_facts(context, attempt, ended, is_whole=is_whole)
    facts = context.facts | own
    if is_whole and not any(context.policy.classify.matching(facts)):
        endings.accept(context, attempt, facts)
        return
    _recover(context, attempt, *_classify(context, ended, own), silence)


def _classify(context: Context, ended: Ended, own: dict[str, Value]) -> tuple[Cause, Decision]:
    walk = RuleWalk(context.policy.classify, context.facts | own)
    rule, failure = walk.next_match(), ended.failure or Failure()
    own["class"] = rule.class_ if rule else "unclassified"
    status = failure.status if failure.status and 400 <= failure.status < 600 else rule and rule.http_status
    return Cause(own, failure, status or None, ended.payload), walk.decision(str(own["class"]))


def objection_to_retry(context: Context) -> str | None:
    """A person may skip any wait, but ends an attempt only if the policy would then try again."""
    response, attempt = context.response, context.attempt
    if response is None:
        return "no request is under way"
    if response.blocked_since is not None:
        return "the host has stopped reading"
    if attempt is None:
        return None
    if attempt.is_lingering:
        return "the answer is ending"
    return _why_no_retry(context, attempt, _as_timed_out(context, attempt)[0])


def end_silence(context: Context, attempt: Attempt) -> None:
    cause, classified = _as_timed_out(context, attempt)
    endings.close_attempt(context)
    _recover(context, attempt, cause, classified, context.now - attempt.last_progress, at_once=True)


def _as_timed_out(context: Context, attempt: Attempt) -> tuple[Cause, Decision]:
    """A silence that a person ends is judged as if its deadline had come, so every barrier and guard on that holds."""
    end = "headers_timeout" if context.upstream_streams and attempt.status is None else "progress_timeout"
    ended = Ended(end, Failure("the user brought the timeout forward"))  # some hosts retry only what names a timeout
    return _classify(context, ended, attempt_facts(context, attempt, ended, is_whole=False))


def watch(context: Context, attempt: Attempt) -> None:
    """Judge the output so far, and end the attempt if a `watch` rule objects to it."""
    walk = RuleWalk(context.policy.watch, context.facts | output_facts(context, attempt))
    while context.response and (rule := walk.next_match()):
        failure = Failure(f"the rule `{rule.id}` stopped the answer")
        own = attempt_facts(context, attempt, Ended("watched", failure), is_whole=False) | {"class": rule.class_}
        cause = Cause(own, failure, None)
        if not rule.only_to_retry or _why_no_retry(context, attempt, cause) is None:
            endings.close_attempt(context)
            _recover(context, attempt, cause, walk.decision(rule.class_))
            return


def _why_no_retry(context: Context, attempt: Attempt, cause: Cause) -> str | None:
    facts = context.facts | cause.facts | route.route_facts(context, cause) | {"reminted": False, "budget.spent": False}
    walk = RuleWalk(context.policy.recover, facts)
    choice = _choose(context, attempt, cause, walk, facts, None)
    if choice and ACTIONS[choice.action].tried_again_by:
        return None
    vetoes = [each.reason.partition(": ")[2] for each in walk.decision("fail").skipped if each.vetoed]
    return vetoes[-1] if vetoes else "the policy has no retry for it"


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


def _lack_of_redo(context: Context, attempt: Attempt) -> str | None:
    has_spoken = attempt.answered and attempt.adds != ("call",)
    is_lacking = attempt.mode == "redo" and not context.open_calls() and not has_spoken
    return "the model did not make the call again" if is_lacking else None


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


def _count_complaint(turn: Turn, ended: Ended) -> None:
    failure = ended.failure if ended.end == "error" else None
    complaint = gist(failure.status, failure.message) if failure else ""
    turn.complaints = turn.complaints * (complaint == turn.complaint) + bool(complaint)
    turn.complaint = complaint


def _count_stall(context: Context, attempt: Attempt, end: str) -> int:
    turn = context.turn
    if attempt.checkpointed:
        turn.fruitless = 0
    elif attempt.mode == "resume" and not attempt.released and end != "unreachable":
        turn.fruitless += 1
    if end not in _SILENCES:
        turn.stalled = 0
        return 0
    silence = context.now - (attempt.last_byte if end == "idle_timeout" else attempt.last_progress)
    turn.stalled += silence
    return silence


def _recover(
    context: Context, attempt: Attempt, cause: Cause, classified: Decision, silence: int = 0, *, at_once: bool = False
) -> None:
    response, end = context.response, str(cause.facts["end"])
    assert response is not None
    fault = Fault(attempt.number, classified.result, end, describe(cause), silence, attempt.evidence.places)
    context.out += [fault, classified]
    over_limit = _remint(context, cause)
    if end != "given_up":  # which says nothing of the upstream
        route.note_fault(context, cause)
    cause.facts.update(route.route_facts(context, cause))
    facts = context.facts | cause.facts | {"budget.spent": False}
    for guard in context.policy.guards.matching(facts):
        decide(
            Rules("guards", (guard,)), facts, lambda _: "guard", context.out, f"forbids {', '.join(guard.rule.forbids)}"
        )
    walk = RuleWalk(context.policy.recover, facts)
    choice = _choose(context, attempt, cause, walk, facts, over_limit)
    told = response.first_cause = _cause_to_tell(attempt, response, cause)
    cause.facts["budget.spent"] = told.facts["budget.spent"] = facts["budget.spent"]
    if choice is None or ACTIONS[choice.action].tried_again_by is None:
        context.out.append(walk.decision(choice.action if choice else "fail"))
        if choice and choice.action == "pass":
            endings.pass_on(context, attempt, told)
        else:
            endings.signal(context, "final", told, choice.rule.id if choice else None)
        return
    choice.wait = 0 if at_once else choice.wait
    context.turn.not_before = context.now + choice.wait
    how = mending.described(choice.mends) or f"in {show_duration(choice.wait)}"
    paid = costs.spend(context, attempt, choice.rule)
    detail = ", ".join(filter(None, [how, paid, *choice.remarks]))
    context.out.append(replace(walk.decision(choice.action, detail, choice.wait), paid=paid))
    if ACTIONS[choice.action].tried_again_by == "host":
        endings.signal(context, "retry", told, choice.rule.id)
    else:
        _plan_attempt(context, response, choice, cause)


def _cause_to_tell(attempt: Attempt, response: Response, latest: Cause) -> Cause:
    """A request that we made up is not the host's, so its failure must not hide the fault that the host suffered."""
    if response.first_cause and attempt.is_our_request and latest.facts["end"] != "given_up":
        return response.first_cause
    refusal = (
        None if attempt.evidence.is_of_the_hosts_request else response.refusal
    )  # or it names the flaw that remains
    return refusal if refusal and refusal.facts["class"] == latest.facts["class"] else latest


def _plan_attempt(context: Context, response: Response, choice: _Choice, cause: Cause) -> None:
    turn, action, rule = context.turn, choice.action, choice.rule
    if action == "amend":
        mending.put_on_trial(response, rule, choice.mends, cause)
    elif action == "resend":
        mending.put_back_parts(response)
    elif action == "continue":
        response.method = rule.method or ("user_message" if rule.say else response.method)
        response.prompt = _words(context, rule) or response.prompt
        response.owed_calls = max(response.owed_calls, [call.name for call in context.open_calls()], key=len)
    elif action == "redo" and rule.say:
        response.note = _words(context, rule)
    elif action in ("failover", "failback"):
        response.left.add(context.target)
        route.move_to(context, (route.further if action == "failover" else route.earlier)(context)[0])
        mending.end_trial(response)
    tools.discard_unreleased(context)
    if action == "rebuild" and not cause.facts["reminted"]:
        conversation.mint(context)
    response.next_mode, turn.run, turn.outcome_at = action, None, context.now
    context.out.append(Commit(context.state))


def _words(context: Context, rule: RecoverRule) -> str:
    cut = [call for call in context.open_calls() if call.stage != "ready"] or context.open_calls()
    name, size = (cut[-1].name, len(cut[-1].arguments)) if cut else ("", 0)
    return fill(rule.say, tool=name, size=f"{size:,}")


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
    context: Context,
    attempt: Attempt,
    cause: Cause,
    walk: RuleWalk[RecoverRule],
    facts: dict[str, Value],
    over_limit: str | None,
) -> _Choice | None:
    while rule := walk.next_match():
        for action in rule.do:
            choice = _Choice(rule, action, costs.wait_for(context, attempt, rule, action, cause.failure))
            if action == "fail":
                return choice
            reason = invariant_veto(action, facts) or policy_veto(context, action, facts)
            if reason is None and ACTIONS[action].takes("edits"):
                reason = _try_edits(context, attempt, choice)
            if reason is None and ACTIONS[action].tried_again_by:
                spent = None if over_limit else costs.spent_budget(context, rule)
                facts["budget.spent"] = facts["budget.spent"] or spent is not None
                reason = over_limit or spent or costs.passed_limit(context, attempt, action, choice.wait)
            if reason is None:
                return choice
            walk.veto(f"{action}: {reason}")
    return None


def _try_edits(context: Context, attempt: Attempt, choice: _Choice) -> str | None:
    """Returns the veto, if there is one."""
    assert context.response is not None
    rule = choice.rule
    made = mending.try_edits(context, rule, attempt.evidence, rule.may_lose)
    idle = [edit for edit, mends in made.items() if not mends]
    choice.mends = [mend for mends in made.values() for mend in mends]
    choice.remarks = [f"nothing for {' or '.join(idle)} to change"] if len(idle) == 1 else []
    if not choice.mends:
        within = "" if rule.may_lose == "anything" else f" (with `may_lose: {rule.may_lose}`)"
        return f"{IDLE_EDITS}: {', '.join(idle)}{within}"
    is_circle = mending.was_refused(context, context.response, choice.mends)
    return "its edits lead back to a request that was refused" if is_circle else None
