"""Writes a Messages response."""

from reknit.basics.jsonio import Json, as_count, as_object, as_objects, as_text
from reknit.core.interface.commands import Fail
from reknit.core.interface.events import Finish, Usage
from reknit.core.state import Tool
from reknit.wire.dialect import Speech, ToolSpec, Writer
from reknit.wire.forms import once_each
from reknit.wire.messages.grammar import BLANK_BLOCKS
from reknit.wire.messages.rebuilding import message_of, taken_apart
from reknit.wire.sse import Event, encode

_REASONS = {
    "tool_calls": "tool_use",
    "limit": "max_tokens",
    "filter": "refusal",
    "refusal": "refusal",
    "pause": "pause_turn",
}
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class MessagesWriter(Writer):
    def __init__(self, request: Json, tools: list[ToolSpec], token: str, created: int) -> None:
        super().__init__(request, tools, token, created)
        self._opened = False
        self._blocks = 0
        self._indexes: dict[int, int] = {}  # the upstream's to the host's, which has no gaps for dropped calls
        self._open: dict[int, str] = {}
        self._unsigned: set[int] = set()

    def relay(self, event: Event) -> bytes:
        data = event.json
        kind = as_text(data.get("type")) or event.name
        if kind == "message_start":
            if self._opened:
                return b""
            self._opened, self._blocks = True, len(as_objects(as_object(data.get("message")).get("content")))
        elif kind.startswith("content_block_"):
            theirs = as_count(data.get("index"))
            if kind == "content_block_start":
                self._blocks = self._blocks if self.has_gaps else theirs
                self._indexes[theirs] = self._begin(as_text(as_object(data.get("content_block")).get("type")))
                if self._open[self._indexes[theirs]] == "thinking":
                    self._unsigned.add(self._indexes[theirs])
            ours = self._indexes.get(theirs, theirs)
            if kind == "content_block_stop":
                self._open.pop(ours, None)
            elif self._unsigned and as_object(data.get("delta")).get("signature"):
                self._unsigned.discard(ours)
            if ours != theirs:
                return encode(data | {"index": ours}, kind)
        # Hosts go by the `event:` line, which some gateways leave out.
        return event.raw + b"\n\n" if event.raw and event.name else encode(data, kind)

    def relay_ending(self, closing: list[Event], calls: list[Tool]) -> bytes:
        if closing[-1].json.get("type") == "message_stop":
            return (self.opening() if self.has_gaps else b"") + b"".join(map(self.relay, closing))
        return self.opening() + self._close() + b"".join(map(self.relay, closing)) + _event("message_stop")

    def opening(self) -> bytes:
        if self._opened:
            return b""
        self._opened = True
        return _event("message_start", message=self._blank())

    def say(self, kind: Speech, text: str) -> bytes:
        name = "text" if kind == "text" else "thinking"
        return self._delta(BLANK_BLOCKS[name], {"type": f"{name}_delta", name: text})

    def call(self, call: Tool, original: Json | None = None, *, whole: bool = True) -> bytes:
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        out = self.opening() + self._close()
        out += self._delta(block, {"type": "input_json_delta", "partial_json": call.arguments})
        if not whole:
            self._open.clear()
        return out + self._close()

    def ending(self, finish: Finish, usage: Usage, response_id: str = "") -> bytes:
        delta = {"stop_reason": _REASONS.get(finish, "end_turn"), "stop_sequence": None}
        last = _event("message_delta", delta=delta, usage=_usage(usage)) + _event("message_stop")
        return self.opening() + self._close() + last

    def error(self, fail: Fail) -> bytes:
        out = b""
        if fail.close_text:
            out = self.opening()
            # A thinking block that was cut is left open: hosts keep closed blocks, and send them back.
            if "text" not in self._open.values():
                out += _event("content_block_start", index=self._begin("text"), content_block=BLANK_BLOCKS["text"])
            out += b"".join(_event("content_block_stop", index=at) for at, kind in self._open.items() if kind == "text")
        return out + self._error_event(fail)

    def _error_event(self, fail: Fail) -> bytes:
        return encode(error_body(fail), "error")

    def keep_alive_event(self) -> bytes:
        return _event("ping")

    def as_stream(self, body: Json, *, is_cut: bool) -> bytes:
        blocks = as_objects(body.get("content"))
        usage = {"input_tokens": 0, "output_tokens": 0} | as_object(body.get("usage"))
        unfinished: Json = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}
        out = [_event("message_start", message=self._blank() | body | unfinished)]
        for index, block in enumerate(blocks):
            start, deltas = taken_apart(block)
            out.append(_event("content_block_start", index=index, content_block=start))
            if is_cut and index == len(blocks) - 1 and block.get("type") == "tool_use" and block.get("input"):
                break  # its input is an object even so, with only the members that were finished
            out += (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
            out.append(_event("content_block_stop", index=index))
        unstated = "tool_use" if any(block.get("type") == "tool_use" for block in blocks) else "end_turn"
        stop = {"stop_sequence": None} | {name: value for name, value in body.items() if name.startswith("stop_")}
        stop |= {"stop_reason": body.get("stop_reason") or unstated}
        return b"".join([*out, _event("message_delta", delta=stop, usage=usage), _event("message_stop")])

    def as_body(self, events: list[Json], finish: Finish) -> Json:
        message = message_of(self._blank(), events)
        return message | {"stop_reason": message["stop_reason"] or _REASONS.get(finish, "end_turn")}

    def with_only(self, document: Json, calls: list[Tool]) -> Json:
        is_released, blocks = once_each(calls), as_objects(document.get("content"))
        return document | {
            "content": [each for each in blocks if each.get("type") != "tool_use" or is_released(each.get("id"), "{}")]
        }

    def at_limit(self, document: Json) -> Json:
        stopped = {"stop_reason": _REASONS["limit"]}
        if document.get("type") == "message_delta":
            return document | {"delta": as_object(document.get("delta")) | stopped}
        return document | stopped if "stop_reason" in document else document

    def _blank(self) -> Json:
        head = {"id": f"msg_{self._token}", "type": "message", "role": "assistant", "model": self._model}
        return head | {"content": [], "stop_reason": None, "stop_sequence": None, "usage": _usage(Usage())}

    def _begin(self, kind: str) -> int:
        self._open[self._blocks] = kind
        self._blocks += 1
        return self._blocks - 1

    def _delta(self, block: Json, delta: Json) -> bytes:
        out = self.opening()
        if self._open.get(self._blocks - 1) != block["type"]:
            out += self._close() + _event("content_block_start", index=self._begin(block["type"]), content_block=block)
        return out + _event("content_block_delta", index=self._blocks - 1, delta=delta)

    def _close(self) -> bytes:
        closing, self._open = self._open, {}
        return b"".join(_event("content_block_stop", index=index) for index in closing if index not in self._unsigned)


def error_body(fail: Fail) -> Json:
    kind = fail.type or _ERROR_TYPES.get(fail.status, "api_error" if fail.status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": fail.message, **fail.fields}, **fail.outer_fields}


def _event(kind: str, **fields: object) -> bytes:
    return encode({"type": kind, **fields}, kind)


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": max(0, usage.input - usage.cache_read - usage.cache_write),
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
        "output_tokens": usage.output,
    }
