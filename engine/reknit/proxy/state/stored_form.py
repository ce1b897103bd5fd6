"""A thread's state as the store has it: without what was said, and with a checksum."""

import zlib

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_count, as_object
from reknit.policy.facts import FACTS

_CHECKSUM = "checksum"
_NAMES = ("class", "error.type", "error.code", "error.reason", "error.names")
_OF_AN_ERROR = ("status", "type", "code", "reason", "retryable", "retry_after")


def packed(state: Json) -> bytes:
    kept = state | {"turn": _without_content(state["turn"])} if state.get("turn") else state
    return jsonio.dumps(kept | {_CHECKSUM: _checksum(kept)})


def is_intact(stored: bytes) -> bool:
    """A damaged value can be of the right type, such as a wait that ends in a thousand years."""
    state = jsonio.object_in(stored)
    return state is not None and (_CHECKSUM not in state or state.pop(_CHECKSUM) == _checksum(state))


def changed_at(stored: bytes) -> int:
    """When the state's turn last moved, by the clock of the proxy that served it. A damaged state is the oldest."""
    return as_count(_turn_of(jsonio.loads(stored)).get("outcome_at")) if stored and is_intact(stored) else 0


def is_done_with_blobs(state: Json) -> bool:
    """The thread has a conversation with Cursor, but neither a checkpoint nor a Run that could ask for a blob."""
    turn = _turn_of(state)
    holds_run = "run" in turn and "end" not in turn["run"]
    return "conversation" in state and not (holds_run or "checkpoint" in state or "checkpoint" in turn)


def _turn_of(state: Json) -> Json:
    return as_object(state.get("turn"))


def _without_content(turn: Json) -> Json:
    """The host's history has the arguments, and an error's words may quote the prompt."""
    turn = dict(turn)
    if "tools" in turn:
        turn["tools"] = [{name: each for name, each in tool.items() if name != "arguments"} for tool in turn["tools"]]
    if verdict := turn.get("verdict"):
        turn["verdict"] = verdict | {
            "facts": {name: value for name, value in verdict["facts"].items() if _is_wordless(name, value)},
            "failure": {name: value for name, value in verdict["failure"].items() if name in _OF_AN_ERROR},
        }
    return turn


def _is_wordless(fact: str, value: object) -> bool:
    return isinstance(value, int | float) or fact in _NAMES or (fact in FACTS and value in FACTS[fact].values)


def _checksum(state: Json) -> int:
    return zlib.crc32(jsonio.dumps(state))
