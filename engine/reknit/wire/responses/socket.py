"""Responses over WebSocket: a request is one message, each event is one, and a step may send only what is new."""

from collections.abc import Collection, Mapping

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_objects, as_text, omitting
from reknit.policy.facts import is_secret
from reknit.wire.framing import HttpFramer
from reknit.wire.headers import is_writable, passable
from reknit.wire.inputs import Closed, Head, Pulse, UpstreamInput
from reknit.wire.responses.history import input_items
from reknit.wire.responses.items import ENDINGS
from reknit.wire.sse import spelt

CREATE, STEER = "response.create", "response.steer"
BETA = ("openai-beta", "responses_websockets")  # a header that only a handshake has, and how its value starts
_PREVIOUS = "previous_response_id"
_MAX_EARLY = 64 << 10


class Latest:
    """The last whole response on one socket, with its history. The next request may go on from it."""

    def __init__(self) -> None:
        self._id = self._begun_id = ""
        self._history: list[Json] = []
        self._start: object = None  # the stored response that the history goes on from, if any
        self._request: Json = {}
        self._output: list[Json] = []

    def begin(self, whole: Json) -> None:
        self._request, self._output = whole, []

    def follow(self, event: Json) -> None:
        if event.get("type") == "response.created":
            self._begun_id = as_text(as_object(event.get("response")).get("id"))
        elif event.get("type") == "response.output_item.done":
            self._output.append(as_object(event.get("item")))
        elif is_answer(event):
            response = as_object(event.get("response"))
            self._id, self._start = as_text(response.get("id")), self._request.get(_PREVIOUS)
            listed = as_objects(response.get("output"))  # some servers leave it empty, and some have nothing else
            self._history = input_items(self._request) + max(self._output, listed, key=len)

    def is_named_by(self, message: Json) -> bool:
        """It, or the response that is under way."""
        return bool(named := message.get(_PREVIOUS)) and named in (self._id, self._begun_id)

    def whole(self, message: Json) -> Json:
        """The body of the POST that asks the same. Raises BadRequestError."""
        body, entries = omitting(message, "type"), input_items(message)
        if self._id and body.get(_PREVIOUS) == self._id:
            del body[_PREVIOUS]
            body |= {"input": self._history + entries} | ({_PREVIOUS: self._start} if self._start else {})
        return body | {"stream": True}

    def message(self, whole: Json, asked: Json) -> Json:
        """The reverse, in the manner of the host's message: only what is new, if this socket holds the rest."""
        message = {"type": CREATE} | {name: value for name, value in whole.items() if name != "stream" or name in asked}
        if not (self._id and asked.get(_PREVIOUS) and whole.get(_PREVIOUS) == self._start):
            return message
        entries, held = input_items(whole), len(self._history)
        if entries[:held] != self._history:
            return message
        new = entries[held:]
        return message | {_PREVIOUS: self._id, "input": asked.get("input", []) if new == input_items(asked) else new}


class SocketFramer:
    """From the messages of one response to what a POST would have brought.

    On a socket that `is_reused`, an error with one of the `stale_codes` is about the socket, and counts as its end.
    """

    def __init__(self, attempt: int, stale_codes: Collection[str] = (), *, is_reused: bool = False) -> None:
        self.has_ended = self.is_answered = self._has_begun = False
        self.was_partial = False  # the request left out what the socket holds
        self._attempt, self._stale_codes, self._is_reused = attempt, stale_codes, is_reused
        self._events, self._early = HttpFramer(attempt, 200), b""

    def feed(self, data: bytes, event: Json | None = None) -> list[UpstreamInput]:
        event = event_in(data) if event is None else event
        if not event and data.isascii() and data.strip(b"[] \r\n").isalpha():
            return [Pulse(self._attempt)]  # a gateway's word, such as `ping`, and no part of an event
        error, status = _error_in(event), status_of(event)
        is_unplaced = self.was_partial and not self._has_begun and _is_about_what_was_left_out(error)
        if self._is_reused and (is_unplaced or as_text(error.get("code")) in self._stale_codes):
            return self.close("reset", as_text(error.get("message")))
        self.has_ended, self.is_answered = is_ending(event), is_answer(event)
        if status and not self._has_begun:
            (headers, body), framer = _as_refusal(event), HttpFramer(self._attempt, status)
            return [Head(self._attempt, status, headers), *framer.feed(body), *framer.close("eof")]
        self._early += spelt(data.replace(b"\r", b" ").replace(b"\n", b" "), as_text(event.get("type")))
        if not self._has_begun and is_aside(event) and len(self._early) < _MAX_EARLY:
            return [Pulse(self._attempt)]  # a refusal may yet follow
        head = [] if self._has_begun else [Head(self._attempt, 200)]
        frames, self._early, self._has_begun = self._events.feed(self._early), b"", True
        return [*head, *frames, *(self._events.close("eof") if self.has_ended else ())]

    @property
    def is_stale(self) -> bool:
        """Whether the socket's end, now, would say nothing of the upstream."""
        return self._is_reused and not self._has_begun

    def close(self, how: str, detail: str = "") -> list[UpstreamInput]:
        """The socket has ended. However cleanly, that cuts its response."""
        self.has_ended, how = True, "reset" if how == "eof" else how
        return [Closed(self._attempt, how, detail, stale=self.is_stale and how == "reset")]


def event_in(data: bytes) -> Json:
    """Empty if the message cannot be read."""
    return jsonio.object_in(data, finite=False) or {}


def is_close_code(code: int) -> bool:
    """The others only tell an application how a socket ended."""
    return (1000 <= code <= 1014 and code not in (1004, 1005, 1006)) or 3000 <= code < 5000


def is_plain_request(message: Json) -> bool:
    """A socket can also steer a response, fill a buffer, and run several responses side by side."""
    return message.get("type") == CREATE and not message.get("stream_id")


def is_warm_up(message: Json) -> bool:
    return message.get("generate") is False


def warmed_up(token: str) -> list[Json]:
    response = {"id": f"resp_{token}", "object": "response", "output": []}
    return [
        {"type": "response.created", "sequence_number": 0, "response": response | {"status": "in_progress"}},
        {"type": "response.completed", "sequence_number": 1, "response": response | {"status": "completed"}},
    ]


def not_steered(message: Json) -> Json:
    why = "the upstream's socket that had this response is gone"
    return {
        "type": "response.steer.failed",
        "sequence_number": 0,
        "error": {"type": "invalid_request_error", "code": "response_not_found", "message": why},
        "steer": {name: message.get(name) for name in ("input", _PREVIOUS)},
    }


def headers_in(message: Json) -> dict[str, str]:
    """A handshake's headers go stale, so each message has those that change."""
    given = ((name.lower(), as_text(value)) for name, value in as_object(message.get("client_metadata")).items())
    return {
        name: value.encode(errors="replace").decode("latin-1")
        for name, value in given
        if name.startswith("x-") and not name.startswith("x-reknit-") and not is_secret(name)
        if value and is_writable(name, value)
    }


def is_aside(event: Json) -> bool:
    """Such as the state of a rate limit. It does not show that the request was accepted."""
    kind = as_text(event.get("type"))
    return bool(kind) and kind != "error" and not kind.startswith("response.")


def is_answer(event: Json) -> bool:
    return event.get("type") in ENDINGS


def is_ending(event: Json) -> bool:
    """An `error` with no status is none: clients wait for what follows it."""
    return is_answer(event) or event.get("type") == "response.failed" or status_of(event) is not None


def status_of(event: Json) -> int | None:
    """Of an event that stands for an HTTP error."""
    status = event.get("status", event.get("status_code"))
    return status if event.get("type") == "error" and type(status) is int and 300 <= status < 600 else None


def _error_in(event: Json) -> Json:
    return as_object(event.get("error")) or (event if event.get("type") == "error" else {})


def _is_about_what_was_left_out(error: Json) -> bool:
    """It names the previous response, or counts entries from a start that only the socket knows."""
    param = as_text(error.get("param"))
    return param.startswith("input[") or _PREVIOUS in param or _PREVIOUS in as_text(error.get("message"))


def _as_refusal(event: Json) -> tuple[dict[str, str], bytes]:
    """The headers and body of that HTTP error."""
    headers = {name.lower(): str(value) for name, value in as_object(event.get("headers")).items()}
    return headers, jsonio.dumps(omitting(event, "type", "status", "status_code", "headers"))


def as_event(status: int, headers: Mapping[str, str], body: bytes) -> Json:
    """The reverse."""
    said = jsonio.object_in(body) or {}
    if not isinstance(said.get("error"), dict):
        said = {"error": {"message": body.decode(errors="replace")} | said}
    return said | {"type": "error", "status": status, "headers": passable(headers)}
