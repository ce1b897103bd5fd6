"""Replays recordings under two policies, and finds the turns that would have gone differently."""

from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from reknit.core import plan
from reknit.core.notes import Decision
from reknit.policy.compiled import Policy
from reknit.transcript.file_cache import Files
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player
from reknit.transcript.records import RecordingError
from reknit.transcript.report import TurnReport, report

EXAMPLES_KEPT = 100  # for each rule, so that memory does not grow with the number of files


@dataclass(frozen=True)
class Outcome:
    status: str
    attempts: int
    waited_ms: int
    tools: list[str]
    edits: list[plan.Change]


@dataclass(frozen=True)
class Change:
    file: str
    turn: int
    step: int
    a: Outcome
    b: Outcome
    reason: str  # why the recording cannot answer, if it cannot


@dataclass
class Group:
    rule: str
    source: str
    turns: int = 0
    examples: list[Change] = field(default_factory=list)


@dataclass
class Comparison:
    """Of some files, as plain data that another process can hand over."""

    files: int = 0
    turns: int = 0
    beyond_both: int = 0  # turns that both policies treat alike until the recording runs out
    changes: list[tuple[str, str, Change]] = field(default_factory=list)  # each with its rule and that rule's source
    warnings: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # why, for each file that could not be read


@dataclass
class Diff:
    files: int = 0
    warnings: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    turns: int = 0
    beyond_both: int = 0
    changed: dict[str, Group] = field(default_factory=dict)
    unanswered: dict[str, Group] = field(default_factory=dict)

    def add(self, comparison: Comparison) -> None:
        self.files += comparison.files
        self.warnings += comparison.warnings
        self.skipped += comparison.skipped
        self.turns += comparison.turns
        self.beyond_both += comparison.beyond_both
        for rule, source, change in comparison.changes:
            group = (self.unanswered if change.reason else self.changed).setdefault(rule, Group(rule, source))
            group.turns += 1
            if len(group.examples) < EXAMPLES_KEPT:
                group.examples.append(change)


def compare(policy_a: Policy, policy_b: Policy, files: Files) -> Comparison:
    found = Comparison()
    for file in files:
        try:
            recording = open_recording(Path(file))
            under_a, under_b = (report(Player(recording, policy).steps()) for policy in (policy_a, policy_b))
        except RecordingError as error:
            found.skipped.append(str(error))
            continue
        found.files += 1
        found.warnings += [f"{file}: {warning}" for warning in recording.warnings]
        for a, b in zip_longest(under_a, under_b):
            found.turns += 1
            outcomes, reason = (_outcome(a), _outcome(b)), (b.reason if b else "") or (a.reason if a else "")
            if outcomes[0] == outcomes[1]:
                found.beyond_both += bool(reason)
                continue
            step, decision = _first_difference(a, b, policy_a, policy_b)
            change = Change(file, (a or b).number, step, *outcomes, reason)
            found.changes.append((_rule_behind(decision), decision.source if decision else "", change))
    return found


def _rule_behind(decision: Decision | None) -> str:
    return "(a deadline or an identity setting)" if decision is None else decision.rule or "(no rule matched)"


def _outcome(turn: TurnReport | None) -> Outcome:
    if turn is None:
        return Outcome("part of another turn", 0, 0, [], [])
    edits = dict.fromkeys(change for each in turn.edits for change in each.changes)  # each request makes them again
    return Outcome(turn.status, turn.attempts, turn.waited, [tool.status for tool in turn.tools], list(edits))


def _act(policy: Policy, decision: Decision) -> tuple[object, ...]:
    written = policy.rule_as_written(decision.section, decision.rule or "") or {}
    edits = written.get("edits") if decision.result in ("amend", "edit") else None
    return decision.section, decision.result, decision.wait, edits


def _first_difference(
    a: TurnReport | None, b: TurnReport | None, policy_a: Policy, policy_b: Policy
) -> tuple[int, Decision | None]:
    sides = [[each for each in turn.decisions if each[1].section != "overrides"] if turn else [] for turn in (a, b)]
    for ours, theirs in zip_longest(*sides):
        if ours is None or theirs is None:
            step, decision = ours or theirs
            return step, decision
        (_, before), (step, after) = ours, theirs
        if _act(policy_a, before) != _act(policy_b, after):
            # Of two rules, the one that stands higher is the one whose matching changed.
            now_passed_over = any(each.rule == before.rule for each in after.skipped)
            now_gone = policy_b.rule_as_written(before.section, before.rule or "") is None
            return step, before if before.rule and (now_passed_over or now_gone) else after
    last = a or b
    return last.last_step if last else 0, None
