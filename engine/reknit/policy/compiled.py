"""A policy that is ready to evaluate."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from reknit.policy.facts import RESPONSE_HEADER_PREFIX, Facts
from reknit.policy.match import Condition, compile_condition
from reknit.policy.rules import Document, OverrideRule, Rule
from reknit.policy.settings import Reading, Settings, overlay
from reknit.policy.tree import Node

R = TypeVar("R", bound=Rule, covariant=True)


@dataclass(frozen=True, slots=True)
class Compiled(Generic[R]):
    rule: R
    condition: Condition
    source: str


@dataclass(frozen=True, slots=True)
class Rules(Generic[R]):
    section: str
    entries: tuple[Compiled[R], ...]

    def __iter__(self) -> Iterator[Compiled[R]]:
        return iter(self.entries)

    def matching(self, facts: Facts) -> Iterator[Compiled[R]]:
        return (entry for entry in self.entries if entry.condition.failing_clause(facts) is None)


class Policy:
    """A checked policy with everything it extends folded in. Get one from `load_policy`.

    `name`, `version` and `digest` are public. The other attributes are private to Reknit.
    """

    def __init__(self, document: Document, tree: Node, files: Mapping[str, str]) -> None:
        self.name = document.name
        self.version = document.version
        self.resolved: dict[str, Any] = tree.without("extends").plain()
        deciding = {key: value for key, value in self.resolved.items() if key not in ("retired", "classes")}
        self.digest = hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()[:16]
        self.document = document
        self.tree = tree
        self.files = files  # the text of each file that was read, by path
        self.sections: dict[str, Rules[Rule]] = {}
        self.hosts = self._compile("identity.hosts", document.identity.hosts)
        self.isolated = self._compile("identity.isolated", document.identity.isolated)
        self.parts = self._compile("identity.parts", document.identity.parts)
        self.stopped = self._compile("identity.stopped", document.identity.stopped)
        self.overrides = self._compile("overrides", document.overrides)
        self.placeholders = self._compile("placeholders", document.placeholders)
        self.repairs = self._compile("repairs", document.repairs)
        self.interrupts = self._compile("interrupts", document.interrupts)
        self.barriers = self._compile("barriers", document.barriers)
        self.watch = self._compile("watch", document.watch)
        self.classify = self._compile("classify", document.classify)
        self.remint = self._compile("remint", document.remint)
        self.rests = self._compile("rests", document.rests)
        self.guards = self._compile("guards", document.guards)
        self.recover = self._compile("recover", document.recover)
        self.signals = self._compile("terminal.signals", document.terminal.signals)
        self.turn_status = self._compile("terminal.turn", document.terminal.turn)
        self.tool_status = self._compile("terminal.tools", document.terminal.tools)
        clauses = (clause for rules in self.sections.values() for entry in rules for clause in entry.condition.clauses)
        self.facts_read = sorted({name for clause in clauses for name in clause.reads})
        self._settings: dict[tuple[str, ...], Settings] = {(): document}
        self._members: dict[str, list[str]] = {}

    def __repr__(self) -> str:
        return f"<Policy {self.name} {self.version} {self.digest}>"

    @property
    def title(self) -> str:
        """For a person to read. A policy that gives no version has "0", which is not shown."""
        return self.name if "0" in self.version.split(",") else f"{self.name} {self.version}"

    def __reduce__(self) -> tuple[type[Policy], tuple[Document, Node, Mapping[str, str]]]:
        """Compiled conditions cannot be pickled, so another process compiles its own."""
        return Policy, (self.document, self.tree, self.files)

    def settings_with(self, overrides: list[OverrideRule]) -> Settings:
        key = tuple(rule.id for rule in overrides)
        if key not in self._settings:
            values = {section: self.resolved[section] for section in Settings.model_fields}
            for rule in reversed(overrides):
                values = overlay(values, rule.set)
            self._settings[key] = Settings.model_validate(values)
        return self._settings[key]

    def members_read(self, prefix: str) -> Sequence[str]:
        """The names or paths that rules ask about in one family of facts. No others are worked out."""
        if prefix not in self._members:
            self._members[prefix] = [name.removeprefix(prefix) for name in self.facts_read if name.startswith(prefix)]
        return self._members[prefix]

    def readings(self) -> list[Reading]:
        """Its own, and each override's."""
        return [self.document.reading, *(self.settings_with([entry.rule]).reading for entry in self.overrides)]

    def response_headers_read(self) -> set[str]:
        in_tables = {name for reading in self.readings() for name in reading.headers}
        return {"content-type", "date", *in_tables, *self.members_read(RESPONSE_HEADER_PREFIX)}

    def rule_as_written(self, section: str, name: str) -> dict[str, Any] | None:
        return next((rule.plain() for rule in self.tree.rules(section) if rule.text("id") == name), None)

    def sources(self) -> dict[str, list[str]]:
        """Where each rule was written, in the order of its section."""
        return {section: [entry.source for entry in rules] for section, rules in self.sections.items()}

    def _compile(self, section: str, rules: list[R]) -> Rules[R]:
        written = zip(rules, self.tree.rules(section), strict=True)
        entries = (Compiled(rule, compile_condition(rule.when or {}), str(node.span)) for rule, node in written)
        self.sections[section] = compiled = Rules(section, tuple(entries))
        return compiled
