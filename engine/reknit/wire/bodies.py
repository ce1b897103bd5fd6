"""Reads a large request entry by entry, so that the next one can take over the entries that it repeats byte for byte.

It also keeps each call into C as short as one entry, and so lets the event loop run beside it.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from operator import is_
from typing import Any

from reknit.basics import jsonio
from reknit.basics.jsonio import Json

_SPACE = re.compile(rb"[ \t\r\n]*")
_DECODER = json.JSONDecoder()
_WINDOW = 128 << 10


@dataclass(slots=True, eq=False)
class Entries:
    """A request's history. Later requests share its values, so nothing may change them."""

    data: bytes  # the whole request
    start: int  # where the list opens
    values: list[Any] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)  # counted from `start`
    sizes: list[int] = field(default_factory=list)  # as compact JSON
    fingerprints: list[bytes] = field(default_factory=list)
    repeated: int = 0  # how many were taken over

    @property
    def size(self) -> int:
        """Of what is between the brackets, as compact JSON."""
        return sum(self.sizes) + max(len(self.sizes) - 1, 0)


@dataclass(slots=True)
class Split:
    body: Json
    entries: Entries
    earlier: Entries | None  # those that it took over from

    @property
    def unread_before(self) -> Json:
        """The body, less the entries that were taken over."""
        values, repeated = self.entries.values, self.entries.repeated
        return {name: values[repeated:] if value is values else value for name, value in self.body.items()}


def fingerprint(compact_json: bytes) -> bytes:
    return hashlib.sha256(compact_json).digest()


def split(data: bytes, history_field: str, earlier: Iterable[Entries]) -> Split | None:
    """None for all but a sound object with one list under that name. Reading it whole then says what it is."""
    scanner, body, found = _Scanner(data), Json(), None
    try:
        for _ in scanner.members("{", "}"):
            if not isinstance(name := scanner.value(), str) or name in body:
                return None
            scanner.expect(":")
            if name == history_field:
                found = _read_history(scanner, body, earlier)
                body[name] = found.entries.values
            else:
                body[name] = scanner.value()
    except (ValueError, RecursionError):
        return None
    return None if scanner.peek() else found


def continued(values: list[Any], earlier: Entries | None) -> Entries:
    """For a history that comes without its bytes. It repeats the entries that are the very same objects."""
    repeated = sum(takewhile(bool, map(is_, values, earlier.values))) if earlier else 0
    sizes = (earlier.sizes[:repeated] if earlier else []) + [len(jsonio.dumps(each)) for each in values[repeated:]]
    return Entries(b"", 0, values, sizes=sizes, repeated=repeated)


def _read_history(scanner: "_Scanner", body: Json, candidates: Iterable[Entries]) -> Split:
    scanner.peek()
    start = scanner.at
    entries = Entries(scanner.data, start)
    matches = ((_repeated(scanner.data, start, each), each) for each in candidates)
    count, earlier = max(matches, key=lambda match: match[0], default=(0, None))
    if count and earlier:
        kept = (earlier.values[:count], earlier.ends[:count], earlier.sizes[:count], earlier.fingerprints[:count])
        entries = Entries(scanner.data, start, *kept, repeated=count)
        scanner.at = start + entries.ends[-1]
    for _ in scanner.more_members("]") if count else scanner.members("[", "]"):
        compact = jsonio.dumps(value := scanner.value())
        entries.values.append(value)
        entries.ends.append(scanner.at - start)
        entries.sizes.append(len(compact))
        entries.fingerprints.append(fingerprint(compact))
    return Split(body, entries, earlier if count else None)


def _repeated(data: bytes, start: int, earlier: Entries) -> int:
    """Hosts change the last few entries, so it steps back from the end. Under half, it is another history."""
    listed, total, dropped = memoryview(earlier.data)[earlier.start :], len(earlier.ends), 0
    while 2 * dropped < total:
        if data.startswith(listed[: earlier.ends[total - dropped - 1]], start):
            return total - dropped
        dropped = max(2 * dropped, 1)
    return 0


class _Scanner:
    """The standard library finds where a value ends. It is then read as in a body that is read whole."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0
        # It reads only text. In Latin-1 there is one character for each byte, so that offsets hold for both.
        self._window, self._window_at = "", 0

    def peek(self) -> str:
        space = _SPACE.match(self.data, self.at)
        assert space is not None
        self.at = space.end()
        return self.data[self.at : self.at + 1].decode("latin-1")

    def expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise ValueError(f"expected {mark}")
        self.at += 1

    def value(self) -> Any:
        self.peek()
        start, self.at = self.at, self._end_of_value()
        return jsonio.loads(self.data[start : self.at])

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member, for the caller to read it."""
        self.expect(opening)
        if self.peek() != closing:
            yield
        yield from self.more_members(closing)

    def more_members(self, closing: str) -> Iterator[None]:
        while self.peek() == ",":
            self.at += 1
            yield
        self.expect(closing)

    def _end_of_value(self) -> int:
        while True:
            window_end = self._window_at + len(self._window)
            is_last = window_end == len(self.data)
            try:
                end = self._window_at + _DECODER.raw_decode(self._window, self.at - self._window_at)[1]
                if is_last or end + len("e-") < window_end:  # or it may be the start of a longer number
                    return end
            except ValueError:
                if is_last:
                    raise
            size = max(_WINDOW, 16 * (window_end - self.at))
            self._window, self._window_at = str(memoryview(self.data)[self.at : self.at + size], "latin-1"), self.at
