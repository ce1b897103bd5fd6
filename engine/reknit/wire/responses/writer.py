"""Writes a Responses response."""

from dataclasses import dataclass, field

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_count, as_object, as_objects, as_text
from reknit.core.interface.commands import Fail
from reknit.core.interface.events import Finish, Usage
from reknit.core.state import Tool
from reknit.policy.match import compile_pattern
from reknit.wire.dialect import Answer, ToolSpec, Writer, openai_error_body
from reknit.wire.forms import among
from reknit.wire.responses.history import call_arguments, is_host_call
from reknit.wire.sse import Event, encode

_INCOMPLETE = {"limit": "max_output_tokens", "filter": "content_filter", "refusal": "content_filter"}


@dataclass(slots=True)
class _OpenItem:
    """The message or reasoning item being written."""

    index: int
    item: Json
    parts: list[Json] = field(default_factory=list)  # those that have closed
    text: list[str] | None = None  # of the part that is open


class ResponsesWriter(Writer):
    def __init__(self, request: Json, tools: list[ToolSpec], token: str, created: int) -> None:
        super().__init__(request, tools, token, created)
        self._id = f"resp_{token}"
        self._response: Json | None = None
        self._output: list[Json] = []
        self._indexes: dict[str, int] = {}  # from how the upstream names an item to its place in `_output`
        self._open: _OpenItem | None = None
        self._sequence = 0
        self._renumbering = False  # since we added an event of our own

    def relay(self, event: Event) -> bytes:
        data = event.json
        kind = as_text(data.get("type")) or event.name
        if not data or (kind == "response.created" and self._response is not None):
            return b""
        changes: Json = {}
        if (theirs := _item_named_in(data)) is not None:
            if kind == "response.output_item.added" or theirs not in self._indexes:
                self._indexes[theirs] = len(self._output)
            ours = self._indexes[theirs]
            if self.has_gaps and data.get("output_index", ours) != ours:
                changes["output_index"] = ours
            self._follow(kind, data, ours)
        elif kind == "response.created":
            self._response = as_object(data.get("response"))
        if self._renumbering:
            changes["sequence_number"] = self._sequence
            if response := as_object(data.get("response")):
                changes["response"] = self._under_first_id(response)
        self._sequence = as_count(changes.get("sequence_number", data.get("sequence_number", self._sequence))) + 1
        return event.raw + b"\n\n" if event.raw and not changes else encode(data | changes, kind)

    def relay_ending(self, closing: list[Event], calls: list[Tool]) -> bytes:
        (event,) = closing
        response = as_object(event.json.get("response"))
        self._response = self._under_first_id(response) if self._renumbering else response
        return self.relay(_showing_only(event, calls) if self.has_gaps else event)

    def relay_error(self, events: list[Event]) -> bytes:
        return super().relay_error([_showing_only(event, []) for event in events])

    def opening(self) -> bytes:
        if self._response is not None:
            return b""
        self._response = self._own_response()
        return self._event("created", response=self._response)

    def text(self, text: str) -> bytes:
        out, item = self._open_item("message", "msg", {"role": "assistant", "status": "in_progress", "content": []})
        if item.text is None:
            out += self._part_event("content_part.added", item, part=_output_text(""))
        item.text = item.text or []
        item.text.append(text)
        return out + self._part_event("output_text.delta", item, delta=text, logprobs=[])

    def reasoning(self, text: str) -> bytes:
        out, item = self._open_item("reasoning", "rs", {"summary": []})
        if item.text is None:
            out += self._part_event("reasoning_summary_part.added", item, part=_summary_text(""))
        item.text = item.text or []
        item.text.append(text)
        return out + self._part_event("reasoning_summary_text.delta", item, delta=text)

    def call(self, call: Tool, original: Json | None = None, *, whole: bool = True) -> bytes:
        out = self.opening() + self._close()
        index = len(self._output)
        item = original or self._call_item(call, index)
        if original and (theirs := as_text(original.get("id"))):
            # The provider ties its own id to a reasoning item that the host never got, and would refuse it later.
            item = original | {"id": f"{theirs.partition('_')[0]}_{self._token}_{index}"}
        self._output += [item] if whole else []
        key, family = (
            ("input", "custom_tool_call_input") if "input" in item else ("arguments", "function_call_arguments")
        )
        if not isinstance(item.get(key), str):
            return out + b"".join(
                self._event(f"output_item.{end}", output_index=index, item=item) for end in ("added", "done")
            )
        where = {"item_id": item.get("id"), "output_index": index}
        out += self._event("output_item.added", output_index=index, item=item | {key: "", "status": "in_progress"})
        out += self._event(f"{family}.delta", **where, delta=item[key])
        if whole:
            out += self._event(f"{family}.done", **where, **{key: item[key]}, name=item.get("name"))
            out += self._event("output_item.done", output_index=index, item=item)
        return out

    def ending(self, finish: Finish, usage: Usage, response_id: str = "") -> bytes:
        self._id = response_id or self._id
        out = self.opening() + self._close()
        self._response = self._final(finish, usage)
        return out + self._event(self._response["status"], response=self._response)

    def error(self, fail: Fail) -> bytes:
        """A nested `error` makes the SDK raise, and `response.failed` is what agents go by."""
        out = self.opening()
        error = openai_error_body(fail)["error"]
        # A fresh object, with no numbers or request text that a host might read as a cue to retry.
        response = {"object": "response", "status": "failed", "output": [], "error": error}
        is_trigger = compile_pattern(fail.avoid) if fail.avoid else lambda _: False
        response_id = as_text(as_object(self._response).get("id"))
        response["id"] = "resp_failed" if is_trigger(response_id) else response_id
        for kind, fields in (("error", {"error": error}), ("response.failed", {"response": response})):
            clear = (number for number in range(self._sequence, self._sequence + 2000) if not is_trigger(str(number)))
            self._sequence = next(clear, self._sequence) + 1
            out += encode({"type": kind, "sequence_number": self._sequence - 1, **fields}, kind)
        return out

    def keep_alive_event(self) -> bytes:
        out = self.opening()
        return out + self._event(
            "in_progress", response=self._own_response() | {"id": as_object(self._response).get("id")}
        )

    def whole(self, answer: Answer) -> Json:
        if answer.reasoning:
            self.reasoning(answer.reasoning)
        if answer.text:
            self.text(answer.text)
        for call in answer.calls:
            self.call(call)
        self.ending(answer.finish, answer.usage)
        return as_object(self._response)

    def stored_response(self, whole: Json | None) -> tuple[str, list[Json]] | None:
        response_id = as_text(as_object(self._response or whole).get("id"))
        output = self._output if self._response else as_objects(as_object(whole).get("output"))
        return (response_id, output) if response_id else None

    def _under_first_id(self, response: Json) -> Json:
        """The SDK raises if a response's id changes in mid-stream."""
        first_id = as_object(self._response).get("id")
        return response | {"id": first_id} if first_id else response

    def _follow(self, kind: str, data: Json, index: int) -> None:
        item = self._open
        if kind == "response.output_text.delta" and item:
            item.text = item.text or []
            item.text.append(as_text(data.get("delta")))
        elif kind in ("response.output_item.added", "response.output_item.done"):
            given = as_object(data.get("item"))
            self._output[index : index + 1] = [given]
            is_open = kind.endswith(".added") and given.get("type") == "message"
            self._open = _OpenItem(index, given) if is_open else None
        elif kind == "response.content_part.added" and item:
            item.text = []
        elif kind == "response.content_part.done" and item:
            item.parts.append(as_object(data.get("part")))
            item.text = None

    def _open_item(self, kind: str, prefix: str, fields: Json) -> tuple[bytes, _OpenItem]:
        out = self.opening()
        if self._open is None or self._open.item.get("type") != kind:
            out += self._close()
            index = len(self._output)
            self._open = _OpenItem(index, {"id": f"{prefix}_{self._token}_{index}", "type": kind, **fields})
            self._output.append(self._open.item)
            out += self._event("output_item.added", output_index=index, item=self._open.item)
        return out, self._open

    def _close(self) -> bytes:
        item, self._open = self._open, None
        if item is None:
            return b""
        out, is_message = b"", item.item.get("type") == "message"
        if item.text is not None:
            text = "".join(item.text)
            part = _output_text(text) if is_message else _summary_text(text)
            if is_message:
                out += self._part_event("output_text.done", item, text=text, logprobs=[])
            else:
                out += self._part_event("reasoning_summary_text.done", item, text=text)
            out += self._part_event(
                "content_part.done" if is_message else "reasoning_summary_part.done", item, part=part
            )
            item.parts.append(part)
        done = item.item | ({"status": "completed", "content": item.parts} if is_message else {"summary": item.parts})
        self._output[item.index] = done
        return out + self._event("output_item.done", output_index=item.index, item=done)

    def _call_item(self, call: Tool, index: int) -> Json:
        spec = next((tool for tool in self._tools if tool.flat_name == call.name), ToolSpec(call.name, "", {}))
        item: Json = {"id": f"fc_{self._token}_{index}", "call_id": call.id, "name": spec.name, "status": "completed"}
        item |= {"namespace": spec.namespace} if spec.namespace else {}
        if spec.custom:
            text = (jsonio.object_in(call.arguments) or {}).get("input")
            return item | {"type": "custom_tool_call", "input": text if isinstance(text, str) else call.arguments}
        return item | {"type": "function_call", "arguments": call.arguments}

    def _own_response(self) -> Json:
        head = {"id": self._id, "object": "response", "created_at": self._created, "model": self._model}
        return head | {
            "status": "in_progress",
            "output": [],
            "tools": [],
            "tool_choice": "auto",
            "parallel_tool_calls": True,
        }

    def _final(self, finish: Finish, usage: Usage) -> Json:
        reason = _INCOMPLETE.get(finish)
        return as_object(self._response) | {
            "status": "incomplete" if reason else "completed",
            "incomplete_details": {"reason": reason} if reason else None,
            "output": self._output,
            "usage": {
                "input_tokens": usage.input,
                "input_tokens_details": {"cached_tokens": usage.cache_read},
                "output_tokens": usage.output,
                "output_tokens_details": {"reasoning_tokens": usage.reasoning},
                "total_tokens": usage.input + usage.output,
            },
        }

    def _part_event(self, kind: str, item: _OpenItem, /, **fields: object) -> bytes:
        position = {"summary_index" if kind.startswith("reasoning") else "content_index": len(item.parts)}
        return self._event(kind, item_id=item.item.get("id"), output_index=item.index, **position, **fields)

    def _event(self, kind: str, /, **fields: object) -> bytes:
        self._renumbering, self._sequence = True, self._sequence + 1
        return encode({"type": f"response.{kind}", "sequence_number": self._sequence - 1, **fields}, f"response.{kind}")


def with_only(response: Json, calls: list[Tool]) -> Json:
    output, is_released = as_objects(response.get("output")), among(calls)
    answered = {as_text(item.get("call_id")) for item in output if str(item.get("type")).endswith("_output")}
    kept: list[Json] = []
    for item in output:
        call_id = as_text(item.get("call_id"))
        if not is_host_call(item) or call_id in answered or is_released(call_id, call_arguments(item)):
            kept.append(item)
    return response if kept == output else response | {"output": kept}


def at_limit(data: Json) -> Json:
    if response := as_object(data.get("response")):
        return data | {"type": "response.incomplete", "response": at_limit(response)}
    return data | {"status": "incomplete", "incomplete_details": {"reason": _INCOMPLETE["limit"]}}


def _showing_only(event: Event, calls: list[Tool]) -> Event:
    response = as_object(event.json.get("response"))
    stripped = with_only(response, calls)
    return event if stripped is response else Event(event.json | {"response": stripped})


def _item_named_in(data: Json) -> str | None:
    item = as_object(data.get("item"))
    name = data.get("output_index", data.get("item_id") or item.get("id") or item.get("call_id"))
    return None if name is None else str(name)


def _output_text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def _summary_text(text: str) -> Json:
    return {"type": "summary_text", "text": text}
