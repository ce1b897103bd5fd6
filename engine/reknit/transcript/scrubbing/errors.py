"""An upstream's errors, which rules match on and which may echo the request."""

import base64
from typing import Any

from google.protobuf.message import DecodeError

from reknit.basics import jsonio
from reknit.basics.json_paths import steps_in, strings_in
from reknit.basics.jsonio import Json, as_object, as_text
from reknit.policy.compiled import Policy
from reknit.policy.facts import ERROR_BODY_PREFIX
from reknit.transcript.scrubbing.public import PUBLIC
from reknit.transcript.scrubbing.words import GAP, Words
from reknit.wire.cursor import agent_pb2 as pb

_DETAILS, _RETRY = "aiserver.v1.ErrorDetails", "google.rpc.RetryInfo"
_UNDECODABLE = "/w=="
_LARGEST_CODE = 99_999


class ErrorMasker:
    def __init__(self, policy: Policy, words: Words) -> None:
        self._words = words
        self._echo_keys: set[str] = set()
        self._wait_keys = {"providerStatusCode"}
        self._known_keys = {*PUBLIC.error_sentences, *PUBLIC.error_names, *PUBLIC.other_error_keys}
        self._known_keys.update(steps_in(*policy.members_read(ERROR_BODY_PREFIX)))
        for reading in policy.readings():
            self._echo_keys.update(reading.echoes)
            for _, places in reading.errors:
                self._known_keys.update(steps_in(*places))
            for wait in reading.waits.values():
                self._known_keys.update(steps_in(wait.at, *wait.only_if))
                if not wait.pattern:
                    self._wait_keys.add(wait.at.rpartition(".")[2])

    def body(self, data: bytes) -> bytes:
        try:
            document = jsonio.loads(data, finite=False)
        except ValueError:
            text = data.decode(errors="replace").lstrip("\ufeff").strip()
            return b"<x>" if text.startswith("<") else self._words.error_message(text).encode()
        return jsonio.dumps(self.value(document))

    def value(self, value: Any, key: str = "error") -> Any:
        if isinstance(value, list):
            return [self.value(member, key) for member in value]
        if isinstance(value, dict):
            return self._object(value)
        if isinstance(value, str):
            return self._text(value, key)
        return value if value is None or key in self._wait_keys or abs(value) <= _LARGEST_CODE else 1

    def _object(self, holder: Json) -> Json:
        for kind in (_DETAILS, _RETRY):
            if as_text(holder.get("type")).endswith(kind):
                debug = self._object(as_object(holder.get("debug")))
                return {"type": kind, "value": self._packed(kind, as_text(holder.get("value"))), "debug": debug}
        return dict(self._member(name, member) for name, member in holder.items())

    def _member(self, name: str, value: Any) -> tuple[str, Any]:
        gone = GAP if value else None
        if name in self._echo_keys:
            return name, gone
        if name in self._known_keys:
            return name, self.value(value, name)
        # Rules search all of an error's text, whatever its keys.
        parts = map(self._words.error_part, strings_in(value, keys=False, but_under=self._echo_keys))
        return self._words.alias(name, "field"), [part for part in parts if part.strip(GAP)] or gone

    def _text(self, text: str, key: str) -> str:
        if key in self._wait_keys:
            return self._words.setting(text, "error.")
        if key in PUBLIC.error_names:
            return self._words.error_name(text)
        return self._words.error_message(text) if key in PUBLIC.error_sentences else self._words.error_part(text)

    def _packed(self, kind: str, packed: str) -> str:
        """Cursor's details are protobuf in base64."""
        message = pb.ErrorDetails() if kind == _DETAILS else pb.RetryInfo()
        try:
            message.ParseFromString(base64.urlsafe_b64decode(packed + "=="))
        except (ValueError, DecodeError):
            return _UNDECODABLE
        message.DiscardUnknownFields()
        if isinstance(message, pb.ErrorDetails):
            message.details.title = self._words.error_message(message.details.title)
            message.details.detail = self._words.error_message(message.details.detail)
        return base64.b64encode(message.SerializeToString()).decode()
