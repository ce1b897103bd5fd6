"""Replays recordings under two policies, and finds the turns that would have gone differently."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Literal

from reknit.core.interface.notes import Decision
from reknit.policy.compiled import Policy
from reknit.transcript.comparison import Outcome, Parting, difference
from reknit.transcript.file_cache import Files, Mapper
from reknit.transcript.index import Index
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player
from reknit.transcript.records import RecordingError
from reknit.transcript.report import TurnReport, report
from reknit.transcript.summary import recordings_under
from reknit.transcript.threads import chains_of

EXAMPLES_KEPT = 100  # for each rule, so that memory does not grow with the number of files
Verdict = Literal["the same", "changed", "unknown", "unfinished"]  # the last is unknown under both policies


@dataclass(frozen=True)
class Example:
    file: str
    turn: int
    reason: str  # why the recording cannot answer, if it cannot
    text: str
    step: int | None = None  # where the policies part, if they do
    a: Outcome | None = None
    b: Outcome | None = None


@dataclass
class Group:
    verdict: Verdict
    rule: str = ""
    source: str = ""
    turns: int = 1
    examples: list[Example] = field(default_factory=list)


@dataclass
class Diff:
    """Of some files, as plain data that another process can hand over."""

    files: int = 0
    warnings: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # why, for each file that could not be read
    groups: dict[tuple[Verdict, str], Group] = field(default_factory=dict)  # with the rule

    @property
    def tally(self) -> Counter[str]:
        """A turn whose recording runs out is unknown, even if the policies agree that far."""
        tally = Counter({"the same": 0, "changed": 0, "unknown": 0})
        for group in self.groups.values():
            tally["unknown" if group.verdict == "unfinished" else group.verdict] += group.turns
        return tally

    def those(self, verdict: Verdict) -> list[Group]:
        return sorted((each for each in self.groups.values() if each.verdict == verdict), key=lambda each: -each.turns)

    def add(self, other: "Diff") -> None:
        self.files += other.files
        self.warnings += other.warnings
        self.skipped += other.skipped
        self.add_groups(other.groups.values())

    def add_groups(self, groups: Iterable[Group]) -> None:
        for group in groups:
            known = self.groups.setdefault((group.verdict, group.rule), replace(group, turns=0, examples=[]))
            known.turns += group.turns
            known.examples += group.examples[: EXAMPLES_KEPT - len(known.examples)]


def chains_under(root: Path, mapper: Mapper = map) -> list[Files]:
    """What to hand to `compare`, one at a time."""
    if not root.is_dir():
        return [(str(file),) for file in recordings_under(root)]  # it may be a pipe, which can be read only once
    index = Index(root)
    index.turns(mapper)
    return chains_of(index.summaries)


def compare(policy_a: Policy, policy_b: Policy, chain: Files) -> Diff:
    """A turn that spans files of the chain counts once, as the first of its parts that is not the same."""
    found, turns = Diff(), list[Group]()
    latest = None
    for file in chain:
        try:
            recording = open_recording(Path(file))
            under_a, under_b = (report(Player(recording, policy).steps()) for policy in (policy_a, policy_b))
        except RecordingError as error:
            found.skipped.append(str(error))
            continue
        found.files += 1
        found.warnings += [f"{file}: {warning}" for warning in recording.warnings]
        for ours, theirs in zip_longest(under_a, under_b):
            a, b = ours or _absent(theirs), theirs or _absent(ours)
            part = _of_turn(file, a, b, policy_b)
            if not (a.began_earlier and a.number == latest):
                turns.append(part)
            elif turns[-1].verdict == "the same":
                turns[-1] = part
            latest = a.number
    found.add_groups(turns)
    return found


def _of_turn(file: str, a: TurnReport, b: TurnReport, policy_b: Policy) -> Group:
    reason = b.reason or a.reason
    if not (differs := difference(a, b)):
        return Group("unfinished", examples=[Example(file, a.number, reason, reason)]) if reason else Group("the same")
    example = Example(file, a.number, reason, differs.text, differs.first.step, differs.a, differs.b)
    blamed = _blamed(differs.first, policy_b)
    rule = (blamed.rule or "(no rule matched)") if blamed else "(a deadline or an identity setting)"
    return Group("unknown" if reason else "changed", rule, blamed.source if blamed else "", examples=[example])


def _absent(turn: TurnReport) -> TurnReport:
    return TurnReport(turn.number, turn.host, turn.model, turn.protocol, turn.asked, status="part of another turn")


def _blamed(parting: Parting, policy_b: Policy) -> Decision | None:
    """Of two rules, the one that stands higher is the one whose matching changed."""
    before, after = parting.a, parting.b
    if before is None or after is None:
        return before or after
    now_passed_over = any(each.rule == before.rule for each in after.skipped)
    now_gone = policy_b.rule_as_written(before.section, before.rule or "") is None
    return before if before.rule and (now_passed_over or now_gone) else after
