"""Tool calls, from first glimpse to result. One that falls short is discarded, stopped, or closed with its turn."""

from collections import defaultdict, deque
from collections.abc import Iterable

from reknit.basics import jsonio
from reknit.core.context import Attempt, Context
from reknit.core.interface.commands import FollowUp, SendResult, Withhold
from reknit.core.interface.events import CallClosed, CallSeen, Item, Request
from reknit.core.interface.notes import ToolChanged
from reknit.core.judging.barriers import lift_barriers, note_activity
from reknit.core.judging.decisions import decide
from reknit.core.lifecycle import IllegalMoveError, is_tool_move
from reknit.core.state import Tool, Tools, ToolStage
from reknit.policy.facts import Value


def _move(context: Context, tool: Tool, stage: ToolStage) -> None:
    if not is_tool_move(tool.stage, stage):
        raise IllegalMoveError(f"a tool call cannot go from {tool.stage} to {stage}")
    context.turn.tools.update(tool, stage=stage)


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


def report_with_turn(context: Context, tools: Iterable[Tool], status: str) -> None:
    """Each takes the turn's status, unless a `tool_status` rule gives it another."""
    for tool in tools:
        facts = {"turn.status": status, "tool.name": tool.name}
        rule = decide(context.policy.tool_status, facts, lambda rule: rule.status, context.out, tool.name)
        report(context, tool, rule.status if rule else status)


def add_fragment(context: Context, attempt: Attempt, key: str, text: str) -> None:
    """They are joined only when they are needed, since joining each as it came would copy all before it."""
    if (tool := context.turn.tools.get(key)) and tool.stage == "started":
        attempt.fragments.setdefault(key, []).append(text)


def join_fragments(context: Context, attempt: Attempt, keys: Iterable[str]) -> None:
    for key in keys:
        if (fragments := attempt.fragments.pop(key, None)) and (tool := context.turn.tools.get(key)):
            tool.arguments += "".join(fragments)


def see_call(context: Context, attempt: Attempt, seen: CallSeen) -> None:
    turn = context.turn
    attempt.produced = attempt.answered = True
    attempt.last_progress = context.now
    join_fragments(context, attempt, [seen.key])
    tool = turn.tools.get(seen.key)
    if tool is None:
        turn.tools_seen += 1
        turn.tools.add(tool := Tool(turn.tools_seen, seen.key, seen.id, seen.name, seen.stage, choice=seen.choice))
    elif not is_tool_move(tool.stage, seen.stage):
        return  # late news of a stage that the call has left
    elif seen.stage == tool.stage == "row" and seen.native == tool.native:
        tool.arguments = seen.arguments or tool.arguments
        return
    _move(context, tool, seen.stage)
    turn.tools.update(tool, id=seen.id, name=seen.name or tool.name, native=seen.native)
    tool.arguments = seen.arguments or tool.arguments
    attempt.last_call_at = context.now
    report(context, tool, "running")
    if context.upstream.waits_for_results and seen.stage != "row":
        attempt.execs += seen.stage == "ready"
        note_activity(context, "host_tool" if seen.stage == "ready" else "tool_started", tool.name)


def close_call(context: Context, closed: CallClosed) -> None:
    tool = context.turn.tools.get(closed.key)
    if tool is None or tool.muted:
        return
    if tool.stage == "released":
        context.turn.tools.update(tool, muted=True)  # the host will still come back with it
    else:
        context.turn.tools.remove(tool)
    report(context, tool, closed.status)


def note_limit(context: Context, attempt: Attempt) -> None:
    """Find the calls that a token limit cut. Some gateways say `tool_calls` all the same."""
    calls, limit = context.open_calls(), context.caller.request.token_limit
    lasts = {call.choice: call for call in calls}.values()
    doubtful = [call for call in lasts if _may_be_cut(call, context.caller.request)]
    is_used_up = attempt.names_limit or (limit is not None and attempt.usage.output >= limit)
    attempt.names_limit = bool(doubtful) and is_used_up and attempt.finish in ("stop", "tool_calls")
    if attempt.names_limit or attempt.finish == "limit":
        attempt.finish = "limit"
        for call in doubtful:
            _move(context, call, "started")


def _may_be_cut(last: Tool, request: Request) -> bool:
    """A call that looks whole with no arguments may never have got to them, unless its tool has none."""
    needs_none = last.stage == "ready" and last.name in request.tools_without_parameters
    return not needs_none and not jsonio.object_in(last.arguments)


def withhold_unsafe(context: Context, attempt: Attempt) -> None:
    """Of a finished answer's calls, keep back those that may be cut, and any that the upstream sent twice."""
    calls = context.open_calls()
    identities = _identities(calls)
    firsts = {identities[call.key]: call for call in sorted(calls, key=lambda call: not call.arguments.strip())[::-1]}
    repeats = [call for call in calls if firsts[identities[call.key]] is not call]
    suspects = [call for call in calls if call.stage != "ready" or attempt.finish in ("filter", "refusal")]
    if keys := {call.key for call in (*repeats, *suspects)}:
        context.gate.drop_calls(keys)
        context.out.append(Withhold(attempt.names_limit))
    for call in suspects:
        _move(context, call, "started")
    for call in repeats:
        context.turn.tools.remove(call)
        report(context, call, "discarded")


def _identities(calls: list[Tool]) -> dict[str, object]:
    """By key. A copy with no arguments only announces the call that has them."""
    namesakes: dict[object, list[Tool]] = {}
    for call in calls:
        namesakes.setdefault((call.choice, call.id, call.name) if call.id else call.key, []).append(call)
    identities: dict[str, object] = {}
    for label, group in namesakes.items():
        announced = next((each.arguments for each in group if each.arguments.strip()), "")
        for call in group:
            arguments = call.arguments if call.arguments.strip() else announced
            identities[call.key] = (label, jsonio.canonical(arguments)) if len(group) > 1 else label
    return identities


def release(context: Context, attempt: Attempt) -> list[Tool]:
    calls = [tool for tool in context.open_calls() if tool.stage == "ready"]
    for tool in calls:
        _move(context, tool, "released")
        report(context, tool, "running")
    attempt.released += len(calls)
    return calls


def discard_unreleased(context: Context) -> None:
    for tool in context.turn.tools:
        if tool.stage != "released":
            report(context, tool, "discarded")
    context.turn.tools = Tools()


def take_results(context: Context, *, interrupting: bool = False) -> None:
    """Pair the request's results with the released calls, and pass them on if a Run is waiting."""
    turn, caller = context.turn, context.caller
    turn.stopped = 0
    pairs: list[tuple[Tool, Item]] = []
    waiting = defaultdict[str, deque[Tool]](deque)
    for tool in turn.tools:
        if tool.stage == "released":
            waiting[tool.id].append(tool)
    _recall_arguments(context)
    for result in caller.results_on_offer():
        by_name = (each for each in waiting.values() if result.has_made_up_id and each and each[0].name == result.name)
        if same_id := waiting.get(result.call_id) or waiting.get("") or next(by_name, None):  # with no id, in order
            turn.tools.remove(tool := same_id.popleft())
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
        _move(context, tool, "answered")
        report(context, tool, stop.status if stop else "completed")
        _write(context, SendResult(tool.key, result, notes if tool is pairs[-1][0] else ()))
    if pairs:
        lift_barriers(context, "result")
    if interrupting:
        _interrupt(context)
    elif not context.unanswered_calls():
        turn.tools = Tools(tool for tool in turn.tools if not tool.muted)


def _recall_arguments(context: Context) -> None:
    """The store does not keep them."""
    if bare := [tool for tool in context.turn.tools if not tool.arguments]:
        said = {item.call_id: item.text for item in context.caller.request.history if item.kind == "call"}
        for tool in bare:
            tool.arguments = said.get(tool.id, "")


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
            context.turn.tools.update(tool, muted=True)
            if tool.stage == "ready":
                context.turn.tools.remove(tool)


def _write(context: Context, command: SendResult | FollowUp) -> None:
    if context.attempt:
        context.attempt.unwritten += 1
        context.out.append(command)
