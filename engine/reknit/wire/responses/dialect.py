"""The facts of the Responses API."""

from reknit.basics.jsonio import Json, as_object, as_objects, as_text
from reknit.core.interface.events import Item
from reknit.core.judging.identity import MODEL_SIDE
from reknit.wire.dialect import Dialect, Form, Shapes, ToolSpec
from reknit.wire.forms import openai_error_body
from reknit.wire.responses import history, writer
from reknit.wire.responses.grammar import ResponsesGrammar
from reknit.wire.responses.reader import ResponsesReader
from reknit.wire.urls import Urls

_STAGES = [f"response.{each}" for each in ("created", "queued", "in_progress", "completed", "incomplete", "failed")]


def _form_of(payload: Json) -> Form | None:
    if payload.get("object") == "response" and payload.keys() & {"output", "model"}:
        return "body"
    kind = as_text(payload.get("type"))
    is_about_a_part = kind.startswith("response.") and payload.keys() & {"item", "delta", "output_index"}
    if is_about_a_part or (kind in _STAGES and isinstance(payload.get("response"), dict)):
        return "event"
    return "error" if "sequence_number" in payload and (kind == "error" or payload.get("error")) else None


def _is_request(body: Json) -> bool:
    """Requests for embeddings and for speech look the same, so this is not enough by itself."""
    has_history = "input" in body or "previous_response_id" in body
    return "id" in as_object(body.get("prompt")) or (has_history and bool(body.get("model")))


def _extended(entries: list[Json], items: list[Item]) -> list[Json]:
    role = "assistant" if items[0].kind in MODEL_SIDE else "user"
    parts = [{"type": "input_image", "image_url": address} for item in items for address in item.media]
    parts += [_text_part(item.text, role) for item in items if item.kind == role]
    added: list[Json] = [{"role": role, "content": parts}] if parts else []
    for item in items:
        if item.kind == "call":
            call = {"type": "function_call", "call_id": item.call_id, "name": item.name, "arguments": item.text}
            added.append(call | {"id": "fc_0"} if items[0].kind == "reasoning" else call)  # that id ties the two
        elif item.kind == "result":
            added.append({"type": "function_call_output", "call_id": item.call_id, "output": item.text})
        elif item.kind == "reasoning":
            added.append({"type": "reasoning", "id": f"rs_{len(entries)}", "summary": []})
    return entries + added


def _text_part(text: str, role: str = "user") -> Json:
    return {"type": "output_text" if role == "assistant" else "input_text", "text": text}


def _message(role: str, text: str) -> Json:
    return {"type": "message", "role": role, "content": [_text_part(text, role)]}


def _host_fields(tools: list[ToolSpec]) -> Json:
    return {"tools": [{"type": "function", **tool.as_function()} for tool in tools], "store": False}


DIALECT = Dialect(
    name="responses",
    urls=Urls("/responses"),
    shares_path=True,
    history_field="input",
    system_field="instructions",
    previous_field="previous_response_id",
    conversation_field="conversation",
    limit_fields=("max_output_tokens",),
    unread_fields=("sequence_number", "obfuscation"),
    shapes=Shapes(
        parts={
            "reasoning": ("input[type=reasoning]",),
            "item_id": ("input[type=message|function_call|custom_tool_call].id",),
            "blank_text": (
                "input[role=system|developer|user|assistant].content",
                "input.*.content[type=input_text|output_text]",
            ),
            "image": ("input.*.content[type=input_image]", "input.*.output[type=input_image]"),
            "broken_arguments": ("input[type=function_call].arguments",),
            "tool_name": (
                "tools.*.name",
                "tools[type=namespace].tools.*.name",
                "input[type=function_call|custom_tool_call].name",
                "tool_choice.name",
            ),
            "schema": ("tools[type=function].parameters", "tools[type=namespace].tools[type=function].parameters"),
            "content": (
                "input[type=function_call_output].output",
                "input[role=system|developer|user|assistant].content",
            ),
            "call_id": ("input.*.call_id",),
        },
        text_part=_text_part,
        message=_message,
        result=lambda call, text, _: {"type": f"{call['type']}_output", "call_id": call["call_id"], "output": text},
        reasoning_needs_follower=True,
    ),
    entries=history.input_items,
    answer_entries=lambda body: as_objects(body.get("output")),
    error_body=openai_error_body,
    grammar=ResponsesGrammar,
    reader=ResponsesReader,
    writer=writer.ResponsesWriter,
    form_of=_form_of,
    is_request=_is_request,
    history=history.history,
    tools=history.tools,
    offered=history.offered,
    as_entry=lambda said: {"type": "message", **said},
    extended=_extended,
    host_fields=_host_fields,
)
