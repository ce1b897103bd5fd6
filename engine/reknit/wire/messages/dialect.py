"""The facts of Anthropic's Messages API."""

from reknit import jsonio
from reknit.core.events import Item
from reknit.jsonio import Json
from reknit.wire.dialect import Dialect, Shapes, ToolSpec
from reknit.wire.messages import history, rebuilding, writer
from reknit.wire.messages.reader import MessagesReader
from reknit.wire.pairing import PairingRules


def _recognises(payload: Json) -> bool:
    kind = str(payload.get("type"))
    return kind.startswith(("message", "content_block")) or (kind == "error" and "sequence_number" not in payload)


def _extended(entries: list[Json], items: list[Item]) -> list[Json]:
    role, blocks = "user" if items[0].kind in ("user", "result") else "assistant", list(map(_block, items))
    last = entries[-1] if entries else {}
    if last.get("role") == role and isinstance(last.get("content"), list):
        return [*entries[:-1], last | {"content": last["content"] + blocks}]
    return [*entries, {"role": role, "content": blocks}]


def _block(item: Item) -> Json:
    if item.kind == "call":
        return {"type": "tool_use", "id": item.call_id, "name": item.name, "input": jsonio.object_in(item.text) or {}}
    if item.kind == "result":
        return {"type": "tool_result", "tool_use_id": item.call_id, "content": item.text}
    return {"type": "text", "text": item.text}


def _result(call: Json, text: str, is_error: bool) -> Json:
    return {"type": "tool_result", "content": text, "is_error": is_error, "tool_use_id": call.get("id", "")}


def _host_fields(tools: list[ToolSpec]) -> Json:
    return {"tools": [{"name": tool.name, "input_schema": tool.schema} for tool in tools], "max_tokens": 1024}


DIALECT = Dialect(
    name="messages",
    path="/messages",
    shares_path=True,
    marker_header="anthropic-version",
    credential=("x-api-key", ""),
    history_field="messages",
    system_field="system",
    limit_fields=("max_tokens",),
    shapes=Shapes(
        parts={
            "reasoning": ("messages.*.content[type=thinking|redacted_thinking]",),
            "blank_text": (
                "system[type=text]",
                "messages.*.content",
                "messages.*.content[type=text]",
                "messages.*.content[type=tool_result].content[type=text]",
            ),
            "image": ("messages.*.content[type=image]", "messages.*.content[type=tool_result].content[type=image]"),
            "broken_arguments": ("messages.*.content[type=tool_use].input",),
            "call_id": ("messages.*.content[type=tool_use].id", "messages.*.content[type=tool_result].tool_use_id"),
        },
        result=lambda call, text, is_error: {
            "type": "tool_result",
            "content": text,
            "is_error": is_error,
            "tool_use_id": call.get("id", ""),
        },
        has_results_as_parts=True,
        has_arguments_as_text=False,
    ),
    pairing=PairingRules(),
    entries=lambda body: jsonio.as_objects(body.get("messages")),
    error_body=writer.error_body,
    reader=MessagesReader,
    writer=writer.MessagesWriter,
    recognises=_recognises,
    history=history.history,
    tools=history.tools,
    continuation=history.continuation,
    with_only=writer.with_only,
    at_limit=writer.at_limit,
    as_stream=rebuilding.as_stream,
    as_body=rebuilding.as_body,
    extended=_extended,
    host_fields=_host_fields,
)
