"""Runs a section of rules and keeps the reasoning."""

from collections.abc import Callable
from typing import Generic

from reknit.core.interface.commands import Command
from reknit.core.interface.notes import Decision, Note, Skipped
from reknit.policy.compiled import Compiled, R, Rules
from reknit.policy.facts import HEADER_PREFIX, Facts

Output = Command | Note
BULKY = (HEADER_PREFIX, "request.system", "request.prompts", "output.text", "error.text")


class RuleWalk(Generic[R]):
    """Walks the rules of one section, remembering why each one passed over did not decide."""

    def __init__(self, rules: Rules[R], facts: Facts) -> None:
        self._section = rules.section
        self._remaining = iter(rules)
        self._facts = facts
        self._skipped: list[Skipped] = []
        self._current: Compiled[R] | None = None

    def next_match(self) -> R | None:
        for entry in self._remaining:
            clause = entry.condition.failing_clause(self._facts)
            if clause is None:
                self._current = entry
                return entry.rule
            self._skipped.append(Skipped(entry.rule.id, entry.source, clause.actual(self._facts), clause.text))
        self._current = None
        return None

    def veto(self, reason: str) -> None:
        assert self._current is not None
        self._skipped.append(Skipped(self._current.rule.id, self._current.source, reason, vetoed=True))

    def decision(self, result: str, detail: str = "", wait: int = 0) -> Decision:
        entry = self._current
        # Of all the headers and long texts, only those that the rule read are worth keeping.
        read = {name for clause in entry.condition.clauses for name in clause.reads} if entry else set()
        facts = {
            name: value
            for name, value in self._facts.items()
            if value is not None and (name in read or not name.startswith(BULKY))
        }
        return Decision(
            section=self._section,
            rule=entry.rule.id if entry else None,
            source=entry.source if entry else "",
            why=entry.rule.why if entry else "",
            result=result,
            detail=detail,
            wait=wait,
            facts=facts,
            skipped=tuple(self._skipped),
        )


def decide(rules: Rules[R], facts: Facts, result: Callable[[R], str], out: list[Output], detail: str = "") -> R | None:
    """The first rule that matches, with its decision added to `out`."""
    if next(rules.matching(facts), None) is None:
        return None
    walk = RuleWalk(rules, facts)
    rule = walk.next_match()
    assert rule is not None
    out.append(walk.decision(result(rule), detail))
    return rule
