"""Reading a Chat Completions request."""

from collections.abc import Iterator

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_objects, as_text
from reknit.core.interface.events import Item, ItemKind
from reknit.wire.dialect import NOTHING_KNOWN, BadRequestError, Known, ToolSpec, content_parts, list_of_objects

_PLAIN_KINDS: dict[str, ItemKind] = {"user": "user", "assistant": "assistant"}


def history(body: Json, known: Known = NOTHING_KNOWN) -> Iterator[Item]:
    yield from known.items
    for index, message in enumerate(list_of_objects(body, "messages")[known.entries :], known.entries):
        role, content, at = message.get("role"), message.get("content"), (index, -1)
        if not isinstance(role, str):
            raise BadRequestError(f"`messages[{index}].role` is missing")
        if content and type(content) is str and len(message) == 2 and (kind := _PLAIN_KINDS.get(role)):
            yield Item(kind, content, at=at)  # the usual message, which needs none of the work below
            continue
        parts = content_parts(content, f"messages[{index}].content")
        text = "\n".join(as_text(part["text"]) for part in parts if "text" in part)
        if role == "tool":
            media = tuple(_address(part) for part in parts if "text" not in part)
            call_id = as_text(message.get("tool_call_id"))
            yield Item("result", text, call_id, media=media, at=at, is_exempt=not call_id)
        elif role == "assistant":
            calls = as_objects(message.get("tool_calls"))
            if text or not calls:
                yield Item("assistant", text, at=at)
            for number, call in enumerate(calls):
                inner = as_object(call.get("function") or call.get("custom"))
                arguments = as_text(inner.get("arguments") or inner.get("input"))
                call_id, name = as_text(call.get("id")), as_text(inner.get("name"))
                yield Item("call", arguments, call_id, name, at=(index, number), is_exempt=not inner or not call_id)
        elif role in ("system", "developer"):
            yield Item("system", text, at=at)
        else:
            for part in parts:
                if "text" in part:
                    yield Item("user", as_text(part["text"]), at=at, is_exempt=role != "user")
                else:
                    yield Item("attachment", media=(_address(part),), at=at, is_exempt=role != "user")


def tools(body: Json) -> Iterator[ToolSpec]:
    for tool in as_objects(body.get("tools")):
        if function := as_object(tool.get("function")):
            name, description = as_text(function.get("name")), as_text(function.get("description"))
            yield ToolSpec(name, description, as_object(function.get("parameters")))


def _address(part: Json) -> str:
    image = part.get("image_url")
    return as_text(as_object(image).get("url") or image) or jsonio.dumps(part).decode()
