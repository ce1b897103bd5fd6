"""From Messages events to the core's events."""

from dataclasses import dataclass, field

from reknit import jsonio
from reknit.core.events import AttemptEvent, CallSeen, Ended, Failure, Finish, Finishing, Piece, PieceKind
from reknit.jsonio import Json, as_count, as_object, as_objects, as_text
from reknit.wire.dialect import Reader, is_whole_json
from reknit.wire.failures import stream_error
from reknit.wire.sse import Event

_FINISHES: dict[str, Finish] = {
    "tool_use": "tool_calls",
    "max_tokens": "limit",
    "model_context_window_exceeded": "limit",
    "refusal": "refusal",
    "pause_turn": "pause",
    "compaction": "pause",
}
_KINDS: dict[str, PieceKind] = {
    "text": "text",
    "thinking": "reasoning",
    "redacted_thinking": "reasoning",
    "tool_use": "call",
}


@dataclass(slots=True)
class _Block:
    key: str
    kind: PieceKind
    start: Json
    fragments: list[str] = field(default_factory=list)
    closed: bool = False


class MessagesReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, _Block] = {}
        self._message_id: str | None = None

    def read(self, event: Event) -> list[AttemptEvent]:
        data, size = event.json, len(event.raw)
        kind = data.get("type") or event.name
        if kind == "content_block_delta":
            return self._delta(event, as_count(data.get("index")), as_object(data.get("delta")))
        if kind == "content_block_start":
            return self._start(event, as_count(data.get("index")), as_object(data.get("content_block")))
        if kind == "content_block_stop" and (block := self._blocks.get(as_count(data.get("index")))):
            return self._stop(event, block)
        if kind == "message_start":
            return self._message_start(event, as_object(data.get("message")))
        if kind == "message_delta" and (reason := as_object(data.get("delta")).get("stop_reason")):
            self._count(as_object(data.get("usage")))
            self.outcome.closing.append(event)
            unclosed = [each for each in self._blocks.values() if each.kind == "call" and not each.closed]
            return [*map(_call_seen, unclosed), Finishing(_FINISHES.get(str(reason), "stop"))]
        if kind == "message_stop":
            self.outcome.closing.append(event)
            return [Ended("finished")]
        if kind == "error" or data.get("error"):
            return [stream_error(data)]
        return [Piece("filler" if kind == "ping" else "frame", payload=event, size=size)]

    def read_body(self, body: Json) -> list[AttemptEvent]:
        if not isinstance(body.get("content"), list):
            return [Ended("malformed", Failure("the response holds no content"))]
        found: list[AttemptEvent] = []
        for index, block in enumerate(as_objects(body["content"])):
            found += self._start(Event({}), index, block) + self._stop(Event({}), self._blocks[index])
        self._count(as_object(body.get("usage")))
        return [*found, Finishing(_FINISHES.get(str(body.get("stop_reason")), "stop"))]

    def _message_start(self, event: Event, message: Json) -> list[AttemptEvent]:
        first_id, self._message_id = self._message_id, as_text(message.get("id"))
        if first_id is not None:
            return [Piece("filler") if first_id == self._message_id else Ended("restarted")]
        self._count(as_object(message.get("usage")))
        return [Piece("frame", payload=event, size=len(event.raw))]

    def _start(self, event: Event, index: int, start: Json) -> list[AttemptEvent]:
        if index in self._blocks:
            return [Ended("restarted")]
        block = self._blocks[index] = _Block(str(index), _KINDS.get(str(start.get("type")), "other"), start)
        size, said = len(event.raw), as_text(start.get("text") or start.get("thinking"))
        if block.kind == "call":
            seen = CallSeen(block.key, as_text(start.get("id")), as_text(start.get("name")), "started")
            return [seen, Piece("call", "", event, size, block.key)]
        is_output = said or block.kind == "other" or start.get("data")
        return [Piece(block.kind if is_output else "frame", said, event, size)]

    def _delta(self, event: Event, index: int, delta: Json) -> list[AttemptEvent]:
        block = self._blocks.get(index)
        if block is None:
            return [Ended("malformed", Failure("a delta came for a block that never started"))]
        said = as_text(delta.get("text") or delta.get("thinking") or delta.get("partial_json"))
        if block.kind == "call":
            block.fragments.append(said)
            return [Piece("call", said, event, len(event.raw), block.key)]
        kind = block.kind if said or block.kind == "other" else "frame"
        return [Piece(kind, said if kind != "other" else "", event, len(event.raw))]

    def _stop(self, event: Event, block: _Block) -> list[AttemptEvent]:
        block.closed = True
        if block.kind == "call":
            return [Piece("call", "", event, len(event.raw), block.key), _call_seen(block)]
        return [Piece("bound" if block.kind == "reasoning" else "frame", "", event, len(event.raw))]

    def _count(self, usage: Json) -> None:
        total = self.outcome.usage
        total.output = as_count(usage.get("output_tokens")) or total.output
        if fresh := as_count(usage.get("input_tokens")):
            total.cache_read = as_count(usage.get("cache_read_input_tokens"))
            total.cache_write = as_count(usage.get("cache_creation_input_tokens"))
            total.input = fresh + total.cache_read + total.cache_write


def _call_seen(block: _Block) -> CallSeen:
    arguments = "".join(block.fragments)
    whole = is_whole_json(arguments) and (block.closed or bool(arguments.strip()))
    if whole and not arguments.strip():
        arguments = jsonio.dumps(block.start.get("input") or {}).decode()
    call_id, name = as_text(block.start.get("id")), as_text(block.start.get("name"))
    return CallSeen(block.key, call_id, name, "ready" if whole else "started", arguments)
