"""Reads the many shapes in which providers state an error."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from reknit import jsonio
from reknit.core.events import Ended, Failure
from reknit.jsonio import Json, as_object, as_objects, as_text

MAX_MESSAGE = 2000
_SECONDS = r"(\d{1,9}(?:\.\d+)?)"


@dataclass(slots=True)
class Refusal:
    """An upstream's own error, kept in case the policy relays it. Errors from inside a stream have no body."""

    status: int
    message: str
    body: bytes | None = None


def stream_error(event: Json) -> Ended:
    failure = read_failure(event)
    return Ended("error", failure, Refusal(200, failure.message))


def http_error(status: int, headers: Mapping[str, str], body: bytes, now: int) -> Ended:
    try:
        failure = read_failure(jsonio.loads(body))
    except ValueError:
        failure = Failure(body[:MAX_MESSAGE].decode(errors="replace").strip())
    is_page = failure.message.lstrip("\ufeff").startswith("<") and not body.lstrip().startswith((b"{", b"["))
    if is_page:
        failure.message = "the upstream answered with an HTML page"
    if status >= 300:
        failure.status = status
        failure.retry_after = _retry_after(headers, now) or failure.retry_after
        failure.retryable = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), failure.retryable)
    return Ended("malformed", failure) if is_page else Ended("error", failure, Refusal(status, failure.message, body))


def read_failure(document: Any) -> Failure:
    outer = as_object(document[0] if isinstance(document, list) and document else document)
    stated = outer.get("error") or outer.get("detail")
    error = {"message": stated} if isinstance(stated, str) else as_object(stated) or outer
    code, kind = error.get("code"), as_text(error.get("type"))
    message = as_text(error.get("message"))[:MAX_MESSAGE]
    reasons = (
        as_object(error.get("details")).get("error_code"),
        as_object(error.get("metadata")).get("error_type"),
        error.get("error_type") or outer.get("error_type"),
        error.get("status") if error is not outer else None,
    )
    retryable = as_object(error.get("availability")).get("retryable")
    return Failure(
        message=message,
        status=int(str(code)) if re.fullmatch(r"[45]\d\d", str(code)) else None,
        type=kind if kind and kind not in ("error", "response.error") else None,
        code=str(code) if isinstance(code, str | int) and code else None,
        reason=next((reason for reason in reasons if reason and isinstance(reason, str)), None),
        retryable=retryable if isinstance(retryable, bool) else None,
        retry_after=_stated_delay(error, message),
    )


def _stated_delay(error: Json, message: str) -> int | None:
    for detail in as_objects(error.get("details")):
        if found := re.fullmatch(f"{_SECONDS}s", as_text(detail.get("retryDelay"))):
            return round(float(found[1]) * 1000)
    found = re.search(rf"try again in {_SECONDS} ?(ms|s)", message)
    return round(float(found[1]) * (1 if found[2] == "ms" else 1000)) if found else None


def _retry_after(headers: Mapping[str, str], now: int) -> int | None:
    for name, scale in (("retry-after-ms", 1), ("retry-after", 1000)):
        if re.fullmatch(_SECONDS, headers.get(name, "").strip()):
            return round(float(headers[name]) * scale)
    moment = _http_date(headers.get("retry-after", ""))
    # The server's own Date makes this immune to a difference between the two clocks.
    return max(0, moment - (_http_date(headers.get("date", "")) or now)) if moment else None


def _http_date(text: str) -> int | None:
    try:
        parsed = parsedate_tz(text)
        return mktime_tz(parsed) * 1000 if parsed else None
    except (ValueError, OverflowError):
        return None
