"""An upstream's frames."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_text
from reknit.transcript.filler import Filler, JsonFiller
from reknit.transcript.scrubbing.errors import ErrorMasker
from reknit.transcript.scrubbing.members import MemberMasker, opaque
from reknit.transcript.scrubbing.runs import RunMasker
from reknit.transcript.scrubbing.words import Words
from reknit.wire import sse
from reknit.wire.inputs import Frame

_JSON_TEXTS = ("arguments", "partial_json")
_INDEXES = ("index", "output_index", "content_index", "summary_index", "thought")  # each sets a text apart
_HOLD_ERRORS = ("", "response", "choices", "result")  # elsewhere, an `error` is a tool's
_SAY_NOTHING = (b"", b"null", b"[]", b'""', sse.DONE)


class _Place(NamedTuple):
    """Where a value is in a frame."""

    key: str = ""
    indexes: tuple[str, ...] = ()  # of the choice, block or call that it is a part of
    is_fragment: bool = False  # of a text that later frames go on with


class FrameMasker:
    def __init__(self, words: Words, members: MemberMasker, errors: ErrorMasker) -> None:
        self.runs = RunMasker(words, errors)
        self._words, self._members, self._errors = words, members, errors
        self._fillers: dict[tuple[str, ...], dict[str, Filler]] = {}  # by indexes, and then by key
        self._call_ids: dict[tuple[str, ...], str] = {}  # of the last call at those indexes
        self._letter = "x"
        self._spared: Mapping[int, str] = {}

    def start_attempt(self, letter: str, spared: Mapping[int, str]) -> None:
        """Its output will begin with `letter`, and keep the characters in `spared`."""
        self._fillers, self._letter, self._spared = {}, letter, spared

    def frame(self, frame: Frame, *, is_refusal: bool) -> Frame:
        if frame.kind == "connect":
            return Frame(frame.attempt, frame.kind, self.runs.frame(frame.data))
        if frame.kind in ("body", "sdk"):
            data = self._errors.body(frame.data) if is_refusal else self._body(frame.data)
            return Frame(frame.attempt, frame.kind, data)
        return Frame(frame.attempt, "sse", self._event(frame.data))

    def _body(self, data: bytes) -> bytes:
        document = jsonio.object_in(data, finite=False)
        if document is None:
            return b"<x>" if data.lstrip().startswith(b"<") else b"x"
        return jsonio.dumps(self._document(document))

    def _event(self, data: bytes) -> bytes:
        name, payload = sse.fields(data)
        name, text = self._words.tag(name), (payload or b"").strip()
        if (document := jsonio.object_in(text, finite=False)) is not None:
            return sse.encode(self._document(document, name), name).rstrip(b"\n")
        if not text or text.startswith(b":"):
            return b": x"
        if name == "error":
            text = self._words.error_message(" ".join(text.decode(errors="replace").split())).encode()
        elif text not in _SAY_NOTHING:
            text = b"{" if text.startswith(b"{") else b"x"
        return (b"event: %s\n" % name.encode() if name else b"") + b"data: " + text

    def _document(self, document: Json, event_name: str = "") -> Any:
        return self._errors.value(document) if _is_error(document, event_name) else self._value(document, _Place())

    def _value(self, value: Any, place: _Place) -> Any:
        if isinstance(value, list):
            return [] if place.key == "logprobs" else [self._value(member, place) for member in value]
        if isinstance(value, dict):
            return self._object(value, place)
        if isinstance(value, str):
            return self._filler(place)(value)
        return self._members.scalar(value, place.key)

    def _object(self, holder: Json, place: _Place) -> Json:
        indexes = (f"{name} {holder[name]}" for name in _INDEXES if holder.get(name) is not None)
        place = place._replace(indexes=(*place.indexes, *indexes))
        if place.key == "tool_calls":
            self._follow_call(holder, place)
        masked: Json = {}
        for name, member in holder.items():
            if name == "error":
                masked[name] = self._errors.value(member) if place.key in _HOLD_ERRORS else opaque(member, self._words)
            elif name == "delta" and as_text(holder.get("type")).endswith("arguments.delta"):
                masked[name] = self._value(member, _Place("arguments", place.indexes, is_fragment=True))
            elif placed := self._members.by_place(holder, place.key, name):
                masked |= placed
            else:
                is_fragment = place.is_fragment or name in self._members.public.holds_fragments
                masked[name] = self._value(member, _Place(name, place.indexes, is_fragment))
        return masked

    def _follow_call(self, call: Json, place: _Place) -> None:
        """Some providers give every call the same index, and some repeat the id in each fragment of one."""
        call_id, is_named = as_text(call.get("id")), as_object(call.get("function")).get("name")
        if call_id and is_named and call_id != self._call_ids.get(place.indexes):
            self._call_ids[place.indexes] = call_id
            self._fillers.get(place.indexes, {}).pop("arguments", None)

    def _filler(self, place: _Place) -> Filler:
        is_json, secret = place.key in _JSON_TEXTS, self._words.filler_key
        fresh = JsonFiller(secret) if is_json else Filler(secret, self._letter, self._spared)
        return self._fillers.setdefault(place.indexes, {}).setdefault(place.key, fresh) if place.is_fragment else fresh


def _is_error(document: Json, event_name: str) -> bool:
    """As opposed to output, which may have an error in it."""
    return (
        document.get("type") in ("error", "response.error")
        or (event_name == "error" and "choices" not in document)
        or (bool(document.get("error")) and document.keys().isdisjoint(["type", "choices", "output"]))
    )
