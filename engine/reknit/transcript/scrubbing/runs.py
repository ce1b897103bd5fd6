"""The frames of a Cursor Run."""

import hashlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from reknit import jsonio
from reknit.transcript.filler import Filler
from reknit.transcript.scrubbing.errors import ErrorMasker
from reknit.transcript.scrubbing.words import Words
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor.calls import portable_id
from reknit.wire.cursor.run import COMPRESSED, LAST, unpack
from reknit.wire.cursor.values import arguments_json, to_value


def masked_frame(
    data: bytes, words: Words, errors: ErrorMasker, stream: Callable[[str], Filler], opaque: Callable[[Any], Any]
) -> bytes:
    try:
        payload, flags = unpack(data), bytes([data[0] & ~COMPRESSED])
        if data[0] & LAST:
            return flags + errors.body(payload)
        message = pb.ServerMessage.FromString(payload)
        return flags + _Fields(words, stream(message.update.WhichOneof("update") or ""), opaque).masked(message)
    except (DecodeError, ValueError, IndexError, zlib.error):
        return b"\0\xff"  # as undecodable as it was


def masked_checkpoint(data: bytes, words: Words) -> bytes:
    return words.alias(hashlib.sha256(data).hexdigest(), "checkpoint").encode()


@dataclass
class _Fields:
    words: Words
    filler: Filler
    opaque: Callable[[Any], Any]

    def masked(self, message: pb.ServerMessage) -> bytes:
        if message.HasField("update") and not message.update.WhichOneof("update"):
            fields = _empty_unknown_fields(message.update)
            return b"\x0a" + bytes([len(fields)]) + fields
        unknown = b"" if message.WhichOneof("message") else _empty_unknown_fields(message)
        self._mask(message)
        message.DiscardUnknownFields()
        return message.SerializeToString() + unknown

    def _mask(self, message: Message) -> None:
        if isinstance(message, pb.ToolCall) and not message.WhichOneof("tool") and len(UnknownFieldSet(message)):
            message.shell = b""  # a native tool that we have no name for must stay native
        for field, value in message.ListFields():
            if isinstance(value, Message):
                self._mask(value)
            elif isinstance(value, bytes):
                setattr(
                    message, field.name, masked_checkpoint(value, self.words) if field.name == "checkpoint" else b""
                )
            elif isinstance(value, str):
                setattr(message, field.name, self._text(field.name, value))
            elif isinstance(message, pb.ToolArguments):  # its entries, which must equal those in the host's history
                masked = self.opaque(jsonio.object_in(arguments_json(message))) or {}
                del message.entries[:]
                message.entries.extend(message.Entry(key=key, value=to_value(each)) for key, each in masked.items())
            elif field.message_type:
                for member in value:
                    self._mask(member)

    def _text(self, field: str, text: str) -> str:
        if field in ("call_id", "exec_id", "injection_id"):
            return self.words.id(portable_id(text))
        if field in ("name", "tool_name", "provider"):
            return self.words.name(text, "tool.name", "activity.name")
        return self.filler(text)


def _empty_unknown_fields(message: Message) -> bytes:
    unknown = UnknownFieldSet(message)
    if not len(unknown):
        return b""
    # A field's tag is a varint, and the generated code can write one for us.
    return pb.Update.TurnEnded(input_tokens=unknown[0].field_number << 3 | 2).SerializeToString()[1:] + b"\0"
