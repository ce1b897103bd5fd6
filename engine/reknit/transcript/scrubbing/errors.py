"""An upstream's errors, which rules match on and which may echo the request."""

import base64
from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError

from reknit import jsonio
from reknit.jsonio import Json, as_object, as_text
from reknit.policy.compiled import Policy
from reknit.policy.facts import ERROR_BODY_PREFIX
from reknit.transcript.scrubbing.words import Words, public, steps_in, strings_in
from reknit.wire.cursor import agent_pb2 as pb

_DETAILS, _RETRY = "aiserver.v1.ErrorDetails", "google.rpc.RetryInfo"


class ErrorMasker:
    def __init__(self, policy: Policy, words: Words) -> None:
        self._words = words
        waits = [wait for reading in words.readings for wait in reading.waits.values()]
        parts = [place for reading in words.readings for _, places in reading.errors for place in places]
        self._waits = {wait.at.rpartition(".")[2] for wait in waits if not wait.pattern} | {"providerStatusCode"}
        self._echoes = {name for reading in words.readings for name in reading.echoes}
        read = [*parts, *policy.members_read(ERROR_BODY_PREFIX), *(at for w in waits for at in (w.at, *w.only_if))]
        self._keys = steps_in(read).union(*(public()[f"error_{kind}"] for kind in ("sentences", "names", "keys")))

    def body(self, data: bytes) -> bytes:
        try:
            document = jsonio.loads(data, finite=False)
        except ValueError:
            text = data.decode(errors="replace").lstrip("\ufeff").strip()
            return b"<x>" if text.startswith("<") else self._words.sentence(text).encode()
        return jsonio.dumps(self.value(document))

    def value(self, value: Any, key: str = "error") -> Any:
        if isinstance(value, list):
            return [self.value(member, key) for member in value]
        if isinstance(value, dict):
            if kind := next((each for each in (_DETAILS, _RETRY) if as_text(value.get("type")).endswith(each)), None):
                return {
                    "type": kind,
                    "value": self._packed(kind, value),
                    "debug": self.value(as_object(value.get("debug"))),
                }
            return dict(self._member(name, member) for name, member in value.items())
        if not isinstance(value, str):
            return value if key in self._waits or key in public()["error_names"] or _is_small(value) else 1
        if key in self._waits:
            return self._words.setting(value, "error.")
        if key in public()["error_names"]:
            return self._words.error_name(value)
        is_sentence = key in public()["error_sentences"]
        return self._words.sentence(value) if is_sentence else self._words.error_part(value)

    def _member(self, name: str, value: Any) -> tuple[str, Any]:
        if name in self._echoes:
            return name, "…" if value else None
        if name in self._keys:
            return name, self.value(value, name)
        needed = [text for text in map(self._words.error_part, self._texts(value)) if text.strip("…")]
        return self._words.alias(name, "field"), needed or ("…" if value else None)

    def _texts(self, value: Any) -> list[str]:
        if isinstance(value, dict):
            return self._texts([member for name, member in value.items() if name not in self._echoes])
        if isinstance(value, list):
            return [text for member in value for text in self._texts(member)]
        return list(strings_in(value))

    def _packed(self, kind: str, detail: Json) -> str:
        """Cursor's details are protobuf in base64."""
        message = pb.ErrorDetails() if kind == _DETAILS else pb.RetryInfo()
        with suppress(ValueError, DecodeError):
            message.ParseFromString(base64.urlsafe_b64decode(as_text(detail.get("value")) + "=="))
            message.DiscardUnknownFields()
            if isinstance(message, pb.ErrorDetails):
                inner = message.details
                inner.title, inner.detail = map(self._words.sentence, (inner.title, inner.detail))
            return base64.b64encode(message.SerializeToString()).decode()
        return "/w=="  # as undecodable as it was


def _is_small(value: float | None) -> bool:
    return value is None or abs(value) < 1000
