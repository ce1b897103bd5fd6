"""The facts of Google's Gemini API."""

from dataclasses import replace
from itertools import product

from pydantic.alias_generators import to_snake

from reknit.basics.jsonio import Json, as_object, as_objects
from reknit.core.interface.events import Item
from reknit.core.judging.identity import MODEL_SIDE
from reknit.wire.dialect import Dialect, Form, Shapes, ToolSpec
from reknit.wire.gemini import carrying, history, writer
from reknit.wire.gemini.carrying import GoogleUrls, answer_in
from reknit.wire.gemini.reader import GeminiReader, parts_of

_PART, _FUNCTION = "contents.*.parts.*", "tools.*.functionDeclarations.*"
_WHOLE, _STREAMED = ":generateContent", ":streamGenerateContent"


def _spellings(*paths: str) -> tuple[str, ...]:
    """Google takes each name in either style, and its own clients mix them."""
    styles = ([dict.fromkeys((step, to_snake(step))) for step in path.split(".")] for path in paths)
    return tuple(".".join(steps) for each in styles for steps in product(*each))


def _form_of(payload: Json) -> Form | None:
    """A whole answer looks like a last event, and is read alike."""
    answer = answer_in(payload)
    has_output = any(parts_of(each) or each.get("finishReason") for each in as_objects(answer.get("candidates")))
    return "event" if has_output or "promptFeedback" in answer or "usageMetadata" in answer else None


def _result(call: Json, text: str, is_error: bool) -> Json:
    made = as_object(call.get("functionCall") or call.get("function_call"))
    labels = {name: made[name] for name in ("id", "name") if name in made}
    return {"functionResponse": labels | {"response": {"error" if is_error else "output": text}}}


def _extended(entries: list[Json], items: list[Item]) -> list[Json]:
    role, parts = "model" if items[0].kind in MODEL_SIDE else "user", [_part(entries, each) for each in items]
    if entries and entries[-1].get("role") == role:
        return [*entries[:-1], {"role": role, "parts": entries[-1]["parts"] + parts}]
    return [*entries, {"role": role, "parts": parts}]


def _part(entries: list[Json], item: Item) -> Json:
    if item.kind == "result":
        parts = (part for entry in reversed(entries) for part in entry["parts"] if "functionCall" in part)
        call = next((part for part in parts if part["functionCall"].get("id", "") == item.call_id), Json())
        return _result(call, item.text, False)
    if item.kind == "reasoning":
        return {"text": item.text, "thought": True} | ({} if item.is_unsigned else {"thoughtSignature": "signed"})
    if item.kind == "attachment":
        return {"fileData": {"mimeType": "image/png", "fileUri": item.media[0]}}
    return writer.call_part(item.call_id, item.name, item.text) if item.kind == "call" else {"text": item.text}


def _host_fields(tools: list[ToolSpec]) -> Json:
    return {"tools": [{"functionDeclarations": [tool.as_function() for tool in tools]}] if tools else []}


_USUAL = Dialect(
    name="gemini",
    urls=GoogleUrls(f"/models/{{model}}{_WHOLE}", f"/models/{{model}}{_STREAMED}?alt=sse"),
    framing=carrying.EVENTS,
    unwrap=carrying.in_usual_form,
    marker_header="x-goog-api-key",
    credential=("x-goog-api-key", ""),
    history_field="contents",
    system_field="systemInstruction",
    limit_fields=("generationConfig.maxOutputTokens", "generationConfig.max_output_tokens"),
    unread_fields=("candidatesTokenCount", "thoughtsTokenCount", "totalTokenCount"),
    shapes=Shapes(
        parts={
            "reasoning": _spellings(_PART, f"{_PART}.thoughtSignature"),
            "blank_text": ("contents.*.parts", _PART, "systemInstruction.parts.*"),
            **dict.fromkeys(("image", "file"), _spellings(_PART, f"{_PART}.functionResponse.parts.*")),
            "broken_arguments": _spellings(f"{_PART}.functionCall.args"),
            "tool_name": _spellings(
                f"{_FUNCTION}.name",
                f"{_PART}.functionCall.name",
                f"{_PART}.functionResponse.name",
                "toolConfig.functionCallingConfig.allowedFunctionNames.*",
            ),
            "schema": _spellings(f"{_FUNCTION}.parameters", f"{_FUNCTION}.parametersJsonSchema"),
            "call_id": _spellings(f"{_PART}.functionCall.id", f"{_PART}.functionResponse.id"),
        },
        is_a=history.is_a,
        content_field="parts",
        text_part=lambda text: {"text": text},
        message=history.message,
        result=_result,
        has_results_as_parts=True,
        has_arguments_as_text=False,
        has_text_among_results_images=False,
    ),
    entries=lambda body: as_objects(body.get("contents")),
    error_body=writer.error_body,
    reader=GeminiReader,
    writer=writer.GeminiWriter,
    form_of=_form_of,
    is_request=lambda body: any("parts" in each for each in as_objects(body.get("contents"))),
    history=history.history,
    tools=history.tools,
    offered=history.offered,
    as_entry=lambda said: history.message(said["role"], said["content"]),
    extended=_extended,
    host_fields=_host_fields,
    public_keys={
        "tags": "finishReason blockReason",
        "numbers": """maxOutputTokens candidateCount promptTokenCount candidatesTokenCount thoughtsTokenCount
            cachedContentTokenCount totalTokenCount""",
        "free_form": "parametersJsonSchema functionResponse.response function_response.response",
        "other_keys": """contents parts systemInstruction generationConfig cachedContent functionDeclarations thought
            function_declarations googleSearch urlContext functionCall functionResponse function_response partialArgs
            willContinue stringValue thoughtSignature inlineData fileData candidates promptFeedback usageMetadata""",
        "holds_tools": "functionCall functionResponse function_response functionDeclarations function_declarations",
        "holds_fragments": "parts",
        "answer_roles": "model",
    },
)
_ARRAY = replace(
    _USUAL,
    envelope="array",
    urls=GoogleUrls(_USUAL.urls.plain, f"/models/{{model}}{_STREAMED}", only_streams=True),
    framing=carrying.ARRAY,
)
_LOGIN = replace(
    _USUAL,
    envelope="login",
    urls=GoogleUrls(f"/v1internal{_WHOLE}", f"/v1internal{_STREAMED}?alt=sse"),
    unwrap=carrying.out_of_login,
    wrap=carrying.into_login,
    writer=writer.LoginWriter,
)
DIALECT = replace(_USUAL, envelopes=(_ARRAY, _LOGIN))
