"""Reading a Messages request."""

from collections.abc import Iterator

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_objects, as_text
from reknit.core.interface.events import Item
from reknit.wire.dialect import NOTHING_KNOWN, BadRequestError, Known, ToolSpec, content_parts, list_of_objects

_PLAIN_BLOCKS = ("text", "image", "document", "search_result")


def history(body: Json, known: Known = NOTHING_KNOWN) -> Iterator[Item]:
    for block in content_parts(body.get("system"), "system"):
        yield Item("system", as_text(block.get("text")))
    is_partial = _is_partial(body)
    messages = [] if is_partial and not body.get("messages") else list_of_objects(body, "messages")
    if is_partial != _is_partial(known.body):
        known = NOTHING_KNOWN
    open_ids = _open_ids(known, messages)  # of calls that may get results which the pairing rules know nothing of
    yield from known.items
    for index, message in enumerate(messages[known.entries :], known.entries):
        role = message.get("role")
        if not isinstance(role, str):
            raise BadRequestError(f"`messages[{index}].role` is missing")
        for number, block in enumerate(content_parts(message.get("content"), f"messages[{index}].content")):
            item = _item(role, block, (index, number))
            if item.kind == "result":
                item.is_exempt = is_partial or item.call_id in open_ids or not item.call_id
                open_ids |= {item.call_id} if block.get("status") == "running" else set()
            elif item.kind not in ("call", "reasoning") and block.get("type") not in _PLAIN_BLOCKS:
                item.is_exempt = True
                open_ids.add(as_text(block.get("id")))
            yield item


def tools(body: Json) -> Iterator[ToolSpec]:
    for tool in as_objects(body.get("tools")):
        if tool.get("type") in (None, "custom"):
            name, description = as_text(tool.get("name")), as_text(tool.get("description"))
            yield ToolSpec(name, description, as_object(tool.get("input_schema")))


def _is_partial(body: Json) -> bool:
    """The provider holds the start of such a history, and perhaps all of it."""
    return bool(body.get("resumption")) or as_object(body.get("thread")).get("type") not in (None, "create")


def _open_ids(known: Known, messages: list[Json]) -> set[str]:
    found = set()
    for item in known.items:
        if item.kind == "result" or item.is_exempt:
            block = messages[item.at[0]]["content"][item.at[1]]  # neither can have been given as bare text
            if item.kind != "result":
                found.add(as_text(block.get("id")))
            elif block.get("status") == "running":
                found.add(item.call_id)
    return found


def _item(role: str, block: Json, at: tuple[int, int]) -> Item:
    kind, text = block.get("type"), as_text(block.get("text"))
    if kind == "tool_use":
        arguments = jsonio.dumps(block.get("input") or {}).decode()
        return Item("call", arguments, as_text(block.get("id")), as_text(block.get("name")), at=at)
    if kind == "tool_result":
        parts = content_parts(block.get("content"), f"messages[{at[0]}].content[{at[1]}].content")
        text = "\n".join(as_text(part["text"]) for part in parts if "text" in part)
        media = tuple(_address(part) for part in parts if "text" not in part)
        has_failed = block.get("is_error") is True or block.get("status") == "failed"
        return Item("result", text, as_text(block.get("tool_use_id")), "", has_failed, media, at)
    if kind in ("thinking", "redacted_thinking"):
        unsigned = kind == "thinking" and not block.get("signature")
        return Item("reasoning", as_text(block.get("thinking")), at=at, is_unsigned=unsigned)
    if role in ("assistant", "system"):
        return Item("assistant" if role == "assistant" else "system", text, at=at)
    return Item("user", text, at=at) if kind == "text" else Item("attachment", media=(_address(block),), at=at)


def _address(block: Json) -> str:
    source = as_object(block.get("source"))
    if source.get("type") == "base64":
        return f"data:{source.get('media_type')};base64,{source.get('data')}"
    return as_text(source.get("url")) or jsonio.dumps(source or block).decode()
