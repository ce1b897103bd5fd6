"""The edits that follow an error's own advice: its successor for a field, its values, or its bounds."""

from collections.abc import Iterator
from typing import Any

from reknit.basics.json_paths import Place, indexes_in, path_to, value_at
from reknit.basics.jsonio import Json
from reknit.policy.match import captured
from reknit.policy.settings import Mending
from reknit.wire.dialect import Dialect
from reknit.wire.editing.pointing import HEADERS, NO_COINCIDENCE, Findings, Flaw
from reknit.wire.editing.statements import names_in, paths_in, words_in

_BELOW_ANOTHER = 0.75  # a field that must be less than another gets this share of it


def stated_edits(dialect: Dialect, findings: Findings, flaw: Flaw, mending: Mending) -> Iterator[Json]:
    sent, place, value, statement = findings.sent, flaw.place, flaw.value, flaw.statement
    if place[0] == HEADERS:
        return
    if statement.says(mending.cues.successor):
        yield from _successor(sent, flaw)
    if type(value) in (int, float):
        is_limit = ".".join(map(str, place)) in dialect.limit_fields
        if new := _room_left(flaw, mending) if is_limit and _window(flaw, mending) else _bound(flaw, mending, is_limit):
            yield {"set": {path_to(sent, place): new}, "was": [{"above" if value > new else "below": new}]}
        yield from _ordered(findings, flaw, mending)
    elif isinstance(value, str | bool):
        yield from (_replacing(sent, place, new) for new in _allowed(flaw, mending))
    if statement.says(mending.cues.unknown_field) and (synonym := mending.synonyms.get(str(place[-1]))):
        yield {"rename": {path_to(sent, place): synonym}}


def _successor(sent: Json, flaw: Flaw) -> Iterator[Json]:
    advice, place = flaw.statement.advice, flaw.place
    named = [*(".".join(path) for path in paths_in(advice)), *names_in(advice)]
    for name in sorted(named, key=lambda name: advice.find(name.partition(".")[0]))[:1]:
        parent, _, last = name.rpartition(".")
        if parent == ".".join(map(str, place)) or flaw.by_value:
            yield _replacing(sent, place, last)
        elif name != place[-1]:
            yield {"rename": {path_to(sent, place): name}}


def _replacing(sent: Json, place: Place, new: Any) -> Json:
    """A setting that changes its type loses the members that went with the old one."""
    if len(place) == 2 and place[-1] == "type":
        place, new = place[:1], {"type": new}
    return {"set": {path_to(sent, place, ("role", "type")): new}, "was": [value_at(sent, place)]}


def _allowed(flaw: Flaw, mending: Mending) -> list[Any]:
    """The value's stand-ins among those that are stated, or else the only one that is."""
    advice, value = flaw.statement.advice, flaw.value
    if isinstance(value, bool):
        return [not value] if str(not value).lower() in words_in(advice.lower()) else []
    stated, stand_ins = [each for each in names_in(advice) if each != value], mending.stand_ins.get(value, [])
    if listed := [each for each in stand_ins if each in words_in(advice)]:
        return listed[:1]
    if len(stated) == 1 and flaw.statement.says(mending.cues.values) and not indexes_in(flaw.place):
        return stated
    return stand_ins[:1] if flaw.by_value and flaw.place[-1] != "type" else []


def _bound(flaw: Flaw, mending: Mending, is_limit: bool) -> int | float | None:
    """The nearest number that the error states, if they all lie to one side of the value."""
    statement, value = flaw.statement, flaw.value
    stated = [each for each in statement.numbers if each != value]
    if not stated or not statement.says(mending.cues.bound) or min(stated) < value < max(stated):
        return None
    nearest = min(stated, key=lambda each: abs(each - value))
    if isinstance(value, int) and isinstance(nearest, int) and statement.says(mending.cues.exclusive):
        nearest += 1 if nearest > value else -1
    return None if is_limit and nearest < min(value, NO_COINCIDENCE) else nearest


def _window(flaw: Flaw, mending: Mending) -> int:
    return int(captured(mending.cues.window, flaw.statement.text).replace(",", "")[:15] or 0)


def _room_left(flaw: Flaw, mending: Mending) -> int | None:
    """The prompt and the token limit must fit the window together. With little room, the history has to shrink."""
    window, limit = _window(flaw, mending), flaw.value
    stated = max((each for each in flaw.statement.numbers if each not in (window, limit)), default=window // 2)
    is_total = stated > window and flaw.statement.says(mending.cues.total)
    room = int(window - (stated - limit if is_total else stated))
    return room if mending.least_output <= room < limit else None


def _ordered(findings: Findings, flaw: Flaw, mending: Mending) -> Iterator[Json]:
    """One number must be above another, so the one that is to be smaller gives way."""
    statement = flaw.statement
    for other in findings.request.named_in(statement, statement.advice):
        if type(other.value) is int and other.place != flaw.place and statement.says(mending.cues.bound):
            small, large = (other, flaw) if statement.says(mending.cues.above) else (flaw, other)
            if 0 < (new := int(large.value * _BELOW_ANOTHER)) < small.value:
                yield {"set": {path_to(findings.sent, small.place): new}, "was": [{"above": new}]}
