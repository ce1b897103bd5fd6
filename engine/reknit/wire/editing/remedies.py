"""Turns a general edit, such as `drop: named`, into plain ones that need no error when they are made again."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from reknit.basics import jsonio
from reknit.basics.json_paths import Place, find, member_around, path_to, value_at
from reknit.basics.jsonio import Json
from reknit.policy.match import captured, compile_pattern
from reknit.policy.settings import Mending
from reknit.wire.dialect import Dialect
from reknit.wire.editing.pointing import HEADERS, Findings, Flaw, plain
from reknit.wire.editing.stated import stated_edits
from reknit.wire.editing.statements import Statement, names_in, paths_in, words_in

Make = Callable[[Json], bool]
"""Makes the edit that is written so, unless it changes nothing or loses too much."""

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_BLANKS: list[Any] = [None, "", [], {}]
_SAFE_NAME, _LETTERS_AND_DIGITS = "^[a-zA-Z0-9_-]+$", "^[a-zA-Z0-9]{%d}$"
_USUAL_LENGTHS = {"call_id": 40, "tool_name": 64}
_SHORTEST_NAME, _LONGEST_NAME = 8, 256


class Remedies:
    def __init__(self, dialect: Dialect, findings: Findings, mending: Mending, thread: str) -> None:
        self._dialect = dialect
        self._findings = findings
        self._sent = findings.sent
        self._mending = mending
        self._thread = thread

    def make(self, general: str, make: Make) -> None:
        """Each flaw has its options, best first. A word of the sentence counts only if nothing surer does."""
        options: dict[str, Callable[[Flaw], Iterator[Json]]] = {
            "drop": self._dropping,
            "as_text": self._flattening,
            "rename": self._recoding,
            "as_stated": lambda flaw: stated_edits(self._dialect, self._findings, flaw, self._mending),
        }
        for statement, flaws in self._findings.flaws:
            if general == "missing":
                for edit in self._filling(statement, flaws):
                    make(edit)
                continue
            is_conflict = statement.says(self._mending.cues.conflict)
            needs_one, has_made = is_conflict or general == "as_stated", False
            for flaw in sorted(reversed(flaws) if is_conflict else flaws, key=lambda flaw: not flaw.is_sure):
                if not has_made or (flaw.is_sure and not needs_one):
                    has_made |= any(map(make, options[general](flaw)))

    def _dropping(self, flaw: Flaw) -> Iterator[Json]:
        place, value = flaw.place, flaw.value
        is_in_list = flaw.by_value and len(place) == 2 and isinstance(place[1], int)  # of flags, say
        if flaw.member or is_in_list:
            yield {"remove": self._path(place), "was": [flaw.member or value]}
            return
        if place[-1] == "type" and not self._schema_around(place):  # without its type, an object means nothing
            place, value = place[:-1], value_at(self._sent, place[:-1])
        if not place or (isinstance(place[-1], int) and place[0] != "tools"):
            return
        if value in _BLANKS:
            yield {"remove": self._path(place), "was": _BLANKS}
        elif place == ("tools",):  # the error does not say which, and only a hosted one may go
            yield from ({"remove": self._path(at, of_its_kind=True)} for at, _ in find(self._sent, "tools.*"))
        if schema := self._schema_around(place):
            depth = "" if flaw.statement.says(self._mending.cues.top_level) else ".**"
            yield {"remove": f"{self._path(schema)}{depth}.{place[-1]}"}
            if not depth:
                return
        is_unknown = flaw.statement.says(self._mending.cues.unknown_field)
        if isinstance(place[-1], str) and is_unknown:
            yield {"remove": self._path(place)}
        yield {"remove": self._path(place, of_its_kind=True)}
        yield {"remove": self._path(place, of_its_kind=True), "was": [value]}

    def _flattening(self, flaw: Flaw) -> Iterator[Json]:
        """A list of text parts becomes one text. So does an entry or a part that holds a type that the error names."""
        if flaw.place[0] not in (self._dialect.history_field, self._dialect.system_field):
            return
        if (flaw.place[-1] == "type" and flaw.by_value) or self._is_incomplete_record(flaw):
            yield {"flatten": self._path(member_around(flaw.place), of_its_kind=True, by="type")}
        if flaw.statement.says(self._mending.cues.wants_text):
            place = flaw.place[:-2] if flaw.place[-1] == "type" else flaw.place
            for path in self._dialect.shapes.parts.get("content", ()):
                if any(place in (at[: len(place)], (*at, place[-1])) for at, _ in find(self._sent, path) if place):
                    yield {"flatten": path}

    def _is_incomplete_record(self, flaw: Flaw) -> bool:
        """The entry tells of something that the provider did itself, and lacks what only the provider could supply."""
        items = (item for item in self._dialect.items_in(self._sent) if item.at[:1] == flaw.place[1:])
        is_missing = flaw.statement.says(self._mending.cues.missing)
        return is_missing and any(item.kind == "assistant" and item.is_exempt for item in items)

    def _recoding(self, flaw: Flaw) -> Iterator[Json]:
        statement = flaw.statement
        for kind, usual in _USUAL_LENGTHS.items():
            if flaw.place in self._findings.parts[kind]:
                sizes = (each for each in statement.numbers if each != len(str(flaw.value)) and isinstance(each, int))
                length = min((each for each in sizes if _SHORTEST_NAME <= each <= _LONGEST_NAME), default=usual)
                if statement.says(self._mending.cues.exact_length):
                    yield {"rename": kind, "fit": _LETTERS_AND_DIGITS % length, "length": length}
                for fit in filter(None, (statement.pattern, _SAFE_NAME)):
                    yield {"rename": kind, "fit": fit, "length": length}

    def _filling(self, statement: Statement, flaws: list[Flaw]) -> Iterator[Json]:
        cues = self._mending.cues
        is_blank = any(flaw.value is None for flaw in flaws) and not statement.says(cues.unknown_field)
        if not is_blank and not statement.says(cues.missing):
            return
        if any(self._findings.area_of(flaw.place) == "setting" and flaw.is_sure for flaw in flaws):
            return
        words, paths = words_in(statement.text), (*statement.pointers, *paths_in(statement.text))
        steps = [step for path in paths for step in path[-2:]]
        named = set(map(plain, (*names_in(statement.text), *(steps or words_in(statement.subject)))))
        yield from ({"fill": form} for name, form in self._mending.empty_forms.items() if plain(name) in named)
        for header in filter(compile_pattern(cues.thread_header), map(str.lower, words)):
            yield {"fill": {f"{HEADERS}.{header}": self._thread}}

    def _schema_around(self, place: Place) -> Place | None:
        inside = (place[:length] for length in range(len(place)))
        return next((outer for outer in inside if outer in self._findings.parts["schema"]), None)

    def _path(self, place: Place, *, of_its_kind: bool = False, by: str = "role") -> str:
        return path_to(self._sent, place, (by, "type") if of_its_kind else ())


def taken(source: str, complaint: str, thread: str) -> Any:
    """For `take`: the thread's id, or what a pattern picks out of the error. None if it picks nothing."""
    text = thread if source == "thread" else captured(source, complaint)
    return jsonio.loads(text) if _NUMBER.fullmatch(text) else text or None
