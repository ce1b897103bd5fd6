"""Finds the places in a request that an error points at. Only what is really there counts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from reknit.basics.json_paths import NAMED_MEMBERS, Place, find, path_to, value_at
from reknit.basics.jsonio import Json
from reknit.policy.facts import PART_KINDS, Value
from reknit.policy.settings import Mending
from reknit.wire.dialect import Dialect
from reknit.wire.editing.statements import Statement, names_in, paths_in, words_in

HEADERS = "header"
_LONGEST_NAME, _MOST_PLACES = 200, 2000
_LONGEST_PHRASE, _MOST_TOLD = 3, 20
NO_COINCIDENCE = 256  # a smaller number in an error need not be the request's


@dataclass(frozen=True)
class Flaw:
    place: Place
    value: Any
    statement: Statement
    by_value: bool = False  # it is the value that the error names, and not the field
    is_sure: bool = True  # it is not just a word of the sentence
    member: str = ""  # of a header that holds a list


class Findings:
    """What one error says of one request."""

    def __init__(self, dialect: Dialect, sent: Json, statements: list[Statement], mending: Mending) -> None:
        self.sent = sent
        self.request = Request(dialect, sent, mending)
        self.flaws = [(statement, self.request.flaws(statement)) for statement in statements]
        self.parts = {kind: dialect.shapes.places(sent, kind).keys() for kind in PART_KINDS}
        self._areas = {
            dialect.history_field: "history",
            dialect.system_field: "history",
            "tools": "tools",
            HEADERS: "header",
        }

    def area_of(self, place: Place) -> str:
        return self._areas.get(str(place[0]), "setting")

    @property
    def places(self) -> list[Place]:
        return [flaw.place for _, flaws in self.flaws for flaw in flaws]

    @property
    def facts(self) -> dict[str, Value]:
        places = self.places
        around = {place[:length] for place in places for length in range(1, len(place) + 1)}
        kinds = [kind for kind, parts in self.parts.items() if not around.isdisjoint(parts)]
        stated = (
            each
            for statement, flaws in self.flaws
            if flaws
            for each in (*names_in(statement.advice), *statement.numbers)
        )
        found = {
            "error.points_at": (path_to(self.sent, place) for place in places),
            "error.about": (*(self.area_of(place) for place in places), *kinds),
            "error.states": map(str, stated),
        }
        return {name: tuple(dict.fromkeys(each))[:_MOST_TOLD] or None for name, each in found.items()}


class Request:
    """`sent` is the body, with the headers under HEADERS."""

    def __init__(self, dialect: Dialect, sent: Json, mending: Mending) -> None:
        self._sent = sent
        self._mending = mending
        self._keys, self._values = defaultdict[str, list[Place]](list), defaultdict[str, list[Place]](list)
        # What the user and the tools wrote is no part of the request's form.
        self._opaque = dialect.shapes.places(sent, "broken_arguments").keys()
        self._tool_names = dialect.shapes.places(sent, "tool_name").keys()
        self._aliases = {plain(theirs): plain(ours) for theirs, ours in mending.aliases.items()}
        self._limits = dialect.limit_fields
        self._index(sent, ())

    def flaws(self, statement: Statement) -> list[Flaw]:
        """If the subject only says where to look, as a message or a tool's name does, the advice may name the field."""
        found = self.named_in(statement, statement.subject, statement.pointers)
        if not found:
            found = self.named_in(statement, statement.advice)
        elif all(isinstance(flaw.place[-1], int) or flaw.place in self._tool_names for flaw in found):
            areas, fields = {flaw.place[0] for flaw in found}, self._named(statement, statement.advice)
            found += [flaw for flaw in fields if flaw.place[0] in areas and flaw.is_sure and not flaw.by_value]
        first: dict[object, Flaw] = {}
        for flaw in found:
            first.setdefault((flaw.place, flaw.member), flaw)
        return list(first.values())

    def named_in(self, statement: Statement, text: str, pointers: Sequence[Sequence[str]] = ()) -> list[Flaw]:
        """A path to an object or a list only says where to look, if a name then leads further."""
        is_missing = statement.says(self._mending.cues.missing)
        led_to = [
            place for path in (*pointers, *paths_in(text)) for place in self._follow(path, may_be_absent=is_missing)
        ]
        outer = {place[:length] for place in led_to for length in range(len(place))}
        deepest = [place for place in dict.fromkeys(led_to) if place not in outer]
        scopes = [place for place in deepest if isinstance(value_at(self._sent, place), dict | list)]
        if len(scopes) < len(deepest):
            quoted = set(map(plain, names_in(text)))
            exact = (place for place in deepest if place not in scopes)
            return [self._flaw(at, statement, plain(str(value_at(self._sent, at))) in quoted) for at in exact]
        named = _innermost(list(self._named(statement, text)))
        sets = set(scopes)
        inside = [flaw for flaw in named if any(flaw.place[:length] in sets for length in range(len(flaw.place)))]
        elsewhere = [flaw for flaw in named if flaw.is_sure and any(flaw.place[0] == each[0] for each in scopes)]
        return inside or elsewhere or [self._flaw(place, statement) for place in scopes] or named

    def _named(self, statement: Statement, text: str) -> Iterator[Flaw]:
        words = words_in(text)
        sizes = range(2, _LONGEST_PHRASE + 1)
        phrases = ["".join(words[at : at + size]) for size in sizes for at in range(len(words) - size + 1)]
        names = names_in(text)
        for name in dict.fromkeys(map(plain, (*names, *phrases))):
            keys = self._places_of(name)
            settings = [at for at in keys if len(at) == 1]
            yield from (self._flaw(place, statement) for place in settings or keys)
            for place in (at for at in self._values.get(name, ()) if not settings or at[0] != "tools"):
                members = _members(value_at(self._sent, place)) if place[0] == HEADERS else []
                member = next((each for each in members if plain(each) == name), "")
                yield Flaw(place, value_at(self._sent, place), statement, by_value=True, member=member)
        for name in self._limits:
            for place, limit in find(self._sent, name):
                if limit in statement.numbers and limit >= NO_COINCIDENCE:
                    yield self._flaw(place, statement, by_value=True)
        for word in dict.fromkeys(word.lower() for word in words if word.lower() not in self._mending.common_words):
            places: list[Place] = [place for place in self._keys.get(word, ()) if len(place) == 1]
            if not places and statement.says(self._mending.cues.unknown_field):  # it may be in a group of settings
                places = [place for place in self._places_of(word) if len(place) == 2 and place[0] != HEADERS]
            places += [(HEADERS, name) for name in self._sent[HEADERS] if name.endswith(f"-{word}")]
            yield from (Flaw(place, value_at(self._sent, place), statement, is_sure=False) for place in places)

    def _flaw(self, place: Place, statement: Statement, by_value: bool = False) -> Flaw:
        return Flaw(place, value_at(self._sent, place), statement, by_value)

    def _follow(self, path: Sequence[str], *, may_be_absent: bool) -> list[Place]:
        """Behind a gateway, a path is into the provider's own form of the request, where only its end is sure."""
        steps = [plain(step) for step in path]
        names = [step for step in steps if not step.isdecimal()]
        translated = [name for name in names[-1:] if name in self._aliases and name not in self._keys]
        tries = [self._walk(each) for each in ([steps] if may_be_absent else [steps, names, names[-2:], translated])]
        return next((places for places, is_whole in tries if is_whole), tries[0][0])

    def _walk(self, steps: list[str]) -> tuple[list[Place], bool]:
        """Where it leads, and whether to its end. It may have tags among its steps, and may begin in the middle."""
        known = [at for at, step in enumerate(steps) if self._places_of(step)]
        tops = [at for at in known if any(len(place) == 1 for place in self._places_of(steps[at]))]
        if not known:
            return [], False
        start, is_whole = (tops or known)[0], True
        places = [place for place in self._places_of(steps[start]) if len(place) == 1 or not tops]
        for at, step in enumerate(steps[start + 1 :], start + 2):
            further = [inner for place in places for inner in self._step(place, step)][:_MOST_PLACES]
            values = [value_at(self._sent, place) for place in further or places]
            ends_here = not any(isinstance(value, dict | list) for value in values)
            if not (ends_here and any(any(self._step(place, later)) for later in steps[at:] for place in places)):
                places, is_whole = further or places, bool(further) or (ends_here and not self._places_of(step))
        return (places, is_whole) if tops or is_whole else ([], False)

    def _places_of(self, name: str) -> list[Place]:
        return next((self._keys[each] for each in self._namesakes(name) if self._keys.get(each)), [])

    def _namesakes(self, name: str) -> list[str]:
        """Itself, its alias, and the others that have that alias."""
        alias = self._aliases.get(name)
        return [name, alias, *(each for each, its in self._aliases.items() if its == alias)] if alias else [name]

    def _step(self, place: Place, step: str) -> Iterator[Place]:
        value = value_at(self._sent, place)
        if isinstance(value, dict):
            yield from ((*place, name) for name in value if plain(name) in self._namesakes(step))
        elif isinstance(value, list) and step.isdecimal() and len(step) < 9 and int(step) < len(value):
            yield *place, int(step)
        elif isinstance(value, list):  # the path has no index, or counts in the provider's own form of the request
            members = ((*place, at) for at in range(len(value)))
            yield from members if step.isdecimal() else (inner for at in members for inner in self._step(at, step))

    def _index(self, value: Any, place: Place) -> None:
        if isinstance(value, str) and len(value) <= _LONGEST_NAME and place[-1] not in ("content", "text", "output"):
            for member in _members(value) if place[0] == HEADERS else [value] * (" " not in value):
                self._values[plain(member)].append(place)
        elif isinstance(value, dict | list) and place not in self._opaque:
            for step, member in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(step, str) and (place or step != HEADERS):
                    is_argument = place[-1:] != () and place[-1] in NAMED_MEMBERS
                    self._keys[plain(step)] += [] if is_argument else [(*place, step)]
                self._index(member, (*place, step))


def _innermost(flaws: list[Flaw]) -> list[Flaw]:
    """An error that names an object and something in it, or a header and one of its members, is about the latter."""
    places = [(*flaw.place, flaw.member) if flaw.member else flaw.place for flaw in flaws]
    outer = {at[:length] for at, flaw in zip(places, flaws, strict=True) if flaw.is_sure for length in range(len(at))}
    return [flaw for at, flaw in zip(places, flaws, strict=True) if at not in outer]


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Providers respell a name in their own style."""
    return re.sub(r"[_-]", "", name).lower()


def _members(header: Any) -> list[str]:
    return [each.strip() for each in str(header).split(",")]
