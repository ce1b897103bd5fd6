"""JSON at orjson's speed, for the JSON that hosts and providers really send. Private.

JavaScript programs cut strings between the halves of a surrogate pair. orjson refuses those, so the
standard library takes over for them.
"""

import json
from typing import Any

import orjson

Json = dict[str, Any]

_CONTAINERS = frozenset((dict, list))


def loads(data: bytes | str, *, finite: bool = True) -> Any:
    """Parse JSON, raising ValueError on anything else. Unless `finite`, it may hold the `-Infinity` of a logprob."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        try:
            return json.loads(data, parse_constant=_refuse_constant if finite else float)
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None


def dumps(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        # Only the half pair is escaped, so that the rest has the size that orjson would give it.
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")


def canonical(text: str) -> str:
    """One spelling for JSON that differs only in spacing, escapes or the order of keys. Other text is left as it is."""
    try:
        return orjson.dumps(orjson.loads(text), option=orjson.OPT_SORT_KEYS).decode()
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return text


def object_in(data: bytes | str, *, finite: bool = True) -> Json | None:
    """The JSON object that `data` holds, or None if it holds anything else."""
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
    return at_path(value, rest) if rest else value


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[Json]:
    return [member for member in value if isinstance(member, dict)] if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")
