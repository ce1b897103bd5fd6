"""Amazon's event stream, as Bedrock uses it: binary frames with checksums, each holding an event or an exception."""

import base64
import struct
import zlib
from collections.abc import Iterator

from reknit.basics import jsonio
from reknit.basics.json_values import TOO_MANY, has_too_many_values
from reknit.basics.jsonio import Json, as_object, as_text
from reknit.wire.framing import Framing
from reknit.wire.sse import encode, spelt

EXCEPTION = "exception"  # the name of an event that travels as one

_LENGTHS = struct.Struct(">II")  # of the whole frame, and of its headers
_CHECKSUM = 4
_PRELUDE = _LENGTHS.size + _CHECKSUM
_MAX_HEADERS, _MAX_PAYLOAD = 128 << 10, 24 << 20  # as in Amazon's own clients
_BYTES, _TEXT = 6, 7  # the types of a header's value that state their size
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


class FrameCutter:
    def __init__(self) -> None:
        self.pending = bytearray()

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        pending = self.pending
        pending += chunk
        while len(pending) >= _PRELUDE:
            whole, headers = _LENGTHS.unpack(_checked(pending[:_PRELUDE], "the response is not an Amazon event stream"))
            if headers > _MAX_HEADERS or not 0 <= whole - headers - _PRELUDE - _CHECKSUM <= _MAX_PAYLOAD:
                raise ValueError("a frame states a size that its format does not allow")
            if len(pending) < whole:
                return
            frame = _checked(pending[:whole], "a frame's checksum is wrong")[_PRELUDE:]
            del pending[:whole]
            yield _event(dict(_headers(frame[:headers])), frame[headers:])


def _checked(data: bytearray, otherwise: str) -> bytes:
    if _with_checksum(content := bytes(data[:-_CHECKSUM])) != data:
        raise ValueError(otherwise)
    return content


def _with_checksum(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(_CHECKSUM)


def _headers(data: bytes) -> Iterator[tuple[str, str]]:
    at = 0

    def take(size: int) -> bytes:
        nonlocal at
        if (at := at + size) > len(data):
            raise ValueError("a frame's headers are cut")
        return data[at - size : at]

    while at < len(data):
        name, kind = take(take(1)[0]), take(1)[0]
        if kind not in (_BYTES, _TEXT, *_FIXED_SIZES):
            raise ValueError("a frame's header has an unknown type")
        value = take(_FIXED_SIZES[kind] if kind in _FIXED_SIZES else int.from_bytes(take(2)))
        yield name.decode(errors="replace"), value.decode(errors="replace")


def _event(headers: dict[str, str], payload: bytes) -> bytes:
    if headers.get(":message-type") in ("exception", "error"):
        stated = _object_in(payload) or {"message": headers.get(":error-message") or payload.decode(errors="replace")}
        kind = headers.get(":exception-type") or headers.get(":error-code", "")
        return encode({"type": "error", "error": stated | {"type": kind}}, EXCEPTION).rstrip(b"\n")
    if headers.get(":event-type") != "chunk":
        return b":"  # clients skip other kinds, as they would a comment
    try:
        data = base64.b64decode(_object_in(payload)["bytes"], validate=True)
    except (KeyError, TypeError, ValueError):
        raise ValueError("a frame holds no event") from None
    return spelt(b"\ndata: ".join(data.splitlines()), as_text(_object_in(data).get("type"))).removesuffix(b"\n\n")


def _object_in(data: bytes) -> Json:
    if has_too_many_values(data):
        raise ValueError(f"a frame holds {TOO_MANY}")
    return jsonio.object_in(data, finite=False) or {}


def _pack(name: str, data: bytes) -> bytes:
    if name == EXCEPTION and (error := as_object(_object_in(data).get("error"))):
        kind = as_text(error.pop("type", ""))[:200]
        return _frame({":exception-type": kind, ":message-type": "exception"}, error)
    return _frame({":event-type": "chunk", ":message-type": "event"}, {"bytes": base64.b64encode(data).decode()})


def _frame(headers: dict[str, str], content: Json) -> bytes:
    head, payload = b"", jsonio.dumps(content)
    for name, text in (headers | {":content-type": "application/json"}).items():
        value = text.encode(errors="replace")
        head += bytes([len(name), *name.encode(), _TEXT]) + len(value).to_bytes(2) + value
    prelude = _with_checksum(_LENGTHS.pack(_PRELUDE + len(head) + len(payload) + _CHECKSUM, len(head)))
    return _with_checksum(prelude + head + payload)


EVENT_STREAM = Framing("application/vnd.amazon.eventstream", FrameCutter, _pack)
