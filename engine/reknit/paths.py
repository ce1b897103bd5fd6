"""Paths into JSON, such as `messages[role=assistant].content.0`, and changes that leave the original as it was."""

import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from reknit import jsonio

Place = tuple[str | int, ...]
ABSENT: Any = object()  # as a new value, it removes what is there

_NAME, _SELECTOR = r"[\w$@-]+", r"\[(?:\d+|\*|\w+=[\w|-]+)\]"
_PATH = re.compile(rf"{_NAME}(?:\.(?:{_NAME}|\*)|{_SELECTOR})*")


@lru_cache(maxsize=256)
def steps_of(path: str) -> tuple[str, ...]:
    """Raises ValueError."""
    if not _PATH.fullmatch(path):
        raise ValueError("expected a path, such as `temperature`, `tools.*.strict` or `messages[role=user].name`")
    return tuple(re.findall(r"[^.\[\]]+", path))


def find(value: Any, path: str) -> Iterator[tuple[Place, Any]]:
    """Each place that the path leads to, with its value. That is ABSENT where a field could be added."""
    return _find(value, steps_of(path), ())


def nearest(value: Any, path: str) -> Place:
    """Where a path that a provider wrote leads. Providers put the names of types among its steps."""
    place: Place = ()
    for step in re.findall(r"[\w$@-]+", path):
        found = next(_find(value, (step,), place), None)
        if found and found[1] is not ABSENT:
            place, value = found
        elif not place or step.isdecimal():
            return ()
    return place


def changed(value: Any, changes: Mapping[Place, Any]) -> Any:
    """A copy with new values in these places. It shares all that did not change."""
    if not changes or () in changes:
        return changes.get((), value)
    by_step: dict[Any, dict[Place, Any]] = {}
    for place, new in changes.items():
        by_step.setdefault(place[0], {})[place[1:]] = new
    members = dict(enumerate(value) if isinstance(value, list) else value)
    members |= {step: changed(members.get(step, {}), inner) for step, inner in by_step.items()}
    kept = {step: member for step, member in members.items() if member is not ABSENT}
    return list(kept.values()) if isinstance(value, list) else kept


def differences(before: Any, after: Any, place: Place = ()) -> Iterator[tuple[Place, Any, Any]]:
    if before is after or (type(before) is type(after) and before == after):
        return
    if isinstance(before, dict) and isinstance(after, dict) and before.get("type") == after.get("type"):
        for name in before | after:
            yield from differences(before.get(name, ABSENT), after.get(name, ABSENT), (*place, name))
    elif isinstance(before, list) and isinstance(after, list):
        matcher = SequenceMatcher(None, list(map(jsonio.dumps, before)), list(map(jsonio.dumps, after)))
        for _, start, end, new_start, new_end in matcher.get_opcodes():
            if end - start == new_end - new_start:
                for at, new in enumerate(after[new_start:new_end], start):
                    yield from differences(before[at], new, (*place, at))
            else:
                yield from (((*place, at), before[at], ABSENT) for at in range(start, end))
                yield from (((*place, at), ABSENT, after[at]) for at in range(new_start, new_end))
    else:
        yield place, before, after


def _find(value: Any, steps: tuple[str, ...], place: Place) -> Iterator[tuple[Place, Any]]:
    if not steps:
        yield place, value
        return
    step, rest = steps[0], steps[1:]
    name, is_filter, wanted = step.partition("=")
    if isinstance(value, list):
        for at, member in enumerate(value):
            if step in ("*", str(at)) or (is_filter and jsonio.as_object(member).get(name) in wanted.split("|")):
                yield from _find(member, rest, (*place, at))
    elif isinstance(value, dict) and step in value:
        yield from _find(value[step], rest, (*place, step))
    elif (isinstance(value, dict) or value is ABSENT) and step != "*" and not is_filter and not step.isdecimal():
        is_in_list = any(isinstance(each, int) for each in place)
        if not (rest and is_in_list):  # a member that lacks a whole branch is of another kind than the path means
            yield from _find(ABSENT, rest, (*place, step))
