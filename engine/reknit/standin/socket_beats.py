"""The beats of a response to a POST, as an upstream would perform them on a WebSocket."""

from collections.abc import Callable, Iterable, Iterator

from reknit.basics import jsonio
from reknit.standin.beats import Beat, End, Respond, Stall
from reknit.wire import sse
from reknit.wire.dialect import BadRequestError
from reknit.wire.responses.socket import CREATE, Latest, as_event, event_in, is_ending, is_warm_up, warmed_up


class Conversation:
    """One socket. Like a provider's, it holds its last response, and answers a warm-up by itself."""

    def __init__(self) -> None:
        self._latest = Latest()

    def answer(self, data: bytes, perform: Callable[[bytes], Iterable[Beat]]) -> Iterator[Beat]:
        """`perform` is given the body of the POST that asks the same."""
        for beat in self._beats(data, perform):
            if isinstance(beat, bytes):
                self._latest.follow(event_in(beat))
            yield beat

    def _beats(self, data: bytes, perform: Callable[[bytes], Iterable[Beat]]) -> Iterable[Beat]:
        try:
            whole = self._latest.whole(message := event_in(data))
        except BadRequestError as error:
            return _refusal(str(error))
        if message.get("type") != CREATE:
            return _refusal(f"the stand-in takes only {CREATE}")
        if whole.get("previous_response_id") and whole.get("store") is False:
            return _refusal("this socket does not hold that response", "previous_response_not_found")
        self._latest.begin(whole)
        if is_warm_up(message):
            return map(jsonio.dumps, warmed_up("warm"))
        return socket_beats(perform(jsonio.dumps(whole)))


def _refusal(message: str, code: str | None = None) -> list[Beat]:
    error = {"type": "invalid_request_error", "code": code, "message": message}
    return [jsonio.dumps({"type": "error", "status": 400, "error": error})]


def socket_beats(beats: Iterable[Beat]) -> Iterator[Beat]:
    """Bytes are one message each. The socket stays open after a response's ending, unless the script ends it too."""
    head, body, events, has_ended = Respond(200, {}), b"", sse.Splitter(), False
    for beat in beats:
        match beat:
            case Respond():
                head = beat
            case bytes() if head.status >= 300:
                body += beat
            case bytes():
                for data in (data for _, data in map(sse.fields, events.feed(beat)) if data):
                    has_ended = has_ended or is_ending(event_in(data))
                    yield data
            case Stall():
                yield Stall()  # a comment has no counterpart
            case End() if head.status >= 300:
                yield jsonio.dumps(as_event(head.status, head.headers, body))
            case End("eof", code=None) if has_ended:
                return
            case _:
                yield beat
