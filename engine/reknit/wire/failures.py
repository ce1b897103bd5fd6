"""Reads an error, by the policy's table of where providers put its parts."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, omitting
from reknit.core.interface.events import Ended, Failure
from reknit.core.judging.quotations import Quotations
from reknit.policy.facts import as_value
from reknit.policy.match import captured, compile_pattern
from reknit.policy.settings import Reading
from reknit.wire.sse import Event
from reknit.wire.waits import moment_in, wait_in

MAX_MESSAGE = 2000
_MAX_FIELDS = 16_000  # bytes; they are kept in the thread's state
_MAX_LEVELS = 50  # of one field; whatever reads or writes that state may recurse
_WORDED_BY_US = ("message", "type", "code")
_ENVELOPE = ("error", "type", "sequence_number")


@dataclass(slots=True)
class Refusal:
    """An upstream's own error, kept in case the policy relays it: a whole response, or the events that end a stream."""

    status: int
    message: str
    headers: Mapping[str, str] | None = None
    body: bytes | None = None
    events: list[Event] = field(default_factory=list)


def stream_error(reading: Reading, request: Json, document: Json, event: Event | None, now: int = 0) -> Ended:
    """Without the `event`, the error cannot be relayed: a host would not take it for one."""
    # On a WebSocket an event stands for an HTTP error, and has its status and headers.
    status = stated if type(stated := document.get("status")) is int and 400 <= stated < 600 else None
    headers = {name.lower(): str(value) for name, value in as_object(status and document.get("headers")).items()}
    failure = _read(reading, request, document, status or 200, headers, now)
    failure.status = status or failure.status
    failure.outer_fields = {}  # they are the stream's, not the error's
    refusal = event and Refusal(200, failure.message, events=[event])
    return Ended("error", failure, refusal, document=document)


def http_error(
    reading: Reading, status: int, headers: Mapping[str, str], body: bytes, now: int, request: Json | None = None
) -> Ended:
    text = body[:MAX_MESSAGE].decode(errors="replace").strip()
    is_page = text.lstrip("\ufeff").startswith("<")
    try:
        document = jsonio.loads(body)
    except ValueError:
        document = None
    plain = {"message": "the upstream answered with an HTML page" if is_page else text}
    failure = _read(
        reading, request or {}, plain if document is None else document, status, headers if status >= 300 else {}, now
    )
    failure.status = status if status >= 300 else failure.status
    refusal = None if is_page and status < 300 else Refusal(status, failure.message, headers, body)
    return Ended("malformed" if is_page else "error", failure, refusal, document=document)


def _read(reading: Reading, request: Json, document: Any, status: int, headers: Mapping[str, str], now: int) -> Failure:
    parts, outer = reading.errors, as_object(document[0] if isinstance(document, list) and document else document)
    stated = next(filter(None, _found(parts.object, {"body": outer, "header": headers})), None)
    nested = {"message": stated} if isinstance(stated, str) else as_object(stated)
    error = nested or omitting(outer, "sequence_number")
    said: Json = {"body": outer | {"error": error}, "header": headers, "status": status}

    def first(places: list[str], *kinds: type) -> Any:
        return next((each for each in _found(places, said) if each and type(each) in kinds), None)

    said["message"] = message = (first(parts.message, str) or "")[:MAX_MESSAGE]
    kind, code = first(parts.type, str), first(parts.code, str, int)
    advice = (str(each).lower() for each in _found(parts.retryable, said))
    return Failure(
        message=message,
        status=int(code) if re.fullmatch(r"[45]\d\d", str(code)) else None,
        type=None if kind in ("error", "response.error") else kind,  # those name the event
        code=code and str(code),
        reason=first(parts.reason, str),
        retryable=next((each == "true" for each in advice if each in ("true", "false")), None),
        retry_after=next(_stated_waits(reading, request, said, now), None),
        fields=_small(error, without=_WORDED_BY_US) if nested or message else {},
        outer_fields=_small(outer, without=_ENVELOPE) if "error" in outer else {},
    )


def _found(places: list[str], said: Json) -> Iterator[Any]:
    for place in places:
        where, _, name = place.partition(".")
        yield said["header"].get(name) if where == "header" else jsonio.at_path(said, place)


def _small(fields: Json, *, without: tuple[str, ...]) -> Json:
    kept, room = {}, _MAX_FIELDS
    for name, value in fields.items():
        size = len(name) + len(jsonio.dumps(value))
        if name not in without and size <= room and not jsonio.is_deeper_than([value], _MAX_LEVELS):
            kept[name], room = value, room - size
    return kept


def _stated_waits(reading: Reading, request: Json, said: Json, now: int) -> Iterator[int]:
    # The server's own Date makes a reset time immune to a difference between the two clocks.
    now = moment_in(said["header"].get("date", "")) or now
    for stated in reading.waits.values():
        value, *others = _found([stated.at, *stated.only_if], said)
        conditions = zip(stated.only_if.values(), others, strict=True)
        if value is not None and all(compile_pattern(wanted)(as_value(found) or "") for wanted, found in conditions):
            text = _picked(stated.pattern, str(value), request, reading) if stated.pattern else str(value)
            if 0 < (wait := wait_in(text.strip(), stated, now)) <= reading.longest_wait:
                yield wait


def _picked(pattern: str, text: str, request: Json, reading: Reading) -> str:
    """From the provider's own words. The request is read only if there is something to pick."""
    return captured(pattern, text) and captured(pattern, Quotations(request, text, reading).taken_from(text))
