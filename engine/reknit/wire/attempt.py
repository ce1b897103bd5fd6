"""One attempt, as the engine sees it, and the form it takes on upstreams that speak the host's dialect."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from reknit.basics import jsonio
from reknit.basics.json_paths import changed
from reknit.basics.jsonio import Json
from reknit.core.digests import digest
from reknit.core.interface.commands import FollowUp, Open, SendResult
from reknit.core.interface.events import AttemptEvent, Ended, Failure, Finishing, Piece
from reknit.wire import sse
from reknit.wire.dialect import Gathered, Reader
from reknit.wire.dialects import Parsed
from reknit.wire.effects import SaveBlobs, SendBlob, SendUpstream
from reknit.wire.failures import http_error, stream_error
from reknit.wire.forms import states_error
from reknit.wire.grammar import Occasion
from reknit.wire.inputs import Frame

Decoded = AttemptEvent | SendUpstream | SendBlob | SaveBlobs
_PINGS = ("ping", "keepalive", "keep-alive")


class AttemptCodec(ABC):
    """The members that are not abstract matter only where an attempt outlives its request."""

    def __init__(self, gathered: Gathered) -> None:
        self.gathered = gathered
        self.status = 200
        self.headers: Mapping[str, str] = {}
        self.has_succeeded = False  # however the connection now ends
        self.unread_fields: tuple[str, ...] | None = None  # as the dialect's; None if tokens cannot go in a batch

    def request(self) -> Json:
        """In the host's dialect, with the fields that go in the URL."""
        raise NotImplementedError("this upstream is not sent the host's request")

    @abstractmethod
    def request_body(self) -> bytes: ...

    @abstractmethod
    def read(self, frame: Frame, now: int) -> Sequence[Decoded]: ...

    @property
    def pending_execs(self) -> list[int]:
        return []

    def follow(self, parsed: Parsed) -> None:
        """The host's latest request."""
        self._parsed = parsed

    def write(self, command: SendResult | FollowUp) -> SendUpstream:
        raise NotImplementedError("this upstream takes nothing after the request")


class SseAttempt(AttemptCodec):
    def __init__(self, parsed: Parsed, command: Open) -> None:
        self._parsed = parsed
        self._command = command
        reading, token = command.settings.reading, digest(parsed.source.seed, "response")[:24]
        is_strict = any(name in parsed.source.headers for name in reading.strict_hosts)
        self._occasion = Occasion(token, parsed.request.model, is_strict)
        self._reader = parsed.dialect.new_reader(parsed.source.body, reading, self._occasion)
        super().__init__(self._reader.gathered)
        self.gathered.relayable = not command.is_joined
        self._names = [tuple(map(jsonio.dumps, pair)) for pair in parsed.editor.tool_names(command.plan).items()]
        self.unread_fields = None if self._names else parsed.dialect.unread_fields

    def request(self) -> Json:
        return self._edited

    def request_body(self) -> bytes:
        source = self._parsed.source
        is_untouched = self._edited is source.body
        return source.raw if is_untouched and source.raw else jsonio.dumps(self._parsed.dialect.body_of(self._edited))

    @cached_property
    def _edited(self) -> Json:
        dialect, command = self._parsed.dialect, self._command
        body = self._parsed.editor.body(command.plan)
        if not command.delivered:
            return body
        limits = dict.fromkeys(dialect.limits_in(body), command.tokens_left) if command.tokens_left else {}
        going_on: Json = changed(dialect.continuation(body, command), limits)
        return going_on

    def read(self, frame: Frame, now: int) -> Sequence[Decoded]:
        self._reader.now = now
        for theirs, hosts in self._names:  # a recoded name ends in a digest, so nothing else spells it
            frame = replace(frame, data=frame.data.replace(theirs, hosts))
        if frame.kind == "body" and (stream := self._in_place_of_stream(frame, now)):
            found = [each for event in sse.events_in(stream) for each in self._reader.read(event)]
            return [*found, *self._reader.read_done()]
        return read_frame(self._reader, frame, self.status, self.headers, now)

    def _in_place_of_stream(self, frame: Frame, now: int) -> bytes | None:
        """A body that holds a fault is not made a stream, so that the host sees none of it."""
        parsed = self._parsed
        if not (parsed.request.stream and self.gathered.relayable and self.status < 300):
            return None
        trial = parsed.dialect.new_reader(parsed.source.body, self._reader.reading, self._occasion)
        *found, _ = read_frame(trial, frame, self.status, self.headers, now)
        if trial.gathered.body is None or any(isinstance(each, Ended) for each in found):
            return None
        is_cut = any(isinstance(each, Finishing) and each.finish == "limit" for each in found)
        writer = parsed.dialect.writer(parsed.source.body, parsed.tools, self._occasion.token, now // 1000)
        return writer.as_stream(trial.gathered.body.json, is_cut=is_cut)


def read_frame(reader: Reader, frame: Frame, status: int, headers: Mapping[str, str], now: int) -> list[AttemptEvent]:
    if frame.kind == "body":
        return _read_body(reader, frame.data, status, headers, now)
    name, data = sse.fields(frame.data)
    if data and (payload := jsonio.object_in(data, finite=False)) is not None:
        events = reader.grammar.events(sse.Event(payload, frame.data, name))
        return reader.read(events[0]) if len(events) == 1 else [each for event in events for each in reader.read(event)]
    if data is not None and data.strip() == sse.DONE:
        return reader.read_done()
    if name == "error" and data and data.strip():
        return [stream_error(reader.reading, reader.request, {"error": data.decode(errors="replace").strip()}, None)]
    if name in _PINGS or _says_nothing(data or b""):
        is_comment = all(line.startswith(b":") for line in frame.data.split(b"\n"))
        return [Piece("filler", payload=frame.data if is_comment else None)]
    if name and data and not data.lstrip().startswith(b"{"):  # an event of some other kind, not a torn one of ours
        return [Piece("frame", payload=frame.data, size=len(frame.data))]
    return [Ended("malformed", Failure("an event's data is not a JSON object"))]


def _says_nothing(data: bytes) -> bool:
    """Gateways keep a connection alive with these. Clients that take every event for an object choke on them."""
    return data.strip() in (b"", b"null", b"[]", b'""') or data.lstrip().startswith(b":")


def _read_body(reader: Reader, data: bytes, status: int, headers: Mapping[str, str], now: int) -> list[AttemptEvent]:
    body = jsonio.object_in(data, finite=False)
    if status >= 300 or (body and states_error(body)) or data.lstrip().startswith(b"<"):
        return [http_error(reader.reading, status, headers, data, now, reader.request)]
    if body is None:
        return [Ended("malformed", Failure("the response is not a JSON object"))]
    if (whole := reader.grammar.body(body)) is not body:
        body, data = whole, jsonio.dumps(whole)
    reader.gathered.relayable, reader.gathered.body, reader.gathered.status = False, sse.Event(body, data), status
    return [*reader.read_body(body), Ended("finished")]
