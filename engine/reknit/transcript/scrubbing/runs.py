"""The frames of a Cursor Run."""

import hashlib

from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from reknit.basics import jsonio
from reknit.transcript.filler import Filler
from reknit.transcript.scrubbing.errors import ErrorMasker
from reknit.transcript.scrubbing.members import opaque
from reknit.transcript.scrubbing.words import Words
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor.calls import portable_id
from reknit.wire.cursor.run import COMPRESSED, unpack
from reknit.wire.cursor.values import arguments_json, to_value

_UNDECODABLE = b"\0\xff"
_LENGTH_DELIMITED = 2  # protobuf's wire type for bytes


class RunMasker:
    def __init__(self, words: Words, errors: ErrorMasker) -> None:
        self._words, self._errors = words, errors
        self._fillers: dict[str | None, Filler] = {}  # for each kind of update

    def start_message(self) -> None:
        """A Run's text is one stream for as long as the host takes it for one message."""
        self._fillers.pop("text", None)

    def frame(self, data: bytes) -> bytes:
        try:
            payload, message = unpack(data)
            masked = self._errors.body(payload) if message is None else self._message(message)
        except (DecodeError, ValueError):
            return _UNDECODABLE
        return bytes([data[0] & ~COMPRESSED]) + masked

    def _message(self, message: pb.ServerMessage) -> bytes:
        update = message.update.WhichOneof("update")
        return self._masked(message, self._fillers.setdefault(update, Filler(self._words.filler_key)))

    def _masked(self, message: Message, filler: Filler) -> bytes:
        """Numbers stay, since they only count tokens and pair requests with their answers."""
        masked = type(message)()
        for field, value in message.ListFields():
            if isinstance(value, Message):
                masked.MergeFromString(_field(field.number, self._masked(value, filler)))
            elif isinstance(value, str):
                setattr(masked, field.name, self._text(field.name, value, filler))
            elif isinstance(value, bytes):
                is_checkpoint = field.name == "checkpoint"
                setattr(masked, field.name, masked_checkpoint(value, self._words) if is_checkpoint else b"")
            elif isinstance(value, int):
                setattr(masked, field.name, value)
        if isinstance(message, pb.ToolArguments):
            masked.MergeFrom(self._arguments(message))
        return masked.SerializeToString() + _emptied(UnknownFieldSet(message))

    def _arguments(self, call: pb.ToolArguments) -> pb.ToolArguments:
        """They must still equal those in the host's history."""
        masked = opaque(jsonio.object_in(arguments_json(call)), self._words) or {}
        return pb.ToolArguments(entries=[call.Entry(key=key, value=to_value(each)) for key, each in masked.items()])

    def _text(self, field: str, text: str, filler: Filler) -> str:
        if field in ("call_id", "exec_id", "injection_id"):
            return self._words.id(portable_id(text))
        if field in ("name", "tool_name", "provider"):
            return self._words.tool(text)
        return filler(text)


def masked_checkpoint(data: bytes, words: Words) -> bytes:
    return words.alias(hashlib.sha256(data).hexdigest(), "checkpoint").encode()


def _emptied(unknown: UnknownFieldSet) -> bytes:
    """A message or a tool that we have no name for is known by its field's number."""
    return b"".join(_field(unknown[at].field_number, b"") for at in range(len(unknown)))


def _field(number: int, data: bytes) -> bytes:
    return _varint(number << 3 | _LENGTH_DELIMITED) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    rest, low_bits = divmod(number, 128)
    return bytes([low_bits | 128]) + _varint(rest) if rest else bytes([low_bits])
