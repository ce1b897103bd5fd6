"""Reading a Messages request."""

from collections.abc import Iterator
from itertools import chain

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
    open_ids = set[str]()  # of calls that may get results which the pairing rules know nothing of
    for item in chain(known.items, _items(messages, known.entries)):
        if item.kind == "result" or item.is_exempt:
            content = messages[item.at[0]]["content"]  # neither can have been given as bare text
            block = content if isinstance(content, dict) else content[item.at[1]]
            if item.kind == "result":
                item.is_exempt = item.is_exempt or is_partial or item.call_id in open_ids or not item.call_id
            if item.kind != "result" or block.get("status") == "running":
                open_ids.add(item.call_id or as_text(block.get("id")))
        yield item


def tools(body: Json) -> Iterator[ToolSpec]:
    for tool in as_objects(body.get("tools")):
        if tool.get("type") in (None, "custom"):
            name, description = as_text(tool.get("name")), as_text(tool.get("description"))
            yield ToolSpec(name, description, as_object(tool.get("input_schema")))


def _is_partial(body: Json) -> bool:
    """The provider holds the start of such a history, and perhaps all of it."""
    return bool(body.get("resumption")) or as_object(body.get("thread")).get("type") not in (None, "create")


def _items(messages: list[Json], start: int) -> Iterator[Item]:
    for index, message in enumerate(messages[start:], start):
        role, content = message.get("role"), message.get("content")
        if not isinstance(role, str):
            raise BadRequestError(f"`messages[{index}].role` is missing")
        for number, block in enumerate(content_parts(content, f"messages[{index}].content")):
            item = _item(role, block, (index, number))
            if item.kind in ("call", "result"):
                item.is_exempt = block is content  # no edit can reach a block that is in no list
            elif item.kind != "reasoning":
                item.is_exempt = block.get("type") not in _PLAIN_BLOCKS
            yield item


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
