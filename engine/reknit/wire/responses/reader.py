"""From Responses events to the core's events."""

from reknit.core.events import AttemptEvent, CallSeen, Ended, Failure, Finish, Finishing, Piece, PieceKind
from reknit.jsonio import Json, as_count, as_object, as_objects, as_text
from reknit.wire.dialect import Reader, Usage, is_whole_json
from reknit.wire.failures import stream_error
from reknit.wire.responses.history import call_arguments, call_name, is_host_call
from reknit.wire.sse import Event

_DELTAS: dict[str, PieceKind] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning.delta": "reasoning",
}
_ENDINGS = ("response.completed", "response.incomplete", "response.done")
_UNSEEN = Event({})  # output found only in the final event has nothing of its own to relay


class ResponsesReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[str, str] = {}  # from an item's id or index to its call's key
        self._whole: set[str] = set()
        self._others: set[str] = set()
        self._streamed_text = False  # since the last finished message
        self._has_text = False

    def read(self, event: Event) -> list[AttemptEvent]:
        data, size = event.json, len(event.raw)
        kind = as_text(data.get("type")) or event.name
        if piece_kind := _DELTAS.get(kind):
            said = as_text(data.get("delta"))
            if said and piece_kind == "text":
                self._streamed_text = self._has_text = True
            return [Piece(piece_kind if said else "frame", said, event, size)]
        if kind in ("response.output_item.added", "response.output_item.done"):
            return self._item(event, as_object(data.get("item")), done=kind.endswith(".done"))
        if kind in _ENDINGS:
            self.outcome.closing = [event]
            status = "incomplete" if kind == "response.incomplete" else "completed"
            return [*self._ending({"status": status} | as_object(data.get("response"))), Ended("finished")]
        if kind == "response.failed":
            return [stream_error(as_object(data.get("response")))]
        if kind in ("error", "response.error") or data.get("error"):
            return [stream_error(data)]
        if kind == "response.created":
            first_id, self.outcome.response_id = (
                self.outcome.response_id,
                as_text(as_object(data.get("response")).get("id")),
            )
            if first_id:
                return [Piece("filler") if first_id == self.outcome.response_id else Ended("restarted")]
        places = _places(data.get("item_id"), data.get("output_index"))
        if key := next((self._calls[place] for place in places if place in self._calls), None):
            return [Piece("call", as_text(data.get("delta")), event, size, key)]
        return [Piece("other" if self._others.intersection(places) else "frame", "", event, size)]

    def read_body(self, body: Json) -> list[AttemptEvent]:
        if not isinstance(body.get("output"), list):
            return [Ended("malformed", Failure("the response holds no output"))]
        return self._ending(body)

    def _item(self, event: Event, item: Json, *, done: bool) -> list[AttemptEvent]:
        size, places = len(event.raw), _places(item.get("id"), event.json.get("output_index"))
        if is_host_call(item):
            key = (self._calls.get(places[0]) if places and done else None) or f"{len(self.outcome.originals)}"
            self._calls.update(dict.fromkeys(places, key))
            return [self._call(key, item, done=done), Piece("call", "", event, size, key)]
        if item.get("type") == "reasoning":
            return [Piece("bound" if done else "frame", "", event, size)]
        if item.get("type") != "message":
            self._others.update(places)
            return [Piece("other", "", event, size)]
        said = _text_of(item) if done and not self._streamed_text else ""
        self._streamed_text, self._has_text = self._streamed_text and not done, self._has_text or bool(said)
        return [Piece("text" if said else "frame", said, event, size)]

    def _call(self, key: str, item: Json, *, done: bool) -> CallSeen:
        self.outcome.originals[key] = item
        arguments = call_arguments(item)
        parses = item.get("type") != "function_call" or is_whole_json(arguments)
        whole = done and parses and item.get("status") != "incomplete"
        if whole:
            self._whole.add(key)
        return CallSeen(key, as_text(item["call_id"]), call_name(item), "ready" if whole else "started", arguments)

    def _ending(self, response: Json) -> list[AttemptEvent]:
        status = response.get("status")
        if status in ("failed", "cancelled"):
            return [stream_error({"message": f"the response is {status}"} | response)]
        self.outcome.response_id = as_text(response.get("id")) or self.outcome.response_id
        self.outcome.usage = _usage(as_object(response.get("usage")))
        found: list[AttemptEvent] = []
        announced = {str(item["call_id"]): key for key, item in self.outcome.originals.items()}
        for item in as_objects(response.get("output")):
            if is_host_call(item):
                key = announced.get(str(item["call_id"]), f"{len(self.outcome.originals)}")
                found += [] if key in self._whole else [self._call(key, item, done=True)]
            elif item.get("type") == "message":
                found += [Piece("text", said, _UNSEEN)] if not self._has_text and (said := _text_of(item)) else []
            elif item.get("type") != "reasoning" and not self._others:
                found.append(Piece("other", "", _UNSEEN))
        return [*found, Finishing(_finish(response, has_calls=bool(self.outcome.originals)))]


def _finish(response: Json, *, has_calls: bool) -> Finish:
    if response.get("status") == "incomplete":
        return "filter" if as_object(response.get("incomplete_details")).get("reason") == "content_filter" else "limit"
    if response.get("status") in ("queued", "in_progress"):
        return "pause"
    return "tool_calls" if has_calls else "stop"


def _places(item_id: object, index: object) -> list[str]:
    """The ways an event can name its item. The index comes first, since some gateways change ids in mid-item."""
    return [f"{label}{value}" for label, value in (("index:", index), ("id:", item_id)) if value is not None]


def _text_of(item: Json) -> str:
    return "".join(as_text(part.get("text") or part.get("refusal")) for part in as_objects(item.get("content")))


def _usage(usage: Json) -> Usage:
    return Usage(
        input=as_count(usage.get("input_tokens")),
        output=as_count(usage.get("output_tokens")),
        cache_read=as_count(as_object(usage.get("input_tokens_details")).get("cached_tokens")),
        reasoning=as_count(as_object(usage.get("output_tokens_details")).get("reasoning_tokens")),
    )
