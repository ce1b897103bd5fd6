"""The policy and the thread's state, as a scrubbed recording's first line holds them."""

import re
from dataclasses import fields, replace
from functools import cache
from typing import Any

from reknit.core.digests import digest
from reknit.core.events import Failure
from reknit.core.identity import Caller
from reknit.core.plan import Mend, Plan
from reknit.core.state import Checkpoint, Run, ThreadState, Tool, Turn, Verdict
from reknit.jsonio import at_path
from reknit.policy.compiled import Policy
from reknit.policy.facts import FACTS, Value
from reknit.policy.load import load_policy, profile_names, recorded_policy
from reknit.transcript.scrubbing.runs import masked_checkpoint
from reknit.transcript.scrubbing.words import POLICY, Words, strings_in
from reknit.wire.dialects import parse
from reknit.wire.inputs import HostRequest

_AMOUNT = re.compile(r"[\d.]+(m?s|[mhd]|[KMG]?B)?")
_UUID = re.compile(r"[0-9a-f-]{36}")


@cache
def _shipped() -> frozenset[str]:
    """Every text in the shipped profiles, and the names of their files."""
    profiles = [load_policy(name) for name in profile_names()]
    files = (place.partition(":")[0] for each in profiles for place in strings_in(each.sources()))
    return frozenset([*strings_in([each.resolved for each in profiles]), *files])


def masked_policy(policy: Policy, words: Words) -> Policy:
    """Its rules stay, since a replay needs them. What decides nothing goes, unless Reknit ships it."""
    shipped = _shipped()
    resolved = policy.tree.without("extends").without("environment").plain()
    rules = [resolved, *(rule for section in policy.sections for rule in at_path(resolved, section) or ())]
    for rule in rules:
        for key in ("why", "description"):
            if rule.get(key, "default") not in shipped:
                del rule[key]
    resolved["name"] = policy.name if policy.name in profile_names() else "custom"
    for table in (resolved["cursor"].get("headers", {}), resolved["identity"].get("project", {})):
        for name in [name for name, value in table.items() if not shipped.issuperset([name, *strings_in(value)])]:
            del table[name]
    for text in strings_in(resolved | {"name": "default"}):
        if text not in shipped and not _AMOUNT.fullmatch(text):
            words.keep(POLICY, text)
    sources = {section: list(map(_source, places)) for section, places in policy.sources().items()}
    masked = recorded_policy(resolved, sources)
    if resolved == policy.resolved and re.fullmatch("[0-9a-f]{16}", policy.digest):
        masked.digest = policy.digest
    return masked


def _source(place: str) -> str:
    file, lines = re.findall(r"(?s)\A(.*?)((?::\d+)*)\Z", place)[0]
    return f"{file if file in _shipped() else 'custom.yaml'}{lines}"


class StateMasker:
    """The state knows requests by digests. Those of the first request are worked out again for its masked form."""

    def __init__(self, policy: Policy, words: Words, firsts: list[HostRequest]) -> None:
        self._policy, self._words, self._firsts = policy, words, firsts
        self._callers = [Caller(policy, parse(request).request) for request in firsts]
        self._own = set(strings_in(policy.resolved))

    def state(self, state: ThreadState) -> ThreadState:
        return ThreadState(
            **_numbers(state),
            conversation=state.conversation
            if _UUID.fullmatch(state.conversation)
            else self._words.id(state.conversation),
            checkpoint=state.checkpoint and self._checkpoint(state.checkpoint),
            remints={self._word(rule): count for rule, count in state.remints.items()},
            mends=self._mends(state.mends),
            turn=state.turn and self._turn(state.turn),
        )

    def _turn(self, turn: Turn) -> Turn:
        run, verdict = turn.run, turn.verdict
        return Turn(
            **_numbers(turn),
            key=self._words.id(turn.key),
            model=self._words.name(turn.model, "model"),
            anchor=self._digest(turn.anchor, [each.anchor for each in self._callers]),
            exact=self._digest(turn.exact, [each.exact for each in self._callers]),
            sampling=self._digest(turn.sampling, [each.sampling for each in self._callers]),
            outcome=turn.outcome and self._word(turn.outcome),
            spent={self._word(budget): count for budget, count in turn.spent.items()},
            mends=self._mends(turn.mends),
            tools=list(map(self._tool, turn.tools)),
            barriers=list(map(self._word, turn.barriers)),
            checkpoint=turn.checkpoint and self._checkpoint(turn.checkpoint),
            run=run
            and Run(
                **_numbers(run),
                mode=self._word(run.mode),
                end=run.end and self._word(run.end),
                failure=run.failure and self._failure(run.failure),
            ),
            verdict=verdict and self._verdict(verdict),
        )

    def _tool(self, tool: Tool) -> Tool:
        name = self._words.name(tool.name, "tool.name", "activity.name")
        return Tool(
            **_numbers(tool), key=self._words.id(tool.key), id=self._words.id(tool.id), name=name, stage=tool.stage
        )

    def _checkpoint(self, checkpoint: Checkpoint) -> Checkpoint:
        items, callers = checkpoint.items, self._callers
        is_setup = bool(callers) and checkpoint.prefix == callers[0].setup
        answers = [
            digest("".join(item.text for item in each.request.history[items:] if item.kind == "assistant").strip())
            for each in callers
        ]
        return Checkpoint(
            masked_checkpoint(bytes.fromhex(checkpoint.data), self._words).hex(),
            items,
            self._digest(checkpoint.prefix, [each.setup if is_setup else each.prefix(items) for each in callers]),
            self._digest(checkpoint.answer, answers),
        )

    def _verdict(self, verdict: Verdict) -> Verdict:
        read = {"end", "class", *self._policy.facts_read}
        facts = {name: self._fact(name, value) for name, value in verdict.facts.items() if name in read}
        return Verdict(facts, self._failure(verdict.failure), verdict.status, verdict.rule and self._word(verdict.rule))

    def _fact(self, name: str, value: Value) -> Value:
        if isinstance(value, tuple):
            return tuple(str(self._fact(name, each)) for each in value)
        return value if not isinstance(value, str) or self._is_known(value) else self._words.said(value, name)

    def _failure(self, failure: Failure) -> Failure:
        names: dict[str, Any] = {
            key: self._words.error_name(text) for key in ("type", "code", "reason") if (text := getattr(failure, key))
        }
        return Failure(message=self._words.sentence(failure.message), **(_numbers(failure) | names))

    def _mends(self, memory: dict[str, tuple[Mend, ...]]) -> dict[str, tuple[Mend, ...]]:
        places = ((key.partition(":"), mends) for key, mends in memory.items())
        return {
            f"{target}:{self._words.name(model, 'model')}": tuple(map(self._mend, mends))
            for (target, _, model), mends in places
            if target.isdecimal()
        }

    def _mend(self, mend: Mend) -> Mend:
        for text in strings_in(mend.edit.model_dump(exclude_defaults=True)):
            if text not in _shipped():
                self._words.keep(POLICY, text)
        if mend.parts is None:
            return mend
        plan = Plan(wording=self._policy.document.wording, target=0, repairs={})
        made = [parse(request).editor.try_edit(plan, mend.edit, "") for request in self._firsts]
        pairs = zip(*((each and each.parts) or () for each in made), strict=False)
        return replace(mend, parts=tuple(new for old, new in pairs if old in mend.parts))

    def _digest(self, stored: str, before_and_after: list[str]) -> str:
        return before_and_after[1] if before_and_after[:1] == [stored] else stored and "other"

    def _word(self, text: str) -> str:
        return text if self._is_known(text) else self._words.alias(text, "name")

    def _is_known(self, text: str) -> bool:
        return text in self._own or any(text in fact.values for fact in FACTS.values())


def _numbers(holder: Any) -> dict[str, Any]:
    """Counts, times and flags."""
    return {each.name: value for each in fields(holder) if isinstance(value := getattr(holder, each.name), int)}
