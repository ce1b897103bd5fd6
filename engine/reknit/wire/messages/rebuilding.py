"""Turns a whole message into its events and back, with every field."""

from collections.abc import Iterator
from typing import Any

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_count, as_object, as_objects, as_text
from reknit.wire.dialect import Whole
from reknit.wire.sse import Event

_STREAMED = {"text": ("text",), "thinking": ("thinking", "signature")}


def as_stream(whole: Whole) -> Iterator[Event]:
    body, blocks = whole.body, as_objects(whole.body.get("content"))
    usage = {"input_tokens": 0, "output_tokens": 0} | as_object(body.get("usage"))
    own = {"id": f"msg_{whole.token}", "type": "message", "role": "assistant", "model": whole.model}
    blank: Json = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}
    yield _event("message_start", message=own | body | blank)
    for index, block in enumerate(blocks):
        start, deltas = _taken_apart(block)
        yield _event("content_block_start", index=index, content_block=start)
        if whole.is_cut and index == len(blocks) - 1 and block.get("type") == "tool_use":
            break  # its input is an object even so, with only the members that were finished
        yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield _event("content_block_stop", index=index)
    unstated = "tool_use" if any(block.get("type") == "tool_use" for block in blocks) else "end_turn"
    stop = {"stop_sequence": None} | {name: value for name, value in body.items() if name.startswith("stop_")}
    yield _event("message_delta", delta=stop | {"stop_reason": body.get("stop_reason") or unstated}, usage=usage)
    yield _event("message_stop")


def as_body(events: list[Json], plain: Json) -> Json:
    message, usage = Json(), dict(plain["usage"])
    blocks: list[tuple[Json, list[Json]]] = []
    deltas: dict[int, list[Json]] = {}
    for event in events:
        kind, index = event.get("type"), as_count(event.get("index"))
        if kind == "content_block_start":
            deltas[index] = []
            blocks.append((as_object(event.get("content_block")), deltas[index]))
        elif kind == "content_block_delta":
            deltas.get(index, []).append(as_object(event.get("delta")))
        elif kind in ("message_start", "message_delta", "message_stop"):
            said = _without(event, "type", "message", "delta") | as_object(event.get("message") or event.get("delta"))
            usage |= {name: value for name, value in as_object(said.get("usage")).items() if value is not None}
            message |= said
    content = as_objects(message.get("content")) + [_put_together(*block) for block in blocks]
    reason = message.get("stop_reason") or plain["stop_reason"]
    return plain | message | {"content": content, "stop_reason": reason, "usage": usage}


def _taken_apart(block: Json) -> tuple[Json, list[Json]]:
    kind = as_text(block.get("type"))
    if kind.endswith("tool_use"):
        arguments = jsonio.dumps(block.get("input") or {}).decode()
        return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": arguments}]
    names = [name for name in _STREAMED.get(kind, ()) if as_text(block.get(name))]
    return block | dict.fromkeys(names, ""), [{"type": f"{name}_delta", name: block[name]} for name in names]


def _put_together(start: Json, deltas: list[Json]) -> Json:
    parts: dict[str, list[Any]] = {}
    for delta in deltas:
        for name, value in _without(delta, "type").items():
            parts.setdefault(name, []).append(value)
    block = dict(start)
    if arguments := jsonio.object_in("".join(map(as_text, parts.pop("partial_json", ())))):
        block["input"] = arguments
    if cited := parts.pop("citation", None):
        block["citations"] = as_objects(block.get("citations")) + cited
    for name, values in parts.items():
        is_text = any(isinstance(value, str) for value in values)
        block[name] = "".join(map(as_text, [block.get(name), *values])) if is_text else values[-1]
    return block


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _event(kind: str, **fields: object) -> Event:
    return Event({"type": kind, **fields}, name=kind)
