"""Writes a Responses response."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_count, as_object, as_objects, as_text
from reknit.core.interface.commands import Fail
from reknit.core.interface.events import Finish, Usage
from reknit.core.state import Tool
from reknit.policy.match import compile_pattern
from reknit.wire.dialect import Speech, ToolSpec, Writer
from reknit.wire.forms import once_each, openai_error_body, written_usage
from reknit.wire.responses.history import call_arguments, is_host_call
from reknit.wire.responses.items import item_events, part_events
from reknit.wire.sse import Event, encode

_INCOMPLETE = {"limit": "max_output_tokens", "filter": "content_filter", "refusal": "content_filter"}
_BLANK_ITEMS: dict[Speech, tuple[str, Json]] = {  # each with how its id begins
    "text": ("msg", {"type": "message", "role": "assistant", "status": "in_progress", "content": []}),
    "reasoning": ("rs", {"type": "reasoning", "summary": []}),
}


@dataclass(slots=True)
class _OpenItem:
    """The message or reasoning item being written."""

    index: int
    item: Json
    parts: list[Json] = field(default_factory=list)  # those that have closed
    text: list[str] | None = None  # of the part that is open

    def part(self, text: str) -> Json:
        if self.item["type"] == "message":
            return {"type": "output_text", "text": text, "annotations": []}
        return {"type": "summary_text", "text": text}

    def finished(self) -> Json:
        parts = self.parts if self.text is None else [*self.parts, self.part("".join(self.text))]
        is_message = self.item["type"] == "message"
        return self.item | ({"status": "completed", "content": parts} if is_message else {"summary": parts})


class ResponsesWriter(Writer):
    def __init__(self, request: Json, tools: list[ToolSpec], token: str, created: int) -> None:
        super().__init__(request, tools, token, created)
        self._id = f"resp_{token}"
        self._response: Json | None = None
        self._output: list[Json] = []
        self._indexes: dict[str, int] = {}  # from how the upstream names an item to its place in `_output`
        self._open: _OpenItem | None = None
        self._sequence = 0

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
        if self.is_renumbering:
            changes["sequence_number"] = self._sequence
            if response := as_object(data.get("response")):
                changes["response"] = self._under_first_id(response)
        if (number := changes.get("sequence_number", data.get("sequence_number"))) is not None:
            self._sequence = as_count(number) + 1
        return event.raw + b"\n\n" if event.raw and not changes else encode(data | changes, kind)

    def relay_ending(self, closing: list[Event], calls: list[Tool]) -> bytes:
        (event,) = closing
        response = as_object(event.json.get("response"))
        self._response = self._under_first_id(response) if self.is_renumbering else response
        return self.relay(self._showing_only(event, calls) if self.has_gaps else event)

    def relay_error(self, events: list[Event]) -> bytes:
        return super().relay_error([self._showing_only(event, []) for event in events])

    def opening(self) -> bytes:
        if self._response is not None:
            return b""
        self._response = self._own_response()
        return self._event("created", response=self._response)

    def say(self, kind: Speech, text: str) -> bytes:
        out, (prefix, blank) = self.opening(), _BLANK_ITEMS[kind]
        if self._open is None or self._open.item["type"] != blank["type"]:
            out += self._close()
            index = len(self._output)
            self._open = _OpenItem(index, {"id": f"{prefix}_{self._token}_{index}"} | blank)
            self._output.append(self._open.item)
            out += self._event("output_item.added", output_index=index, item=self._open.item)
        item = self._open
        added, delta = islice(part_events(item.item, item.index, item.part(text), len(item.parts)), 2)
        out += self._events([added, delta] if item.text is None else [delta])
        item.text = item.text or []
        item.text.append(text)
        return out

    def call(self, call: Tool, original: Json | None = None, *, whole: bool = True) -> bytes:
        out = self.opening() + self._close()
        index = len(self._output)
        item = original or self._call_item(call, index)
        if original and (theirs := as_text(original.get("id"))):
            # The provider ties its own id to a reasoning item that the host never got, and would refuse it later.
            item = original | {"id": f"{theirs.partition('_')[0]}_{self._token}_{index}"}
        self._output += [item] if whole else []
        return out + self._events(islice(item_events(item, index), None if whole else 2))

    def ending(self, finish: Finish, usage: Usage, response_id: str = "") -> bytes:
        self._id = response_id or self._id
        out = self.opening() + self._close()
        self._response = as_object(self._response) | self._outcome(finish, usage)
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

    def as_stream(self, body: Json, *, is_cut: bool) -> bytes:
        response = self._head() | {"status": "completed"} | body
        output = [
            {"id": f"msg_{self._token}_{index}"} | item if item.get("type") == "message" else item
            for index, item in enumerate(as_objects(response.get("output")))
        ]
        usage = as_object(response.get("usage"))
        counts = {name: as_count(usage.get(name)) for name in ("input_tokens", "output_tokens")}
        usage = counts | {"total_tokens": sum(counts.values())} | usage  # agents refuse an ending without these
        out = self._event("created", response=response | {"status": "in_progress", "output": [], "usage": None})
        out += self._events(event for index, item in enumerate(output) for event in item_events(item, index))
        ending = "incomplete" if response["status"] == "incomplete" else "completed"
        return out + self._event(ending, response=response | {"output": output, "usage": usage})

    def as_body(self, events: list[Json], finish: Finish) -> Json:
        """Some servers leave the output, or a part of it, out of the last event."""
        response = self._own_response() | (outcome := self._outcome(finish, Usage()))
        for event in events:
            response |= as_object(event.get("response"))
        last = as_object(events[-1].get("response"))
        output = as_objects(last.get("output")) or self._output
        present = {_label(item) for item in output if item.get("type") != "message" or item.get("content")}
        missing = [item for item in self._output if _label(item) not in present and item not in output]
        thoughts = [item for item in missing if item.get("type") == "reasoning"]
        output = [*thoughts, *output, *(item for item in missing if item not in thoughts)]
        return response | {"status": last.get("status") or outcome["status"], "output": output}

    def stored_response(self, whole: Json | None) -> tuple[str, list[Json]] | None:
        response_id = as_text(as_object(self._response or whole).get("id"))
        output = self._output if self._response else as_objects(as_object(whole).get("output"))
        return (response_id, output) if response_id else None

    def with_only(self, document: Json, calls: list[Tool]) -> Json:
        output, is_released = as_objects(document.get("output")), once_each(calls)
        answered = {as_text(item.get("call_id")) for item in output if str(item.get("type")).endswith("_output")}
        kept: list[Json] = []
        for item in output:
            call_id = as_text(item.get("call_id"))
            if (
                not is_host_call(item, self._request)
                or call_id in answered
                or is_released(call_id, call_arguments(item))
            ):
                kept.append(item)
        return document if kept == output else document | {"output": kept}

    def at_limit(self, document: Json) -> Json:
        if response := as_object(document.get("response")):
            return document | {"type": "response.incomplete", "response": self.at_limit(response)}
        return document | {"status": "incomplete", "incomplete_details": {"reason": _INCOMPLETE["limit"]}}

    def _showing_only(self, event: Event, calls: list[Tool]) -> Event:
        response = as_object(event.json.get("response"))
        stripped = self.with_only(response, calls)
        return event if stripped is response else Event(event.json | {"response": stripped})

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
            if item and item.index == index and kind.endswith(".done") and not given.get("content"):
                given = given | {"content": item.finished()["content"]}  # only its deltas have said it
            self._output[index : index + 1] = [given]
            is_open = kind.endswith(".added") and given.get("type") == "message"
            self._open = _OpenItem(index, given) if is_open else None
        elif kind == "response.content_part.added" and item:
            item.text = []
        elif kind == "response.content_part.done" and item:
            item.parts.append(as_object(data.get("part")))
            item.text = None

    def _close(self) -> bytes:
        item, self._open = self._open, None
        if item is None:
            return b""
        events = part_events(item.item, item.index, item.part("".join(item.text or ())), len(item.parts))
        out = b"" if item.text is None else self._events(islice(events, 2, None))
        self._output[item.index] = item.finished()
        return out + self._event("output_item.done", output_index=item.index, item=self._output[item.index])

    def _call_item(self, call: Tool, index: int) -> Json:
        spec = next((tool for tool in self._tools if tool.flat_name == call.name), ToolSpec(call.name, "", {}))
        item: Json = {"id": f"fc_{self._token}_{index}", "call_id": call.id, "name": spec.name, "status": "completed"}
        item |= {"namespace": spec.namespace} if spec.namespace else {}
        if spec.custom:
            text = (jsonio.object_in(call.arguments) or {}).get("input")
            return item | {"type": "custom_tool_call", "input": text if isinstance(text, str) else call.arguments}
        return item | {"type": "function_call", "arguments": call.arguments}

    def _head(self) -> Json:
        return {"id": self._id, "object": "response", "created_at": self._created, "model": self._model}

    def _own_response(self) -> Json:
        settings = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
        return self._head() | {"status": "in_progress", "output": []} | settings

    def _outcome(self, finish: Finish, usage: Usage) -> Json:
        reason = _INCOMPLETE.get(finish)
        return {
            "status": "incomplete" if reason else "completed",
            "incomplete_details": {"reason": reason} if reason else None,
            "output": self._output,
            "usage": written_usage(usage, "input", "output"),
        }

    def _events(self, events: Iterable[tuple[str, Json]]) -> bytes:
        return b"".join(self._event(kind, **fields) for kind, fields in events)

    def _event(self, kind: str, /, **fields: object) -> bytes:
        self.is_renumbering, self._sequence = True, self._sequence + 1
        return encode({"type": f"response.{kind}", "sequence_number": self._sequence - 1, **fields}, f"response.{kind}")


def _item_named_in(data: Json) -> str | None:
    item = as_object(data.get("item"))
    name = data.get("output_index", data.get("item_id") or item.get("id") or item.get("call_id"))
    return None if name is None else str(name)


def _label(item: Json) -> str:
    return as_text(item.get("call_id")) or ("call" if "name" in item else as_text(item.get("type")))
