"""Requests and frames, of which only what is known by its place and shape stays as it is."""

import secrets
from collections.abc import Iterable, Mapping
from typing import Any

from reknit import jsonio
from reknit.jsonio import Json, as_text
from reknit.policy.compiled import Policy
from reknit.policy.facts import FIELD_PREFIX
from reknit.transcript.filler import Filler, JsonFiller, broken_unicode_in
from reknit.transcript.scrubbing.errors import ErrorMasker
from reknit.transcript.scrubbing.runs import masked_frame
from reknit.transcript.scrubbing.words import Words, public, steps_in, strings_in
from reknit.wire import sse
from reknit.wire.inputs import Frame

_FRAGMENTS = ("arguments", "partial_json")
_INDEXES = ("index", "output_index", "content_index", "summary_index")
_HOLD_TOOLS = ("function", "custom", "function_call", "tools")
_HOLD_ERRORS = ("", "response", "choices", "result")
_SAY_NOTHING = (b"", b"null", b"[]", b'""', sse.DONE)


class Masker:
    """`edited` are the paths in a request that the policy's edits name."""

    def __init__(self, policy: Policy, words: Words, edited: Iterable[str]) -> None:
        self.letter = "x"  # with which the output that is being masked begins
        self.spared: Mapping[int, str] = {}  # the characters of that output which a rule matched
        self._words, self._errors = words, ErrorMasker(policy, words)
        self._key = secrets.token_bytes(16)
        self._streams: dict[object, Filler] = {}  # for each text that comes in fragments
        self._read = steps_in(policy.members_read(FIELD_PREFIX))
        listed = (public()[kind] for kind in ("ids", "tags", "numbers", "free_form", "keys"))
        self._keys = self._read.union(steps_in(edited), policy.document.identity.ignored_fields, *listed)

    def start_message(self) -> None:
        """A Run's text is one stream for as long as the host takes it for one message."""
        self._streams.pop("text", None)

    def request(self, value: Any, key: str = "", *, by_model: bool = False) -> Any:
        if isinstance(value, list):
            return [self.request(member, "items" if key == "input" else key, by_model=by_model) for member in value]
        if isinstance(value, dict):
            by_model = by_model or value.get("role") == "assistant"
            masked: Json = {}
            for name, member in value.items():
                masked |= self._by_place(value, key, name) or {name: self.request(member, name, by_model=by_model)}
            return masked
        if not isinstance(value, str):
            return self._scalar(value, key)
        if key == "arguments" and value.strip():
            parsed = jsonio.object_in(value)
            return JsonFiller(self._key)(value) if parsed is None else jsonio.dumps(self.opaque(parsed)).decode()
        if by_model and value.strip():
            return Filler(self._key)(value)
        return self._words.said(value, *([FIELD_PREFIX] if key in self._read else ["part.text", "result.text"]))

    def frame(self, frame: Frame, *, failing: bool) -> bytes:
        if frame.kind == "connect":
            return masked_frame(frame.data, self._words, self._errors, self._stream, self.opaque)
        if frame.kind == "sse":
            return self._event(frame)
        document = None if failing else jsonio.object_in(frame.data, finite=False)
        if document is not None:
            return jsonio.dumps(self._document(document, frame.attempt))
        return self._errors.body(frame.data) if failing else b"<x>" if frame.data.lstrip()[:1] == b"<" else b"x"

    def opaque(self, value: Any) -> Any:
        """Only its type stays, whether it is empty, and which others it equals."""
        if not value or value is True:
            return value
        if isinstance(value, str):
            return self._words.said(value)
        text = jsonio.canonical(jsonio.dumps(value).decode())
        mark = self._words.said(text) + broken_unicode_in("".join(strings_in(value)))
        return {"field": mark} if isinstance(value, dict) else [mark] if isinstance(value, list) else 1

    def _event(self, frame: Frame) -> bytes:
        name, payload = sse.fields(frame.data)
        name, text = name if name == "keep-alive" else self._words.tag(name), (payload or b"").strip()
        if (document := jsonio.object_in(text, finite=False)) is not None:
            is_error = name == "error" and "choices" not in document
            masked = self._errors.value(document) if is_error else self._document(document, frame.attempt)
            return sse.encode(masked, name).rstrip(b"\n")
        if not text or text.startswith(b":"):
            return b": x"
        if name == "error":
            text = self._words.sentence(" ".join(text.decode(errors="replace").split())).encode()
        elif text not in _SAY_NOTHING:
            text = b"{" if text.startswith(b"{") else b"x"
        return (b"event: %s\n" % name.encode() if name else b"") + b"data: " + text

    def _document(self, document: Json, attempt: int) -> Any:
        is_bare_error = document.get("error") and not document.keys() & {"type", "choices", "output"}
        if is_bare_error or document.get("type") in ("error", "response.error"):
            return self._errors.value(document)
        return self._output(document, "", attempt)

    def _output(self, value: Any, key: str, stream: object, *, is_fragment: bool = False) -> Any:
        is_fragment = is_fragment or key == "delta"
        if isinstance(value, list):
            members = [] if key == "logprobs" else value
            return [self._output(member, key, stream, is_fragment=is_fragment) for member in members]
        if isinstance(value, dict):
            return self._output_object(value, key, stream, is_fragment=is_fragment)
        if not isinstance(value, str):
            return self._scalar(value, key)
        filler = JsonFiller(self._key) if key in _FRAGMENTS else Filler(self._key, self.letter, self.spared)
        return (self._streams.setdefault((stream, key), filler) if is_fragment else filler)(value)

    def _output_object(self, value: Json, key: str, stream: object, *, is_fragment: bool) -> Json:
        stream = (stream, *(str(value.get(name)) for name in _INDEXES))
        if value.get("id") and key == "tool_calls":  # a new call at an index that was used before
            self._streams.pop(((stream, *["None"] * len(_INDEXES)), "arguments"), None)
        masked: Json = {}
        for name, member in value.items():
            if name == "error":
                masked[name] = self._errors.value(member) if key in _HOLD_ERRORS else self.opaque(member)
            elif name == "delta" and as_text(value.get("type")).endswith("arguments.delta"):
                masked[name] = self._output(member, "arguments", stream, is_fragment=True)
            else:
                placed = self._by_place(value, key, name)
                masked |= placed or {name: self._output(member, name, stream, is_fragment=is_fragment)}
        return masked

    def _by_place(self, holder: Json, key: str, name: str) -> Json:
        """The member, if its place settles what becomes of it. `key` is that of its holder."""
        words, value = self._words, holder[name]
        if name not in self._keys:
            return {words.alias(name, "field"): self.opaque(value)}
        if name in public()["free_form"] and name not in self._read and key and not isinstance(value, str):
            return {name: self.opaque(value)}
        if not isinstance(value, str):
            return {name: self.opaque(value)} if name == "metadata" and name not in self._read else {}
        if name in public()["ids"]:
            return {name: words.id(value)}
        if name in public()["tags"] or (key, name) == ("incomplete_details", "reason"):
            return {name: words.tag(value, "activity.name", "finish.raw", *[FIELD_PREFIX] * (name in self._read))}
        if name == "model":
            return {name: words.name(value, "model")}
        is_tool = key in _HOLD_TOOLS or as_text(holder.get("type")).endswith(("_call", "tool_use"))
        is_its_name = is_tool and name in ("name", "namespace")
        return {name: words.name(value, "tool.name", "activity.name")} if is_its_name else {}

    def _scalar(self, value: Any, key: str) -> Any:
        return value if key in public()["numbers"] or key in self._read else self.opaque(value)

    def _stream(self, name: str) -> Filler:
        return self._streams.setdefault(name, Filler(self._key))
