"""Writes a Chat Completions response."""

from reknit.basics.jsonio import Json, as_object, as_objects
from reknit.core.interface.commands import Fail
from reknit.core.interface.events import Finish, Usage
from reknit.core.state import Tool
from reknit.wire.chat.calls import Fragment
from reknit.wire.chat.rebuilding import chunks_of, completion_of
from reknit.wire.dialect import Speech, ToolSpec, Writer
from reknit.wire.forms import once_each, openai_error_body, written_usage
from reknit.wire.sse import Event, encode

_REASONS = {"tool_calls": "tool_calls", "limit": "length", "filter": "content_filter", "refusal": "content_filter"}
_DONE = b"data: [DONE]\n\n"


class ChatWriter(Writer):
    def __init__(self, request: Json, tools: list[ToolSpec], token: str, created: int) -> None:
        super().__init__(request, tools, token, created)
        self._own = {"id": f"chatcmpl-{token}", "created": created, "model": self._model}
        self._asks_for_usage = bool(as_object(request.get("stream_options")).get("include_usage"))
        self._last: Json | None = None
        self._calls = 0
        self._indexes: dict[str, dict[str, int]] = {}  # by choice: from the upstream's to the host's

    def relay(self, event: Event) -> bytes:
        self._last = event.json
        if self.has_gaps:
            self._renumber_calls(event := Event(self._last, event.raw, event.name))
        return event.raw + b"\n\n" if event.raw else encode(event.json, event.name)

    def relay_ending(self, closing: list[Event], calls: list[Tool]) -> bytes:
        return b"".join(map(self.relay, closing)) + _DONE

    def opening(self) -> bytes:
        return b"" if self._last else self._chunk({"role": "assistant", "content": ""})

    def say(self, kind: Speech, text: str) -> bytes:
        return self.opening() + self._chunk({"content" if kind == "text" else "reasoning_content": text})

    def call(self, call: Tool, original: Json | None = None, *, whole: bool = True) -> bytes:
        self._calls += 1
        part = (original or {}) | call_part(call.id, call.name, call.arguments) | {"index": self._calls - 1}
        return self.opening() + self._chunk({"tool_calls": [part]})

    def ending(self, finish: Finish, usage: Usage, response_id: str = "") -> bytes:
        out = self.opening() + self._chunk({}, _REASONS.get(finish, "stop"))
        if self._asks_for_usage or not self._request.get("stream"):
            out += encode(self._envelope() | {"choices": [], "usage": written_usage(usage, "prompt", "completion")})
        return out + _DONE

    def error(self, fail: Fail) -> bytes:
        return encode(openai_error_body(fail))

    def keep_alive_event(self) -> bytes:
        return self.opening() or self._chunk({})

    def as_stream(self, body: Json, *, is_cut: bool) -> bytes:
        return b"".join(map(encode, chunks_of(self._own | body, has_usage_apart=self._asks_for_usage)))

    def as_body(self, events: list[Json], finish: Finish) -> Json:
        blank = self._own | {"usage": written_usage(Usage(), "prompt", "completion")}
        return completion_of([blank, *events], _REASONS.get(finish, "stop"))

    def with_only(self, document: Json, calls: list[Tool]) -> Json:
        def stripped(message: Json, number: int) -> Json:
            is_released = once_each([call for call in calls if call.choice == number])

            def is_kept(part: Json) -> bool:
                return is_released(part.get("id"), Fragment(part, Event({})).text)

            kept, legacy = list(filter(is_kept, as_objects(message.get("tool_calls")))), message.get("function_call")
            dropped = ("tool_calls",) if legacy and is_kept({"function": legacy}) else ("tool_calls", "function_call")
            rest = {key: value for key, value in message.items() if not (value and key in dropped)}
            return rest | {"tool_calls": kept} if kept else rest

        choices = enumerate(as_objects(document.get("choices")))
        return document | {
            "choices": [each | {"message": stripped(as_object(each.get("message")), at)} for at, each in choices]
        }

    def at_limit(self, document: Json) -> Json:
        stopped = {"finish_reason": _REASONS["limit"]}
        choices = [
            each | stopped if each.get("finish_reason") else each for each in as_objects(document.get("choices"))
        ]
        return document | {"choices": choices}

    def _renumber_calls(self, event: Event) -> None:
        for choice in as_objects(event.json.get("choices")):
            indexes = self._indexes.setdefault(str(choice.get("index")), {})
            for part in as_objects(as_object(choice.get("delta")).get("tool_calls")):
                part["index"], event.raw = indexes.setdefault(str(part.get("index")), len(indexes)), b""

    def _envelope(self) -> Json:
        last = self._last or {}
        return {key: last.get(key, value) for key, value in self._own.items()} | {"object": "chat.completion.chunk"}

    def _chunk(self, delta: Json, reason: str | None = None) -> bytes:
        return self.relay(
            Event(self._envelope() | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})
        )


def call_part(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
