"""Replays recordings under two policies, and finds the turns that would have gone differently."""

from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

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
UNFINISHED = "Unknown under both policies: they act alike, but the recording cannot say how the turn would have ended"


@dataclass(frozen=True)
class Change:
    file: str
    turn: int
    step: int
    a: Outcome
    b: Outcome
    reason: str  # why the recording cannot answer, if it cannot
    text: str


@dataclass
class Group:
    rule: str
    source: str
    turns: int = 0
    examples: list[Change] = field(default_factory=list)


@dataclass(frozen=True)
class Unfinished:
    """A turn that both policies treat alike until the recording runs out."""

    file: str
    turn: int
    reason: str


@dataclass
class Diff:
    """Of some files, as plain data that another process can hand over."""

    files: int = 0
    turns: int = 0
    beyond_both: int = 0
    unfinished: list[Unfinished] = field(default_factory=list)  # the first of those
    warnings: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # why, for each file that could not be read
    changed: dict[str, Group] = field(default_factory=dict)
    unanswered: dict[str, Group] = field(default_factory=dict)

    @property
    def tally(self) -> dict[str, int]:
        """A turn whose recording runs out is unknown, even if the policies agree that far."""
        changed, parted = (sum(group.turns for group in each.values()) for each in (self.changed, self.unanswered))
        unknown = parted + self.beyond_both
        return {"the same": self.turns - changed - unknown, "changed": changed, "unknown": unknown}

    def add(self, other: "Diff") -> None:
        self.files += other.files
        self.turns += other.turns
        self.beyond_both += other.beyond_both
        self.unfinished += other.unfinished[: EXAMPLES_KEPT - len(self.unfinished)]
        self.warnings += other.warnings
        self.skipped += other.skipped
        for group in (*other.changed.values(), *other.unanswered.values()):
            self.add_group(group)

    def add_group(self, group: Group) -> None:
        groups = self.unanswered if group.examples[0].reason else self.changed
        known = groups.setdefault(group.rule, Group(group.rule, group.source))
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
    found, turns = Diff(), list[Diff]()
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
            elif turns[-1].tally["the same"]:
                turns[-1] = part
            latest = a.number
    for turn in turns:
        found.add(turn)
    return found


def _of_turn(file: str, a: TurnReport, b: TurnReport, policy_b: Policy) -> Diff:
    found, reason = Diff(turns=1), b.reason or a.reason
    if differs := difference(a, b):
        change = Change(file, a.number, differs.first.step, differs.a, differs.b, reason, differs.text)
        blamed = _blamed(differs.first, policy_b)
        rule = (blamed.rule or "(no rule matched)") if blamed else "(a deadline or an identity setting)"
        found.add_group(Group(rule, blamed.source if blamed else "", 1, [change]))
    elif reason:
        found.add(Diff(beyond_both=1, unfinished=[Unfinished(file, a.number, reason)]))
    return found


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
