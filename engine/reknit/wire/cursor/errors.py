"""The last frame of a Connect stream, and the details that say what its code means."""

import base64

from google.protobuf.message import DecodeError

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_objects, as_text
from reknit.core.interface.events import Ended, Failure
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.failures import MAX_MESSAGE

REASONS = {
    1: "BAD_API_KEY",
    2: "NOT_LOGGED_IN",
    5: "BAD_MODEL_NAME",
    7: "FREE_USER_RATE_LIMIT_EXCEEDED",
    8: "PRO_USER_RATE_LIMIT_EXCEEDED",
    9: "FREE_USER_USAGE_LIMIT",
    10: "PRO_USER_USAGE_LIMIT",
    11: "AUTH_TOKEN_NOT_FOUND",
    12: "AUTH_TOKEN_EXPIRED",
    21: "USER_ABORTED_REQUEST",
    29: "CUSTOM_MESSAGE",
    30: "OUTDATED_CLIENT",
    36: "BAD_REQUEST",
    38: "UNAUTHORIZED",
    41: "RESOURCE_EXHAUSTED",
    43: "CONVERSATION_TOO_LONG",
    50: "RATE_LIMITED",
    51: "RATE_LIMITED_CHANGEABLE",
    57: "PROVIDER_ERROR",
    59: "INTERNAL",
}
# The Connect name of each gRPC status, by its number.
GRPC_CODES = [
    "ok",
    "canceled",
    "unknown",
    "invalid_argument",
    "deadline_exceeded",
    "not_found",
    "already_exists",
    "permission_denied",
    "resource_exhausted",
    "failed_precondition",
    "aborted",
    "out_of_range",
    "unimplemented",
    "internal",
    "unavailable",
    "data_loss",
    "unauthenticated",
]


def end_of_stream(payload: bytes) -> Ended:
    trailer = jsonio.object_in(payload or b"{}")
    if trailer is None:
        return Ended("malformed", Failure("the last frame is not JSON"))
    if not trailer.get("error"):
        return Ended("eof")
    return Ended("error", connect_failure(as_object(trailer["error"])), document=trailer)


def connect_failure(error: Json) -> Failure:
    failure = Failure(as_text(error.get("message")), code=as_text(error.get("code")) or "unknown")
    for detail in as_objects(error.get("details")):
        kind = as_text(detail.get("type")).rpartition("/")[2]
        try:
            encoded = as_text(detail.get("value")).replace("-", "+").replace("_", "/")
            value = base64.b64decode(encoded + "==")
            if kind == "aiserver.v1.ErrorDetails":
                _take_details(failure, pb.ErrorDetails.FromString(value), as_object(detail.get("debug")))
            elif kind == "google.rpc.RetryInfo":
                delay = pb.RetryInfo.FromString(value).delay
                failure.retry_after = max(0, delay.seconds * 1000 + delay.nanos // 1_000_000)
        except (ValueError, DecodeError):
            continue  # the code and message still stand
    failure.message = failure.message[:MAX_MESSAGE]
    return failure


def _take_details(failure: Failure, details: pb.ErrorDetails, debug: Json) -> None:
    inner, shown = details.details, as_object(debug.get("details"))
    name = REASONS.get(details.error) or as_text(debug.get("error")).removeprefix("ERROR_")
    failure.reason = name or (f"ERROR_{details.error}" if details.error else None)
    words = [inner.title or as_text(shown.get("title")), inner.detail or as_text(shown.get("detail"))]
    if any(words):
        failure.message = ": ".join(filter(None, [failure.message if failure.message != "Error" else "", *words]))
    retryable = inner.is_retryable if inner.HasField("is_retryable") else shown.get("isRetryable")
    failure.retryable = retryable if isinstance(retryable, bool) else None
    status = str(as_object(shown.get("additionalInfo")).get("providerStatusCode"))
    failure.status = int(status) if status.isascii() and status.isdigit() and len(status) == 3 else None
