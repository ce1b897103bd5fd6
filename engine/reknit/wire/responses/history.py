"""Reading a Responses request."""

from collections.abc import Iterator
from typing import Any

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_objects, as_text
from reknit.core.interface.events import Item
from reknit.wire.dialect import NOTHING_KNOWN, Known, ToolSpec, content_parts, list_of_objects
from reknit.wire.responses.items import CALLS

_SERVER_SIDE = ("previous_response_id", "conversation", "prompt", "background_options")
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


def input_items(body: Json) -> list[Json]:
    given = body.get("input")
    if isinstance(given, str):
        return [{"type": "message", "role": "user", "content": given}]
    return list_of_objects(body, "input") if given else []


def is_host_call(item: Json, request: Json | None = None) -> bool:
    """Most calls that the provider runs itself have no `call_id`. The rest say where they run, or their tool does."""
    kind, offered = str(item.get("type")), as_objects(as_object(request).get("tools"))
    tool = next((each for each in offered if f"{each.get('type')}_call" == kind), {})
    environment, execution = (item.get(key) or tool.get(key) for key in ("environment", "execution"))
    place = as_object(environment).get("type")
    is_hosted = kind == "clock_call" or execution == "server" or place not in (None, "local")
    return kind in CALLS or (kind.endswith("_call") and bool(item.get("call_id")) and not is_hosted)


def call_name(item: Json) -> str:
    name = as_text(item.get("name")) or str(item.get("type")).removesuffix("_call")
    return ToolSpec(name, "", {}, as_text(item.get("namespace"))).flat_name


def call_arguments(item: Json) -> str:
    given = next((item[key] for key in ("arguments", "input", "action", "operation") if key in item), "")
    return given if isinstance(given, str) else jsonio.dumps(given).decode()


def history(body: Json, known: Known = NOTHING_KNOWN) -> Iterator[Item]:
    if instructions := as_text(body.get("instructions")):
        yield Item("system", instructions)
    items = input_items(body)
    if known.items and not _still_holds(known, body, items):
        known = NOTHING_KNOWN
    is_partial = _is_server_side(body) or any(map(_is_reference, items))
    makers = _makers(items)
    yield from known.items
    for index, item in enumerate(items[known.entries :], known.entries):
        kind, at = str(item.get("type") or "message"), (index, -1)
        call_id = _call_id(item)
        maker = makers.get(call_id)
        if kind == "message" and not _is_reference(item):
            yield from _message(item, index)
        elif is_host_call(item):
            is_exempt = kind not in CALLS or bool(item.get("async")) or not call_id
            yield Item("call", call_arguments(item), call_id, call_name(item), at=at, is_exempt=is_exempt)
        elif (
            kind.endswith("_output")
            and call_id
            and (is_host_call(maker) if maker else item.get("execution") != "server")
        ):
            # An output may come anywhere after its call, and more than once. It is a flaw only with no call at all.
            text, media = _output(item.get("output"))
            is_exempt = is_partial or maker is not None or kind.removesuffix("_output") not in CALLS
            yield Item("result", text, call_id, media=media, at=at, is_exempt=is_exempt)
        elif kind == "reasoning":
            yield Item(
                "reasoning", "\n".join(as_text(part.get("text")) for part in as_objects(item.get("summary"))), at=at
            )
        else:
            is_models = (
                call_id
                or kind.endswith(("_call", "_output", "_request"))
                or kind == "mcp_list_tools"
                or _is_reference(item)
            )
            yield Item("assistant" if is_models else "system", at=at, is_exempt=True)


def offered(body: Json) -> list[Json]:
    # Some models get their tools as input items, with no `tools` field at all.
    holders = [body, *(item for item in as_objects(body.get("input")) if "tools" in item)]
    return [tool for holder in holders for tool in as_objects(holder.get("tools"))]


def tools(body: Json) -> Iterator[ToolSpec]:
    return _specs(offered(body), "")


def _is_server_side(body: Json) -> bool:
    return any(body.get(key) for key in _SERVER_SIDE)


def _call_id(item: Json) -> str:
    return as_text(item.get("call_id") or (item.get("type") == "local_shell_call_output" and item.get("id")))


def _makers(items: list[Json]) -> dict[str, Json]:
    calls = (item for item in items if "call_id" in item and not str(item.get("type")).endswith("_output"))
    return {call_id: item for item in calls if (call_id := as_text(item["call_id"]))}


def _still_holds(known: Known, body: Json, items: list[Json]) -> bool:
    """How an output is read depends on what follows it too: on a reference, or on another call with its id."""
    later = items[known.entries :] + input_items(known.body)[known.entries :]
    if _is_server_side(body) != _is_server_side(known.body) or any(map(_is_reference, later)):
        return False
    return _makers(later).keys().isdisjoint(map(_call_id, items[: known.entries]))


def _is_reference(item: Json) -> bool:
    return item.get("type") == "item_reference" or ("id" in item and not item.get("type") and "role" not in item)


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
