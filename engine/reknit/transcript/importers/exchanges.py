"""Turns HTTP exchanges that other tools captured into records."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from reknit.basics import jsonio
from reknit.basics.jsonio import Json
from reknit.core.interface.events import CallSeen, Item
from reknit.policy.load import shipped_policy
from reknit.transcript.records import Asked, Opened, Record
from reknit.wire import sse
from reknit.wire.dialect import BadRequestError, Dialect, Reader
from reknit.wire.dialects import DIALECTS, dialect_at, parse
from reknit.wire.framing import HttpFramer
from reknit.wire.headers import without_secrets
from reknit.wire.inputs import Closed, Frame, Head, HostRequest, UpstreamInput

_GAP = 10_000  # between exchanges, since their real times are unknown or too coarse to use
_NO_REQUEST, _NO_RESULT = "(this file does not hold the request)", "(this file does not hold the result)"


@dataclass
class Exchange:
    response: bytes
    status: int = 200  # 0 if no response came
    url: str = ""
    request: Json | None = None
    request_headers: dict[str, str] = field(default_factory=dict)
    response_headers: dict[str, str] = field(default_factory=dict)
    method: str = "POST"
    gap: str = ""  # why the capture does not show how the call ended
    dialect: str = "chat"  # set once it is known to be a model call

    @property
    def api_by_path(self) -> Dialect | None:
        """A cloud has other publishers' models at the same URLs."""
        found = dialect_at(self.url.partition("#")[0])
        is_doubtful = found and found.envelope and found.shares_path and self.request is not None
        return None if found and is_doubtful and not found.is_request(self.request or {}) else found

    @property
    def api(self) -> Dialect:
        return self.api_by_path or DIALECTS[self.dialect]

    @property
    def path(self) -> str:
        return re.sub(r"^\w+://[^/]*|[?#].*", "", self.url).rstrip("/")

    @property
    def is_streamed(self) -> bool:
        return not self.response.lstrip().startswith(b"{")

    @property
    def model(self) -> str:
        for payload in self.payloads():
            holder = jsonio.as_object(payload.get("response") or payload.get("message")) or payload
            if model := jsonio.as_text(holder.get("model")):
                return model
        return ""

    def inputs(self, attempt: int) -> list[UpstreamInput]:
        if not self.status:
            return [Closed(attempt, "reset", "no response was captured")]
        framer = HttpFramer(attempt, self.status, self.api.framing)
        frames = framer.feed(self.response)
        # Saved streams often lack the blank line after their last event. It counts if it is whole.
        frames += [frame for frame in framer.feed(b"\n\n") if isinstance(frame, Frame) and _is_whole(frame)]
        return [Head(attempt, self.status, self.response_headers), *frames, *framer.close("eof")]

    def payloads(self) -> list[Json]:
        frames = (given for given in self.inputs(0) if isinstance(given, Frame))
        texts = (frame.data if frame.kind == "body" else sse.fields(frame.data)[1] for frame in frames)
        return [jsonio.object_in(text or b"") or {} for text in texts]

    def as_sse(self) -> bytes:
        return b"".join(given.data + b"\n\n" for given in self.inputs(0) if isinstance(given, Frame))


def reader_for(dialect: Dialect, request: Json | None = None) -> Reader:
    return dialect.new_reader(request or {}, shipped_policy("default").document.reading)


def exchange_records(exchanges: list[Exchange], *, are_apart: bool) -> Iterator[Record]:
    """If they `are_apart`, nothing says that one is the retry of another, so each is made a turn of its own."""
    calls: list[Item] = []
    for attempt, exchange in enumerate(exchanges, 1):
        now, words = (attempt - 1) * _GAP, f"Response {attempt} {_NO_REQUEST}" if are_apart else _NO_REQUEST
        yield now, Asked(_request(exchange, attempt, words, calls))
        yield now, Opened(attempt)
        for given in exchange.inputs(attempt):
            yield now, given
        calls = _calls_in(exchange) if are_apart else []


def _calls_in(exchange: Exchange) -> list[Item]:
    reader, payloads = reader_for(exchange.api), exchange.payloads() if exchange.status < 300 else []
    read = (reader.read(sse.Event(each)) if exchange.is_streamed else reader.read_body(each) for each in payloads)
    whole = {each.key: each for events in read for each in events if type(each) is CallSeen and each.stage == "ready"}
    return [Item("call", "{}", call.id or f"call_{at}", call.name) for at, call in enumerate(whole.values())]


def _made_up_history(dialect: Dialect, words: str, calls: list[Item]) -> list[Json]:
    """It answers the last response's calls, or that response would count as interrupted."""
    entries = [dialect.shapes.message("user", _NO_REQUEST)] if calls else []
    if calls:
        results = [Item("result", _NO_RESULT, call.call_id, call.name) for call in calls]
        entries = dialect.extended(dialect.extended(entries, calls), results)
    return [*entries, dialect.shapes.message("user", words)]


def _request(exchange: Exchange, attempt: int, words: str, calls: list[Item]) -> HostRequest:
    dialect = exchange.api
    headers, said = without_secrets(exchange.request_headers), dialect.urls.read(exchange.url) or {}
    body = dialect.request_in(exchange.url, exchange.request or {})
    request = HostRequest(
        dialect=dialect.name, envelope=dialect.envelope, body=body, seed=str(attempt), headers=headers
    )
    with contextlib.suppress(BadRequestError):
        if exchange.request is not None:
            return parse(request).source
    history = _made_up_history(dialect, words, calls)
    request.body = {dialect.history_field: history, "model": exchange.model, "stream": exchange.is_streamed, **said}
    return request


def _is_whole(frame: Frame) -> bool:
    data = sse.fields(frame.data)[1] or b""
    return frame.kind == "sse" and (data.strip() == sse.DONE or jsonio.object_in(data) is not None)
