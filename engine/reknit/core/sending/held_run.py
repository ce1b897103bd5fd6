"""Whether a held Run still fits the host's history.

Another proxy may have taken the turn further, and the store that would say so may be down. The Run would then ask for
tools that have run. The history shows it either way.
"""

from itertools import dropwhile

from reknit.basics import jsonio
from reknit.core.context import Context
from reknit.core.interface.events import Item
from reknit.core.judging.identity import Caller
from reknit.core.state import Tool


def is_left_behind(held: Context, caller: Caller) -> bool:
    """Whether the model has done something, by the request's history, that this Run did not do."""
    history = caller.request.history
    calls = [at for at, item in enumerate(history) if item.kind == "call"]
    if not calls or caller.has_compacted(held.turn):
        return False
    released = {tool.id: tool for tool in held.turn.tools if tool.stage == "released"}
    known = {item.call_id for item in held.caller.request.history if item.kind == "call"}
    news = [history[at] for at in calls if history[at].call_id not in known]
    is_foreign = any(call.call_id not in released or _differs(call, released[call.call_id]) for call in news)
    return is_foreign or _has_answer(caller, history[calls[-1] :])


def _differs(call: Item, tool: Tool) -> bool:
    """Two Runs can give one id to different calls. But a host may add, drop, trim or lengthen an argument."""
    theirs, ours = jsonio.object_in(call.text) or {}, jsonio.object_in(tool.arguments) or {}
    pairs = ((_bare(theirs[name]), _bare(ours[name])) for name in theirs.keys() & ours.keys())
    return any(one not in other and other not in one for one, other in pairs)


def _bare(value: object) -> str:
    return "".join((value if isinstance(value, str) else jsonio.canonical(jsonio.dumps(value).decode())).split())


def _has_answer(caller: Caller, since_last_call: list[Item]) -> bool:
    """After a tool that the user stopped, a host may put words of its own in the model's mouth."""
    tail = list(dropwhile(lambda item: item.kind != "result", since_last_call))
    is_answered = any(item.kind == "assistant" for item in tail)
    return is_answered and not any(item.kind == "result" and _was_stopped(caller, item) for item in tail)


def _was_stopped(caller: Caller, result: Item) -> bool:
    facts = {**caller.facts, "result.text": result.text, "result.is_error": result.is_error}
    return any(caller.policy.stopped.matching(facts))
