"""Replays recordings into the figures of each turn, as plain data that can be cached and summed."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from reknit.core.notes import Began, Decision, Fault, Settled
from reknit.core.snapshot import Snapshot
from reknit.core.state import Turn
from reknit.jsonio import as_count
from reknit.lab.ledger import ENDED_WELL, Entry, TurnAccount
from reknit.policy.actions import ACTIONS
from reknit.policy.compiled import Policy
from reknit.transcript.file_cache import Files
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, Step, policy_of
from reknit.transcript.records import Noted, Record, RecordingError
from reknit.wire.effects import OpenUpstream
from reknit.wire.inputs import UpstreamInput


@dataclass
class Silence:
    longest_ms: int
    deadline_ms: int
    file: str


@dataclass
class CountedTurn:
    parts: list[tuple[str, int]]  # each file that holds a request of it, and its position there
    status: str
    upstream: str
    entry: Entry
    faults: list[tuple[str, str]]  # each class with its model
    retries: list[tuple[str, int, bool]]  # the rule, its place in a run of retries, and whether it worked
    silences: list[tuple[str, str, Silence]]  # with the model and the deadline


@dataclass
class Counts:
    turns: list[CountedTurn] = field(default_factory=list)
    warnings: dict[str, list[str]] = field(default_factory=dict)  # by file
    skipped: dict[str, str] = field(default_factory=dict)  # why, for each file that could not be read


def count(current: Policy, files: Files) -> Counts:
    """The files, oldest first, are replayed under their own policies. `current` supplies deadlines to compare with."""
    counts, unfinished = Counts(), dict[Hashable, _Turn]()
    for file in files:
        try:
            _replay(file, current, counts, unfinished)
        except RecordingError as error:
            counts.skipped[file] = str(error)
    counts.turns += [turn.counted() for turn in unfinished.values()]
    return counts


def _replay(file: str, current: Policy, counts: Counts, unfinished: dict[Hashable, "_Turn"]) -> None:
    """A turn that a later file may go on with is left in `unfinished`. Raises RecordingError."""
    recording, observed = open_recording(Path(file)), set[int]()

    def note_observed(record: Record) -> None:
        if isinstance(entry := record[1], Noted) and entry.fields["type"] == "observed":
            observed.add(as_count(entry.fields.get("turn")))

    player, turns = Player(recording, policy_of(recording)), dict[int, _Turn]()
    machine = player.engine.machine
    position_of: dict[int, int] = {}  # by the turn's number
    if (latest := machine.state.turn) and (begun := unfinished.pop(_mark(latest), None)):
        turns[latest.number] = begun
    with recording.watched(note_observed):
        for step in player.steps():
            if (snapshot := machine.snapshot()) and (latest := machine.state.turn):
                if latest.number not in turns:
                    turns[latest.number] = _Turn(snapshot, current)
                turns[latest.number].take(step, snapshot, file)
            elif step.unknown and turns:
                turns[max(turns)].status = "unknown"
            for effect in step.effects:
                if isinstance(effect, Settled) and effect.turn in turns:
                    turns[effect.turn].status = effect.status
                elif isinstance(effect, Began):
                    position_of.setdefault(effect.turn, len(position_of) + 1)
    latest = machine.state.turn
    for number, turn in turns.items():
        turn.parts += [(file, position_of[number])] if number in position_of else []
        turn.account.is_hypothetical |= recording.kind != "reknit" or number in observed
        may_go_on = latest and latest.number == number and latest.outcome != "answered"
        if not (latest and may_go_on and unfinished.setdefault(_mark(latest), turn) is turn):
            counts.turns.append(turn.counted())
    counts.warnings[file] = recording.warnings


def _mark(turn: Turn) -> Hashable:
    """The same at the end of one recording and at the start of the next, as after a restart."""
    return turn.number, turn.anchor, turn.outcome_at


class _Turn:
    def __init__(self, snapshot: Snapshot, current: Policy) -> None:
        self.account = TurnAccount(snapshot)
        self.parts: list[tuple[str, int]] = []
        self._file = ""
        self._upstream = snapshot.request.upstream
        self._model = snapshot.request.model  # the one that is asked, which a failover or an edit can change
        self._timeouts = current.settings_with(
            [entry.rule for entry in current.overrides.matching(snapshot.facts)]
        ).timeouts
        self.status = "running"
        self._faults: list[tuple[str, str]] = []
        self._retries: list[tuple[str, int, bool]] = []
        self._longest: dict[tuple[str, str], int] = {}  # by model and deadline
        self._in_a_row = 0
        self._gaps: dict[str, int] = {}  # of the attempt under way; they count only if it ends well
        self._since: Mapping[str, int] = {}

    def counted(self) -> CountedTurn:
        silences = [
            (model, name, Silence(longest, getattr(self._timeouts, name), self._file))
            for (model, name), longest in self._longest.items()
            if self.status in ENDED_WELL
        ]
        entry = self.account.entry(self.status)
        return CountedTurn(self.parts, self.status, self._upstream, entry, self._faults, self._retries, silences)

    def take(self, step: Step, snapshot: Snapshot, file: str) -> None:
        self._file = file
        self.account.take(step, snapshot, file)
        if isinstance(step.given, UpstreamInput):
            for name, since in self._since.items():
                self._gaps[name] = max(self._gaps.get(name, 0), step.at - since)
        self._since = snapshot.silent_since
        for effect in step.effects:
            if isinstance(effect, Fault):
                self._faults.append((effect.fault_class, self._model))
                self._gaps = {}
            elif isinstance(effect, OpenUpstream):
                self._model, self._gaps = effect.destination, {}
            elif isinstance(effect, Decision) and effect.section == "recover":
                # A fault that is passed on can end as an answer, but no retry has mended it.
                self._in_a_row = self._in_a_row + 1 if ACTIONS[effect.result].tried_again_by else 0
                self._retries += [(effect.rule or "", self._in_a_row, False)] if self._in_a_row else []
            elif isinstance(effect, Settled) and effect.outcome in ("answered", "called_tools"):
                if self._in_a_row:
                    self._retries[-1] = (*self._retries[-1][:2], True)
                self._in_a_row = 0
                for name, gap in self._gaps.items():
                    self._longest[self._model, name] = max(gap, self._longest.get((self._model, name), 0))
