"""How events travel, apart from what they mean: from a response's bytes to frames, and back."""

import codecs
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from reknit.basics.json_values import MAX_VALUES, TOO_MANY, has_too_many_values
from reknit.wire.inputs import Closed, Frame, FrameKind, Pulse, UpstreamInput
from reknit.wire.sse import Splitter, fields

MAX_FRAME = 32 << 20
TOO_LARGE = f"a frame is larger than {MAX_FRAME >> 20} MB"
_ENVELOPE = struct.Struct(">BI")


class Cutter(Protocol):
    pending: bytearray

    def feed(self, chunk: bytes) -> Iterable[bytes]:
        """The events that are now whole. After them, raises ValueError if the bytes are not of this framing."""


@dataclass(frozen=True, slots=True)
class Framing:
    """A way to carry a stream of events.

    Readers, writers, recordings and scrubbing know an event only as a name and data, spelt as in SSE. Another framing
    is cut into that form as it arrives, and packed from it as it leaves.
    """

    content_type: str
    cutter: Callable[[], Cutter]
    pack: Callable[[str, bytes], bytes] | None = None  # one event, from its name and data
    opening: bytes = b""  # these three are as the brackets and commas of a JSON array
    separator: bytes = b""
    closing: bytes = b""

    @property
    def media_type(self) -> str:
        return self.content_type.partition(";")[0]

    @property
    def has_comments(self) -> bool:
        return self.pack is None


class Packer:
    """Puts the events of one stream, spelt as in SSE, into its framing."""

    def __init__(self, framing: Framing) -> None:
        self._framing = framing
        self._is_open = False

    def write(self, events: bytes) -> bytes:
        framing = self._framing
        if framing.pack is None:
            return events
        packed = []
        for name, data in map(fields, Splitter().feed(events)):
            if data:
                packed += [framing.separator if self._is_open else framing.opening, framing.pack(name, data)]
                self._is_open = True
        return b"".join(packed)

    def close(self) -> bytes:
        return (b"" if self._is_open else self._framing.opening) + self._framing.closing


SSE = Framing("text/event-stream; charset=utf-8", Splitter)


class HttpFramer:
    """Tells an event stream from a whole body (JSON, or an edge server's HTML) by its first byte, not its label."""

    def __init__(self, attempt: int, status: int, framing: Framing = SSE) -> None:
        self._attempt = attempt
        self._framing = framing
        self._failed = status >= 300
        self._body = bytearray()
        self._whole = self._failed
        self._events: Cutter | None = None

    def feed(self, chunk: bytes) -> list[UpstreamInput]:
        if self._events is None:
            self._body += chunk
            if not self._whole and len(self._body) >= 3 and (start := self._start()):
                self._whole = start[:1] in b"{[<" and start[:1] != self._framing.opening
                if not self._whole:
                    self._events, chunk = self._framing.cutter(), start
        events: list[bytes] = []
        try:
            events += self._events.feed(chunk) if self._events else ()
        except ValueError as error:  # the events that came before it stand
            return [*(self._frame("sse", event) for event in events), Closed(self._attempt, "malformed", str(error))]
        if len(events) == 1 and self._events and not self._events.pending and len(events[0]) < MAX_VALUES:  # most reads
            return [Frame(self._attempt, "sse", events[0])]
        frames = [self._frame("sse", event) for event in events]
        if len(self._events.pending if self._events else self._body) > MAX_FRAME:
            return [*frames, Closed(self._attempt, "oversize", TOO_LARGE)]
        return frames or [Pulse(self._attempt)]

    def close(self, how: str, detail: str = "") -> list[UpstreamInput]:
        closed = Closed(self._attempt, how, detail)
        # A failing status stands even if its body is cut.
        if self._failed or (self._whole and how == "eof"):
            return [self._frame("body", bytes(self._body)), closed]
        return [closed]

    def _frame(self, kind: FrameKind, data: bytes) -> UpstreamInput:
        if has_too_many_values(data):
            return Closed(self._attempt, "oversize", f"a frame holds {TOO_MANY}")
        return Frame(self._attempt, kind, data)

    def _start(self) -> bytes:
        return bytes(self._body).removeprefix(codecs.BOM_UTF8).lstrip()


class ConnectFramer:
    """Connect envelopes: a flag byte, a four-byte length, and the payload."""

    def __init__(self, attempt: int) -> None:
        self._attempt = attempt
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> list[UpstreamInput]:
        pending, frames = self._pending, list[UpstreamInput]()
        pending += chunk
        while len(pending) >= _ENVELOPE.size:
            flags, length = _ENVELOPE.unpack_from(pending)
            if flags > 3:
                return [*frames, Closed(self._attempt, "malformed", "the response is not a Connect stream")]
            if length > MAX_FRAME:
                return [*frames, Closed(self._attempt, "oversize", TOO_LARGE)]
            if len(pending) < (end := _ENVELOPE.size + length):
                break
            frames.append(Frame(self._attempt, "connect", bytes([flags]) + pending[_ENVELOPE.size : end]))
            del pending[:end]
        return frames or [Pulse(self._attempt)]

    def close(self, how: str, detail: str = "") -> list[UpstreamInput]:
        if self._pending and how == "eof":
            how, detail = "malformed", "the stream ended inside a frame"
        return [Closed(self._attempt, how, detail)]


def envelope(payload: bytes, flags: int = 0) -> bytes:
    return _ENVELOPE.pack(flags, len(payload)) + payload
