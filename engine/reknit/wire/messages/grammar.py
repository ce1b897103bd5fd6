"""The grammar of the Messages API.

    stream = message_start block* message_delta message_stop
    block  = content_block_start content_block_delta* content_block_stop

A block's index is its place in the message, and its deltas are of its own kind.
"""

from dataclasses import dataclass

from reknit.basics.jsonio import Json, as_object, as_objects, as_text
from reknit.wire.grammar import Grammar, IfGiven, Occasion, add_late, fitted, restated, typed, updated
from reknit.wire.sse import Event

BLANK_BLOCKS = {"text": {"type": "text", "text": ""}, "thinking": {"type": "thinking", "thinking": "", "signature": ""}}
_USAGE = {"input_tokens": 0, "output_tokens": 0}
_MESSAGE = {"role": "assistant", "content": [], "usage": _USAGE}
_MESSAGE_DELTA = {"delta": {}, "usage": {"output_tokens": 0}}
_BLOCKS: dict[str, Json] = {
    "text": {"text": ""},
    "thinking": {"thinking": "", "signature": IfGiven("")},
    "tool_use": {"input": IfGiven({})},
}
_DELTAS = {  # the kind of block that each belongs in, and the field that it brings
    "text_delta": ("text", "text"),
    "citations_delta": ("text", "citation"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("thinking", "signature"),
    "input_json_delta": ("tool_use", "partial_json"),
}


@dataclass(slots=True)
class _Block:
    index: int
    kind: str
    given_id: object
    start: Event
    is_open: bool = True
    is_blank: bool = True

    def takes(self, kind: str) -> bool:
        return self.is_open and (self.kind == kind or self.kind not in _BLOCKS)

    @property
    def head(self) -> Json:
        return as_object(self.start.json["content_block"])

    def is_repeated_by(self, given: Json) -> bool:
        if given.get("type") != self.kind:
            return False
        if self.kind != "tool_use":
            return self.is_blank and fitted(given, _BLOCKS.get(self.kind, {})) == self.head
        ids, names = (self.given_id, given.get("id")), (self.head.get("name"), given.get("name"))
        if any(first and second and first != second for first, second in (ids, names)):
            return False
        return all(ids) or not all(names) or self.is_blank


class MessagesGrammar(Grammar):
    def __init__(self, occasion: Occasion) -> None:
        super().__init__(occasion)
        self._first_index: int | None = None  # None until the message has started
        self._has_own_start = False
        self._blocks: list[_Block] = []
        self._at: dict[str, _Block] = {}
        self._waiting: _Block | None = None  # a blank start waits for the next event, which may belie its kind

    def events(self, event: Event) -> list[Event]:
        kind = event.json.get("type") or event.name
        if kind == "message_start":
            return self._message_start(event)
        if not str(kind).startswith(("content_block_", "message_")):
            return [*self._flush(), event]
        found = [] if self._first_index is not None else self._message_start(typed("message_start"))
        self._has_own_start = self._has_own_start or bool(found)
        theirs = fitted(event.json.get("index"), IfGiven(0))
        if kind == "content_block_delta":
            return found + self._delta(event, theirs)
        if kind == "content_block_start":
            return found + self._start(event, theirs)
        found += self._flush()
        if kind == "content_block_stop":
            block = self._at.get(str(theirs)) if theirs is not None else next(reversed(self._blocks), None)
            return found + (self._stop(block, event) if block else [])
        if kind == "message_delta":
            event = restated(event, fitted(event.json, _MESSAGE_DELTA))
            if as_object(event.json["delta"]).get("stop_reason"):
                found += [stop for block in self._blocks for stop in self._stop(block)]
        return [*found, event]

    def body(self, body: Json) -> Json:
        if isinstance(said := body.get("content"), str):
            body = body | {"content": [{"type": "text", "text": said}] if said else []}
        return self._message(body) if isinstance(body.get("content"), list | dict) else body

    @property
    def _next_index(self) -> int:
        return (self._first_index or 0) + len(self._blocks)

    def _message(self, given: Json) -> Json:
        message = fitted(given, _MESSAGE)
        return updated(message, {"content": list(map(self._block, as_objects(message["content"])))})

    def _block(self, given: Json, *, needs_input: bool = True) -> Json:
        kind = as_text(given.get("type")) or next((name for name in ("text", "thinking") if name in given), "")
        shape = _BLOCKS.get(kind, {})
        if kind == "tool_use":
            shape = shape | {"id": self.new_id("toolu")} | ({"input": {}} if needs_input else {})
        block: Json = fitted(given, shape | {"type": kind}) if kind else given
        return block

    def _message_start(self, event: Event) -> list[Event]:
        if self._first_index is not None:  # after output, the reader tells a repeat from a second answer
            return [event] if self._blocks and not self._has_own_start else []
        own = {"id": self.new_id("msg"), "type": "message", "model": self.occasion.model}
        message = self._message(as_object(event.json.get("message")) or own)
        self._first_index = len(message["content"])
        return [restated(event, updated(event.json, {"message": message}))]

    def _start(self, event: Event, theirs: object) -> list[Event]:
        given, found = as_object(event.json.get("content_block")), list[Event]()
        if (earlier := self._at.get(str(theirs))) and earlier.is_open:
            if earlier.is_repeated_by(given):
                add_late(earlier.start, earlier.head, self._block(given), "name", "input")
                return []
            if given.get("type") == self._blocks[0].kind != "tool_use":  # the answer may have begun again
                return [*self._flush(), restated(event, updated(event.json, {"index": earlier.index}))]
            found = self._flush() + self._stop(earlier)
        found += self._flush()
        content, index = self._block(given, needs_input=self.occasion.is_strict), self._next_index
        event = restated(event, updated(event.json, {"index": index, "content_block": content}))
        block = self._at[str(theirs)] = _Block(index, as_text(content.get("type")), given.get("id"), event)
        self._blocks.append(block)
        if theirs is None:
            self._at.setdefault(str(index), block)
        if block.kind in ("text", "thinking") and not any(content.get(name) for name in _BLOCKS[block.kind]):
            self._waiting = block
            return found
        return [*found, event]

    def _delta(self, event: Event, theirs: object) -> list[Event]:
        delta, stated = as_object(event.json.get("delta")), self._at.get(str(theirs))
        name = as_text(delta.get("type")) or next((name for name in _DELTAS if _DELTAS[name][1] in delta), "")
        if name not in _DELTAS:
            return [*self._flush(), restated(event, updated(event.json, {"index": stated.index})) if stated else event]
        (kind, field), found = _DELTAS[name], list[Event]()
        if type(delta.get(field)) is not str or "type" not in delta:
            delta = fitted(delta, {"type": name, field: {} if field == "citation" else ""})
        block = stated if stated and stated.takes(kind) else self._meant(kind, theirs, stated)
        if block is None and not delta[field]:
            return []
        if block is None and kind == "tool_use":  # no call can be made of it, which the reader will say
            return [*self._flush(), Event(event.json | {"index": self._next_index})]
        if block is None:
            if self._waiting:
                self._blocks.pop().is_open, self._waiting = False, None
            found = [stop for each in self._blocks if each.kind in ("text", "thinking") for stop in self._stop(each)]
            found += self._start(typed("content_block_start", content_block=BLANK_BLOCKS[kind]), None)
            block = self._blocks[-1]
            if not (stated and stated.is_open):
                self._at[str(theirs)] = block
        block.is_blank = block.is_blank and not delta[field]
        data = updated(event.json, {"index": block.index, "delta": delta})
        return [*found, *self._flush(), restated(event, data)]

    def _meant(self, kind: str, theirs: object, stated: _Block | None) -> _Block | None:
        """Arguments under an index that nothing has had may be those of a call whose start was lost."""
        fitting = [each for each in self._blocks if each.is_open and each.kind == kind]
        if kind == "tool_use" and (len(fitting) > 1 or not (stated or theirs is None)):
            return None
        return fitting[-1] if fitting else None

    def _stop(self, block: _Block, event: Event | None = None) -> list[Event]:
        """Only the upstream can say that a call with no arguments is over."""
        if not block.is_open or (event is None and block.kind == "tool_use" and block.is_blank):
            return []
        block.is_open, event = False, event or typed("content_block_stop")
        return [restated(event, updated(event.json, {"index": block.index}))]

    def _flush(self) -> list[Event]:
        block, self._waiting = self._waiting, None
        return [block.start] if block else []
