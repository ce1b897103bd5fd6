"""What recovery did for each turn and what it cost, as plain data to cache and sum. docs/tuning.md has the figures."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from reknit.core.interface.commands import Close
from reknit.core.interface.notes import Began, Fault, Settled
from reknit.core.interface.snapshot import Snapshot
from reknit.core.interface.tokens import UNKNOWN_COST, Cost
from reknit.policy.compiled import Policy
from reknit.transcript.file_cache import Files
from reknit.transcript.losses import is_users_wish, why_not_retried
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, Step, policy_of
from reknit.transcript.records import Opened, RecordingError
from reknit.transcript.report import ANSWERED, Reporter, Setback, TurnReport
from reknit.wire.effects import OpenUpstream
from reknit.wire.inputs import UpstreamInput

_ENDED_WELL = ("completed", "incomplete")
_ENDED_BADLY = ("failed", "interrupted", "cancelled")
_WHY_BY_OUTCOME = {"retry": "the host did not retry", "host_left": "the host left before it was recovered"}
_VARYING = re.compile(r"(?<!HTTP )\b[\w.-]*\d[\w.-]*")  # ids, counts and times, which would set like errors apart
Names = tuple[Any, ...]  # what a figure is broken down by


class Place(NamedTuple):
    model: str
    upstream: str


class Entry(NamedTuple):
    """What a turn adds to one figure. The statistics sum these, and a `counted:` filter finds the turns with one."""

    figure: str
    names: Names
    amount: int = 1


class Silence(NamedTuple):
    """The names of a `silence` entry: a turn's longest of one kind."""

    model: str
    protocol: str
    deadline: str
    longest_ms: int
    deadline_ms: int
    file: str


class Unrecovered(NamedTuple):
    """The names of an `unrecovered` entry. Faults are of one kind if the first four agree."""

    fault_class: str
    model: str
    upstream: str
    wording: str
    cause: str
    file: str
    turn: int
    at: int

    @property
    def kind(self) -> Names:
        return self[:4]


@dataclass
class CountedTurn:
    parts: list[tuple[str, int]]  # each file that holds a request of it, and its position there
    outcome: str
    entries: list[Entry]


@dataclass
class Counts:
    turns: list[CountedTurn] = field(default_factory=list)
    warnings: dict[str, list[str]] = field(default_factory=dict)  # by file
    skipped: dict[str, str] = field(default_factory=dict)  # why, for each file that could not be read


def count(current: Policy, files: Files) -> Counts:
    """The files, oldest first, are replayed under their own policies. `current` supplies deadlines to compare with."""
    counts, reporter, meters = Counts(), Reporter(), list[_Meter]()
    for file in files:
        before = len(meters)
        try:
            counts.warnings[file] = _replay(file, current, reporter, meters)
        except RecordingError as error:
            counts.skipped[file], reporter = str(error), Reporter()
            del meters[before:]
    counts.turns = [meter.counted() for meter in meters]
    return counts


def _replay(file: str, current: Policy, reporter: Reporter, meters: list["_Meter"]) -> list[str]:
    """Returns the file's warnings. Raises RecordingError."""
    recording, position = open_recording(Path(file)), 0
    player = Player(recording, policy_of(recording))
    for step in player.steps():
        reporter.add(step)
        if not (reporter.turns and (snapshot := player.engine.machine.snapshot())):
            continue
        if not meters or meters[-1].turn is not reporter.turns[-1]:
            meters.append(_Meter(reporter.turns[-1], snapshot, current))
        if file not in meters[-1].positions and Began in map(type, step.effects):
            meters[-1].positions[file] = position = position + 1
        meters[-1].take(step, snapshot, file)
    if recording.kind != "reknit" or any(note["type"] == "observed" for note in recording.notes):
        for meter in meters:
            meter.is_real &= file not in meter.positions
    return recording.warnings


class _Meter:
    """Measures what a turn's report does not hold, since only the engine knows it: silences and tokens."""

    def __init__(self, turn: TurnReport, snapshot: Snapshot, current: Policy) -> None:
        self.turn = turn
        self.is_real = True  # in a turn that was observed or imported, the policy's retries were never made
        self.positions: dict[str, int] = {}  # by file
        overrides = [entry.rule for entry in current.overrides.matching(snapshot.facts)]
        self._timeouts = current.settings_with(overrides).timeouts
        self._costs: dict[int, Cost] = {}  # by attempt
        self._tokens: list[Entry] = []
        self._files: list[str] = []  # of each fault
        self._longest: dict[Names, Silence] = {}
        self._gaps: dict[str, int] = {}  # of the attempt under way; they count only if it ends well
        self._since: Mapping[str, int] = {}

    def take(self, step: Step, snapshot: Snapshot, file: str) -> None:
        if isinstance(step.given, UpstreamInput):
            for name, since in self._since.items():
                self._gaps[name] = max(self._gaps.get(name, 0), step.at - since)
        self._since = snapshot.silent_since
        self._files += [file] * (len(self.turn.setbacks) - len(self._files))
        for effect in step.effects:
            if isinstance(effect, Fault | OpenUpstream):
                self._gaps = {}
            elif isinstance(effect, Close):
                self._spend(effect)
            elif isinstance(effect, Settled) and effect.outcome in ANSWERED:
                for name, gap in self._gaps.items():
                    key = self.turn.answered_by, self.turn.protocol, name
                    if key not in self._longest or gap >= self._longest[key].longest_ms:
                        self._longest[key] = Silence(*key, gap, getattr(self._timeouts, name), file)

    def counted(self) -> CountedTurn:
        turn, why_lost = self.turn, self._why_lost()
        place = self._place(turn.setbacks[-1].asked if turn.setbacks else turn.asked[-1])
        outcome = "lost" if why_lost else self._outcome()
        unrecovered = list(self._unrecovered())
        entries = [
            Entry("turns", place),
            Entry(outcome, place),
            Entry("status", (turn.status,)),
            *([Entry("loss", (turn.setbacks[-1].fault.fault_class, *place, why_lost))] if why_lost else []),
            *(Entry("unrecovered", each) for each in unrecovered),
            *(Entry("unrecovered_turns", kind) for kind in {each.kind for each in unrecovered}),
            *(Entry("silence", each) for each in self._longest.values() if turn.status in _ENDED_WELL),
            *self._tokens,
            *self._faults_and_retries(),
        ]
        return CountedTurn(list(self.positions.items()), outcome, [each for each in entries if each.amount])

    def _spend(self, closed: Close) -> None:
        asked = next((each for each in self.turn.asked[::-1] if each.attempt == closed.attempt), self.turn.asked[-1])
        self._costs[closed.attempt] = closed.cost
        for source, number in closed.cost.in_all._asdict().items():
            self._tokens.append(Entry(f"all_{source}_tokens", self._place(asked), number))

    def _outcome(self) -> str:
        made_up_for = [each for each in self.turn.setbacks if each.is_made_up_for]
        if self.turn.status not in _ENDED_WELL:
            return "other"
        if self.is_real and made_up_for and made_up_for[-1].is_retried:
            return "saved"
        return "other" if self.turn.setbacks else "healthy"

    def _faults_and_retries(self) -> Iterator[Entry]:
        in_a_row = 0
        for setback in self.turn.setbacks:
            name, place = setback.fault.fault_class, self._place(setback.asked)
            yield Entry("fault", (name, *place))
            yield Entry("fault_by_destination", (name, setback.asked.destination, self.turn.protocol))
            yield from self._cost_of(setback, place) if self.is_real else ()
            if rule := setback.decision and setback.is_retried and setback.decision.rule:
                yield Entry("retry", (rule, in_a_row + 1))
                yield Entry("recovery", (rule, in_a_row + 1), int(setback.is_made_up_for))
            in_a_row = in_a_row + 1 if rule and not setback.is_made_up_for else 0

    def _cost_of(self, setback: Setback, place: Place) -> Iterator[Entry]:
        yield Entry("waited_ms", place, setback.fault.silence + ((setback.waited or 0) if setback.is_retried else 0))
        if setback.decision and setback.is_retried and setback.was_tried_again:
            spent = self._costs.get(setback.fault.attempt, UNKNOWN_COST)
            for source, number in spent.wasted_by(setback.decision.result)._asdict().items():
                yield Entry(f"{source}_tokens", place, number)
            yield Entry("unmeasured_attempts", place, int(not spent.is_known))

    def _unrecovered(self) -> Iterator[Unrecovered]:
        for setback, file in zip(self.turn.setbacks, self._files, strict=False):
            fault, decision = setback.fault, setback.decision
            if (decision and not setback.is_retried and not is_users_wish(decision)) or self._is_cut_short(setback):
                kind = fault.fault_class, *self._place(setback.asked), _VARYING.sub("", fault.cause[:200])
                yield Unrecovered(*kind, fault.cause, file, self.turn.number, setback.at)

    def _is_cut_short(self, setback: Setback) -> bool:
        turn = self.turn
        return setback is turn.open_setback and setback.is_retried and turn.status in _ENDED_BADLY and self.is_real

    def _why_lost(self) -> str:
        setback = self.turn.open_setback
        if setback is None or not (self.turn.status == "failed" or self._is_cut_short(setback)):
            return ""
        if setback.decision and not setback.is_retried:
            return why_not_retried(setback.decision)
        return _WHY_BY_OUTCOME.get(self.turn.outcome, "it was broken off before it was recovered")

    def _place(self, asked: Opened) -> Place:
        unnamed = f"failover {asked.target}" if asked.target else self.turn.protocol
        return Place(asked.model, asked.upstream or unnamed)
