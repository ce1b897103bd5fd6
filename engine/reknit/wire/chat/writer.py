"""Writes a Chat Completions response."""

from reknit.basics.jsonio import Json, as_object, as_objects
from reknit.core.interface.commands import Fail
from reknit.core.interface.events import Finish, Usage
from reknit.core.state import Tool
from reknit.wire.chat.calls import Fragment
from reknit.wire.dialect import Answer, ToolSpec, Writer, openai_error_body
from reknit.wire.forms import among
from reknit.wire.sse import Event, encode

_REASONS = {"tool_calls": "tool_calls", "limit": "length", "filter": "content_filter", "refusal": "content_filter"}
_DONE = b"data: [DONE]\n\n"


class ChatWriter(Writer):
    def __init__(self, request: Json, tools: list[ToolSpec], token: str, created: int) -> None:
        super().__init__(request, tools, token, created)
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

    def text(self, text: str) -> bytes:
        return self.opening() + self._chunk({"content": text})

    def reasoning(self, text: str) -> bytes:
        return self.opening() + self._chunk({"reasoning_content": text})

    def call(self, call: Tool, original: Json | None = None, *, whole: bool = True) -> bytes:
        self._calls += 1
        part = (original or {}) | _call(call) | {"index": self._calls - 1}
        return self.opening() + self._chunk({"tool_calls": [part]})

    def ending(self, finish: Finish, usage: Usage, response_id: str = "") -> bytes:
        out = self.opening() + self._chunk({}, _REASONS.get(finish, "stop"))
        if as_object(self._request.get("stream_options")).get("include_usage"):
            out += encode(self._envelope() | {"choices": [], "usage": _usage(usage)})
        return out + _DONE

    def error(self, fail: Fail) -> bytes:
        return encode(openai_error_body(fail))

    def keep_alive_event(self) -> bytes:
        return self.opening() or self._chunk({})

    def whole(self, answer: Answer) -> Json:
        message: Json = {"role": "assistant", "content": answer.text or None}
        if answer.reasoning:
            message["reasoning_content"] = answer.reasoning
        if answer.calls:
            message["tool_calls"] = [_call(call) for call in answer.calls]
        choice = {"index": 0, "message": message, "finish_reason": _REASONS.get(answer.finish, "stop")}
        return self._envelope() | {"object": "chat.completion", "choices": [choice], "usage": _usage(answer.usage)}

    def _renumber_calls(self, event: Event) -> None:
        for choice in as_objects(event.json.get("choices")):
            indexes = self._indexes.setdefault(str(choice.get("index")), {})
            for part in as_objects(as_object(choice.get("delta")).get("tool_calls")):
                part["index"], event.raw = indexes.setdefault(str(part.get("index")), len(indexes)), b""

    def _envelope(self) -> Json:
        own = {"id": f"chatcmpl-{self._token}", "created": self._created, "model": self._model}
        return {key: (self._last or {}).get(key, value) for key, value in own.items()} | {
            "object": "chat.completion.chunk"
        }

    def _chunk(self, delta: Json, reason: str | None = None) -> bytes:
        return self.relay(
            Event(self._envelope() | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})
        )


def with_only(body: Json, calls: list[Tool]) -> Json:
    def stripped(message: Json, number: int) -> Json:
        is_released = among([call for call in calls if call.choice == number])

        def is_kept(part: Json) -> bool:
            return is_released(part.get("id"), Fragment(part, Event({})).text)

        kept, legacy = list(filter(is_kept, as_objects(message.get("tool_calls")))), message.get("function_call")
        dropped = ("tool_calls",) if legacy and is_kept({"function": legacy}) else ("tool_calls", "function_call")
        rest = {key: value for key, value in message.items() if not (value and key in dropped)}
        return rest | {"tool_calls": kept} if kept else rest

    choices = enumerate(as_objects(body.get("choices")))
    return body | {
        "choices": [each | {"message": stripped(as_object(each.get("message")), at)} for at, each in choices]
    }


def at_limit(chunk: Json) -> Json:
    stopped = {"finish_reason": _REASONS["limit"]}
    choices = [each | stopped if each.get("finish_reason") else each for each in as_objects(chunk.get("choices"))]
    return chunk | {"choices": choices}


def _call(call: Tool) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
