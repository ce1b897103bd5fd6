"""From Responses events to the core's events."""

from reknit.basics.jsonio import Json, as_object, as_objects, as_text
from reknit.core.interface.events import (
    Activity,
    AttemptEvent,
    CallClosed,
    CallSeen,
    Ended,
    Failing,
    Finishing,
    Piece,
    PieceKind,
)
from reknit.policy.settings import Reading
from reknit.wire.dialect import Reader, is_whole_json
from reknit.wire.forms import read_usage, without_answer
from reknit.wire.responses.history import call_arguments, call_name, is_host_call
from reknit.wire.responses.items import ENDINGS
from reknit.wire.sse import Event, Packed

_DELTAS: dict[str, PieceKind] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning.delta": "reasoning",
}
_UNSEEN = Event({})  # output found only in the final event has nothing of its own to relay


class ResponsesReader(Reader):
    def __init__(self, dialect: str, request: Json, reading: Reading) -> None:
        super().__init__(dialect, request, reading)
        self._calls: dict[str, str] = {}  # from each way of naming an item to its call's key
        self._keys = 0
        self._whole: set[str] = set()
        self._others: set[str] = set()
        self._streamed_text = False  # since the last finished message
        self._has_text = self._has_other = False
        self._failing: Ended | None = None

    def read(self, event: Event) -> list[AttemptEvent]:
        data, size = event.json, len(event.raw)
        kind = as_text(data.get("type")) or event.name
        if self._failing:
            self._failing.payload.events += [event] if kind == "response.failed" else []
            return [self._failing]
        if piece_kind := _DELTAS.get(kind):
            said = as_text(data.get("delta"))
            if said and piece_kind == "text":
                self._streamed_text = self._has_text = True
            return [Piece(piece_kind if said else "frame", said, event, size)]
        if kind in ("response.output_item.added", "response.output_item.done"):
            return self._item(event, as_object(data.get("item")), done=kind.endswith(".done"))
        if kind in ENDINGS:
            self.gathered.closing = [event]
            status = "incomplete" if kind == "response.incomplete" else "completed"
            return [*self._ending({"status": status} | as_object(data.get("response"))), Ended("finished")]
        if kind == "response.failed":
            return [self._failed(as_object(data.get("response")), event)]
        if kind in ("error", "response.error") or (data.get("error") and "type" not in data):
            self._failing = self._error(data, event)  # as a rule, `response.failed` follows
            return [Failing(self._failing)]
        if kind == "response.created":
            first_id = self.gathered.response_id
            self.gathered.response_id = as_text(as_object(data.get("response")).get("id"))
            if first_id:
                return [Piece("filler") if first_id == self.gathered.response_id else Ended("restarted")]
        places = _places(data.get("output_index"), data.get("item_id"))
        if key := self._key_at(places):
            return [Piece("call", as_text(data.get("delta")), Packed(event), size, key)]
        is_output = self._others.intersection(places) or (kind.endswith(".delta") and not places and data.get("delta"))
        return [Piece("other" if is_output else "frame", "", event, size)]

    def read_body(self, body: Json) -> list[AttemptEvent]:
        if not isinstance(body.get("output"), list) and not (body.get("id") and body.get("status")):
            return without_answer(self.request, "output")
        return self._ending(body)

    def _key_at(self, places: list[str]) -> str | None:
        """Servers use an index twice, change ids in mid-item or leave either out, so an open call comes first."""
        keys = [self._calls[place] for place in places if place in self._calls]
        return next((key for key in keys if key not in self._whole), keys[0] if keys else None)

    def _item(self, event: Event, item: Json, *, done: bool) -> list[AttemptEvent]:
        size, places = len(event.raw), _places(event.json.get("output_index"), item.get("call_id"), item.get("id"))
        if is_host_call(item, self.request):
            key = self._key_at(places[::-1]) if done else None
            key = key if key and key not in self._whole else self._new_key()
            self._calls.update(dict.fromkeys(places, key))
            return [self._call(key, item, done=done), Piece("call", "", event, size, key)]
        for place in _places(event.json.get("output_index")):
            self._calls.pop(place, None)
        if item.get("type") == "reasoning":
            return [Piece("bound" if done else "frame", "", event, size)]
        if item.get("type") != "message":
            self._others.update(places)
            return self._other(item, event)
        said = _text_of(item) if done and not self._streamed_text else ""
        self._streamed_text, self._has_text = self._streamed_text and not done, self._has_text or bool(said)
        return [Piece("text" if said else "frame", said, event, size)]

    def _other(self, item: Json, event: Event) -> list[AttemptEvent]:
        kind, self._has_other = str(item.get("type")), True
        found: list[AttemptEvent] = [Activity("provider_tool", kind)] if kind.endswith("_call") else []
        key = self._calls.get(f"id:{item.get('call_id')}") if kind.endswith("_output") else None
        if key and (call := self.gathered.originals.pop(key, None)):  # its output shows that the provider has run it
            self._calls = {place: each for place, each in self._calls.items() if each != key}
            seen = CallSeen(key, _call_id(call), call_name(call), "ready", call_arguments(call), native=True)
            found += [Activity("provider_tool", str(call["type"])), seen, CallClosed(key)]
        return [*found, Piece("other", "", event, len(event.raw))]

    def _new_key(self) -> str:
        self._keys += 1
        return str(self._keys - 1)

    def _call(self, key: str, item: Json, *, done: bool) -> CallSeen:
        self.gathered.originals[key] = item
        arguments = call_arguments(item)
        parses = item.get("type") != "function_call" or bool(item.get("name") and is_whole_json(arguments))
        whole = done and parses and item.get("status") != "incomplete"
        if whole:
            self._whole.add(key)
        return CallSeen(key, _call_id(item), call_name(item), "ready" if whole else "started", arguments)

    def _failed(self, response: Json, event: Event | None) -> Ended:
        stated = {"message": f"the response is {response.get('status', 'failed')}"}
        return self._error(response | {"error": response.get("error") or stated}, event)

    def _ending(self, response: Json) -> list[AttemptEvent]:
        status = as_text(response.get("status"))
        if status in ("failed", "cancelled"):
            return [self._failed(response, None)]
        self.gathered.response_id = self.grammar.upstream_id or as_text(response.get("id")) or self.gathered.response_id
        self.gathered.usage = read_usage(as_object(response.get("usage")), "input", "output")
        found = self._only_in_the_ending(as_objects(response.get("output")))
        reason = as_text(as_object(response.get("incomplete_details")).get("reason")) or status or None
        if status in ("queued", "in_progress"):
            return [*found, Finishing("pause", reason)]
        finish = self._meaning(reason, "limit" if status == "incomplete" else "stop")
        if finish is None:
            return self._failed_by(reason)
        return [*found, Finishing("tool_calls" if finish == "stop" and self.gathered.originals else finish, reason)]

    def _only_in_the_ending(self, output: list[Json]) -> list[AttemptEvent]:
        found: list[AttemptEvent] = []
        answered = {_call_id(item) for item in output if str(item.get("type")).endswith("_output")}
        announced = {_call_id(item): key for key, item in self.gathered.originals.items()}
        had_text, had_other = self._has_text, self._has_other
        for item in output:
            if is_host_call(item, self.request) and _call_id(item) not in answered - {""}:
                key = announced.get(_call_id(item)) or self._new_key()
                found += [] if key in self._whole else [self._call(key, item, done=True)]
            elif item.get("type") == "message":
                found += [Piece("text", said, _UNSEEN)] if not had_text and (said := _text_of(item)) else []
            elif item.get("type") != "reasoning" and not had_other:
                found += self._other(item, _UNSEEN)
        return found


def _places(index: object, *ids: object) -> list[str]:
    """The ways in which an event names its item. Some servers use the `call_id` as the item's id."""
    return [*([] if index is None else [f"index:{index}"]), *(f"id:{each}" for each in ids if each)]


def _call_id(item: Json) -> str:
    return as_text(item.get("call_id"))


def _text_of(item: Json) -> str:
    return "".join(as_text(part.get("text") or part.get("refusal")) for part in as_objects(item.get("content")))
