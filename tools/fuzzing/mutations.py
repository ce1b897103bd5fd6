"""Changed bytes seldom leave JSON or protobuf valid, so most mutations keep the syntax and change the structure."""

import contextlib
import json
import re
from collections.abc import Callable
from random import Random
from typing import Any, TypeVar

from google.protobuf.message import DecodeError

from fuzzing.targets import AWAIT_RESULT, NEXT_ATTEMPT
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.framing import envelope

T = TypeVar("T")

_ODD_JSON = (
    *(None, True, False, 0, -1, 1, 2, 1.5, 1e308, 2**63, -(2**63), 10**30, 10**400),
    *("", "x", "é", "\ud800", "\0", "0", "²", "{", "{cause", "0ms", "999999999d", "unlimited"),
)
_ODD_CONTAINERS = ("[]", "[[]]", "[{}]", "[null]", '["x"]', "{}", '{"a":{}}', '{"type":[]}')
_ODD_FIELDS = (0, 1, 2, -1, 2**31 - 1, 2**63 - 1, True, float("nan"), float("inf"), "", "x", "call_1_1", b"", b"\xff")
_MARKS = re.compile(b"(%s|%s)" % (NEXT_ATTEMPT, AWAIT_RESULT))


def mutate(target: str, flip: Callable[[bytes, int], bytes], data: bytes, max_size: int, seed: int) -> bytes:
    dice = Random(seed)
    if dice.random() < 0.25:
        return bytes(flip(data, max_size))
    choices, rest = (b"", data) if target == "transcript" else (data[:2], data[2:])
    if choices and dice.random() < 0.15:
        choices = dice.randbytes(2)
    with contextlib.suppress(RecursionError):
        rest = _frames(rest, dice) if target == "connect" else _text(rest.decode("latin-1"), dice).encode("latin-1")
    return (choices + rest)[:max_size]


def _reordered(parts: list[T], dice: Random) -> list[T]:
    """With one part dropped, repeated or moved."""
    at, how = dice.randrange(len(parts)), dice.choice(("drop", "repeat", "move"))
    part = parts[at] if how == "repeat" else parts.pop(at)
    if how != "drop":
        parts.insert(dice.randint(0, len(parts)), part)
    return parts


def _text(text: str, dice: Random) -> str:
    """Changes the JSON on one line, or the order of the lines or events."""
    separator = "\n\n" if "\n\n" in text else "\n"
    if dice.random() < 0.2:
        return separator.join(_reordered(text.split(separator), dice))
    lines = text.split("\n")
    if not (holding := [at for at, line in enumerate(lines) if "{" in line]):
        return text
    at = holding[0] if dice.random() < 0.3 else dice.choice(holding)  # a header holds the policy and the state
    before, brace, after = lines[at].partition("{")
    with contextlib.suppress(ValueError):
        lines[at] = before + json.dumps(_json(json.loads(brace + after), dice), separators=(",", ":"))
    return "\n".join(lines)


def _json(document: Any, dice: Random) -> Any:
    places: list[tuple[Any, Any]] = []
    pending = [document]
    while pending:
        if isinstance(holder := pending.pop(), dict | list):
            keys = list(holder) if isinstance(holder, dict) else range(len(holder))
            places += [(holder, key) for key in keys]
            pending += [holder[key] for key in keys if key != "sources"]  # they are many, and only shown
    if not places:
        return document
    nested = [(holder, key) for holder, key in places if isinstance(holder[key], str) and '{"' in holder[key]]
    (holder, key), roll = dice.choice(places), dice.random()
    if nested and dice.random() < 0.4:
        holder, key = dice.choice(nested)
        holder[key] = _text(holder[key], dice)
    elif roll < 0.15:
        del holder[key]
    elif roll < 0.3:
        other, other_key = dice.choice(places)
        holder[key] = json.loads(json.dumps(other[other_key]))
    else:
        holder[key] = json.loads(dice.choice(_ODD_CONTAINERS)) if roll < 0.5 else dice.choice(_ODD_JSON)
    return document


def _frames(data: bytes, dice: Random) -> bytes:
    """Changes one Connect message, or the order of the messages and marks."""
    parts: list[bytes] = []
    for stretch in _MARKS.split(data):
        at = 0
        while at < len(stretch):
            end = at + 5 + int.from_bytes(stretch[at + 1 : at + 5])  # a mark reads as one frame that is too long
            parts.append(stretch[at:end])
            at = end
    if not parts:
        return data
    if dice.random() < 0.4:
        return b"".join(_reordered(parts, dice))
    at = dice.randrange(len(parts))
    flags, payload = parts[at][0], parts[at][5:]
    if flags == 0:
        with contextlib.suppress(DecodeError):
            message = pb.ServerMessage.FromString(payload)
            _message(message, dice)
            parts[at] = envelope(message.SerializeToString())
    elif flags == 2:
        parts[at] = envelope(_text(payload.decode("latin-1"), dice).encode("latin-1"), flags)
    return b"".join(parts)


def _message(message: Any, dice: Random) -> None:
    present = [field for field, _ in message.ListFields()]
    if not (fields := present if present and dice.random() < 0.75 else list(message.DESCRIPTOR.fields)):
        return
    field = dice.choice(fields)
    value = getattr(message, field.name)
    if field in present and dice.random() < 0.1:
        message.ClearField(field.name)
    elif hasattr(value, "SetInParent"):
        value.SetInParent()
        _message(value, dice)
    elif hasattr(value, "add"):
        _message(dice.choice(value) if value and dice.random() < 0.7 else value.add(), dice)
    else:
        for odd in dice.sample(_ODD_FIELDS, len(_ODD_FIELDS)):
            with contextlib.suppress(TypeError, ValueError, AttributeError):  # until one suits the field's type
                setattr(message, field.name, odd)
                return
