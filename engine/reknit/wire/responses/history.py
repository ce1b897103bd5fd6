"""Reading and editing a Responses request."""

from collections.abc import Iterator
from typing import Any

from reknit import jsonio
from reknit.core.events import Item
from reknit.jsonio import Json, as_object, as_objects, as_text
from reknit.policy.settings import Continuation
from reknit.wire.dialect import ToolSpec, content_parts, list_of_objects, with_continuation
from reknit.wire.repair import Edits

_SERVER_SIDE = ("previous_response_id", "conversation", "prompt")
_TAKES_TEXT_OUTPUT = ("function_call", "custom_tool_call", "local_shell_call")
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


def input_items(body: Json) -> list[Json]:
    given = body.get("input")
    if isinstance(given, str):
        return [{"type": "message", "role": "user", "content": given}]
    if not given and any(body.get(key) for key in _SERVER_SIDE):
        return []
    return list_of_objects(body, "input")


def is_complete(body: Json) -> bool:
    """Whether the request holds the whole history, with none of it kept by the server."""
    return not any(body.get(key) for key in _SERVER_SIDE) and not any(
        item.get("type") == "item_reference" or item.keys() == {"id"} for item in as_objects(body.get("input"))
    )


def is_host_call(item: Json) -> bool:
    """Calls that the provider runs itself have no `call_id`."""
    return bool(item.get("call_id")) and str(item.get("type")).endswith("_call") and item.get("execution") != "server"


def call_name(item: Json) -> str:
    name = as_text(item.get("name")) or str(item.get("type")).removesuffix("_call")
    return ToolSpec(name, "", {}, as_text(item.get("namespace"))).flat_name


def call_arguments(item: Json) -> str:
    given = next((item[key] for key in ("arguments", "input", "action", "operation") if key in item), "")
    return given if isinstance(given, str) else jsonio.dumps(given).decode()


def history(body: Json) -> Iterator[Item]:
    if instructions := as_text(body.get("instructions")):
        yield Item("system", instructions)
    for index, item in enumerate(input_items(body)):
        kind, at, call_id = str(item.get("type", "message")), (index, -1), as_text(item.get("call_id"))
        if kind == "message":
            yield from _message(item, index)
        elif is_host_call(item):
            yield Item("call", call_arguments(item), call_id, call_name(item), at=at)
        elif kind.endswith("_output") and call_id and item.get("execution") != "server":
            text, media = _output(item.get("output"))
            yield Item("result", text, call_id, media=media, at=at)
        elif kind == "reasoning":
            yield Item(
                "reasoning", "\n".join(as_text(part.get("text")) for part in as_objects(item.get("summary"))), at=at
            )
        elif kind.endswith(("_call", "_output", "_request")) or kind in ("item_reference", "mcp_list_tools"):
            yield Item("assistant", at=at)
        else:
            yield Item("system", at=at)


def tools(body: Json) -> Iterator[ToolSpec]:
    # Some models get their tools as input items, with no `tools` field at all.
    holders = [body, *(item for item in as_objects(body.get("input")) if "tools" in item)]
    for holder in holders:
        yield from _specs(holder.get("tools"), "")


def edit(body: Json, edits: Edits) -> Json:
    items: list[Json] = []
    owed: list[Json] = []  # outputs go after the whole batch of calls
    item_ids: set[str] = set()
    for index, item in enumerate(input_items(body)):
        at = (index, -1)
        if not is_host_call(item):
            items += owed
            owed = []
        if at in edits.as_text:
            items.append(
                {"type": "message", "role": "user", "content": [{"type": "input_text", "text": edits.as_text[at]}]}
            )
        elif at in edits.rename:
            kept = {key: value for key, value in item.items() if key != "id" or str(value) not in item_ids}
            items.append(kept | {"call_id": edits.rename[at]})
        elif at not in edits.drop:
            items.append(item)
        item_ids.add(str(item.get("id")))
        if item.get("type") in _TAKES_TEXT_OUTPUT:
            kind = "custom_tool_call_output" if item["type"] == "custom_tool_call" else "function_call_output"
            owed += [
                {"type": kind, "call_id": each.call_id, "output": each.text} for each in edits.supply.get(index, [])
            ]
    return body | {"input": items + owed}


def continuation(body: Json, delivered: str, settings: Continuation) -> Json:
    return body | {"input": with_continuation(input_items(body), delivered, settings)}


def _message(item: Json, index: int) -> Iterator[Item]:
    role, at = item.get("role"), (index, -1)
    parts = content_parts(item.get("content"), f"input[{index}].content")
    if role != "user":
        text = "\n".join(as_text(part["text"]) for part in parts if "text" in part)
        yield Item("system" if role in ("system", "developer") else "assistant", text, at=at)
        return
    for part in parts:
        yield (
            Item("user", as_text(part["text"]), at=at)
            if "text" in part
            else Item("attachment", media=(_address(part),), at=at)
        )


def _output(output: Any) -> tuple[str, tuple[str, ...]]:
    if not isinstance(output, list):
        return output if isinstance(output, str) else jsonio.dumps(output).decode(), ()
    parts = as_objects(output)
    text = "\n".join(as_text(part["text"]) for part in parts if "text" in part)
    return text, tuple(_address(part) for part in parts if "text" not in part)


def _address(part: Json) -> str:
    return as_text(part.get("image_url")) or jsonio.dumps(part).decode()


def _specs(listed: Any, namespace: str) -> Iterator[ToolSpec]:
    for tool in as_objects(listed):
        name, description = as_text(tool.get("name")), as_text(tool.get("description"))
        if tool.get("type") == "namespace" and not namespace:
            yield from _specs(tool.get("tools"), name)
        elif tool.get("type") == "function":
            yield ToolSpec(name, description, as_object(tool.get("parameters")), namespace)
        elif tool.get("type") == "custom":
            grammar = as_text(as_object(tool.get("format")).get("definition"))
            description += f"\n\n`input` must follow this grammar:\n{grammar}" if grammar else ""
            yield ToolSpec(name, description, _FREE_TEXT, namespace, custom=True)
