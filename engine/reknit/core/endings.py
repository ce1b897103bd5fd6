"""The ways a request ends. Each stores the state first, and says its last word after."""

from reknit.core.answer import tools
from reknit.core.answer.gate import Gate
from reknit.core.context import Attempt, Cause, Context
from reknit.core.interface.commands import Close, Command, Commit, Complete, Deliver, Drop, Fail
from reknit.core.interface.events import Piece
from reknit.core.interface.notes import Settled
from reknit.core.judging import costs, signals
from reknit.core.judging.decisions import RuleWalk
from reknit.core.judging.trail import ANSWER_READ
from reknit.core.sending import conversation, mending, route
from reknit.core.state import Run, Tools, Verdict
from reknit.policy.facts import Facts

CUT_SHORT = ("limit", "filter", "refusal")


def deliver(context: Context, pieces: list[Piece]) -> None:
    if pieces and (response := context.response):
        response.headers_sent = context.caller.request.stream
        if pieces[-1].kind != "filler":  # a relayed comment does not feed every host's idle timer
            response.last_write = context.now
        context.out.append(Deliver(pieces))


def close_attempt(context: Context) -> None:
    if attempt := context.attempt:
        tools.join_fragments(context, attempt, list(attempt.fragments))
        if context.response and (attempt.produced or attempt.finish):
            mending.remember(context, context.response)
        in_mid_answer = attempt.produced and not attempt.is_lingering
        context.out.append(Close(attempt.number, in_mid_answer, costs.cost_of(context, attempt)))
        context.attempt = None


def accept(context: Context, attempt: Attempt, facts: Facts) -> None:
    """The attempt ended well."""
    finish, calls = attempt.finish, []
    assert finish is not None and context.response is not None
    if not context.upstream.waits_for_results:
        tools.withhold_unsafe(context, attempt)
        calls = tools.release(context, attempt)
    deliver(context, context.gate.release())
    if context.upstream.keeps_conversation:
        conversation.keep_for_next_turn(context)
    context.turn.run = None
    _note_success(context)
    settle(context, "called_tools" if calls else "answered", facts)
    for withheld in context.open_calls():
        context.turn.tools.remove(withheld)
    if finish not in CUT_SHORT:
        finish = "tool_calls" if calls else "stop" if finish == "tool_calls" else finish
    _end(context, Complete(finish, calls))


def pass_on(context: Context, attempt: Attempt, cause: Cause) -> None:
    """Give the host the upstream's own ending, whatever the policy made of it."""
    facts = context.facts | cause.facts
    if cause.payload is None:
        accept(context, attempt, facts)
    else:
        _fail(context, "final", facts, signals.as_it_came(cause))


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
    fail, is_ours = signals.word(context, facts, cause, rule)
    if outcome == "retry":
        tools.discard_unreleased(context)
    elif is_ours:
        context.turn.verdict = Verdict(cause.facts, cause.failure, cause.status, rule)
    _fail(context, outcome, facts, fail)


def repeat_verdict(context: Context, verdict: Verdict) -> None:
    facts: Facts = {**context.facts, **verdict.facts, "outcome": "final", "headers.sent": False}
    fail, _ = signals.word(context, facts, Cause(verdict.facts, verdict.failure, verdict.status), verdict.rule)
    _settle_status(context, "final", facts)
    _end(context, fail)


def host_left(context: Context) -> None:
    close_attempt(context)
    settle(context, "host_left", context.facts)
    _end(context, Drop())


def abandon(context: Context) -> None:
    close_attempt(context)
    settle(context, "abandoned", context.facts)
    if context.response:
        _end(context, Drop())


def settle(context: Context, outcome: str, facts: Facts) -> None:
    """Give the turn and its open tools the status that holds if nothing more happens."""
    turn = context.turn
    status = _settle_status(context, outcome, facts)
    turn.outcome, turn.outcome_at = outcome, context.now
    tools.report_with_turn(context, (tool for tool in turn.tools if not tool.muted), status)
    if outcome not in ("called_tools", "abandoned"):
        turn.tools, turn.barriers = Tools(), []
    if outcome not in ("called_tools", "abandoned", "retry", "host_left"):
        turn.checkpoint = turn.run = None


def _settle_status(context: Context, outcome: str, facts: Facts) -> str:
    turn = context.turn
    unanswered = len(context.unanswered_calls())
    running = unanswered + sum(tool.native and tool.stage != "row" for tool in turn.tools)
    counts = {"tools.unanswered": unanswered, "tools.running": running, "tools.stopped": turn.stopped}
    walk = RuleWalk(context.policy.turn_status, {**facts, **counts, "outcome": outcome})
    rule = walk.next_match()
    status = rule.status if rule else "completed" if outcome in ("answered", "called_tools") else "failed"
    context.out += [walk.decision(status), Settled(turn.number, status, outcome)]
    return status


def _note_success(context: Context) -> None:
    if context.response:
        mending.remember(context, context.response)
    route.note_success(context)
    context.state.remints = {}
    context.turn.stalled = context.turn.fruitless = 0


def _fail(context: Context, outcome: str, facts: Facts, fail: Fail) -> None:
    if fail.relay is not None:
        deliver(context, context.gate.opening())  # an error from inside a stream comes after that stream's opening
    settle(context, outcome, facts)
    _end(context, fail)


def _end(context: Context, last_word: Command) -> None:
    context.response, context.last_answer = None, "".join(context.gate.text[:ANSWER_READ])[:ANSWER_READ]
    context.gate = Gate(hold="all")  # whatever a held Run says waits for the next request
    context.out += [Commit(context.state), last_word]
