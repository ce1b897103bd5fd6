"""Paths into JSON, such as `messages[role=assistant].content.0`, and changes that leave the original as it was."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher
from functools import lru_cache, reduce
from operator import getitem
from typing import Any

from reknit.basics import jsonio

Place = tuple[str | int, ...]
ABSENT: Any = object()  # as a new value, it removes what is there
Changes = dict[Place, Any]

_MOST_ALIGNED = 200  # members; aligning them takes time in the square of their number
NAMED_MEMBERS = ("properties", "$defs", "definitions", "patternProperties")  # in a schema, these hold no keywords
_NAME, _SELECTOR = r"[\w$@-]+", r"\[(?:\d+|\*|\w+=[\w|-]+)\]"
_PATH = re.compile(rf"{_NAME}(?:\.(?:{_NAME}|\*|\*\*(?=\.))|{_SELECTOR})*")


class Several:
    """As the new value of a list's member, these take its place."""

    def __init__(self, *members: Any) -> None:
        self.members = members


@lru_cache(maxsize=256)
def steps_of(path: str) -> tuple[str, ...]:
    """Raises ValueError."""
    if not _PATH.fullmatch(path):
        raise ValueError("expected a path, such as `temperature`, `tools.*.strict` or `messages[role=user].name`")
    return tuple(re.findall(r"[^.\[\]]+", path))


def find(value: Any, path: str) -> Iterator[tuple[Place, Any]]:
    """Each place that the path leads to, with its value. That is ABSENT where a field could be added."""
    return _find(value, steps_of(path), ())


def walk(value: Any, but_under: Collection[str] = ()) -> Iterator[tuple[Place, Any]]:
    """The value and all that it holds, each with its place, in the order in which they are written."""
    waiting: list[tuple[Place, Any]] = [((), value)]
    while waiting:
        place, found = waiting.pop()
        yield place, found
        if isinstance(found, dict):
            waiting += [((*place, name), each) for name, each in reversed(found.items()) if name not in but_under]
        elif isinstance(found, list):
            waiting += [((*place, at), each) for at, each in enumerate(found)][::-1]


def strings_in(value: Any, *, keys: bool = True, but_under: Collection[str] = ()) -> Iterator[str]:
    for place, found in walk(value, but_under):
        yield from (each for each in ((*place[-1:], found) if keys else [found]) if isinstance(each, str))


def steps_in(*paths: str) -> list[str]:
    """The names and indexes in them, however they are punctuated."""
    return re.findall(_NAME, " ".join(paths))


def value_at(value: Any, place: Place) -> Any:
    return reduce(getitem, place, value)


def path_to(value: Any, place: Place, by: tuple[str, ...] = ()) -> str:
    """To the place and all like it: in every member of a list, or in those that share one of the fields `by`."""
    path = ""
    for step in place:
        value = value[step] if isinstance(step, int) else jsonio.as_object(value).get(step)
        kinds = (f"[{name}={jsonio.as_object(value).get(name)}]" for name in by if name in jsonio.as_object(value))
        path += next(filter(re.compile(_SELECTOR).fullmatch, kinds), ".*") if isinstance(step, int) else f".{step}"
    return path[1:]


def indexes_in(place: Place) -> tuple[int, ...]:
    return tuple(step for step in place if isinstance(step, int))


def member_around(place: Place) -> Place:
    """The innermost member of a list that holds the place."""
    return place[: max((at + 1 for at, step in enumerate(place) if isinstance(step, int)), default=0)]


def nearest(value: Any, path: str) -> Place:
    """Where a path that a provider wrote leads. Providers put the names of types among its steps."""
    place: Place = ()
    for step in steps_in(path):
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
    if isinstance(value, list):
        spread = (member.members if type(member) is Several else (member,) for member in members.values())
        return [member for each in spread for member in each if member is not ABSENT]
    return {step: member for step, member in members.items() if member is not ABSENT}


def differences(before: Any, after: Any, place: Place = ()) -> Iterator[tuple[Place, Any, Any]]:
    if before is after or (type(before) is type(after) and before == after):
        return
    if isinstance(before, dict) and isinstance(after, dict) and before.get("type") == after.get("type"):
        for name in before | after:
            yield from differences(before.get(name, ABSENT), after.get(name, ABSENT), (*place, name))
    elif isinstance(before, list) and isinstance(after, list):
        for old, new in _aligned(list(map(jsonio.dumps, before)), list(map(jsonio.dumps, after))):
            if len(old) == len(new):
                for at, new_at in zip(old, new, strict=True):
                    yield from differences(before[at], after[new_at], (*place, at))
            else:
                yield from (((*place, at), before[at], ABSENT) for at in old)
                yield from (((*place, at), ABSENT, after[at]) for at in new)
    else:
        yield place, before, after


def _aligned(before: list[bytes], after: list[bytes]) -> Iterator[tuple[range, range]]:
    """Each stretch of one list, with the stretch that has taken its place in the other."""
    whole = range(len(before)), range(len(after))
    for old, new in _between_landmarks(before, after) if max(map(len, whole)) > _MOST_ALIGNED else [whole]:
        if 0 < len(old) * len(new) <= _MOST_ALIGNED**2:
            matcher = SequenceMatcher(None, before[old.start : old.stop], after[new.start : new.stop])
            yield from ((old[a:b], new[c:d]) for _, a, b, c, d in matcher.get_opcodes())
        else:
            yield old, new


def _between_landmarks(before: list[bytes], after: list[bytes]) -> Iterator[tuple[range, range]]:
    """A landmark is a member that each list holds once."""
    counts, places = Counter(before + after), {member: at for at, member in enumerate(after)}
    start = new_start = 0
    for at, member in enumerate(before):
        if counts[member] == 2 and (new_at := places.get(member, -1)) >= new_start:
            yield range(start, at), range(new_start, new_at)
            start, new_start = at + 1, new_at + 1
    yield range(start, len(before)), range(new_start, len(after))


def _find(value: Any, steps: tuple[str, ...], place: Place) -> Iterator[tuple[Place, Any]]:
    if not steps:
        yield place, value
        return
    step, rest = steps[0], steps[1:]
    name, is_filter, wanted = step.partition("=")
    if step == "**" and isinstance(value, dict | list):
        is_named = place[-1] in NAMED_MEMBERS and isinstance(value, dict)
        yield from () if is_named else (each for each in _find(value, rest, place) if each[1] is not ABSENT)
        for inner, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _find(member, steps, (*place, inner))
    elif step == "*" and not rest and isinstance(value, dict):
        yield from (((*place, inner), member) for inner, member in value.items())
    elif isinstance(value, list):
        for at, member in enumerate(value):
            if step in ("*", str(at)) or (is_filter and jsonio.as_object(member).get(name) in wanted.split("|")):
                yield from _find(member, rest, (*place, at))
    elif isinstance(value, dict) and step in value:
        yield from _find(value[step], rest, (*place, step))
    elif (isinstance(value, dict) or value is ABSENT) and "*" not in step and not is_filter and not step.isdecimal():
        is_in_list = any(isinstance(each, int) for each in place)
        if not (rest and is_in_list):  # a member that lacks a whole branch is of another kind than the path means
            yield from _find(ABSENT, rest, (*place, step))
