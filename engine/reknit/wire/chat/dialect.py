"""The facts of Chat Completions."""

from reknit.basics.jsonio import Json, as_objects
from reknit.core.interface.events import Item
from reknit.core.judging.identity import MODEL_SIDE
from reknit.wire.chat import history, writer
from reknit.wire.chat.grammar import ChatGrammar
from reknit.wire.chat.reader import ChatReader
from reknit.wire.dialect import Dialect, Form, Shapes, ToolSpec, has_model_and_messages, list_of_objects
from reknit.wire.forms import openai_error_body
from reknit.wire.urls import Urls


def _form_of(payload: Json) -> Form | None:
    choices = as_objects(payload.get("choices"))
    if payload.get("object") == "chat.completion" or any(isinstance(each.get("message"), dict) for each in choices):
        return "body"
    is_chunk = payload.get("object") == "chat.completion.chunk" or "prompt_filter_results" in payload
    has_delta = any(isinstance(each.get("delta"), dict) for each in choices)
    if is_chunk or has_delta or payload.get("choices") == []:  # a chunk of usage has none
        return "event"
    return "error" if payload.get("error") and not payload.keys() & {"type", "object", "sequence_number"} else None


def _extended(entries: list[Json], items: list[Item]) -> list[Json]:
    if items[0].kind == "result":
        return [*entries, *({"role": "tool", "tool_call_id": item.call_id, "content": item.text} for item in items)]
    parts = [_part(item) for item in items if item.kind not in ("reasoning", "call")]
    content = parts[0]["text"] if len(parts) == 1 and "text" in parts[0] else parts or None
    message = {"role": "assistant" if items[0].kind in MODEL_SIDE else "user", "content": content}
    if items[0].kind == "reasoning":
        message["reasoning_content"] = items[0].text
    calls = [writer.call_part(item.call_id, item.name, item.text) for item in items if item.kind == "call"]
    return [*entries, message | {"tool_calls": calls} if calls else message]


def _part(item: Item) -> Json:
    if item.kind == "attachment":
        return {"type": "image_url", "image_url": {"url": item.media[0]}}
    return {"type": "text", "text": item.text}


def _host_fields(tools: list[ToolSpec]) -> Json:
    return {"tools": [{"type": "function", "function": tool.as_function()} for tool in tools]}


DIALECT = Dialect(
    name="chat",
    urls=Urls("/chat/completions"),
    history_field="messages",
    limit_fields=("max_completion_tokens", "max_tokens"),
    unread_fields=("created", "obfuscation", "p"),
    shapes=Shapes(
        parts={
            "reasoning": (
                *(
                    f"messages.*.{name}"
                    for name in ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
                ),
                "messages.*.content[type=thinking|redacted_thinking]",
            ),
            "blank_text": ("messages[role=system|developer|user|assistant].content", "messages.*.content[type=text]"),
            "image": ("messages.*.content[type=image_url]",),
            "broken_arguments": ("messages.*.tool_calls.*.function.arguments",),
            "tool_name": (
                "tools.*.function.name",
                "messages.*.tool_calls.*.function.name",
                "messages[role=tool].name",
                "tool_choice.function.name",
            ),
            "schema": ("tools.*.function.parameters",),
            "content": ("messages.*.content",),
            "call_id": ("messages.*.tool_calls.*.id", "messages.*.tool_call_id"),
        },
        result=lambda call, text, _: {"role": "tool", "content": text, "tool_call_id": call["id"]},
        round_is_one_message=True,
    ),
    entries=lambda body: list_of_objects(body, "messages"),
    answer_entries=lambda body: as_objects([each.get("message") for each in as_objects(body.get("choices"))[:1]]),
    error_body=openai_error_body,
    grammar=ChatGrammar,
    reader=ChatReader,
    writer=writer.ChatWriter,
    form_of=_form_of,
    is_request=has_model_and_messages,
    history=history.history,
    tools=history.tools,
    extended=_extended,
    host_fields=_host_fields,
)
