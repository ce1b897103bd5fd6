"""Server-sent events, as the WHATWG HTML standard defines them."""

from collections.abc import Iterator
from dataclasses import dataclass

from reknit.basics import jsonio
from reknit.basics.jsonio import Json

DONE = b"[DONE]"
_NEWLINE, _RETURN = b"\n\r"  # as numbers: `in` raises and swallows a TypeError each time that it is given bytes


class Splitter:
    """Cuts a byte stream into events. It works on bytes, so a character split between reads is safe."""

    def __init__(self) -> None:
        self.pending = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if self._after_cr and chunk:
            chunk, self._after_cr = chunk.removeprefix(b"\n"), False
        if _RETURN in chunk:
            self._after_cr = chunk.endswith(b"\r")
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not self.pending and chunk.find(b"\n\n") == len(chunk) - 2 > 0 and chunk[0] != _NEWLINE:
            return [chunk[:-2]]  # nearly every read is one whole event
        if self.pending:
            searched = len(self.pending) - 1
            self.pending += chunk
            if self.pending.find(b"\n\n", searched) < 0:
                return []
            chunk = bytes(self.pending)
        *events, rest = chunk.split(b"\n\n")
        self.pending[:] = rest
        return [event for each in events if (event := each.lstrip(b"\n"))]


@dataclass(slots=True)
class Event:
    """An event's JSON, with the bytes it came in. `raw` is empty once the JSON has been changed."""

    json: Json
    raw: bytes = b""
    name: str = ""


class Packed(Event):
    """An event that is held among very many. Its JSON would take far more room, so it is parsed at each use."""

    __slots__ = ()

    def __init__(self, event: Event) -> None:
        self.raw, self.name = event.raw, event.name
        if not event.raw:
            self.json = event.json

    def __reduce__(self) -> tuple[type["Packed"], tuple[Event]]:
        return Packed, (Event({}, self.raw, self.name),)

    @property
    def json(self) -> Json:
        return jsonio.object_in(fields(self.raw)[1] or b"", finite=False) or {}

    @json.setter
    def json(self, changed: Json) -> None:
        self.raw = encode(changed, self.name).removesuffix(b"\n\n")


def fields(raw: bytes) -> tuple[str, bytes | None]:
    """An event's name and data. A comment has no data."""
    if raw[:6] == b"data: " and _NEWLINE not in raw:
        return "", raw[6:]
    first, _, rest = raw.partition(b"\n")
    if first.startswith(b"event: ") and rest.startswith(b"data: ") and _NEWLINE not in rest:
        return first[7:].decode(errors="replace"), rest[6:]
    name, data = b"", []
    for line in raw.split(b"\n"):
        field, _, value = line.partition(b":")
        if field == b"data":
            data.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.removeprefix(b" ")
    return name.decode(errors="replace"), b"\n".join(data) if data else None


def events_in(stream: bytes) -> Iterator[Event]:
    """Those of a whole stream that hold a JSON object."""
    for raw in Splitter().feed(stream):
        name, data = fields(raw)
        if payload := jsonio.object_in(data or b"", finite=False, any_size=True):
            yield Event(payload, raw, name)


def encode(payload: Json, name: str = "") -> bytes:
    return spelt(jsonio.dumps(payload), name)


def spelt(data: bytes, name: str = "") -> bytes:
    named = b"event: %s\n" % name.encode(errors="replace") if name and name.isprintable() else b""
    return b"%sdata: %s\n\n" % (named, data)
