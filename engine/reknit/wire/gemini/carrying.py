"""The ways in which Gemini's requests and events travel: as SSE, as a JSON array, and in a Google login's wrapper."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import parse_qsl

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, omitting
from reknit.wire.framing import Framing
from reknit.wire.sse import Splitter, encode
from reknit.wire.urls import Urls

LOGIN = "login"  # the field that holds what stood around a login's request
_LONGEST_ERROR = 1 << 16
_TOKEN = re.compile(rb'\\.?|["{}]', re.DOTALL)
_BETWEEN = re.compile(rb"[\[\],\s]*")
_HUMP = re.compile(r"_([a-z])")


@dataclass(frozen=True)
class GoogleUrls(Urls):
    """A query can ask for the answer in another form, or for a part of it. Such a call is not one of these."""

    only_streams: bool = False

    def read(self, url: str) -> Json | None:
        if not (said := super().read(url)) or (self.only_streams and not said["stream"]):
            return None
        query = parse_qsl(url.partition("?")[2])
        form = {f"{name}={value}".lstrip("$") for name, value in query if name.lstrip("$") in ("alt", "fields")}
        return said if form <= {(said["stream"] and self.streamed.partition("?")[2]) or "alt=json"} else None


class _EventCutter(Splitter):
    """Google's last event may have no blank line after it, and its errors are plain JSON with no `data:`."""

    def feed(self, chunk: bytes) -> list[bytes]:
        events = [_as_error(event) or event for event in super().feed(chunk)]
        if last := _as_error(self.pending) or _as_whole_line(self.pending):
            self.pending.clear()
            events.append(last)
        return events


def _as_error(data: bytes | bytearray) -> bytes:
    document = data[:_LONGEST_ERROR].lstrip()[:1] == b"{" and jsonio.object_in(bytes(data[:_LONGEST_ERROR]))
    return encode(document, "error").rstrip() if document else b""


def _as_whole_line(data: bytearray) -> bytes:
    line = bytes(data).strip() if data.endswith(b"}\n") else b""
    return line if line.startswith(b"data:") and jsonio.object_in(line[5:], finite=False) is not None else b""


def _pack_event(name: str, data: bytes) -> bytes:
    return data + b"\n" if name == "error" else b"data: %b\r\n\r\n" % data.replace(b"\n", b"")


class _ArrayCutter:
    """Finds where each object ends, and reads each byte once."""

    def __init__(self) -> None:
        self.pending = bytearray()
        self._read = self._depth = 0
        self._is_in_text = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        self.pending += chunk
        while end := self._end_of_object():
            yield b"data: " + re.sub(rb"[\r\n]\s*", b"", self.pending[:end])
            del self.pending[:end]

    def _end_of_object(self) -> int:
        pending = self.pending
        if not self._read:
            del pending[: between.end() if (between := _BETWEEN.match(pending)) else 0]
            if pending[:1] not in b"{":
                raise ValueError("the response is not a JSON array of objects")
        while (token := _TOKEN.search(pending, self._read)) and token[0] != b"\\":
            self._read = token.end()
            if token[0] == b'"':
                self._is_in_text = not self._is_in_text
            elif not self._is_in_text:
                self._depth += 1 if token[0] == b"{" else -1
                if not self._depth:
                    self._read = 0
                    return token.end()
        self._read = token.start() if token else len(pending)
        return 0


# Google's clients stop reading at an SSE comment, so these have none.
EVENTS = Framing("text/event-stream", _EventCutter, _pack_event)
ARRAY = Framing("application/json", _ArrayCutter, lambda _, data: data, opening=b"[", separator=b",\r\n", closing=b"]")


def camel(name: str) -> str:
    """Google takes every field's name in two spellings."""
    return _HUMP.sub(lambda hump: hump[1].upper(), name) if "_" in name else name


def in_usual_form(body: Json) -> Json:
    """With its fields in one spelling, and a list where Google also takes a lone object."""
    request = {camel(name): value for name, value in body.items()}
    return request | {name: [request[name]] for name in ("contents", "tools") if isinstance(request.get(name), dict)}


def out_of_login(body: Json) -> Json:
    return as_object(body.get("request")) | {"model": body.get("model"), LOGIN: omitting(body, "request", "model")}


def into_login(request: Json) -> Json:
    own = omitting(request, "model", LOGIN)
    return {"model": request.get("model"), **as_object(request.get(LOGIN)), "request": own}


def answer_in(document: Json) -> Json:
    """A login has it under `response`."""
    return as_object(document.get("response")) or document


def with_fields(document: Json, fields: Json) -> Json:
    answer = answer_in(document) | fields
    return answer if answer_in(document) is document else document | {"response": answer}
