"""Takes a block apart into its deltas, and puts a message together from its events, with every field."""

from typing import Any

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_count, as_object, as_objects, as_text, omitting

_STREAMED = {"text": ("text",), "thinking": ("thinking", "signature")}


def message_of(blank: Json, events: list[Json]) -> Json:
    message, usage = dict(blank), dict(blank["usage"])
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
            said = omitting(event, "type", "message", "delta") | as_object(event.get("message") or event.get("delta"))
            usage |= {name: value for name, value in as_object(said.get("usage")).items() if value is not None}
            message |= said
    content = as_objects(message.get("content")) + [_put_together(*block) for block in blocks]
    return message | {"content": content, "usage": usage}


def taken_apart(block: Json) -> tuple[Json, list[Json]]:
    kind = as_text(block.get("type"))
    if kind.endswith("tool_use"):
        arguments = jsonio.dumps(block.get("input") or {}).decode()
        return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": arguments}]
    names = [name for name in _STREAMED.get(kind, ()) if as_text(block.get(name))]
    return block | dict.fromkeys(names, ""), [{"type": f"{name}_delta", name: block[name]} for name in names]


def _put_together(start: Json, deltas: list[Json]) -> Json:
    parts: dict[str, list[Any]] = {}
    for delta in deltas:
        for name, value in omitting(delta, "type").items():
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
