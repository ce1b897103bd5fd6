"""The thread's state, as a scrubbed recording's first line holds it.

Each part is built anew from its numbers and its masked texts, so that a text which the state gains later is left out.
"""

import re
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from operator import attrgetter
from typing import Any

from reknit.basics.json_paths import strings_in
from reknit.core.digests import digest
from reknit.core.interface.plan import Mend, Plan, Trial
from reknit.core.judging.identity import Caller
from reknit.core.state import Checkpoint, Tools
from reknit.policy.compiled import Policy
from reknit.policy.facts import FACTS, Value
from reknit.transcript.scrubbing.policy import keep_own_texts
from reknit.transcript.scrubbing.runs import masked_checkpoint
from reknit.transcript.scrubbing.words import Words
from reknit.wire.dialects import parse
from reknit.wire.inputs import HostRequest

_UUID = re.compile(r"[0-9a-f-]{36}")
_NO_MATCH = "other"


class StateMasker:
    """The state knows requests by digests. Those of the first request are worked out again for its masked form."""

    def __init__(self, policy: Policy, words: Words, first: HostRequest, masked_first: HostRequest) -> None:
        self._policy, self._words = policy, words
        self._first, self._masked_first = first, masked_first
        self._caller = Caller(policy, parse(first).request)
        self._masked_caller = Caller(policy, parse(masked_first).request)
        self._known = {*strings_in(policy.resolved), *(value for fact in FACTS.values() for value in fact.values)}
        self._maskers: dict[str, Callable[[Any], Any]] = {  # by the name of the field, in whichever part
            **dict.fromkeys(("turn", "run", "verdict", "failure"), self.rebuilt),
            **dict.fromkeys(("key", "id"), words.id),
            **dict.fromkeys(("outcome", "mode", "end", "rule"), self._word),
            **dict.fromkeys(("type", "code", "reason"), words.error_name),
            **dict.fromkeys(("remints", "spent"), self._counts),
            **{name: partial(self._digest, digest_of=attrgetter(name)) for name in ("anchor", "exact", "sampling")},
            "conversation": lambda text: text if _UUID.fullmatch(text) else words.id(text),
            "message": words.error_message,
            "model": words.model,
            "name": words.tool,
            "stage": str,
            "tools": lambda tools: Tools(map(self.rebuilt, tools)),
            "barriers": lambda names: list(map(self._word, names)),
            "checkpoint": self._checkpoint,
            "facts": self._facts,
            "mends": self._mends,
        }

    def rebuilt(self, part: Any) -> Any:
        """The state, or any part of it. Counts, times and flags stay as they are."""
        values = {field.name: getattr(part, field.name) for field in fields(part)}
        numbers = {name: value for name, value in values.items() if isinstance(value, int | None)}
        masked = {name: value and self._maskers[name](value) for name, value in values.items() if name in self._maskers}
        return type(part)(**numbers | masked)

    def _counts(self, counts: dict[str, int]) -> dict[str, int]:
        return {self._word(name): count for name, count in counts.items()}

    def _checkpoint(self, checkpoint: Checkpoint) -> Checkpoint:
        covers_only_setup = checkpoint.prefix == self._caller.setup

        def prefix(caller: Caller) -> str:
            return caller.setup if covers_only_setup else caller.prefix(checkpoint.items)

        def answer(caller: Caller) -> str:
            later = caller.request.history[checkpoint.items :]
            return digest("".join(item.text for item in later if item.kind == "assistant").strip())

        return Checkpoint(
            data=masked_checkpoint(bytes.fromhex(checkpoint.data), self._words).hex(),
            items=checkpoint.items,
            prefix=self._digest(checkpoint.prefix, prefix),
            answer=self._digest(checkpoint.answer, answer),
        )

    def _facts(self, facts: dict[str, Value]) -> dict[str, Value]:
        read = {"end", "class", *self._policy.facts_read}
        return {name: self._fact(name, value) for name, value in facts.items() if name in read}

    def _fact(self, name: str, value: Value) -> Value:
        if isinstance(value, tuple):
            return tuple(str(self._fact(name, each)) for each in value)
        return self._words.said(value, name) if isinstance(value, str) and value not in self._known else value

    def _mends(self, memory: dict[str, tuple[Mend, ...]]) -> dict[str, tuple[Mend, ...]]:
        masked = {}
        for place, mends in memory.items():
            target, _, model = place.partition(":")
            if target.isdecimal():
                masked[f"{target}:{self._words.model(model)}"] = tuple(map(self._mend, mends))
        return masked

    def _mend(self, mend: Mend) -> Mend:
        keep_own_texts(mend.edit.model_dump(exclude_defaults=True), self._words)
        mend = replace(mend, rule=mend.rule and self._word(mend.rule))
        if mend.refused:
            length, stored = mend.refused
            mend = replace(mend, refused=(length, self._digest(stored, lambda caller: caller.prefix(length))))
        if mend.parts is None:
            return mend
        pairs = zip(self._parts(self._first, mend), self._parts(self._masked_first, mend), strict=False)
        return replace(mend, parts=tuple(masked for part, masked in pairs if part in mend.parts))

    def _parts(self, request: HostRequest, mend: Mend) -> tuple[str, ...]:
        """The digests of all that its edit could change in that request."""
        plan = Plan(wording=self._policy.document.wording, target=0)
        made = parse(request).editor.try_edit(plan, mend.edit, Trial(mending=self._policy.document.mending))
        return (made and made[0].parts) or ()

    def _digest(self, stored: str, digest_of: Callable[[Caller], str]) -> str:
        return digest_of(self._masked_caller) if stored == digest_of(self._caller) else stored and _NO_MATCH

    def _word(self, text: str) -> str:
        return text if text in self._known else self._words.alias(text, "name")
