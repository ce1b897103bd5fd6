"""The thread's state, as a scrubbed recording's first line holds it.

Each part is built anew from its numbers and its masked texts, so that a text which the state gains later is left out.
"""

import re
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from reknit.basics.json_paths import strings_in
from reknit.core.digests import digest
from reknit.core.interface.events import Failure
from reknit.core.interface.plan import Mend, Plan, Trial
from reknit.core.judging.identity import Caller
from reknit.core.state import Checkpoint, Run, ThreadState, Tool, Tools, Turn, Verdict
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

    def state(self, state: ThreadState) -> ThreadState:
        is_minted = _UUID.fullmatch(state.conversation)
        return ThreadState(
            **_numbers(state),
            conversation=state.conversation if is_minted else self._words.id(state.conversation),
            checkpoint=state.checkpoint and self._checkpoint(state.checkpoint),
            remints={self._word(rule): count for rule, count in state.remints.items()},
            mends=self._mends(state.mends),
            turn=state.turn and self._turn(state.turn),
        )

    def _turn(self, turn: Turn) -> Turn:
        return Turn(
            **_numbers(turn),
            key=self._words.id(turn.key),
            model=self._words.model(turn.model),
            anchor=self._digest(turn.anchor, lambda caller: caller.anchor),
            exact=self._digest(turn.exact, lambda caller: caller.exact),
            sampling=self._digest(turn.sampling, lambda caller: caller.sampling),
            outcome=turn.outcome and self._word(turn.outcome),
            spent={self._word(budget): count for budget, count in turn.spent.items()},
            mends=self._mends(turn.mends),
            tools=Tools(map(self._tool, turn.tools)),
            barriers=list(map(self._word, turn.barriers)),
            checkpoint=turn.checkpoint and self._checkpoint(turn.checkpoint),
            run=turn.run and self._run(turn.run),
            verdict=turn.verdict and self._verdict(turn.verdict),
        )

    def _run(self, run: Run) -> Run:
        return Run(
            **_numbers(run),
            mode=self._word(run.mode),
            end=run.end and self._word(run.end),
            failure=run.failure and self._failure(run.failure),
        )

    def _tool(self, tool: Tool) -> Tool:
        return Tool(
            **_numbers(tool),
            key=self._words.id(tool.key),
            id=self._words.id(tool.id),
            name=self._words.tool(tool.name),
            stage=tool.stage,
        )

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

    def _verdict(self, verdict: Verdict) -> Verdict:
        read = {"end", "class", *self._policy.facts_read}
        facts = {name: self._fact(name, value) for name, value in verdict.facts.items() if name in read}
        return Verdict(facts, self._failure(verdict.failure), verdict.status, verdict.rule and self._word(verdict.rule))

    def _fact(self, name: str, value: Value) -> Value:
        if isinstance(value, tuple):
            return tuple(str(self._fact(name, each)) for each in value)
        return self._words.said(value, name) if isinstance(value, str) and value not in self._known else value

    def _failure(self, failure: Failure) -> Failure:
        def name(text: str | None) -> str | None:
            return text and self._words.error_name(text)

        return Failure(
            **_numbers(failure),
            message=self._words.error_message(failure.message),
            type=name(failure.type),
            code=name(failure.code),
            reason=name(failure.reason),
        )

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


def _numbers(holder: Any) -> dict[str, Any]:
    """Counts, times and flags."""
    values = {field.name: getattr(holder, field.name) for field in fields(holder)}
    return {name: value for name, value in values.items() if isinstance(value, int)}
