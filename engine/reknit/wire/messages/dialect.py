"""The facts of Anthropic's Messages API."""

from dataclasses import replace

from reknit.basics import jsonio
from reknit.basics.jsonio import Json
from reknit.core.interface.events import Item
from reknit.core.judging.identity import MODEL_SIDE
from reknit.wire.dialect import Dialect, Form, Shapes, ToolSpec, has_model_and_messages, is_whole_json
from reknit.wire.messages import history, writer
from reknit.wire.messages.clouds import in_the_clouds
from reknit.wire.messages.grammar import MessagesGrammar
from reknit.wire.messages.reader import MessagesReader
from reknit.wire.urls import Urls

_HOLDERS = {  # for each type of event, the member that holds its object
    "message_start": "message",
    "message_delta": "delta",
    "content_block_start": "content_block",
    "content_block_delta": "delta",
}


def _form_of(payload: Json) -> Form | None:
    kind = jsonio.as_text(payload.get("type"))
    if kind == "message" and payload.get("role") == "assistant" and isinstance(payload.get("content"), list):
        return "body"
    if kind == "error" and "sequence_number" not in payload:
        return "error"
    return "event" if kind in _HOLDERS and isinstance(payload.get(_HOLDERS[kind]), dict) else None


def _extended(entries: list[Json], items: list[Item]) -> list[Json]:
    role, blocks = "assistant" if items[0].kind in MODEL_SIDE else "user", list(map(_block, items))
    last = entries[-1] if entries else {}
    if last.get("role") == role and isinstance(last.get("content"), list):
        return [*entries[:-1], last | {"content": last["content"] + blocks}]
    return [*entries, {"role": role, "content": blocks}]


def _block(item: Item) -> Json:
    if item.kind == "call":
        given = (jsonio.object_in(item.text) or {}) if is_whole_json(item.text) else item.text
        return {"type": "tool_use", "id": item.call_id, "name": item.name, "input": given}
    if item.kind == "result":
        return {"type": "tool_result", "tool_use_id": item.call_id, "content": item.text}
    if item.kind == "reasoning":
        return {"type": "thinking", "thinking": item.text, "signature": "" if item.is_unsigned else "signed"}
    return {"type": "image", "source": {"url": item.media[0]}} if item.media else {"type": "text", "text": item.text}


def _result(call: Json, text: str, is_error: bool) -> Json:
    return {"type": "tool_result", "content": text, "is_error": is_error, "tool_use_id": call.get("id", "")}


def _host_fields(tools: list[ToolSpec]) -> Json:
    return {"tools": [{"name": tool.name, "input_schema": tool.schema} for tool in tools], "max_tokens": 1024}


_DIRECT = Dialect(
    name="messages",
    urls=Urls("/messages"),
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
            "tool_name": ("tools.*.name", "messages.*.content[type=tool_use].name", "tool_choice.name"),
            "schema": ("tools.*.input_schema",),
            "content": ("messages.*.content[type=tool_result].content", "system", "messages.*.content"),
            "call_id": ("messages.*.content[type=tool_use].id", "messages.*.content[type=tool_result].tool_use_id"),
        },
        result=_result,
        has_results_as_parts=True,
        has_arguments_as_text=False,
    ),
    entries=lambda body: jsonio.as_objects(body.get("messages")),
    error_body=writer.error_body,
    grammar=MessagesGrammar,
    reader=MessagesReader,
    writer=writer.MessagesWriter,
    form_of=_form_of,
    is_request=has_model_and_messages,
    history=history.history,
    tools=history.tools,
    extended=_extended,
    host_fields=_host_fields,
)
DIALECT = replace(_DIRECT, envelopes=in_the_clouds(_DIRECT))
