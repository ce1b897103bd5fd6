"""Finds the character that a YAML text lacks. The parser only knows where it could not go on, often lines later."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from reknit.policy.diagnostics import Diagnostic, Span

PARSER_ERRORS = (YAMLError, ValueError, OverflowError, AssertionError)  # it lets these out too
_EFFORT = 60_000  # characters to parse in each stage of the search, so that a hostile file stays cheap to refuse
_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\n]|'')*'"""
_START = re.compile(rf"( *)((?:- +|-$)*)((?:{_QUOTED}|[^\s\"'\[{{#][^\s]*?) ?:(?: +|$))?(?:&\S+ *)?(#.*)?(.*)")
_TEXT = re.compile(rf"(?<![^\s\[{{,])(?:{_QUOTED})(?![^\s\]}},:])|(?<!\S)#.*")
_EDGE = re.compile(r"(?m)(?<=\S)(?=[\s,:\]}]|$)|(?<=[\s\[{:])(?=\S)|^(?=\S)|(?<=: )$")
_PAIRS = {"[": "]", "{": "}", "]": "[", "}": "{"}
_TOLD = {
    '"': ('a quote (") is missing', "put one at each end of the text"),
    "'": ("a quote (') is missing", "put one at each end of the text, and write a ' inside it twice"),
    "]": ("a closing bracket `]` is missing", "add it where the list ends"),
    "}": ("a closing brace `}` is missing", "add it after the last value that belongs inside"),
    "[": ("an opening bracket `[` is missing", "add it, or delete the `]` that closes nothing"),
    "{": ("an opening brace `{` is missing", "add it, or delete the `}` that closes nothing"),
    ":": ("a colon is missing", "write `key: value`"),
    ",": ("a comma is missing", "put one between each two entries"),
    " ": ("a space is missing", "write `key: value` and `- entry`, each with its space"),
}
_PLAIN_WORDS = {
    r"'\\t'": ("this line holds a tab", "indent with spaces"),
    "escape": ("this backslash means nothing between double quotes", "write it twice, or use single quotes"),
    "mapping values": (
        "a key cannot start here",
        "line it up with the keys beside it; if this is text that holds `: `, quote it",
    ),
    "block|document start|sequence entries|simple key": (
        "this does not fit the lines above it",
        "line it up with the entries beside it, and quote text as a whole or not at all",
    ),
    "flow|quoted scalar": (
        "a bracket or a quote is not closed",
        "close each one, put commas between entries, and quote text that holds brackets or quotes",
    ),
    "any token|alias|anchor": ("text cannot start with this character", "quote the text"),
}


@dataclass(frozen=True)
class Slip:
    line: int  # from 0, like the column
    column: int
    character: str

    def diagnostic(self, lines: list[str], label: str) -> Diagnostic:
        what, fix = _TOLD[self.character]
        return Diagnostic("syntax", what, Span(label, self.line + 1, self.column + 1, 1, lines[self.line]), fix)


def in_plain_words(complaint: str) -> tuple[str, str] | None:
    return next((told for pattern, told in _PLAIN_WORDS.items() if re.search(pattern, complaint)), None)


def find_slip(lines: list[str], stopped_at: int) -> Slip | None:
    """Each entry is parsed alone, back from the line where the parser stopped. One that fails is tried with each
    character that it may lack, in each place."""
    entries, effort = [each for each in _entries(lines) if each[0] <= stopped_at], _EFFORT
    if entries and _oddities("\n".join(lines[: entries[-1][0]])) is not None:
        entries = entries[-1:]  # those above are sound, however they are indented
    for first, entry in reversed(entries):
        if (effort := effort - len(entry)) > 0 and _oddities(entry) is None:
            mends = _mends(entry, first, _EFFORT)
            return min(mends, key=mends.__getitem__, default=None)
    return None


def slips_behind(lines: list[str], refused: Collection[int]) -> Iterator[tuple[range, Slip]]:
    """Valid YAML can lack a character too, as `{status 403}` does. Each comes with the lines of its entry."""
    effort = _EFFORT // 10
    for first, entry in _entries(lines):
        stretch = range(first, first + entry.count("\n") + 1)
        if any(line in refused for line in stretch) and (effort := effort - len(entry)) > 0 and _oddities(entry):
            mends = _mends(entry, first, _EFFORT // 3)
            yield from ((stretch, slip) for slip, oddities in mends.items() if not oddities)


def _entries(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each key or list item that has a value of its own, with the lines that its indentation gives it."""
    starts = [
        (at, found) for at, line in enumerate(lines) if (found := _START.match(line)) and any(found.group(2, 3, 5))
    ]
    position = 0
    while position < len(starts):
        first, found = starts[position]
        indent, dashes, key, _, value = found.groups()
        position += 1
        only_opens = not value and position < len(starts) and any(starts[position][1].group(2, 3))
        if only_opens or value.startswith(("---", "%")):
            continue
        depth, last = len(indent) + (len(dashes) if key else 0), first
        while position < len(starts) and (len((below := starts[position][1])[1]) > depth or below[5][:1] in ("]", "}")):
            last, position = starts[position][0], position + 1
        yield first, "\n".join(lines[first : last + 1])


def _mends(entry: str, first: int, effort: int) -> dict[Slip, int]:
    """Those that make it valid, each with the oddities that it leaves, up to the first that leaves none."""
    bare = _TEXT.sub("", entry)
    unpaired = [mark for mark in "\"'" if mark in bare]
    unpaired += [mark for mark, other in _PAIRS.items() if bare.count(mark) < bare.count(other)]
    edges = [edge.start() for edge in _EDGE.finditer(entry)]  # a pair of brackets is tried around the least text first
    trials = ((mark, at) for mark in (*unpaired, ":", ",") for at in (reversed(edges) if mark in "[{" else edges))
    spaces = ((" ", found.end()) for found in re.finditer(r"(?m):(?=\S)|^ *-(?=\S)", entry))
    mends = {}
    for mark, at in islice(chain(spaces, trials), effort // len(entry)):
        if (oddities := _oddities(entry[:at] + mark + entry[at:], added_at=at)) is not None:
            above = entry[:at].split("\n")
            mends[Slip(first + len(above) - 1, len(above[-1]), mark)] = oddities
            if not oddities:
                break
    return mends


def _oddities(entry: str, added_at: int = -1) -> int | None:
    """How much of it is valid but unlikely to be meant, or None if it is no entry, or takes what was added as text."""
    try:
        parsed = list(YAML(typ="safe", pure=True).parse(entry))[2:]
    except PARSER_ERRORS:
        return None
    plain = (each for each in parsed if isinstance(each, events.ScalarEvent) and not each.style)
    is_swallowed = any(each.start_mark.index <= added_at < each.end_mark.index for each in plain)
    if is_swallowed or not (parsed and isinstance(parsed[0], events.CollectionStartEvent)):
        return None
    # A bracket that ends a line usually pairs with one that starts a line.
    lopsided = len(re.findall(r"(?m)[\[{] *$", entry)) != len(re.findall(r"(?m)^ *[\]}]", entry))
    return lopsided + sum(_is_odd(event, following, entry) for event, following in pairwise(parsed))


def _is_odd(event: Any, following: Any, entry: str) -> bool:
    if isinstance(event, events.MappingStartEvent):  # as in `[a: 1]`, or with a key that is no word
        has_no_brace = event.flow_style and entry[event.start_mark.index] != "{"
        return bool(has_no_brace) or isinstance(following, events.CollectionStartEvent)
    if isinstance(event, events.ScalarEvent):
        if event.style:
            return event.style in "\"'" and bool(
                event.end_mark.line > event.start_mark.line or re.search(r"^ |[ :]$", event.value)
            )
        starts_its_line = not entry[event.start_mark.index - event.start_mark.column : event.start_mark.index].strip()
        return bool(re.search(r"^$|[\[\]{}\"]|[',:]$", event.value)) or (starts_its_line and " " in event.value)
    return False
