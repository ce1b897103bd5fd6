"""The filter language for lists of recordings: `status:failed class:eof -host:codex since:2h words`."""

import fnmatch
import operator
import re
import shlex
from collections.abc import Callable

from reknit.policy.diagnostics import suggest
from reknit.policy.units import parse_duration
from reknit.transcript.summary import Summary

Filter = Callable[[Summary], bool]

_FIELDS: dict[str, Callable[[Summary], list[str]]] = {
    "status": lambda row: [*row.statuses, row.status],
    "class": lambda row: row.classes,
    "rule": lambda row: row.rules,
    "host": lambda row: [row.host],
    "model": lambda row: [row.model],
    "upstream": lambda row: [row.upstream],
    "profile": lambda row: [row.profile],
}
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "": operator.eq}


class FilterError(ValueError):
    pass


def parse_filter(query: str, now: int) -> Filter:
    """Every term must hold. Raises FilterError."""
    lexer = shlex.shlex(query, posix=True)
    lexer.whitespace_split, lexer.quotes, lexer.commenters, lexer.escape = True, '"', "", ""
    try:
        words = list(lexer)
    except ValueError:
        raise FilterError("a quote is not closed") from None
    terms = [(_term(word.removeprefix("-"), now), not word.startswith("-")) for word in words]
    return lambda row: all(term(row) is wanted for term, wanted in terms)


def _term(word: str, now: int) -> Filter:
    key, colon, value = word.lower().partition(":")
    if not colon or not key.isalpha():
        return lambda row: word.lower() in _everything(row)
    if key not in (*_FIELDS, "attempts", "since"):
        raise FilterError(f"there is no filter `{key}:`; {suggest(key, [*_FIELDS, 'attempts', 'since'])}")
    if not value:
        raise FilterError(f"`{key}:` needs a value")
    if key == "since":
        try:
            earliest = now - parse_duration(value)
        except ValueError:
            raise FilterError("`since:` takes a duration, such as 30m, 2h or 7d") from None
        return lambda row: row.started + row.duration >= earliest
    if key == "attempts":
        if not (found := re.fullmatch(r"([<>]=?|)([0-9]{1,9})", value)):
            raise FilterError("`attempts:` takes a number or a bound, such as 3 or >1")
        compare, bound = _COMPARISONS[found[1]], int(found[2])
        return lambda row: bool(compare(row.attempts, bound))
    field, options = _FIELDS[key], value.split(",")
    return lambda row: any(fnmatch.fnmatchcase(each.lower(), option) for each in field(row) for option in options)


def _everything(row: Summary) -> str:
    named = (each for field in _FIELDS.values() for each in field(row))
    return " ".join([row.prompt, row.path.rpartition("/")[2], *named]).lower()
