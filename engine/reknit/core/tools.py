"""Tool calls, from first glimpse to result. One that falls short is discarded, stopped, or closed with its turn."""

from reknit import jsonio
from reknit.core.barriers import lift_barriers, note_activity
from reknit.core.commands import FollowUp, SendResult, Withhold
from reknit.core.context import Attempt, Context
from reknit.core.decisions import decide
from reknit.core.events import CallClosed, CallSeen, Finish, Item
from reknit.core.lifecycle import IllegalMoveError, is_tool_move
from reknit.core.notes import ToolChanged
from reknit.core.state import Tool, ToolStage
from reknit.policy.facts import Value


def _move(tool: Tool, stage: ToolStage) -> None:
    if not is_tool_move(tool.stage, stage):
        raise IllegalMoveError(f"a tool call cannot go from {tool.stage} to {stage}")
    tool.stage = stage


def report(context: Context, tool: Tool, status: str) -> None:
    context.out.append(
        ToolChanged(
            turn=context.turn.number,
            serial=tool.serial,
            id=tool.id,
            name=tool.name,
            arguments=tool.arguments,
            stage=tool.stage,
            status=status,
            native=tool.native,
        )
    )


def find(context: Context, key: str) -> Tool | None:
    return next((tool for tool in context.turn.tools if tool.key == key), None)


def see_call(context: Context, attempt: Attempt, seen: CallSeen) -> None:
    turn = context.turn
    attempt.produced = attempt.answered = True
    attempt.last_progress = context.now
    tool = find(context, seen.key)
    if tool is None:
        turn.tools_seen += 1
        turn.tools.append(tool := Tool(turn.tools_seen, seen.key, seen.id, seen.name, seen.stage, choice=seen.choice))
    elif not is_tool_move(tool.stage, seen.stage):
        return  # late news of a stage that the call has left
    elif seen.stage == tool.stage == "row" and seen.native == tool.native:
        tool.arguments = seen.arguments or tool.arguments
        return
    _move(tool, seen.stage)
    tool.id, tool.name, tool.native = seen.id, seen.name or tool.name, seen.native
    tool.arguments = seen.arguments or tool.arguments
    attempt.last_call_at = context.now
    report(context, tool, "running")
    if context.upstream.waits_for_results and seen.stage != "row":
        attempt.execs += seen.stage == "ready"
        note_activity(context, "host_tool" if seen.stage == "ready" else "tool_started", tool.name)


def close_call(context: Context, closed: CallClosed) -> None:
    tool = find(context, closed.key)
    if tool is None or tool.muted:
        return
    if tool.stage == "released":
        tool.muted = True  # the host will still come back with it
    else:
        context.turn.tools.remove(tool)
    report(context, tool, closed.status)


def withhold_unsafe(context: Context, finish: Finish) -> None:
    """Of a finished answer's calls, keep back those that may be cut, and any that the upstream sent twice."""
    calls = context.open_calls()
    firsts = {_identity(call, calls): call for call in sorted(calls, key=lambda call: not call.arguments.strip())[::-1]}
    repeats = [call for call in calls if firsts[_identity(call, calls)] is not call]
    # At a limit, a call with no arguments cannot be told from one that never got to them.
    cut = {call.choice for call in calls if call.stage != "ready" or not jsonio.object_in(call.arguments)}
    stopped = finish in ("filter", "refusal")
    suspects = [call for call in calls if stopped or (finish == "limit" and call.choice in cut)]
    if keys := {call.key for call in (*repeats, *suspects)}:
        context.gate.drop_calls(keys)
        context.out.append(Withhold())
    for call in suspects:
        _move(call, "started")
    for call in repeats:
        context.turn.tools.remove(call)
        report(context, call, "discarded")


def _identity(call: Tool, calls: list[Tool]) -> object:
    """A copy with no arguments only announces the call that has them."""
    label = call.choice, call.id, call.name
    namesakes = [each for each in calls if (each.choice, each.id, each.name) == label] if call.id else []
    if len(namesakes) < 2:
        return call.key
    return label, jsonio.canonical(next((each.arguments for each in (call, *namesakes) if each.arguments.strip()), ""))


def release(context: Context, attempt: Attempt) -> list[Tool]:
    calls = [tool for tool in context.open_calls() if tool.stage == "ready"]
    for tool in calls:
        _move(tool, "released")
        report(context, tool, "running")
    attempt.released += len(calls)
    return calls


def discard_unreleased(context: Context) -> None:
    for tool in context.turn.tools:
        if tool.stage != "released":
            report(context, tool, "discarded")
    context.turn.tools = []


def take_results(context: Context, *, interrupting: bool = False) -> None:
    """Pair the request's results with the released calls, and pass them on if a Run is waiting."""
    turn, caller = context.turn, context.caller
    turn.stopped = 0
    pairs: list[tuple[Tool, Item]] = []
    for result in caller.results_on_offer():
        tool = next((tool for tool in turn.tools if tool.stage == "released" and tool.id == result.call_id), None)
        if tool is not None:
            turn.tools.remove(tool)
            pairs += [] if tool.muted else [(tool, result)]
    notes = () if interrupting else tuple(item.text for item in caller.said_after_tools())
    for tool, result in pairs:
        about: dict[str, Value] = {
            "tool.name": tool.name,
            "result.text": result.text,
            "result.is_error": result.is_error,
        }
        facts = context.facts | about
        stop = decide(context.policy.stopped, facts, lambda rule: rule.status, context.out, tool.name)
        turn.stopped += stop is not None
        _move(tool, "answered")
        report(context, tool, stop.status if stop else "completed")
        _write(context, SendResult(tool.key, result, notes if tool is pairs[-1][0] else ()))
    if pairs:
        lift_barriers(context, "result")
    if interrupting:
        _interrupt(context)
    elif not context.unanswered_calls():
        turn.tools = [tool for tool in turn.tools if not tool.muted]


def _interrupt(context: Context) -> None:
    _write(context, FollowUp(context.caller.said_after_tools()))
    note_activity(context, "follow_up")
    for tool in [tool for tool in context.turn.tools if tool.stage in ("ready", "released") and not tool.muted]:
        facts = context.facts | {"tool.name": tool.name}
        rule = decide(context.policy.interrupts, facts, lambda rule: rule.do, context.out, tool.name)
        if rule and rule.do == "abort":
            context.turn.stopped += 1
            report(context, tool, rule.status)
            _write(context, SendResult(tool.key, Item("result", rule.text, tool.id, is_error=True)))
            tool.muted = True
            if tool.stage == "ready":
                context.turn.tools.remove(tool)


def _write(context: Context, command: SendResult | FollowUp) -> None:
    if context.attempt:
        context.attempt.unwritten += 1
        context.out.append(command)
