"""From Chat Completions chunks to the core's events."""

from dataclasses import dataclass, field
from typing import Any

from reknit import jsonio
from reknit.core.events import AttemptEvent, CallSeen, Ended, Failure, Finish, Finishing, Piece, PieceKind
from reknit.jsonio import Json, as_count, as_object, as_objects, as_text
from reknit.wire.dialect import Reader, Usage, is_whole_json
from reknit.wire.failures import stream_error
from reknit.wire.sse import Event

_FINISHES: dict[str, Finish] = {
    "tool_calls": "tool_calls",
    "function_call": "tool_calls",
    "length": "limit",
    "max_tokens": "limit",
    "model_length": "limit",
    "content_filter": "filter",
}
_FAILING_REASONS = ("error", "network_error", "insufficient_system_resource")
_CALL_FIELDS = ("tool_calls", "function_call")


@dataclass(slots=True)
class _Call:
    key: str
    index: int
    id: str
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    free_text: bool = False


class ChatReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[int, list[_Call]] = {}  # by choice
        self._by_index: dict[tuple[int, Any], _Call] = {}
        self._finishes: dict[int, Event | None] = {}  # by choice: its last word so far
        self._trailing: list[Event] = []
        self._finish: Finish | None = None
        self._id: Any = None
        self._id_is_stable = False

    def read(self, event: Event) -> list[AttemptEvent]:
        chunk = event.json
        if text := self._plain_token(chunk):
            return [Piece("text", text, event, len(event.raw))]
        if chunk.get("error") or event.name == "error":
            return [stream_error(chunk)]
        if usage := chunk.get("usage"):
            self.outcome.usage = _usage(as_object(usage))
        choices = as_objects(chunk.get("choices"))
        if len(choices) == 1:
            return self._choice(event, choices[0])
        if not choices:
            return self._aside(event)
        return [found for choice in choices for found in self._choice(Event(chunk | {"choices": [choice]}), choice)]

    def read_body(self, body: Json) -> list[AttemptEvent]:
        choices = [
            choice | {"index": number, "delta": _numbered(as_object(choice.get("message")))}
            for number, choice in enumerate(as_objects(body.get("choices")))
        ]
        if not choices:
            return [Ended("malformed", Failure("the response holds no choices"))]
        # A body that parses is whole, whether or not it says why it stopped.
        stated = [choice | {"finish_reason": choice.get("finish_reason") or "stop"} for choice in choices]
        return self.read(Event(body | {"choices": stated}))

    def _plain_token(self, chunk: Json) -> str | None:
        """Nearly every chunk is more text for the answer under way, and needs none of the checks below."""
        try:
            (choice,) = chunk["choices"]
            delta = choice["delta"]
            if len(delta) != 1 or choice.get("finish_reason") or choice.get("index") or "error" in choice:
                return None
            text = delta["content"]
        except (KeyError, TypeError, ValueError):
            return None
        is_routine = self._id_is_stable and chunk.get("id") == self._id and self._finishes.get(0, True) is None
        return text if is_routine and type(text) is str and not chunk.get("usage") and "error" not in chunk else None

    def _choice(self, event: Event, choice: Json) -> list[AttemptEvent]:
        delta, reason, number = as_object(choice.get("delta")), choice.get("finish_reason"), choice.get("index")
        number = number if type(number) is int else 0
        if self._restarted(event.json.get("id"), delta):
            return [Ended("restarted")]
        if reason in _FAILING_REASONS or choice.get("error"):
            return [stream_error({"error": choice.get("error") or {"code": reason, "message": "the model failed"}})]
        has_calls = delta.get("tool_calls") or delta.get("function_call")
        kind, text = _content(delta)
        if not kind and not has_calls:
            if reason:
                return self._finished(number, event)
            self._finishes.setdefault(number, None)
            return self._aside(event)
        found: list[AttemptEvent] = []
        if self._finish:  # the first finish reason is not always the end
            self._finish = None
            found.append(Finishing(None))
        self._finishes[number] = None
        size = len(event.raw)
        if not reason and not has_calls:
            assert kind is not None
            found.append(Piece("other" if number else kind, text, event, size))
            return found
        # One chunk may hold text, calls and the finish. They are held for different lengths of time.
        if kind:
            said = {key: value for key, value in delta.items() if key not in _CALL_FIELDS}
            found.append(Piece("other" if number else kind, text, _part(event, choice, said), size))
        if has_calls:
            found += self._call_parts(event, choice, number, delta, alone=not kind and not reason)
        if reason:
            last = Event(event.json | {"choices": [{"index": number, "delta": {}, "finish_reason": reason}]})
            found += self._finished(number, last)
        return found

    def _restarted(self, chunk_id: Any, delta: Json) -> bool:
        """A new id with a role is a second generation, unless this backend changes ids with every chunk."""
        if not chunk_id:
            return False
        same, was_stable = chunk_id == self._id, self._id_is_stable
        self._id, self._id_is_stable = chunk_id, same
        return not same and was_stable and bool(delta.get("role"))

    def _aside(self, event: Event) -> list[AttemptEvent]:
        if not self._finish:
            return [Piece("frame", payload=event, size=len(event.raw))]
        self._trailing.append(event)
        self.outcome.closing.append(event)
        return [Piece("filler")]

    def _finished(self, number: int, event: Event) -> list[AttemptEvent]:
        self._finishes[number] = event
        found: list[AttemptEvent] = []
        for call in self._calls.get(number, []):
            arguments = "".join(call.fragments)
            whole = bool(call.name) and (call.free_text or is_whole_json(arguments))
            found.append(CallSeen(call.key, call.id, call.name, "ready" if whole else "started", arguments))
        last_words = [word for word in self._finishes.values() if word]
        if len(last_words) < len(self._finishes):
            return [*found, Piece("filler")]
        finishes = {_FINISHES.get(str(word.json["choices"][0]["finish_reason"]), "stop") for word in last_words}
        self._finish = min(finishes, key=("limit", "filter", "tool_calls", "stop").index)
        self.outcome.closing = [*last_words, *self._trailing]
        return [*found, Finishing(self._finish)]

    def _call_parts(self, event: Event, choice: Json, number: int, delta: Json, *, alone: bool) -> list[AttemptEvent]:
        found: list[AttemptEvent] = []
        legacy = delta.get("function_call")
        parts = as_objects(delta.get("tool_calls")) or [{"function": legacy}]
        for part in parts:
            call, is_new = self._call_for(number, part)
            inner = as_object(part.get("function") or part.get("custom"))
            name, given = as_text(inner.get("name")), inner.get("arguments") or inner.get("input") or ""
            fragment = given if isinstance(given, str) else jsonio.dumps(given).decode()
            call.name += name if name != call.name else ""
            call.free_text = call.free_text or "custom" in part
            if is_new:
                self.outcome.originals[call.key] = part
                found.append(CallSeen(call.key, call.id, call.name, "started"))
            call.fragments.append(fragment)
            if alone and len(parts) == 1 and (legacy or part.get("index") == call.index):
                payload = event
            else:
                calls = {"function_call": legacy} if legacy else {"tool_calls": [part | {"index": call.index}]}
                payload = _part(event, choice, calls | ({"role": delta["role"]} if delta.get("role") else {}))
            found.append(Piece("call", fragment, payload, len(event.raw), call.key))
        return found

    def _call_for(self, number: int, part: Json) -> tuple[_Call, bool]:
        """A new id begins a new call, whatever its index says."""
        calls, call_id, index = self._calls.setdefault(number, []), as_text(part.get("id")), part.get("index")
        slot = (number, index if type(index) is int else None)
        call = self._by_index.get(slot)
        if call and call_id and call.id and call.id != call_id:
            call = next((known for known in calls if known.id == call_id), None)
        is_new = call is None
        if call is None:
            calls.append(call := _Call(f"{number}.{len(calls)}", len(calls), call_id))
        call.id = call.id or call_id
        self._by_index[slot] = call
        return call, is_new


def _content(delta: Json) -> tuple[PieceKind | None, str]:
    if said := delta.get("content") or delta.get("refusal"):
        return ("text", said) if isinstance(said, str) else ("other", "")
    if thought := delta.get("reasoning_content") or delta.get("reasoning"):
        return "reasoning", as_text(thought)
    if delta.get("reasoning_details") or delta.get("thinking_blocks"):
        return "reasoning", ""
    return "other" if delta.get("audio") or delta.get("images") else None, ""


def _part(event: Event, choice: Json, delta: Json) -> Event:
    chunk = event.json | {"choices": [choice | {"delta": delta, "finish_reason": None}]}
    if choice.get("finish_reason"):
        chunk.pop("usage", None)  # it goes with the finish, once
    return Event(chunk)


def _numbered(message: Json) -> Json:
    calls = [call | {"index": index} for index, call in enumerate(as_objects(message.get("tool_calls")))]
    return message | {"tool_calls": calls}


def _usage(usage: Json) -> Usage:
    return Usage(
        input=as_count(usage.get("prompt_tokens")),
        output=as_count(usage.get("completion_tokens")),
        cache_read=as_count(as_object(usage.get("prompt_tokens_details")).get("cached_tokens")),
        reasoning=as_count(as_object(usage.get("completion_tokens_details")).get("reasoning_tokens")),
    )
