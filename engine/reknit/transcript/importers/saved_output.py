"""Finds the responses in a program's saved output: streams and JSON bodies, one after another."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_text
from reknit.core.interface.events import Ended, Finishing, Piece
from reknit.transcript.importers.captures import enveloped_exchanges
from reknit.transcript.importers.curl import printed_responses
from reknit.transcript.importers.exchanges import Exchange, reader_for
from reknit.transcript.importers.model_calls import is_only_an_error
from reknit.wire import sse
from reknit.wire.dialect import Reader
from reknit.wire.dialects import DIALECTS, form_of

_DOCUMENT = re.compile(r'(?m)^[ \t]*(?=\{\s*"|\[\s*\{)')
_NEXT_DOCUMENT = {"{": re.compile(r"(?m)^(?=[{\[]|data:|event:)|\Z"), "[": re.compile(r"(?m)^(?=\[|data:|event:)|\Z")}
_LAST_LINE_OF_EVENT = re.compile(rb"(?m)^(data: ?(?:\{.*\}|\[DONE\]))[ \t]*(?:\n(?=data:|event:.*\ndata:)|\n?\Z)")
_ID_FIELDS = ("id", "responseId")


@dataclass
class _Piece:
    """An event, or a JSON document that is a whole response."""

    raw: bytes
    payload: Json
    kind: str  # of file: `sse`, `events` or `body`
    is_whole: bool = False


def saved_exchanges(data: bytes) -> tuple[str, list[Exchange]]:
    """The kind of file, and its responses. An ordinary log holds none."""
    text = re.sub(rb"\r\n?", b"\n", data).replace(b"\n\xef\xbb\xbf", b"\n")  # files that were joined keep their BOMs
    text = b"\n".join(line.rstrip(b" \t") for line in text.split(b"\n"))  # a copy from a terminal is padded
    kinds, found = list[str](), list[Exchange]()
    for printed in printed_responses(text):
        pieces = list(_pieces(printed.response)) if printed.status < 300 else []
        kinds += [piece.kind for piece in pieces]
        if printed.status < 300 and not printed.response_headers and _is_a_log(pieces):
            continue
        for response in list(_responses(pieces)) or [printed.response]:
            array = enveloped_exchanges(response) if response.startswith(b"[") else []
            found.append(replace(printed, response=response, url=array[0].url if array else printed.url))
    return next(iter(kinds), "body"), found


def _is_a_log(pieces: list[_Piece]) -> bool:
    """It may quote an answer among its lines, and may have errors of its own. A command line counts as one too."""
    forms = [form_of(piece.payload) for piece in pieces]
    if "event" in forms or any(piece.kind == "sse" or piece.raw.startswith(b"[") for piece in pieces):
        return False
    others = [piece.payload for piece, form in zip(pieces, forms, strict=True) if not form and piece.payload]
    return not all(map(is_only_an_error, others)) or not ("body" in forms or len(others) == len(pieces) == 1)


def _pieces(body: bytes) -> Iterator[_Piece]:
    text, at = body.decode(errors="surrogateescape"), 0
    while start := _DOCUMENT.search(text, at):
        yield from _events(_bytes(text[at : start.start()]))
        at = start.end()
        while text.startswith(("{", "["), at):  # curl ends no line after a body
            try:
                value, end = json.JSONDecoder().raw_decode(text, at)
            except ValueError:
                following = _NEXT_DOCUMENT[text[at]].search(text, at + 1)
                value, end = None, following.start() if following else len(text)
            yield from _documents(_bytes(text[at:end]).strip(), value)
            at = end
    yield from _events(_bytes(text[at:]))


def _events(stream: bytes) -> Iterator[_Piece]:
    """Editors and terminals lose or add blank lines, so here every line of JSON data ends an event."""
    splitter, stream = sse.Splitter(), re.sub(rb"(?m)^\[DONE\]", b"data: [DONE]", stream)
    if not re.search(rb"(?m)^(data|event):", stream):
        return
    events = splitter.feed(_LAST_LINE_OF_EVENT.sub(rb"\1\n\n", stream))
    for raw in [*(event + b"\n\n" for event in events), bytes(splitter.pending)]:
        if raw.strip():
            yield _Piece(raw, jsonio.object_in(sse.fields(raw)[1] or b"", any_size=True) or {}, "sse")


def _documents(raw: bytes, value: object) -> Iterator[_Piece]:
    payload, members = as_object(value), jsonio.as_objects(value) if isinstance(value, list) else []
    if members and all(form_of(each) == "body" for each in members):
        yield from (_Piece(jsonio.dumps(each), each, "body", is_whole=True) for each in members)
    elif raw.startswith(b"["):
        yield _Piece(raw, {}, "events", is_whole=True)
    elif form_of(payload) == "body" or (b"\n" in raw and not is_only_an_error(payload)):
        yield _Piece(raw, payload, "body", is_whole=True)
    else:
        yield _Piece(raw, payload, "body" if b"\n" in raw else "events")


def _responses(pieces: list[_Piece]) -> Iterator[bytes]:
    stream = _Stream()
    for piece in pieces:
        if stream.pieces and (piece.is_whole or stream.is_over_before(piece)):
            yield stream.response()
            stream = _Stream()
        if piece.is_whole or not (stream.pieces or piece.payload or piece.kind == "sse"):
            yield piece.raw
        else:
            stream.add(piece)
    if stream.pieces:
        yield stream.response()


class _Stream:
    """One streamed response. Its reader says when it is over, so one that restarts in mid-answer stays one."""

    def __init__(self) -> None:
        self.pieces: list[_Piece] = []
        self._reader: Reader | None = None
        self._first: Json = {}
        self._ids: set[str] = set()
        self._is_ended = self._has_failed = self._is_finished = self._had_unfinished_output = False

    def add(self, piece: _Piece) -> None:
        self.pieces.append(piece)
        self._ids |= {_id_in(piece.payload)} - {""}
        if not self._reader and (reader := _reader_of(piece.payload)):
            self._reader, self._first = reader, piece.payload
        self._is_ended |= (sse.fields(piece.raw)[1] or b"").strip() == sse.DONE
        for event in _read(self._reader, piece.payload):
            if isinstance(event, Ended):
                self._has_failed |= event.end == "error"
                self._is_ended |= event.end == "finished"
            elif isinstance(event, Finishing):
                self._is_finished = event.finish is not None
        self._had_unfinished_output |= not self._is_finished and bool(form_of(piece.payload))

    def is_over_before(self, piece: _Piece) -> bool:
        payload = piece.payload
        if not payload:  # it is cut, or `[DONE]`
            return self._is_ended and b"{" in piece.raw
        if is_only_an_error(payload):
            # Gemini breaks off with plain JSON, and some of its models state a finish reason in every event.
            is_over = self._has_failed or (self._is_finished and self._had_unfinished_output)
            return self._is_ended or (piece.kind != "sse" and is_over)
        if not (self._is_ended or self._is_finished or self._has_failed) or not form_of(payload):
            return False
        reader = _reader_of(payload)
        read = _read(reader, payload)
        has_output = any(isinstance(each, Piece) and each.kind not in ("frame", "filler") for each in read)
        if payload == self._first or type(reader) is not type(self._reader):
            return True
        if self._is_ended:  # though the usage may come late
            return has_output or not payload.get("usage")
        # After a finish reason or an error, some servers go on with the same answer.
        if self._ids or _id_in(payload):
            return len(self._ids) <= 1 and _id_in(payload) not in ("", *self._ids) and not payload.get("usage")
        finishes = any(isinstance(each, Finishing) and each.finish for each in read)
        return has_output and (self._had_unfinished_output or not finishes)

    def response(self) -> bytes:
        first, *others = self.pieces
        if first.kind == "body" and not others:
            return first.raw
        return b"".join(
            each.raw if each.kind == "sse" else b"data: %b\n\n" % each.raw.replace(b"\n", b"") for each in self.pieces
        )


def _reader_of(payload: Json) -> Reader | None:
    return next((reader_for(each) for each in DIALECTS.values() if each.form_of(payload)), None)


def _read(reader: Reader | None, payload: Json) -> list[object]:
    """A reader may change what it reads, so it gets a copy."""
    return [*reader.read(sse.Event(jsonio.loads(jsonio.dumps(payload))))] if reader and payload else []


def _id_in(payload: Json) -> str:
    holder = as_object(payload.get("response") or payload.get("message")) or payload
    return next(filter(None, (as_text(holder.get(name)) for name in _ID_FIELDS)), "")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
