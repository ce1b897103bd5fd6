"""Turns the core's commands into the bytes of one response to the host."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from reknit.basics import jsonio
from reknit.core.digests import digest
from reknit.core.interface.commands import Complete, Fail, Open, Withhold
from reknit.core.interface.events import Piece
from reknit.wire.dialect import Gathered
from reknit.wire.dialects import Parsed
from reknit.wire.effects import Effect, HostData, HostEnd, HostHead, SaveResponse
from reknit.wire.failures import Refusal
from reknit.wire.framing import Packer
from reknit.wire.headers import MENDED, mended_value, passable

_STREAM = {"cache-control": "no-cache", "x-accel-buffering": "no"}
_JSON = {"content-type": "application/json"}


class Reply:
    def __init__(self, parsed: Parsed, now: int) -> None:
        self.upstream_headers: Mapping[str, str] = {}
        self._own_headers: dict[str, str] = {}
        self._parsed = parsed
        self._stream = parsed.request.stream
        self._framing = parsed.dialect.framing
        self._packer = Packer(self._framing)
        token = digest(parsed.source.seed, "response")[:24]
        self._writer = parsed.dialect.writer(parsed.source.body, parsed.tools, token, now // 1000)
        self._started = False
        self._kept: list[Piece] = []  # for a response that is not streamed

    @property
    def is_renumbering(self) -> bool:
        return self._writer.is_renumbering

    def begin_attempt(self, command: Open) -> list[Effect]:
        """Once the headers have left, a mend is told in a comment, if the stream can hold one."""
        told, mended = self._own_headers.get(MENDED, ""), mended_value(command.mended)
        own = {"x-reknit-failover": str(command.target or ""), MENDED: mended}
        self.upstream_headers, self._own_headers = {}, {name: value for name, value in own.items() if value}
        is_news = self._started and mended != told and self._framing.has_comments
        return self._write(f": {MENDED}: {mended}\n\n".encode()) if is_news else []

    def deliver(self, pieces: list[Piece], gathered: Gathered) -> list[Effect]:
        if not self._stream:
            self._kept += pieces
            return []
        writer, piece = self._writer, pieces[0]
        if len(pieces) == 1 and piece.kind == "text" and gathered.relayable and self._started:  # a token, as it came
            return [HostData(self._packer.write(writer.relay(piece.payload)), piece.text)]
        return self._write(self._spelt(pieces, gathered), pieces)

    def withhold(self, command: Withhold, gathered: Gathered) -> None:
        self._writer.has_gaps = True
        if command.restates_finish:
            for event in (*gathered.closing, *filter(None, [gathered.body])):
                event.json, event.raw = self._writer.at_limit(event.json), b""

    def keep_alive(self, *, as_event: bool) -> list[Effect]:
        as_event = as_event or not self._framing.has_comments
        return self._write(self._writer.keep_alive_event() if as_event else b": keep-alive\n\n")

    def complete(self, command: Complete, gathered: Gathered) -> list[Effect]:
        if self._stream:
            effects = self._write(self._ending(command, gathered), is_last=True)
        else:
            data = self._whole(command, gathered)
            effects = [self._head(gathered.status, _JSON), _holding(data, self._kept)]
        return [*self._remember(gathered), *effects, HostEnd()]

    def fail(self, fail: Fail) -> list[Effect]:
        refusal: Refusal | None = fail.relay
        if refusal and refusal.body is not None and not self._started:
            self.upstream_headers = refusal.headers or {}
            kind = {"content-type": self.upstream_headers.get("content-type", "application/json")}
            return [self._head(refusal.status, kind | dict(fail.headers)), HostData(refusal.body), HostEnd()]
        if refusal:
            fail = replace(fail, message=refusal.message)
        if refusal and refusal.events and self._stream:
            first, *rest = refusal.events
            # With no nested error, an SDK ends the stream as if it were whole.
            if not fail.is_verbatim and not first.json.get("error"):
                first = replace(
                    first, json=first.json | {"error": self._parsed.dialect.error_body(fail)["error"]}, raw=b""
                )
            return [*self._write(self._writer.relay_error([first, *rest]), is_last=True), HostEnd()]
        if self._started and fail.abort:
            return [HostEnd(abort=True)]
        if self._started:
            return [*self._write(self._writer.error(fail), is_last=True), HostEnd()]
        wait = {"retry-after": str(math.ceil(fail.retry_after / 1000))} if fail.retry_after else {}
        head = self._head(fail.status, _JSON | wait | dict(fail.headers))
        return [head, HostData(jsonio.dumps(self._parsed.dialect.error_body(fail))), HostEnd()]

    def _head(self, status: int, headers: Mapping[str, str]) -> HostHead:
        self._started = True
        return HostHead(status, passable(self.upstream_headers) | self._own_headers | dict(headers))

    def _write(self, data: bytes, pieces: Sequence[Piece] = (), *, is_last: bool = False) -> list[Effect]:
        written = _holding(self._packer.write(data) + (self._packer.close() if is_last else b""), pieces)
        if not self._started:
            return [self._head(200, {"content-type": self._framing.content_type} | _STREAM), written]
        return [written] if written.data or written.text or written.reasoning else []

    def _spelt(self, pieces: list[Piece], gathered: Gathered) -> bytes:
        writer, data = self._writer, []
        for piece in pieces:
            if type(piece.payload) is bytes:
                data.append(piece.payload + b"\n\n")
            elif gathered.relayable:
                data.append(writer.relay(piece.payload) if piece.payload else b"")
            elif piece.text and piece.kind in ("text", "reasoning"):
                data.append(writer.say(piece.kind, piece.text))
        return b"".join(data)

    def _ending(self, command: Complete, gathered: Gathered) -> bytes:
        if gathered.relayable:
            return self._writer.relay_ending(gathered.closing, command.calls)
        calls = b"".join(self._writer.call(call, gathered.originals.get(call.key)) for call in command.calls)
        return calls + self._writer.ending(command.finish, gathered.usage, gathered.response_id)

    def _whole(self, command: Complete, gathered: Gathered) -> bytes:
        """The upstream's own body, or else what the stream that the host might have asked for adds up to."""
        if gathered.body and self._writer.has_gaps:
            return jsonio.dumps(self._writer.with_only(gathered.body.json, command.calls))
        if gathered.body:
            return gathered.body.raw
        joined = [Piece("reasoning", _said(self._kept, "reasoning")), Piece("text", _said(self._kept, "text"))]
        stream = self._spelt(self._kept if gathered.relayable else joined, gathered) + self._ending(command, gathered)
        return self._writer.whole(stream, command.finish)

    def _remember(self, gathered: Gathered) -> list[Effect]:
        body, dialect = self._parsed.source.body, self._parsed.dialect
        stored = self._writer.stored_response(gathered.body.json if gathered.body else None)
        # The host keeps the id that it saw first, but only the last attempt's response holds the whole exchange.
        shown = stored[0] if stored else gathered.response_id
        if not shown or body.get("store") is False:
            return []
        added = dialect.entries(body) + stored[1] if stored and not body.get(dialect.conversation_field) else None
        upstream_id = gathered.response_id if shown != gathered.response_id else ""
        return [SaveResponse(shown, upstream_id, jsonio.as_text(body.get(dialect.previous_field)), added)]


def _holding(data: bytes, pieces: Sequence[Piece]) -> HostData:
    return HostData(data, _said(pieces, "text"), _said(pieces, "reasoning"))


def _said(pieces: Sequence[Piece], kind: str) -> str:
    return "".join(piece.text for piece in pieces if piece.kind == kind)
