"""Turns HTTP exchanges that other tools captured into records."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from reknit.basics import jsonio
from reknit.basics.jsonio import Json
from reknit.transcript.records import Asked, Opened, Record
from reknit.wire import sse
from reknit.wire.dialect import BadRequestError, Dialect
from reknit.wire.dialects import DIALECTS, dialect_at, parse
from reknit.wire.framing import HttpFramer
from reknit.wire.headers import without_secrets
from reknit.wire.inputs import Closed, Frame, Head, HostRequest, UpstreamInput

_GAP = 10_000  # between exchanges, since their real times are unknown or too coarse to use
_NO_REQUEST = "(this file does not hold the request)"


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


def exchange_records(exchanges: list[Exchange]) -> Iterator[Record]:
    for attempt, exchange in enumerate(exchanges, 1):
        now = (attempt - 1) * _GAP
        yield now, Asked(_request(exchange, attempt))
        yield now, Opened(attempt)
        for given in exchange.inputs(attempt):
            yield now, given


def _request(exchange: Exchange, attempt: int) -> HostRequest:
    dialect = exchange.api
    headers, said = without_secrets(exchange.request_headers), dialect.urls.read(exchange.url) or {}
    body = dialect.request_in(exchange.url, exchange.request or {})
    request = HostRequest(
        dialect=dialect.name, envelope=dialect.envelope, body=body, seed=str(attempt), headers=headers
    )
    try:
        parse(request)
    except BadRequestError:
        request.body = {
            dialect.history_field: [dialect.shapes.message("user", _NO_REQUEST)],
            "model": exchange.model,
            "stream": exchange.is_streamed,
            **said,
        }
    return request


def _is_whole(frame: Frame) -> bool:
    data = sse.fields(frame.data)[1] or b""
    return frame.kind == "sse" and (data.strip() == sse.DONE or jsonio.object_in(data) is not None)
