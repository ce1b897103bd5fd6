"""Answers in each upstream's own form, for the benchmarks."""

import json
from collections.abc import Iterator, Sequence

from reknit.basics.jsonio import Json
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.inputs import Frame

DIALECTS = ("chat", "responses", "messages", "cursor")
Pieces = Sequence[str]


def frames(dialect: str, *, text: Pieces = (), calls: Sequence[Pieces] = ()) -> list[Frame]:
    if dialect == "cursor":
        return [Frame(1, "connect", b"\0" + each.SerializeToString()) for each in _cursor(text, calls)]
    found = []
    for event in {"chat": _chat, "responses": _responses, "messages": _messages}[dialect](text, calls):
        name = f"event: {event['type']}\n" if "type" in event else ""
        found.append(Frame(1, "sse", f"{name}data: {json.dumps(event)}".encode()))
    return found + [Frame(1, "sse", b"data: [DONE]")] * (dialect == "chat")


def _chat(text: Pieces, calls: Sequence[Pieces]) -> Iterator[Json]:
    def chunk(delta: Json, finish: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}

    yield chunk({"role": "assistant", "content": ""})
    yield from (chunk({"content": piece}) for piece in text)
    for at, pieces in enumerate(calls):
        yield chunk({"tool_calls": [{"index": at, "id": f"call_{at}", "function": {"name": "run", "arguments": ""}}]})
        yield from (chunk({"tool_calls": [{"index": at, "function": {"arguments": piece}}]}) for piece in pieces)
    yield chunk({}, "tool_calls" if calls else "stop")


def _responses(text: Pieces, calls: Sequence[Pieces]) -> Iterator[Json]:
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "".join(text)}]}
    items: list[tuple[Json, Json, str, Pieces]] = [(message, {"content": []}, "output_text", text)] if text else []
    for at, pieces in enumerate(calls):
        call = {"type": "function_call", "call_id": f"call_{at}", "name": "run", "arguments": "".join(pieces)}
        items.append((call, {"arguments": ""}, "function_call_arguments", pieces))
    yield {"type": "response.created", "response": {"id": "resp_1", "status": "in_progress", "output": []}}
    for at, (item, empty, family, pieces) in enumerate(items):
        item["id"] = f"item_{at}"
        where = {"item_id": item["id"], "output_index": at}
        yield {"type": "response.output_item.added", "output_index": at, "item": item | empty}
        yield from ({"type": f"response.{family}.delta", **where, "delta": piece} for piece in pieces)
        yield {"type": "response.output_item.done", "output_index": at, "item": item}
    output = [item for item, *_ in items]
    yield {"type": "response.completed", "response": {"id": "resp_1", "status": "completed", "output": output}}


def _messages(text: Pieces, calls: Sequence[Pieces]) -> Iterator[Json]:
    blocks: list[tuple[Json, str, str, Pieces]] = [({"type": "text"}, "text_delta", "text", text)] if text else []
    for at, pieces in enumerate(calls):
        start = {"type": "tool_use", "id": f"call_{at}", "name": "run", "input": {}}
        blocks.append((start, "input_json_delta", "partial_json", pieces))
    yield {"type": "message_start", "message": {"id": "msg_1", "role": "assistant", "content": []}}
    for at, (start, kind, key, pieces) in enumerate(blocks):
        yield {"type": "content_block_start", "index": at, "content_block": start}
        yield from ({"type": "content_block_delta", "index": at, "delta": {"type": kind, key: each}} for each in pieces)
        yield {"type": "content_block_stop", "index": at}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}}
    yield {"type": "message_stop"}


def _cursor(text: Pieces, calls: Sequence[Pieces]) -> Iterator[pb.ServerMessage]:
    yield from (pb.ServerMessage(update={"text": {"text": piece}}) for piece in text)
    for at in range(len(calls)):
        yield pb.ServerMessage(exec={"id": at + 1, "host_tool": {"tool_name": "run", "call_id": f"call_{at}"}})
    if not calls:
        yield pb.ServerMessage(update={"turn_ended": {}})
