"""Conditions, compiled once into clauses that can say why they failed.

The input has passed `check_conditions`, so nothing here reports errors.
"""

import fnmatch
import json
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import re2

from reknit.policy.facts import Facts, Value, as_value, canonical, find_fact
from reknit.policy.units import parse_duration, show_duration

COMBINATORS = ("all", "any", "not")
COMPARISONS = {"at_least": operator.ge, "at_most": operator.le, "above": operator.gt, "below": operator.lt}
TEXT_OPERATORS = ("glob", "pattern", "unlike")

_NOT_VERBATIM = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")  # YAML refuses these, or reads them as breaks
_Test = Callable[[Any], bool]
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "duration": parse_duration,
    "text": str,
    "names": str,
    "number": int,
    "flag": bool,
    "value": as_value,
}


@dataclass(frozen=True)
class Clause:
    key: str
    expected: Any
    reads: tuple[str, ...]
    holds: Callable[[Facts], bool]

    @cached_property
    def text(self) -> str:
        return f"{self.key}: {flow_yaml(self.expected)}"

    def actual(self, facts: Facts) -> str:
        return ", ".join(f"{name} is {show_fact(name, facts.get(name))}" for name in self.reads)


@dataclass(frozen=True, slots=True)
class Condition:
    clauses: tuple[Clause, ...]

    def failing_clause(self, facts: Facts) -> Clause | None:
        for clause in self.clauses:
            if not clause.holds(facts):
                return clause
        return None


def compile_condition(when: Mapping[str, Any]) -> Condition:
    return Condition(tuple(_clauses(when)))


def compile_pattern(pattern: str) -> Callable[[str], bool]:
    """A search that takes linear time whatever the pattern. Raises `re2.error`."""
    search = _compiled(pattern).search
    return lambda text: search(text.encode(errors="replace")) is not None


def captured(pattern: str, text: str) -> str:
    """The pattern's first group or, if it has none, all that it matches. Raises `re2.error`."""
    found = _compiled(pattern).search(text.encode(errors="replace"))
    part: bytes | None = found and (*found.groups(), found[0])[0]
    return (part or b"").decode(errors="replace")


def split_at(pattern: str, text: str) -> tuple[str, str]:
    """Before the first match, and from there on."""
    data = text.encode(errors="replace")
    at = found.start() if (found := _compiled(pattern).search(data)) else len(data)
    return data[:at].decode(errors="replace"), data[at:].decode(errors="replace")


def without(pattern: str, text: str) -> str:
    rest: bytes = _compiled(pattern).sub(b" ", text.encode(errors="replace"))
    return rest.decode(errors="replace")


def show_fact(name: str, value: Value) -> str:
    if value is None:
        return "not set"
    fact = find_fact(name)
    if fact and fact.type == "duration" and isinstance(value, int):
        return show_duration(value)
    if isinstance(value, str) and len(value) > 80:
        value = value[:79] + "…"
    return flow_yaml(value)


def flow_yaml(value: Any) -> str:
    """A value on one line, as it would be written in a policy."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow_yaml(key)}: {flow_yaml(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow_yaml, value)) + "]"
    if isinstance(value, str) and re.fullmatch(
        r"(?!(?i:true|false|null)$)[A-Za-z_][\w./-]*|\d+(m?s|[mhd]|[KMG]?B)", value
    ):
        return value
    return _NOT_VERBATIM.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern.encode(errors="replace"), options)


def _number_in(text: str | None) -> float:
    """NaN, which fails every comparison, unless the text is a number."""
    try:
        return float(text or "")
    except ValueError:
        return math.nan


def _clauses(when: Mapping[str, Any]) -> Iterator[Clause]:
    for key, expected in when.items():
        if key == "all":
            for member in expected:
                yield from _clauses(member)
        else:
            yield _either(key, expected) if key in COMBINATORS else _fact_clause(key, expected)


def _either(key: str, expected: Any) -> Clause:
    wanted = key == "any"
    options = [compile_condition(member) for member in (expected if wanted else [expected])]
    reads = dict.fromkeys(name for option in options for clause in option.clauses for name in clause.reads)

    def holds(facts: Facts) -> bool:
        return any(option.failing_clause(facts) is None for option in options) is wanted

    return Clause(key, expected, tuple(reads), holds)


def _fact_clause(key: str, expected: Any) -> Clause:
    fact = find_fact(name := canonical(key))
    assert fact is not None
    test = _test(expected, _CONVERSIONS[fact.type])
    if fact.type != "names":
        return Clause(key, expected, (name,), lambda facts: test(facts.get(name)))

    def any_name(facts: Facts) -> bool:
        names = facts.get(name)
        return any(map(test, names)) if names and isinstance(names, tuple) else test(None)

    return Clause(key, expected, (name,), any_name)


def _test(expected: Any, convert: Callable[[Any], Any]) -> _Test:
    if isinstance(expected, Mapping):
        parts = [_operator(name, operand, convert) for name, operand in expected.items()]
        return parts[0] if len(parts) == 1 else lambda actual: all(part(actual) for part in parts)
    options = expected if isinstance(expected, list) else [expected]
    plain = frozenset(convert(option) for option in options if not isinstance(option, Mapping))
    nested = [_test(option, convert) for option in options if isinstance(option, Mapping)]
    if not nested:
        return plain.__contains__
    return lambda actual: actual in plain or any(option(actual) for option in nested)


def _operator(name: str, operand: Any, convert: Callable[[Any], Any]) -> _Test:
    if name == "exists":
        return lambda actual: (actual is not None) is operand
    if name in COMPARISONS:
        compare = COMPARISONS[name]
        if convert is as_value:
            return lambda actual: compare(_number_in(actual), operand)
        bound = convert(operand)
        return lambda actual: actual is not None and compare(actual, bound)
    if name == "glob":
        return lambda actual: actual is not None and fnmatch.fnmatchcase(actual, operand)
    search = compile_pattern(operand)
    return lambda actual: actual is not None and search(actual) is (name == "pattern")
