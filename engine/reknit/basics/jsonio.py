"""JSON at orjson's speed, for the JSON that hosts and providers really send.

JavaScript programs cut strings between the halves of a surrogate pair, which orjson refuses. Others write numbers that
no float holds, which it rounds. The standard library reads those.
"""

import decimal
import json
from typing import Any

import orjson

from reknit.basics.json_values import has_too_many_values

Json = dict[str, Any]

_CONTAINERS = frozenset((dict, list))
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789.E", b"0000000000e")
_LENIENT = decimal.Context(traps=[])


class Exact(float):
    """A number that no float holds. It computes as the nearest one, but is compared and written as it was given."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, int | float) and _are_equal(self.text, repr(other))

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = float.__hash__


def loads(data: bytes | str, *, finite: bool = True) -> Any:
    """Parse JSON, raising ValueError on anything else. Unless `finite`, it may hold the `-Infinity` of a logprob."""
    if not _may_be_rounded(data):
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError:
            pass
    try:
        constant = _refuse_constant if finite else float
        return json.loads(data, parse_int=_integer, parse_float=_fraction, parse_constant=constant)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def first_value(text: str) -> tuple[Any, int]:
    """The value that the text starts with, and where it ends. Raises ValueError or RecursionError."""
    return json.JSONDecoder(parse_int=_integer, parse_float=_fraction).raw_decode(text)


def dumps(value: Any) -> bytes:
    try:
        return orjson.dumps(value, _as_given)
    except orjson.JSONEncodeError:
        return _piece_by_piece(value)


def indented(value: Any) -> str:
    """For people to read. What orjson cannot write stays on one line."""
    try:
        return orjson.dumps(value, _as_given, orjson.OPT_INDENT_2).decode()
    except orjson.JSONEncodeError:
        return _piece_by_piece(value).decode()


def canonical(text: str) -> str:
    """One spelling for JSON that differs only in spacing, escapes or the order of keys. Other text is left as it is."""
    if has_too_many_values(text):
        return text
    try:
        return orjson.dumps(loads(text), _as_given, orjson.OPT_SORT_KEYS).decode()
    except (ValueError, orjson.JSONEncodeError):
        return text


def object_in(data: bytes | str, *, finite: bool = True, any_size: bool = False) -> Json | None:
    """The JSON object that `data` holds, or None if it holds anything else, or too many values to be read."""
    if not any_size and has_too_many_values(data):
        return None
    try:
        value = loads(data, finite=finite)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def is_deeper_than(value: Any, levels: int) -> bool:
    level = [value]
    for _ in range(levels):
        groups = [each.values() if type(each) is dict else each for each in level]
        if not (level := [member for group in groups for member in group if type(member) in _CONTAINERS]):
            return False
    return True


def at_path(value: Any, path: str) -> Any:
    """What a path such as `error.details.0.reason` leads to, or None. A name looks through a list's members."""
    step, _, rest = path.partition(".")
    if isinstance(value, list) and not step.isdecimal():
        return next((found for member in as_objects(value) if (found := at_path(member, path)) is not None), None)
    if isinstance(value, list):
        value = value[int(step)] if len(step) < 10 and int(step) < len(value) else None
    else:
        value = as_object(value).get(step)
    return at_path(value, rest) if rest and value is not None else value


def omitting(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[Json]:
    return [member for member in value if isinstance(member, dict)] if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def _may_be_rounded(data: bytes | str) -> bool:
    """A float holds any 15 digits, unless the exponent is huge. A false alarm from inside a string costs only time."""
    shape = (data.encode(errors="replace") if isinstance(data, str) else data).translate(_DIGITS_AS_ZEROS)
    return shape.find(b"0000000000000000") >= 0 or shape.find(b"0e-000") >= 0


def _integer(text: str) -> int | Exact:
    return number if len(text) <= 20 and -(1 << 63) <= (number := int(text)) < 1 << 64 else Exact(text)


def _fraction(text: str) -> float:
    return number if _are_equal(text, repr(number := float(text))) else Exact(text)


def _are_equal(one: str, other: str) -> bool:
    return one == other or decimal.Decimal(one, _LENIENT) == decimal.Decimal(other, _LENIENT)


def _as_given(value: object) -> orjson.Fragment:
    if not isinstance(value, Exact):
        raise TypeError(f"{type(value).__name__} is not JSON")
    return orjson.Fragment(value.text)


def _piece_by_piece(whole: Any) -> bytes:
    """For what orjson cannot write: half a pair, which alone is escaped, a huge integer, or very deep nesting."""
    written: list[bytes] = []
    pending: list[tuple[bytes, Any] | bytes] = [(b"", whole)]  # values with what precedes them, and closing brackets
    while pending:
        if isinstance(top := pending.pop(), bytes):
            written.append(top)
            continue
        before, value = top
        if isinstance(value, dict):
            members = [(b"%s%s:" % (b"," * bool(at), _scalar(str(key))), value[key]) for at, key in enumerate(value)]
            pending += [b"}", *reversed(members), before + b"{"]
        elif isinstance(value, list | tuple):
            pending += [b"]", *reversed([(b"," * bool(at), each) for at, each in enumerate(value)]), before + b"["]
        else:
            written += [before, _scalar(value)]
    return b"".join(written)


def _scalar(value: Any) -> bytes:
    try:
        return orjson.dumps(value, _as_given)
    except orjson.JSONEncodeError:
        return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")
