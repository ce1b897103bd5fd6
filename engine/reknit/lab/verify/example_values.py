"""Values that satisfy a condition, so that a policy's own rules suggest the faults to try. Best effort."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from reknit.policy.facts import find_fact
from reknit.policy.match import captured
from reknit.policy.units import parse_duration

_REWRITES: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"\(\?[a-zA-Z]+\)|\\[bAz]|(?<![\[\\])\^|(?<!\\)\$", ""),
    (r"\\d", "1"),
    (r"\\[sW]", " "),
    (r"\\[wS]", "a"),
    (r"(?<!\\)\[\^[^\]]*\]", "~"),
    (r"(?<!\\)\[(\\?.)[^\]]*\]", r"\1"),
    *[(r"(?<!\\)\((?:\?\w*:)?([^()|]*)[^()]*\)[*?]?", r"\1")] * 3,
    (r"(?<!\\)\|.*", ""),
    (r"(\\?.)\{(\d{1,2})(?:,\d*)?\}", lambda found: found[1] * int(found[2])),
    (r"(?<!\\)[*+?]", ""),
    (r"\\(.)", r"\1"),
)


def examples(when: Mapping[str, Any]) -> dict[str, Any]:
    """A value for each fact that the condition asks for, taking the first of any choice."""
    found: dict[str, Any] = {}
    for key, expected in when.items():
        if key in ("all", "any"):
            for member in expected if key == "all" else expected[:1]:
                found |= examples(member)
        elif key != "not" and (value := _example(key, expected)) is not None:
            found[key] = value
    return found


def text_capturing(pattern: str, wanted: str) -> str | None:
    """A text out of which the pattern picks `wanted`."""
    text = _text_matching(pattern)
    text = text.replace(captured(pattern, text) or text, wanted)
    return text if captured(pattern, text) == wanted else None


def _text_matching(pattern: str) -> str:
    for old, new in _REWRITES:
        pattern = re.sub(old, new, pattern)
    return pattern


def _example(name: str, expected: Any) -> Any:
    fact = find_fact(name)
    assert fact is not None
    read: Any = {"duration": parse_duration, "number": int, "flag": bool}.get(fact.type, str)
    read = (lambda given: given) if fact.type == "value" else read
    if isinstance(expected, list):
        return _example(name, expected[0]) if expected else None
    if not isinstance(expected, Mapping):
        return read(expected)
    for operator, offset in (("at_least", 0), ("above", 1), ("at_most", 0), ("below", -1)):
        if operator in expected:
            return read(expected[operator]) + offset
    if "glob" in expected:
        return re.sub(r"\[(.)[^\]]*\]", r"\1", expected["glob"]).replace("*", "").replace("?", "x")
    if "pattern" in expected:
        return _text_matching(expected["pattern"])
    return {"duration": 1000, "number": 500, "flag": True}.get(fact.type, "some") if expected.get("exists") else None
