"""A host's requests."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from reknit.basics import jsonio
from reknit.basics.json_paths import strings_in
from reknit.basics.jsonio import Json
from reknit.policy.compiled import Policy
from reknit.policy.facts import FIELD_PREFIX, HEADER_PREFIX
from reknit.transcript.filler import Filler, JsonFiller
from reknit.transcript.scrubbing.members import MemberMasker, opaque
from reknit.transcript.scrubbing.words import Words
from reknit.wire.editing.schemas import spelt_out
from reknit.wire.inputs import HostRequest

_SEED = re.compile(r"[0-9a-f]{1,32}")
_SCHEMAS, _SPOKEN = ("parameters", "input_schema"), ("content", "text", "output", "system", "instructions", "input")
_TEXT_FACTS = ("part.text", "result.text", "request.system", "request.prompts")


class RequestMasker:
    def __init__(self, policy: Policy, words: Words, members: MemberMasker) -> None:
        self._words, self._members = words, members
        self._policy_texts = set(strings_in(policy.resolved))
        identity = policy.document.identity
        self._id_headers = {name.lower() for name in (*identity.thread, *identity.subagent, *identity.turn)}
        counts = map(str.lower, identity.retry_count)
        self._read_headers = {*self._id_headers, *counts, *policy.members_read(HEADER_PREFIX)}
        self._entries: dict[tuple[str, bytes], Any] = {}

    def request(self, request: HostRequest) -> HostRequest:
        """It is built anew, so that a field which requests gain later is left out."""
        words = self._words
        health = (each if each.fault in self._policy_texts else replace(each, fault="") for each in request.health)
        return HostRequest(
            dialect=request.dialect,
            envelope=request.envelope,
            body=self._object(request.body, "", self._field),
            seed=request.seed if _SEED.fullmatch(request.seed) else words.id(request.seed),
            headers=self._headers(request.headers),
            upstream=request.upstream,
            upstream_name=words.upstream(request.upstream_name),
            overlapping=request.overlapping,
            signed=request.signed,
            size=request.size,
            models=tuple(model and words.model(model) for model in request.models),
            fallback_names=tuple(map(words.upstream, request.fallback_names)),
            health=tuple(health),
        )

    def _field(self, value: Any, key: str) -> Any:
        return [self._entry(each, key) for each in value] if isinstance(value, list) else self._entry(value, key)

    def _entry(self, value: Any, key: str) -> Any:
        """Hosts resend their whole history, so each entry of it is masked only once."""
        known_as = key, jsonio.dumps(value)
        if known_as not in self._entries:
            self._words.echoes.hear(strings_in(value, keys=False))
            self._entries[known_as] = self._value(value, key)
        return self._entries[known_as]

    def _value(self, value: Any, key: str, *, by_model: bool = False) -> Any:
        if isinstance(value, list):
            return [self._value(member, key, by_model=by_model) for member in value]
        if isinstance(value, dict):
            is_answer = jsonio.as_text(value.get("role")) in self._members.public.answer_roles
            return self._object(value, key, partial(self._value, by_model=by_model or is_answer))
        if isinstance(value, str):
            return self._text(value, key, by_model=by_model)
        return self._members.scalar(value, key)

    def _object(self, holder: Json, key: str, otherwise: Callable[[Any, str], Any]) -> Json:
        masked: Json = {}
        for name, member in holder.items():
            masked |= self._by_place(holder, key, name) or {name: otherwise(member, name)}
        return masked

    def _by_place(self, holder: Json, key: str, name: str) -> Json:
        evidence, value = self._words.evidence, holder[name]
        if name in _SCHEMAS and isinstance(value, dict):  # what mends look for stays, and the arguments do not
            outline = {"type": "object", "properties": {}} if spelt_out(value) == value else {}
            keywords = {evidence[each]: 1 for each in strings_in(value) if each in evidence and each not in outline}
            return {name: keywords | opaque(value, self._words) | outline}
        if evidence.get(name, name) != name or (name in evidence and name not in self._members.public.keys):
            return {evidence[name]: self._value(value, name)}
        return self._members.by_place(holder, key, name)

    def _text(self, text: str, key: str, *, by_model: bool) -> str:
        if key == "arguments" and text.strip():
            arguments = jsonio.object_in(text)
            if arguments is None:
                return JsonFiller(self._words.filler_key)(text)
            return jsonio.dumps(opaque(arguments, self._words)).decode()
        if by_model and text.strip():
            return Filler(self._words.filler_key)(text)  # as in the answer that brought it
        if text in self._words.evidence and key not in _SPOKEN:
            return self._words.evidence[text]
        if key in self._members.read_by_rules:
            return self._words.said(text, FIELD_PREFIX)
        return self._words.said(text, *_TEXT_FACTS)

    def _headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Only those that the policy reads, whole or by a member of the JSON that they hold."""
        kept = {}
        for name, value in headers.items():
            if name in self._read_headers:
                kept[name] = self._header(name, value)
            elif members := self._members_of_header(name, value):
                kept[name] = jsonio.dumps(members).decode()
        return kept

    def _members_of_header(self, name: str, value: str) -> dict[str, str]:
        members = {key.lower(): member for key, member in (jsonio.object_in(value) or {}).items()}
        return {
            key: self._header(f"{name}.{key}", str(member))
            for key, member in members.items()
            if f"{name}.{key}" in self._read_headers and isinstance(member, str | int)
        }

    def _header(self, name: str, value: str) -> str:
        return self._words.id(value) if name in self._id_headers else self._words.setting(value, HEADER_PREFIX + name)
