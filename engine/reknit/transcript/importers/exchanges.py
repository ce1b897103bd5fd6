"""Turns HTTP exchanges that other tools captured into records."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from reknit import jsonio
from reknit.jsonio import Json
from reknit.transcript.importers.shapes import is_api_error, is_model_request, is_output
from reknit.transcript.records import Asked, Opened, Record
from reknit.wire import sse
from reknit.wire.dialect import BadRequestError
from reknit.wire.dialects import DIALECTS, parse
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

    @property
    def dialect(self) -> str | None:
        """None unless it is a call to a model."""
        if self.method != "POST":
            return None
        path = self.url.partition("?")[0].rstrip("/")
        named = next((name for name, dialect in DIALECTS.items() if path.endswith(dialect.path)), None)
        payloads = list(self._payloads())
        seen = (name for payload in payloads for name, each in DIALECTS.items() if each.recognises(payload))
        if any(map(is_output, payloads)):
            return named or next(seen, None)
        if not self.url:
            return next(seen, None) if all(map(is_api_error, filter(None, payloads))) else None
        if named:
            return named if not DIALECTS[named].shares_path or self._asks_a_model() else None
        is_other_route = any(each.path in path for each in DIALECTS.values())  # such as a count of tokens
        return next(seen, None) if self._asks_a_model() and not is_other_route else None

    def _asks_a_model(self) -> bool:
        if self.request is None:
            return any(each.marker_header in self.request_headers for each in DIALECTS.values())
        return is_model_request(self.request)

    @property
    def model(self) -> str:
        for payload in self._payloads():
            holder = jsonio.as_object(payload.get("response") or payload.get("message")) or payload
            if model := jsonio.as_text(holder.get("model")):
                return model
        return ""

    def inputs(self, attempt: int) -> list[UpstreamInput]:
        if not self.status:
            return [Closed(attempt, "reset", "no response was captured")]
        framer = HttpFramer(attempt, self.status)
        frames = framer.feed(self.response)
        # Saved streams often lack the blank line after their last event. It counts if it is whole.
        frames += [frame for frame in framer.feed(b"\n\n") if isinstance(frame, Frame) and _is_whole(frame)]
        return [Head(attempt, self.status, self.response_headers), *frames, *framer.close("eof")]

    def _payloads(self) -> Iterator[Json]:
        for given in self.inputs(0):
            if isinstance(given, Frame):
                data = given.data if given.kind == "body" else sse.fields(given.data)[1]
                yield jsonio.object_in(data or b"") or {}


def model_calls(exchanges: list[Exchange]) -> tuple[list[Exchange], list[str]]:
    """Those that can be replayed, and what was skipped or is missing."""
    calls, warnings, others = list[Exchange](), list[str](), 0
    for number, exchange in enumerate(exchanges, 1):
        if not exchange.dialect:
            others += 1
        elif gap := _gap(exchange):
            warnings.append(f"request {number} is a model call, but was skipped: {gap}")
        else:
            calls.append(exchange)
            if exchange.status and not exchange.response.strip():
                warnings.append(f"the body of request {number}'s error was not saved, so only its status is known")
            if exchange.url and exchange.request is None:
                warnings.append(f"the body of request {number} was not saved, so its prompt is missing")
    if others and exchanges[0].url:
        warnings.append(f"skipped {others} of {len(exchanges)} requests, which are not model calls")
    return calls, warnings


def _gap(exchange: Exchange) -> str:
    if exchange.status in (307, 308):
        return "it was redirected"
    is_blank = 0 < exchange.status < 300 and not exchange.response.strip()
    return exchange.gap or ("its response body was not saved" if is_blank else "")


def exchange_records(exchanges: list[Exchange]) -> Iterator[Record]:
    for attempt, exchange in enumerate(exchanges, 1):
        now = (attempt - 1) * _GAP
        yield now, Asked(_request(exchange, attempt))
        yield now, Opened(attempt)
        for given in exchange.inputs(attempt):
            yield now, given


def _request(exchange: Exchange, attempt: int) -> HostRequest:
    dialect = DIALECTS[exchange.dialect or "chat"]
    headers = without_secrets(exchange.request_headers)
    request = HostRequest(dialect=dialect.name, body=exchange.request or {}, seed=str(attempt), headers=headers)
    try:
        parse(request)
    except BadRequestError:
        request.body = {
            dialect.history_field: [{"role": "user", "content": _NO_REQUEST}],
            dialect.model_field: exchange.model,
            dialect.stream_field: not exchange.response.lstrip().startswith(b"{"),
        }
    return request


def _is_whole(frame: Frame) -> bool:
    data = sse.fields(frame.data)[1] or b""
    return frame.kind == "sse" and (data.strip() == sse.DONE or jsonio.object_in(data) is not None)
