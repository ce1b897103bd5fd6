"""Reading a Gemini request."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_objects, as_text
from reknit.core.interface.events import Item
from reknit.core.judging.identity import MODEL_SIDE
from reknit.wire.dialect import NOTHING_KNOWN, Known, ToolSpec, list_of_objects
from reknit.wire.gemini.carrying import camel

_USERS_MEDIA = ("inlineData", "fileData")


def history(body: Json, known: Known = NOTHING_KNOWN) -> Iterator[Item]:
    for part in _listed(as_object(body.get("systemInstruction")).get("parts")):
        yield Item("system", as_text(part.get("text")))
    is_partial = bool(body.get("cachedContent"))  # the provider holds the start of such a history, and perhaps all
    contents = [] if is_partial and not body.get("contents") else list_of_objects(body, "contents")
    if is_partial != bool(known.body.get("cachedContent")):
        known = NOTHING_KNOWN
    waiting, was_model = list[Item](), False  # this round's calls that have no result yet
    for item in chain(known.items, _items(contents, known.entries, is_partial=is_partial)):
        if item.kind in MODEL_SIDE and not was_model:
            waiting = []
        was_model = item.kind in MODEL_SIDE
        if item.kind == "call":
            waiting.append(item)
        elif item.kind == "result" and waiting:
            call = waiting.pop(_answered_by(item, waiting))
            item.call_id, item.has_made_up_id = call.call_id, call.has_made_up_id
        yield item


def _answered_by(result: Item, calls: list[Item]) -> int:
    """Ids are optional on either side, and Google takes a result under any name."""
    by_id = (at for at, call in enumerate(calls) if call.call_id == result.call_id)
    by_name = (at for at, call in enumerate(calls) if call.name == result.name)
    return next(chain(by_id, by_name), 0)


def offered(body: Json) -> list[Json]:
    """Each function, and each of the provider's own tools."""
    kinds = (each for tool in as_objects(body.get("tools")) for each in _spelt(tool).items() if each[1] is not None)
    return [
        tool
        for kind, value in kinds
        for tool in (_listed(value) if kind == "functionDeclarations" else [{"type": kind}])
    ]


def tools(body: Json) -> Iterator[ToolSpec]:
    for tool in (_spelt(each) for each in offered(body) if "name" in each):
        schema = as_object(tool.get("parametersJsonSchema") or tool.get("parameters"))
        yield ToolSpec(as_text(tool["name"]), as_text(tool.get("description")), schema)


def message(role: str, text: str) -> Json:
    return {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}


def is_a(kind: str, part: Any) -> bool:
    """A part's fields say what it is."""
    fields = _spelt(as_object(part))
    if kind in ("image", "file"):
        files = (_spelt(as_object(fields[name])) for name in _USERS_MEDIA if fields.get(name))
        return any(as_text(each.get("mimeType")).startswith("image/") == (kind == "image") for each in files)
    if kind == "blank_text":
        return fields.keys() <= {"text", "thought"}
    if kind == "reasoning":  # a signature, or a thought
        return isinstance(part, str) or bool(fields.get("thought") and "text" in fields)
    return kind != "schema" or isinstance(part, dict)  # a function may have only one of the two


def id_of(call: Json) -> str:
    """Gemini CLI puts the tool's name before the id that it was given."""
    return as_text(call.get("id")).removeprefix(f"{call.get('name')}__")


def _items(contents: list[Json], start: int, *, is_partial: bool) -> Iterator[Item]:
    for index, content in enumerate(contents[start:], start):
        parts = content.get("parts")
        for number, part in enumerate(listed := _listed(parts)):
            item = _item(_spelt(part), (index, number), is_models=content.get("role") == "model")
            item.is_exempt = item.is_exempt or listed != parts or (is_partial and item.kind == "result")
            yield item


def _item(part: Json, at: tuple[int, int], *, is_models: bool) -> Item:
    if call := as_object(part.get("functionCall")):
        name, arguments = as_text(call.get("name")), jsonio.dumps(call.get("args") or {}).decode()
        call_id = id_of(call)
        return Item("call", arguments, call_id or f"{name}@{at[0]}.{at[1]}", name, at=at, has_made_up_id=not call_id)
    if result := as_object(part.get("functionResponse")):
        name, response = as_text(result.get("name")), as_object(result.get("response"))
        said = response.get("output", response.get("error")) if len(response) == 1 else None
        text = said if isinstance(said, str) else jsonio.dumps(response).decode()
        media = tuple(_address(_spelt(each)) for each in _listed(result.get("parts")))
        return Item("result", text, id_of(result) or name, name, "error" in response, media, at)
    text = as_text(part.get("text"))
    if is_models:
        return Item("reasoning" if part.get("thought") else "assistant", text, at=at)
    if part.get("text") is not None:
        return Item("user", text, at=at)
    return Item("attachment", media=(_address(part),), at=at, is_exempt=part.keys().isdisjoint(_USERS_MEDIA))


def _address(part: Json) -> str:
    if data := _spelt(as_object(part.get("inlineData"))):
        return f"data:{data.get('mimeType')};base64,{data.get('data')}"
    return as_text(_spelt(as_object(part.get("fileData"))).get("fileUri")) or jsonio.dumps(part).decode()


def _spelt(fields: Json) -> Json:
    return {camel(name): value for name, value in fields.items()}


def _listed(value: Any) -> list[Json]:
    return [value] if isinstance(value, dict) else as_objects(value)
