"""Picks the calls to a model out of a capture, and says what was left out or is missing."""

from collections import defaultdict
from dataclasses import replace

from reknit.basics.jsonio import Json
from reknit.transcript.importers.exchanges import Exchange
from reknit.wire.dialect import Dialect
from reknit.wire.dialects import DIALECTS, form_of

_NUMBERS_SHOWN = 5
_BESIDE_AN_ERROR = {"error", "type", "request_id", "sequence_number", "user_id", "status", "code", "message", "param"}


def model_calls(exchanges: list[Exchange]) -> tuple[list[Exchange], list[str]]:
    """Those that can be replayed, each with its dialect, and the warnings."""
    calls, others = list[Exchange](), 0
    flawed: defaultdict[str, list[int]] = defaultdict(list)  # the requests' numbers, by what is wrong with them
    dialects = list(map(_dialect_of, exchanges))
    usual = next(
        (dialect for dialect, each in zip(dialects, exchanges, strict=True) if dialect and not _failed(each)), None
    )
    for number, (exchange, own) in enumerate(zip(exchanges, dialects, strict=True), 1):
        dialect = (usual or own) if _failed(exchange) else own
        if dialect is None:
            others += 1
        elif gap := _gap(exchange):
            flawed[f"model call skipped, because {gap}"].append(number)
        else:
            calls.append(replace(exchange, dialect=dialect.name))
            for loss in _losses(exchange):
                flawed[loss].append(number)
    warnings = [f"{_requests(numbers)}: {flaw}" for flaw, numbers in flawed.items()]
    if others:
        warnings.append(f"skipped {others} of {len(exchanges)} requests, which are not model calls")
    return calls, warnings


def _failed(exchange: Exchange) -> bool:
    """With no URL and no output, it is taken for a call to the same API as the others in its file."""
    if exchange.url:
        return False
    return exchange.status >= 400 or all(not each or is_only_an_error(each) for each in exchange.payloads())


def _dialect_of(exchange: Exchange) -> Dialect | None:
    if exchange.method != "POST":
        return None
    payloads, by_path = exchange.payloads(), exchange.api_by_path
    by_answer = next((each for payload in payloads for each in DIALECTS.values() if each.form_of(payload)), None)
    if any(map(form_of, payloads)):
        return by_path or by_answer
    # With no output to go by, it may be a call that failed.
    if by_path:
        return by_path if _calls_the_api(exchange, by_path) else None
    if exchange.url:
        is_beside_an_api = any(each.urls.plain in exchange.path for each in DIALECTS.values())  # as a token count is
        return (
            by_answer if by_answer and by_answer.is_request(exchange.request or {}) and not is_beside_an_api else None
        )
    return by_answer if any(map(_has_error if exchange.is_streamed else is_only_an_error, payloads)) else None


def is_only_an_error(payload: Json) -> bool:
    """A log's line has a level or a time beside its error."""
    return _has_error(payload) and payload.keys() <= _BESIDE_AN_ERROR


def _has_error(payload: Json) -> bool:
    return bool(payload.get("error")) or (payload.get("type") == "error" and "sequence_number" in payload)


def _calls_the_api(exchange: Exchange, dialect: Dialect) -> bool:
    """Chat apps have `/messages` too, and forms have `/responses`."""
    if not dialect.shares_path:
        return True
    if exchange.request is None:
        return dialect.marker_header in exchange.request_headers or dialect.urls.base_of(exchange.path) == "/v1"
    return dialect.is_request(exchange.request)


def _gap(exchange: Exchange) -> str:
    """Why it cannot be replayed."""
    if exchange.gap:
        return exchange.gap
    if exchange.status in (307, 308):
        return "it was redirected"
    return "its response body was not saved" if 0 < exchange.status < 300 and not exchange.response.strip() else ""


def _losses(exchange: Exchange) -> list[str]:
    losses = []
    if exchange.status and not exchange.response.strip():
        losses.append("the error's body was not saved, so only its status is known")
    if "://" in exchange.url and exchange.request is None:  # curl never prints one
        losses.append("the request's body was not saved as JSON, so its prompt is missing")
    return losses


def _requests(numbers: list[int]) -> str:
    if len(numbers) == 1:
        return f"request {numbers[0]}"
    more = len(numbers) - _NUMBERS_SHOWN
    return f"requests {', '.join(map(str, numbers[:_NUMBERS_SHOWN]))}" + (f" and {more} more" if more > 0 else "")
