"""What recovery did for each turn and what it cost, as plain data to cache and sum. docs/tuning.md has the figures."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import add
from pathlib import Path
from typing import NamedTuple

from reknit.core.interface.commands import Close
from reknit.core.interface.notes import Began, Fault, Settled
from reknit.core.interface.snapshot import Snapshot
from reknit.core.interface.tokens import UNKNOWN_COST, Cost
from reknit.policy.compiled import Policy
from reknit.transcript.file_cache import Files
from reknit.transcript.losses import is_users_wish, why_not_retried
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, Step, policy_of
from reknit.transcript.records import Noted, Opened, Record, RecordingError
from reknit.transcript.report import ANSWERED, Reporter, Setback, TurnReport
from reknit.wire.effects import OpenUpstream
from reknit.wire.inputs import UpstreamInput

_ENDED_WELL = ("completed", "incomplete")
_ENDED_BADLY = ("failed", "interrupted", "cancelled")
_WHY_BY_OUTCOME = {"retry": "the host did not retry", "host_left": "the host left before it was recovered"}


class Place(NamedTuple):
    model: str
    upstream: str


@dataclass
class Figures:
    turns: int = 0
    saved: int = 0
    lost: int = 0
    waited_ms: int = 0
    reported_tokens: int = 0  # this and the next two are of attempts that were retried
    estimated_tokens: int = 0
    unmeasured_attempts: int = 0  # they got no response, so nothing says whether the model ran
    all_reported_tokens: int = 0
    all_estimated_tokens: int = 0

    @property
    def retry_tokens(self) -> int:
        return self.reported_tokens + self.estimated_tokens

    @property
    def tokens_in_all(self) -> int:
        return self.all_reported_tokens + self.all_estimated_tokens

    def __add__(self, other: "Figures") -> "Figures":
        return Figures(*map(add, vars(self).values(), vars(other).values()))


@dataclass
class Silence:
    longest_ms: int
    deadline_ms: int
    file: str


@dataclass
class CountedFault:
    fault: Fault
    place: Place
    destination: str
    file: str
    turn: int
    at: int
    cost: Figures
    retried_by: str | None  # the rule
    is_made_up_for: bool
    is_unrecovered: bool


@dataclass
class CountedTurn:
    parts: list[tuple[str, int]]  # each file that holds a request of it, and its position there
    status: str
    protocol: str
    place: Place  # where it last had a fault
    is_saved: bool
    why_lost: str
    faults: list[CountedFault]
    silences: list[tuple[str, str, Silence]]  # with the model and the deadline
    tokens: list[tuple[Place, Figures]]  # in all

    @property
    def outcome(self) -> str:
        if self.is_saved or self.why_lost:
            return "saved" if self.is_saved else "lost"
        return "healthy" if self.status in _ENDED_WELL and not self.faults else "other"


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

    def note_observed(record: Record) -> None:
        if meters and isinstance(entry := record[1], Noted) and entry.fields["type"] == "observed":
            meters[-1].is_real = False

    player = Player(recording, policy_of(recording))
    with recording.watched(note_observed):
        for step in player.steps():
            reporter.add(step)
            if not (reporter.turns and (snapshot := player.engine.machine.snapshot())):
                continue
            if not meters or meters[-1].turn is not reporter.turns[-1]:
                meters.append(_Meter(reporter.turns[-1], snapshot, current, is_real=recording.kind == "reknit"))
            if file not in meters[-1].positions and Began in map(type, step.effects):
                meters[-1].positions[file] = position = position + 1
            meters[-1].take(step, snapshot, file)
    return recording.warnings


class _Meter:
    """Measures what a turn's report does not hold, since only the engine knows it: silences and tokens."""

    def __init__(self, turn: TurnReport, snapshot: Snapshot, current: Policy, *, is_real: bool) -> None:
        self.turn = turn
        self.is_real = is_real  # in a turn that was observed or imported, the policy's retries were never made
        self.positions: dict[str, int] = {}  # by file
        overrides = [entry.rule for entry in current.overrides.matching(snapshot.facts)]
        self._timeouts = current.settings_with(overrides).timeouts
        self._costs: dict[int, Cost] = {}  # by attempt
        self._tokens = defaultdict[Place, Figures](Figures)
        self._files: list[str] = []  # of each fault
        self._longest: dict[tuple[str, str], Silence] = {}  # by model and deadline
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
                    silence = Silence(gap, getattr(self._timeouts, name), file)
                    if gap >= self._longest.setdefault((self.turn.answered_by, name), silence).longest_ms:
                        self._longest[self.turn.answered_by, name] = silence

    def counted(self) -> CountedTurn:
        turn, ended_well = self.turn, self.turn.status in _ENDED_WELL
        faults = [self._fault(each, file) for each, file in zip(turn.setbacks, self._files, strict=False)]
        made_up_for = [each for each in turn.setbacks if each.is_made_up_for]
        is_saved = ended_well and self.is_real and bool(made_up_for) and made_up_for[-1].is_retried
        place = faults[-1].place if faults else self._place(turn.asked[-1])
        silences = [(*key, silence) for key, silence in self._longest.items() if ended_well]
        parts, why_lost, tokens = list(self.positions.items()), self._why_lost(), list(self._tokens.items())
        return CountedTurn(parts, turn.status, turn.protocol, place, is_saved, why_lost, faults, silences, tokens)

    def _spend(self, closed: Close) -> None:
        asked = next((each for each in self.turn.asked[::-1] if each.attempt == closed.attempt), self.turn.asked[-1])
        self._costs[closed.attempt], (reported, estimated) = closed.cost, closed.cost.in_all
        self._tokens[self._place(asked)] += Figures(all_reported_tokens=reported, all_estimated_tokens=estimated)

    def _fault(self, setback: Setback, file: str) -> CountedFault:
        decision, is_retried = setback.decision, setback.is_retried
        is_given_up = decision is not None and not is_retried and not is_users_wish(decision)
        cost = Figures(waited_ms=setback.fault.silence + ((setback.waited or 0) if is_retried else 0))
        if decision and is_retried and setback.was_tried_again:
            spent = self._costs.get(setback.fault.attempt, UNKNOWN_COST)
            cost.reported_tokens, cost.estimated_tokens = spent.wasted_by(decision.result)
            cost.unmeasured_attempts = int(not spent.is_known)
        return CountedFault(
            setback.fault,
            self._place(setback.asked),
            setback.asked.destination,
            file,
            self.turn.number,
            setback.at,
            cost=cost if self.is_real else Figures(),
            retried_by=decision.rule if decision and is_retried else None,
            is_made_up_for=setback.is_made_up_for,
            is_unrecovered=is_given_up or self._is_cut_short(setback),
        )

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
