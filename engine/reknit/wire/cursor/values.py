"""JSON values, text and images in their protobuf forms."""

import base64
import math
import re
import sys
from typing import Any

from reknit.basics import jsonio
from reknit.core.interface.events import Item
from reknit.policy.settings import Wording, fill
from reknit.wire.cursor import agent_pb2 as pb

_EXACT_INTEGERS = 1 << 53
_LARGEST = sys.float_info.max


def clean(text: str) -> str:
    """Protobuf strings cannot hold the lone surrogates that JSON can."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def to_value(given: Any) -> bytes:
    value = pb.Value()
    _fill(value, given)
    return value.SerializeToString()


def from_value(value: pb.Value) -> Any:
    kind = value.WhichOneof("kind")
    if kind == "object":
        return {field.key: from_value(field.value) for field in value.object.fields}
    if kind == "list":
        return [from_value(member) for member in value.list.values]
    if kind == "number":
        # Every number travels as a double, and hosts refuse 30.0 where they expect an integer.
        if value.number.is_integer() and abs(value.number) <= _EXACT_INTEGERS:
            return int(value.number)
        return value.number if math.isfinite(value.number) else None
    return getattr(value, kind) if kind in ("text", "flag") else None


def arguments_json(arguments: pb.ToolArguments) -> str:
    return jsonio.dumps(
        {entry.key: from_value(pb.Value.FromString(entry.value)) for entry in arguments.entries}
    ).decode()


def tool_arguments(call_id: str, name: str, provider: str, arguments: str) -> pb.ToolArguments:
    given = jsonio.object_in(arguments)
    if given is None:
        given = {"input": arguments} if arguments else {}
    entries = [pb.ToolArguments.Entry(key=clean(key), value=to_value(value)) for key, value in given.items()]
    return pb.ToolArguments(
        name=clean(name), tool_name=clean(name), call_id=clean(call_id), provider=provider, entries=entries
    )


def image_in(address: str) -> tuple[str, bytes] | None:
    """The media type and bytes of an image given as a data URL."""
    found = re.match(r"data:(image/[\w.+-]+);base64,", address)
    try:
        return (found[1], base64.b64decode(address[found.end() :])) if found else None
    except ValueError:
        return None


def mention(address: str, wording: Wording) -> str:
    """Tells the model of an attachment that cannot be sent, so that it does not vanish without a word."""
    return fill(wording.linked_attachment, url=address) if address.startswith("http") else wording.lost_attachment


def tool_result(result: Item, wording: Wording, notes: tuple[str, ...] = ()) -> pb.ToolResult:
    content = pb.ToolResult.Content
    parts = [content(text=pb.Text(text=clean("\n\n".join([result.text, *notes]))))]
    for address in result.media:
        if image := image_in(address):
            parts.append(content(image=pb.ToolResult.Image(mime_type=image[0], data=image[1])))
        else:
            parts.append(content(text=pb.Text(text=clean(mention(address, wording)))))
    return pb.ToolResult(success=pb.ToolResult.Success(content=parts, is_error=result.is_error))


def _fill(value: pb.Value, given: Any) -> None:
    if isinstance(given, dict):
        value.object.SetInParent()
        for key, member in given.items():
            _fill(value.object.fields.add(key=clean(key)).value, member)
    elif isinstance(given, list):
        value.list.SetInParent()
        for member in given:
            _fill(value.list.values.add(), member)
    elif isinstance(given, str):
        value.text = clean(given)
    elif isinstance(given, bool):
        value.flag = given
    elif given is None:
        value.null = 0
    else:
        value.number = max(-_LARGEST, min(given, _LARGEST))  # JSON's integers have no limit
