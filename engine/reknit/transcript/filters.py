"""The filter language for lists of turns: `status:failed class:eof -host:codex since:2h words`."""

import contextlib
import difflib
import fnmatch
import operator
import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from reknit.basics.errors import UsageError
from reknit.basics.plaintext import one_line
from reknit.policy.facts import TURN_STATUSES
from reknit.policy.units import parse_duration
from reknit.transcript.threads import ListedTurn, folded, last_name

_Test = Callable[[ListedTurn], bool]
PartsIn = Callable[[str], Container[tuple[str, int]]]  # the files and positions of the turns behind a figure

_FIELDS: dict[str, Callable[[ListedTurn], list[str]]] = {
    "status": lambda turn: [turn.facts.status],
    "class": lambda turn: turn.facts.faults,
    "rule": lambda turn: turn.facts.rules,
    "host": lambda turn: [turn.facts.host],
    "model": lambda turn: turn.facts.models,
    "upstream": lambda turn: turn.facts.upstreams,
    "profile": lambda turn: [recording.profile for recording, _ in turn.parts],
    "project": lambda turn: [last_name(turn.facts.project), turn.facts.project],
    "file": lambda turn: [last_name(recording.path) for recording, _ in turn.parts],
}
_KEYS = (*_FIELDS, "attempts", "since", "until", "began", "counted")
_STATUSES = (*TURN_STATUSES, "running", "unknown", "unreadable")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "": operator.eq}
_WORD = re.compile(
    r"""(?P<minus>-(?=[\w"“]))?
        (?P<body>(?:(?P<key>[a-z]+):)? (?:["“](?P<quoted>[^"”]*)["”](?!\S) | (?P<bare>\S*)))""",
    re.VERBOSE,
)
_VALUES_SHOWN = 8


class FilterError(UsageError):
    pass


@dataclass
class Found:
    turns: list[ListedTurn]
    total: int
    hints: list[str]  # about values that no turn has; safe to print
    words: list[str]  # that were looked for as text


@dataclass
class _Term:
    test: _Test
    is_wanted: bool
    key: str = ""  # empty if it is text
    value: str = ""


def find(query: str, turns: Sequence[ListedTurn], now: int, parts_in: PartsIn = lambda _: ()) -> Found:
    """The turns of which every term holds. Raises FilterError."""
    query = folded(query)
    terms = [_term(word, turns, now, parts_in) for word in _WORD.finditer(query) if word[0]]
    # In a pasted `rm -rf build`, the dash excludes nothing.
    may_be_pasted = not any(term.key for term in terms) and any(term.is_wanted for term in terms)
    matching = [
        turn
        for turn in turns
        if all(term.test(turn) is term.is_wanted for term in terms) or (may_be_pasted and query in turn.text)
    ]
    hints = [one_line(hint, 400) for term in terms if term.key in _FIELDS for hint in _hints(term, turns)]
    words = [term.value for term in terms if term.is_wanted and not term.key and term.value]
    hints += [] if matching else [one_line(hint, 400) for word in words for hint in _terms_for(word, turns)]
    return Found(matching, len(turns), hints, words)


def _term(word: re.Match[str], turns: Sequence[ListedTurn], now: int, parts_in: PartsIn) -> _Term:
    """What is not a well-formed term is text. It is taken for a mistake only if no turn holds that text."""
    key, value, is_wanted = word["key"] or "", word["quoted"] or word["bare"] or "", not word["minus"]
    text, mistake = word["body"] if key else value, ""
    if key in _KEYS:
        try:
            return _Term(_test(key, value, now, parts_in), is_wanted, key, value)
        except FilterError as error:
            mistake = str(error)
    elif key and value and not value.startswith("/") and (near := difflib.get_close_matches(key, _KEYS, 1, 0.75)):
        mistake = f"there is no filter `{key}:`; did you mean `{near[0]}`?"
    elif not key and text.startswith('"') and word.string.count('"') % 2:
        mistake = "a quote is not closed"
    if mistake and not any(text in turn.text for turn in turns):
        raise FilterError(mistake)
    return _Term(lambda turn: text in turn.text or text in map(folded, _FIELDS["file"](turn)), is_wanted, value=text)


def _test(key: str, value: str, now: int, parts_in: PartsIn) -> _Test:
    if not value:
        raise FilterError(f"`{key}:` needs a value")
    if value.count('"') % 2:
        raise FilterError("a quote is not closed")
    if key == "since":
        earliest = _moment(key, value, now)
        return lambda turn: turn.facts.ended >= earliest
    if key == "until":
        latest = _moment(key, value, now, is_end=True)
        return lambda turn: turn.facts.started < latest
    if key == "began":
        start, dots, end = value.partition("..")
        span = range(_moment(key, start, now), _moment(key, end if dots else start, now, is_end=True))
        if not span:
            raise FilterError("`began:` takes a day, or two times in order, such as 2026-01-31T14:00..2026-01-31T15:00")
        return lambda turn: turn.facts.started in span
    if key == "counted":
        parts = parts_in(value)
        return lambda turn: (turn.parts[0][0].path, turn.parts[0][1].position) in parts
    if key == "attempts":
        if not (found := re.fullmatch(r"([<>]=?|)([0-9]{1,9})", value)):
            raise FilterError("`attempts:` takes a number or a bound, such as 3 or >1")
        compare, bound = _COMPARISONS[found[1]], int(found[2])
        return lambda turn: bool(compare(turn.facts.attempts, bound))
    field, options = _FIELDS[key], _options(value)
    return lambda turn: any(_fits(each, option) for each in field(turn) for option in options)


def _options(value: str) -> list[str]:
    return [option.strip('"') for option in value.split(",") if option]


def _fits(name: str, option: str) -> bool:
    return (name := folded(name)) == option or fnmatch.fnmatchcase(name, option)


def _moment(key: str, value: str, now: int, *, is_end: bool = False) -> int:
    """A day with no time counts whole, at either end."""
    with contextlib.suppress(ValueError, OverflowError):
        return now - parse_duration(value)
    with contextlib.suppress(ValueError, OverflowError, OSError):
        is_whole_day = is_end and len(value) <= len("2026-01-31")
        return int((datetime.fromisoformat(value.upper()) + timedelta(days=is_whole_day)).timestamp() * 1000)
    raise FilterError(f"`{key}:` takes a duration or a date, such as 30m, 7d, 2026-01-31 or 2026-01-31T14:00")


def _hints(term: _Term, turns: Sequence[ListedTurn]) -> Iterator[str]:
    key = term.key
    seen = {name for turn in turns for name in _FIELDS[key](turn)}
    known = _STATUSES if key == "status" else sorted({folded(name) for name in seen if name})
    for option in _options(term.value):
        if any(_fits(name, option) for name in known):
            continue
        if any(name.startswith(option) for name in known):
            advice = f"Did you mean `{key}:{option}*`? That is {_some([n for n in known if n.startswith(option)])}."
        elif within := [name for name in known if option in name]:
            advice = f"Did you mean `{key}:*{option}*`? That is {_some(within)}."
        elif near := difflib.get_close_matches(option, known, 1):
            advice = f"Did you mean `{key}:{near[0]}`?"
        else:
            advice = f"Try {_some(known)}." if known else ""
        yield f"No turn has the {key} `{option}`. {advice}".strip()


def _terms_for(word: str, turns: Sequence[ListedTurn]) -> Iterator[str]:
    """For a word that only fields outside the list hold."""
    if not any(word in turn.text for turn in turns):
        for key, field in _FIELDS.items():
            if names := {name for turn in turns for name in map(folded, field(turn)) if word in name}:
                value = word if word in names else f"*{word}*"
                term = f'{key}:"{value}"' if " " in value else f"{key}:{value}"
                yield f"Did you mean `{term}`?"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_VALUES_SHOWN]) + (", …" if len(names) > _VALUES_SHOWN else "")
