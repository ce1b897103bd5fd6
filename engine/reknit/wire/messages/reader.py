"""From Messages events to the core's events."""

from dataclasses import dataclass, field

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_count, as_object, as_objects, as_text
from reknit.core.interface.events import Activity, AttemptEvent, CallSeen, Ended, Failure, Finishing, Piece, PieceKind
from reknit.policy.settings import Reading
from reknit.wire.dialect import Reader, is_whole_json
from reknit.wire.forms import said_once, without_answer
from reknit.wire.sse import Event, Packed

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
    fragments: list[Packed] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    closed: bool = False


class MessagesReader(Reader):
    def __init__(self, dialect: str, request: Json, reading: Reading) -> None:
        super().__init__(dialect, request, reading)
        self._all: list[_Block] = []
        self._blocks: dict[int, _Block] = {}  # those that were streamed, by index
        self._message: Json | None = None
        self._has_totals = self._is_finished = False

    def read(self, event: Event) -> list[AttemptEvent]:
        data, size = event.json, len(event.raw)
        kind = data.get("type") or event.name
        if kind == "content_block_delta":
            return self._delta(event, as_count(data.get("index")), as_object(data.get("delta")))
        if kind == "content_block_start":
            return self._block_start(event, as_count(data.get("index")), as_object(data.get("content_block")))
        if kind == "content_block_stop" and (block := self._blocks.get(as_count(data.get("index")))):
            return self._stop(event, block)
        if kind == "message_start":
            return self._message_start(event, as_object(data.get("message")))
        if kind == "message_stop":
            self.gathered.closing.append(event)
            return [*self._unstated_finish(), Ended("finished")]
        if kind == "error" or (data.get("error") and "type" not in data):
            return [self._error(data, Event(data, event.raw if event.name else b"", "error"))]
        if kind == "message_delta":
            self._count(as_object(data.get("usage")))
            self._has_totals = True
            if reason := as_text(as_object(data.get("delta")).get("stop_reason")):
                self.gathered.closing.append(event)
                return self._finishing(reason)
        if self._is_finished and kind != "ping":
            self.gathered.closing.append(event)
            return [Piece("filler")]
        return [Piece("filler" if kind == "ping" else "frame", payload=event, size=size)]

    def read_body(self, body: Json) -> list[AttemptEvent]:
        if not isinstance(body.get("content"), list):
            return without_answer(self.request, "content")
        reason, found = as_text(body.get("stop_reason")) or None, self._whole_blocks(body)
        if self._meaning(reason) == "limit" and self._all and self._all[-1].start.get("input"):
            self._all[-1].closed = False  # its input is an object even so, with only the members that were finished
        self._count(as_object(body.get("usage")))
        return [*found, *self._finishing(reason)]

    def _message_start(self, event: Event, message: Json) -> list[AttemptEvent]:
        if self._message is not None:
            return [Piece("filler") if self._message.get("id") == message.get("id") else Ended("restarted")]
        self._message = message
        self._count(as_object(message.get("usage")))
        # Whole blocks may come with it. The event is then output, and is held if any of them is a call.
        found = self._whole_blocks(message)
        pieces = [each for each in found if isinstance(each, Piece) and each.kind not in ("frame", "bound")]
        first = next((each for each in pieces if each.kind == "call"), None) or Piece("other" if pieces else "frame")
        text = "".join(each.text for each in pieces if each.kind == "text")
        kind: PieceKind = "text" if text and first.kind != "call" else first.kind
        carrier = Piece(kind, text if kind == "text" else "", event, len(event.raw), first.key)
        return [*(each for each in found if not isinstance(each, Piece)), carrier]

    def _whole_blocks(self, message: Json) -> list[AttemptEvent]:
        found: list[AttemptEvent] = []
        for start in as_objects(message.get("content")):
            found += self._start(Event({}), start) + self._stop(Event({}), self._all[-1])
        return found

    def _unstated_finish(self) -> list[AttemptEvent]:
        """With no stop reason of its own, `message_stop` ends a whole answer only if something else says so."""
        reason = None if self._blocks else as_text(as_object(self._message).get("stop_reason"))
        is_whole = reason or (self._has_totals and all(block.closed for block in self._all))
        return self._finishing(reason or None) if is_whole and not self._is_finished else []

    def _finishing(self, reason: str | None) -> list[AttemptEvent]:
        if (finish := self._meaning(reason)) is None:
            return self._failed_by(reason)
        self._is_finished = True
        unclosed = [each for each in self._all if each.kind == "call" and not each.closed]
        return [*map(_call_seen, unclosed), Finishing(finish, reason)]

    def _block_start(self, event: Event, index: int, start: Json) -> list[AttemptEvent]:
        if index in self._blocks and not self._blocks[index].closed:
            return [Ended("restarted")]
        found = self._start(event, start)
        self._blocks[index] = self._all[-1]
        return found

    def _start(self, event: Event, start: Json) -> list[AttemptEvent]:
        kind, name = str(start.get("type")), as_text(start.get("name"))
        self._all.append(block := _Block(str(len(self._all)), _KINDS.get(kind, "other"), start))
        size, said = len(event.raw), as_text(start.get("text") or start.get("thinking"))
        if block.kind == "call":
            return [
                CallSeen(block.key, as_text(start.get("id")), name, "started"),
                Piece("call", "", event, size, block.key),
            ]
        piece = Piece(block.kind if said or block.kind == "other" or start.get("data") else "frame", said, event, size)
        if kind.endswith("_tool_use"):  # only the provider's own tools have names that say what they do
            return [Activity("provider_tool", name if kind == "server_tool_use" else kind), piece]
        return [piece]

    def _delta(self, event: Event, index: int, delta: Json) -> list[AttemptEvent]:
        block = self._blocks.get(index)
        if block is None:
            return [Ended("malformed", Failure("a delta came for a block that never started"))]
        said = _said(delta)
        if block.kind == "call":
            if said:
                block.fragments.append(event := Packed(event))
                block.texts.append(said)
            return [Piece("call", said, event, len(event.raw), block.key)]
        kind = block.kind if said or block.kind == "other" else "frame"
        return [Piece(kind, said if kind != "other" else "", event, len(event.raw))]

    def _stop(self, event: Event, block: _Block) -> list[AttemptEvent]:
        block.closed = True
        if block.kind == "call":
            return [Piece("call", "", event, len(event.raw), block.key), _call_seen(block)]
        return [Piece("bound" if block.kind == "reasoning" else "frame", "", event, len(event.raw))]

    def _count(self, usage: Json) -> None:
        total = self.gathered.usage
        total.output = as_count(usage.get("output_tokens")) or total.output
        if fresh := as_count(usage.get("input_tokens")):
            total.cache_read = as_count(usage.get("cache_read_input_tokens"))
            total.cache_write = as_count(usage.get("cache_creation_input_tokens"))
            total.input = fresh + total.cache_read + total.cache_write


def _said(delta: Json) -> str:
    return as_text(delta.get("text") or delta.get("thinking") or delta.get("partial_json"))


def _call_seen(block: _Block) -> CallSeen:
    arguments = "".join(block.texts)
    if not is_whole_json(arguments) and (meant := said_once(arguments)):
        arguments, block.texts = meant, [meant]
        for at, each in enumerate(block.fragments):  # they are still held, so they can be put right
            each.json |= {"delta": {"type": "input_json_delta", "partial_json": "" if at else meant}}
    whole = is_whole_json(arguments) and (block.closed or bool(arguments.strip()))
    if whole and not arguments.strip():
        arguments = jsonio.dumps(block.start.get("input") or {}).decode()
    call_id, name = as_text(block.start.get("id")), as_text(block.start.get("name"))
    return CallSeen(block.key, call_id, name, "ready" if whole and name else "started", arguments)
