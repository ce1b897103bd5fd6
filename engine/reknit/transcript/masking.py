"""Replaces what people and models wrote with filler that the engine reads in the same way."""

import hashlib
import re
import secrets
import zlib
from typing import Any

import re2
from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from reknit import jsonio
from reknit.policy.compiled import Policy
from reknit.transcript.filler import Filler, JsonFiller, broken_unicode_in
from reknit.wire import sse
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor.run import COMPRESSED, LAST, unpack

# Only these keep their text. Anything that a provider adds later is masked until it is listed here.
_STRUCTURE = frozenset(
    {"type", "role", "object", "model", "status", "finish_reason", "stop_reason", "reason", "name", "namespace"}
    | {"id", "call_id", "tool_call_id", "tool_use_id", "item_id", "previous_response_id", "execution", "callId"}
    | {"tool_name", "provider", "exec_id", "injection_id"}
)
_FRAGMENTS = ("arguments", "partial_json")
_FREE_FORM = ("input", "args", "arguments", "action", "operation", "parameters", "input_schema", "metadata", "value")
_TAGGED = re.compile(r"(?s)(<(system-[a-z]+)>).*?(</\2>)")
_INDEXES = ("index", "output_index", "content_index", "summary_index")


class Masker:
    def __init__(self, policy: Policy) -> None:
        self._numbers: dict[str, int] = {}
        self.letter = "x"  # with which the output that is being masked begins
        self._key = secrets.token_bytes(16)
        self._streams: dict[object, Filler] = {}  # for each text that comes in fragments
        rules = [*policy.tree.rules("identity.parts"), *policy.tree.rules("identity.stopped")]
        self._cues = [cue for rule in rules for cue in _cues(rule.plain().get("when"))]

    def start_message(self) -> None:
        """A Run's text is one stream for as long as the host takes it for one message."""
        self._streams.pop("text", None)

    def request(self, value: Any, key: str = "", *, by_model: bool = False) -> Any:
        if isinstance(value, dict):
            if key in _FREE_FORM:
                return self._free_form(value)
            by_model = by_model or value.get("role") == "assistant"
            return {name: self.request(member, name, by_model=by_model) for name, member in value.items()}
        if isinstance(value, list):
            return [self.request(member, "" if key == "input" else key, by_model=by_model) for member in value]
        if not isinstance(value, str) or key in _STRUCTURE or not value.strip():
            return value
        if key == "arguments":
            return JsonFiller(self._key)(value)
        return Filler(self._key)(value) if by_model else self._said(value)

    def frame(self, attempt: int, kind: str, data: bytes, *, failing: bool) -> bytes:
        if kind == "connect":
            return self._connect(data)
        name, payload = sse.fields(data) if kind == "sse" else ("", data)
        document = jsonio.object_in(payload or b"")
        if failing or (payload or b"").strip() == sse.DONE:
            return data
        if document is not None:
            masked = self._output(document, "", attempt)
            return sse.encode(masked, name).rstrip(b"\n") if kind == "sse" else jsonio.dumps(masked)
        if kind != "sse":
            return b"<x>" if data.lstrip().startswith(b"<") else b"x"
        return b": x" if not (payload or b"").strip() else b"event: %s\ndata: x" % name.encode(errors="replace")

    def _said(self, text: str) -> str:
        """Equal texts stay equal, and the words by which the policy knows a notice or a stop are kept."""
        filler = f"[text {self._numbers.setdefault(text, len(self._numbers) + 1)}]{broken_unicode_in(text)}"
        for cue in self._cues:
            if found := cue.search(text.encode(errors="replace").decode()):
                return _TAGGED.sub(rf"\1{filler}\3", found[0])
        return filler

    def _free_form(self, value: Any) -> Any:
        return JsonFiller(self._key).value(value)

    def _output(self, value: Any, key: str, stream: object, *, is_fragment: bool = False) -> Any:
        if key == "error":
            return value
        is_fragment = is_fragment or key == "delta"
        if isinstance(value, list):
            members = [] if "logprobs" in key else value
            return [self._output(member, key, stream, is_fragment=is_fragment) for member in members]
        if isinstance(value, dict):
            if key in _FREE_FORM:
                return self._free_form(value)
            kind = str(value.get("type"))
            if kind in ("error", "response.error"):
                return value
            stream = (stream, *(str(value.get(name)) for name in _INDEXES))
            if value.get("id") and key == "tool_calls":  # a new call at an index that was used before
                self._streams.pop(((stream, *["None"] * len(_INDEXES)), "arguments"), None)
            names: dict[str, str] = {"delta": "arguments"} if kind.endswith("arguments.delta") else {}
            return {
                name: self._output(member, names.get(name) or name, stream, is_fragment=is_fragment or name in names)
                for name, member in value.items()
            }
        if not isinstance(value, str) or key in _STRUCTURE:
            return value
        filler = JsonFiller(self._key) if key in _FRAGMENTS else Filler(self._key, self.letter)
        return (self._streams.setdefault((stream, key), filler) if is_fragment else filler)(value)

    def _connect(self, data: bytes) -> bytes:
        try:
            payload = unpack(data)
            flags = bytes([data[0] & ~COMPRESSED])
            return flags + (payload if data[0] & LAST else self._run_message(pb.ServerMessage.FromString(payload)))
        except (DecodeError, ValueError, IndexError, zlib.error):
            return b"\0\xff"  # as undecodable as it was

    def _run_message(self, message: pb.ServerMessage) -> bytes:
        stream = message.update.WhichOneof("update") or ""
        return _masked_message(message, self._streams.setdefault(stream, Filler(self._key)))


def masked_checkpoint(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:8]


def _masked_message(message: Message, filler: Filler) -> bytes:
    unknown = b""
    if isinstance(message, pb.ServerMessage) and message.HasField("update") and not message.update.WhichOneof("update"):
        fields = _empty_unknown_fields(message.update)
        return b"\x0a" + bytes([len(fields)]) + fields
    if isinstance(message, pb.ServerMessage) and not message.WhichOneof("message"):
        unknown = _empty_unknown_fields(message)
    _mask_fields(message, filler)
    message.DiscardUnknownFields()
    return message.SerializeToString() + unknown


def _mask_fields(message: Message, filler: Filler) -> None:
    if isinstance(message, pb.ToolCall) and not message.WhichOneof("tool") and len(UnknownFieldSet(message)):
        message.shell = b""  # a native tool that we have no name for must stay native
    for field, value in message.ListFields():
        if isinstance(value, Message):
            _mask_fields(value, filler)
        elif field.name == "checkpoint":
            setattr(message, field.name, masked_checkpoint(value))
        elif isinstance(value, bytes):
            setattr(message, field.name, b"")
        elif isinstance(value, str) and field.name not in _STRUCTURE:
            setattr(message, field.name, filler(value))
        elif field.message_type:
            for member in value:
                _mask_fields(member, filler)


def _empty_unknown_fields(message: Message) -> bytes:
    unknown = UnknownFieldSet(message)
    if not len(unknown):
        return b""
    # A field's tag is a varint, and the generated code can write one for us.
    return pb.Update.TurnEnded(input_tokens=unknown[0].field_number << 3 | 2).SerializeToString()[1:] + b"\0"


def _cues(when: Any) -> list[Any]:
    if isinstance(when, list):
        return [cue for member in when for cue in _cues(member)]
    if isinstance(when, str):
        return [re2.compile(f"^{re2.escape(when)}$")]
    if not isinstance(when, dict):
        return []
    own = [re2.compile(when["pattern"])] if "pattern" in when else []
    own += [re2.compile(re2.escape(max(re.split(r"[*?]", when["glob"]), key=len)))] if "glob" in when else []
    return own + _cues([member for name, member in when.items() if name not in ("pattern", "glob", "not")])
