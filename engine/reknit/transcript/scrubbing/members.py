"""The members of an API's JSON objects that are treated alike in requests and in answers."""

from collections.abc import Iterable
from typing import Any

from reknit.basics import jsonio
from reknit.basics.json_paths import steps_in, strings_in
from reknit.basics.jsonio import Json, as_text
from reknit.policy.compiled import Policy
from reknit.policy.facts import FIELD_PREFIX
from reknit.transcript.filler import broken_unicode_in
from reknit.transcript.scrubbing.public import PUBLIC
from reknit.transcript.scrubbing.words import Words


class MemberMasker:
    """`edited` are the paths in a request that the policy's edits name."""

    def __init__(self, policy: Policy, words: Words, edited: Iterable[str]) -> None:
        self.read_by_rules = set(steps_in(*policy.members_read(FIELD_PREFIX)))
        self.public, self._words = PUBLIC.with_dialects(), words
        self._known = self.public.keys.union(
            self.read_by_rules, steps_in(*edited), policy.document.identity.ignored_fields
        )

    def by_place(self, holder: Json, holder_key: str, name: str) -> Json:
        """The masked member, if its place settles what becomes of it. Otherwise it is empty."""
        words, value = self._words, holder[name]
        if name not in self._known:
            return {words.alias(name, "field"): opaque(value, words)}
        if not isinstance(value, str):
            return {name: opaque(value, words)} if self._is_free_form(holder_key, name, value) else {}
        if name in self.public.ids:
            return {name: words.id(value)}
        if name in self.public.tags or (holder_key, name) == ("incomplete_details", "reason"):
            fields = [FIELD_PREFIX] if name in self.read_by_rules else []
            return {name: words.tag(value, "activity.name", "finish.raw", *fields)}
        if name == "model":
            return {name: words.model(value)}
        is_tool = holder_key in self.public.holds_tools or as_text(holder.get("type")).endswith(("_call", "tool_use"))
        if name in ("name", "namespace") and is_tool:
            return {name: words.tool(value)}
        return {}

    def scalar(self, value: Any, key: str) -> Any:
        """A number, a flag or null."""
        return value if key in self.public.numbers or key in self.read_by_rules else opaque(value, self._words)

    def _is_free_form(self, holder_key: str, name: str, value: Any) -> bool:
        is_history = (holder_key, name) == ("", "input")
        is_text = isinstance(value, dict) and all(isinstance(each, str) for each in value.values())
        is_listed = name in self.public.free_form or (f"{holder_key}.{name}" in self.public.free_form and not is_text)
        return is_listed and name not in self.read_by_rules and not is_history


def opaque(value: Any, words: Words) -> Any:
    """Only its type stays, whether it is empty, and which others it equals."""
    if not value or value is True:
        return value
    if isinstance(value, str):
        return words.said(value)
    if isinstance(value, int | float):
        return 1
    mark = words.said(jsonio.canonical(jsonio.dumps(value).decode())) + broken_unicode_in("".join(strings_in(value)))
    return {"field": mark} if isinstance(value, dict) else [mark]
