"""The ways a request ends. Each stores the state first, and says its last word after."""

import re

from reknit.core import conversation, tools
from reknit.core.commands import Close, Command, Commit, Complete, Deliver, Drop, Fail
from reknit.core.context import Attempt, Cause, Context
from reknit.core.events import Finish, Piece
from reknit.core.gate import Gate
from reknit.core.judge import Inquiry, decide
from reknit.core.notes import Settled
from reknit.core.state import Run, Verdict
from reknit.policy.facts import ENDS, Facts
from reknit.policy.match import compile_pattern
from reknit.policy.rules import SignalRule

_CUT_SHORT = ("limit", "filter", "refusal")
_BAD_GATEWAY = 502
_LEFT_OUT = "the cause is in Reknit's log"


def deliver(context: Context, pieces: list[Piece]) -> None:
    if pieces and (response := context.response):
        response.headers_sent = context.caller.request.stream
        if pieces[-1].kind != "filler":  # a relayed comment does not feed every host's idle timer
            response.last_write = context.now
        context.out.append(Deliver(pieces))


def close_attempt(context: Context) -> None:
    if context.attempt:
        context.out.append(Close(context.attempt.number))
        context.attempt = None


def accept(context: Context, attempt: Attempt, finish: Finish, facts: Facts) -> None:
    """The attempt ended well."""
    calls = []
    if finish in _CUT_SHORT:
        context.gate.drop_calls()
    elif not context.caller.request.duplex:
        calls = tools.release(context, attempt)
    deliver(context, context.gate.release())
    if context.caller.request.duplex:
        conversation.keep_for_next_turn(context)
    context.turn.run = None
    _note_success(context)
    settle(context, "called_tools" if calls else "answered", facts)
    _end(context, Complete("tool_calls" if calls else "stop" if finish == "tool_calls" else finish, calls))


def release_batch(context: Context, attempt: Attempt) -> None:
    """Give the host a batch of calls, and hold the Run while it works."""
    calls = tools.release(context, attempt)
    deliver(context, context.gate.release())
    attempt.held_since, attempt.batch_size, attempt.execs = context.now, None, 0
    turn = context.turn
    turn.run, turn.checkpoint = Run(attempt.number, attempt.mode, attempt.released), None
    turn.outcome, turn.outcome_at = "called_tools", context.now
    _note_success(context)
    context.out.append(Settled(turn.number, "running", "called_tools"))
    _end(context, Complete("tool_calls", calls))


def signal(context: Context, outcome: str, cause: Cause, rule: str | None) -> None:
    """Tell the host to retry, or to stop."""
    assert context.response is not None
    facts: Facts = {**context.facts, **cause.facts, "outcome": outcome, "headers.sent": context.response.headers_sent}
    fail = _word(context, facts, cause, rule)
    if outcome == "retry":
        tools.discard_unreleased(context)
    elif fail.relay is None:
        context.turn.verdict = Verdict(cause.facts, cause.failure, cause.status, rule)
    settle(context, outcome, facts)
    _end(context, fail)


def repeat_verdict(context: Context, verdict: Verdict) -> None:
    facts: Facts = {**context.facts, **verdict.facts, "outcome": "final", "headers.sent": False}
    fail = _word(context, facts, Cause(verdict.facts, verdict.failure, verdict.status), verdict.rule)
    _settle_status(context, "final", facts)
    _end(context, fail)


def host_left(context: Context) -> None:
    close_attempt(context)
    settle(context, "host_left", context.facts)
    _end(context, Drop())


def settle(context: Context, outcome: str, facts: Facts) -> None:
    """Give the turn and its open tools the status that holds if nothing more happens."""
    turn = context.turn
    status = _settle_status(context, outcome, facts)
    turn.outcome, turn.outcome_at = outcome, context.now
    for tool in turn.tools:
        if not tool.muted:
            about = {"turn.status": status, "tool.name": tool.name}
            rule = decide(context.policy.tool_status, about, lambda rule: rule.status, context.out, tool.name)
            tools.report(context, tool, rule.status if rule else status)
    if outcome not in ("called_tools", "abandoned"):
        turn.tools, turn.barriers = [], []
    if outcome not in ("called_tools", "abandoned", "retry", "host_left"):
        turn.checkpoint = turn.run = None


def describe(cause: Cause) -> str:
    failure = cause.failure
    label = failure.reason or failure.code or failure.type or (f"HTTP {failure.status}" if failure.status else "")
    if label or failure.message:
        return ": ".join(filter(None, [label, failure.message]))
    if cause.facts.get("tools.cut"):
        return "the answer ended with an incomplete tool call"
    if cause.facts["end"] == "finished":
        return "the answer was empty" if not cause.facts.get("output.answer") else "the policy refused the answer"
    return ENDS.get(str(cause.facts["end"]), "").replace("`", "")


def _settle_status(context: Context, outcome: str, facts: Facts) -> str:
    turn = context.turn
    counts = {"tools.unanswered": len(context.unanswered_calls()), "tools.stopped": turn.stopped}
    inquiry = Inquiry(context.policy.turn_status, {**facts, **counts, "outcome": outcome})
    rule = inquiry.next_match()
    status = rule.status if rule else "completed" if outcome in ("answered", "called_tools") else "failed"
    context.out += [inquiry.decision(status), Settled(turn.number, status, outcome)]
    return status


def _note_success(context: Context) -> None:
    context.state.remints = {}
    context.turn.stalled = context.turn.fruitless = 0


def _word(context: Context, facts: Facts, cause: Cause, deciding_rule: str | None) -> Fail:
    inquiry = Inquiry(context.policy.signals, facts)
    rule = inquiry.next_match() or SignalRule(id="none")
    is_trigger = compile_pattern(rule.avoid) if rule.avoid else lambda _: False
    attempts, failure = context.turn.attempts, cause.failure
    fields = {
        "cause": describe(cause),
        "class": str(facts.get("class")),
        "rule": deciding_rule or "none",
        "attempts": f"{attempts} attempt{'' if attempts == 1 else 's'}",
    }
    safe = {name: _LEFT_OUT if is_trigger(value) else value for name, value in fields.items()}
    own_type, own_code = (None if is_trigger(name or "") else name for name in (failure.type, failure.code))
    fail = Fail(
        final=facts["outcome"] == "final",
        status=rule.status or cause.status or _BAD_GATEWAY,
        message=re.sub(r"\{(\w+)\}", lambda found: safe[found[1]], rule.message),
        type=rule.type or own_type,
        code=rule.code or own_code,
        headers=rule.headers,
        retry_after=failure.retry_after,
        relay=cause.payload if rule.relay else None,
        abort=rule.abort,
        close_text=rule.close_text,
        avoid=rule.avoid,
    )
    if fail.relay is not None:
        how = "the upstream's own error"
    elif facts["headers.sent"]:
        how = "by cutting the connection" if fail.abort else f"as an error event ({fail.code or fail.type or 'plain'})"
    else:
        how = f"as HTTP {fail.status}"
    context.out.append(inquiry.decision(str(facts["outcome"]), how))
    return fail


def _end(context: Context, last_word: Command) -> None:
    context.response = None
    context.gate = Gate(hold="all")  # whatever a held Run says waits for the next request
    context.out += [Commit(context.state), last_word]
