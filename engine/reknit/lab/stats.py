"""What a folder of recordings says about faults, retries and silences."""

from collections import Counter
from collections.abc import Container, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from reknit.core.notes import Began, Decision, Fault, Settled
from reknit.core.snapshot import Snapshot
from reknit.core.state import Turn
from reknit.jsonio import as_count
from reknit.lab.ledger import ENDED_WELL, Ledger, TurnAccount
from reknit.policy.actions import ACTIONS
from reknit.policy.compiled import Policy
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, Step, policy_of
from reknit.transcript.records import Noted, Record
from reknit.wire.effects import OpenUpstream
from reknit.wire.inputs import UpstreamInput


@dataclass
class Tally:
    retries: int = 0
    recovered: int = 0


@dataclass
class Silence:
    longest_ms: int
    deadline_ms: int
    file: str


@dataclass
class Stats:
    """Recordings are replayed under their own policies. `current` only supplies the deadlines to compare with."""

    current: Policy
    ledger: Ledger = field(default_factory=Ledger)
    statuses: Counter[str] = field(default_factory=Counter)
    faults: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # by class, model and upstream
    by_rule: dict[str, Tally] = field(default_factory=dict)
    by_retry: dict[int, Tally] = field(default_factory=dict)
    silences: dict[tuple[str, str, str], Silence] = field(default_factory=dict)  # by model, upstream and deadline
    _unfinished: dict[Hashable, "_Turn"] = field(default_factory=dict)  # a later recording may go on with these

    def add(self, path: Path, positions: Container[int] | None = None) -> list[str]:
        """Add them oldest first, then `finish`. Returns the recording's warnings. Raises RecordingError.

        With `positions`, only those of its turns are counted. The first is 1.
        """
        recording, observed = open_recording(path), set[int]()

        def noting_observed() -> Iterator[Record]:
            for record in recording.records():
                if isinstance(entry := record[1], Noted) and entry.fields["type"] == "observed":
                    observed.add(as_count(entry.fields.get("turn")))
                yield record

        player, turns = Player(replace(recording, records=noting_observed), policy_of(recording)), dict[int, _Turn]()
        machine, file = player.engine.machine, str(path)
        position_of: dict[int, int] = {}  # by the turn's number
        if (latest := machine.state.turn) and (begun := self._unfinished.pop(_mark(latest), None)):
            turns[latest.number] = begun
        for step in player.steps():
            if (snapshot := machine.snapshot()) and (latest := machine.state.turn):
                if latest.number not in turns:
                    turns[latest.number] = _Turn(snapshot, self.current)
                turns[latest.number].take(step, snapshot, file)
            elif step.unknown and turns:
                turns[max(turns)].status = "unknown"
            for effect in step.effects:
                if isinstance(effect, Settled) and effect.turn in turns:
                    turns[effect.turn].status = effect.status
                elif isinstance(effect, Began):
                    position_of.setdefault(effect.turn, len(position_of) + 1)
        for number, turn in turns.items():
            if positions is not None and number in position_of and position_of[number] not in positions:
                continue
            turn.account.is_hypothetical |= recording.kind != "reknit" or number in observed
            latest = machine.state.turn
            may_go_on = latest and latest.number == number and latest.outcome != "answered"
            if not (latest and may_go_on and self._unfinished.setdefault(_mark(latest), turn) is turn):
                self._count(turn)
        return recording.warnings

    def finish(self) -> None:
        for turn in self._unfinished.values():
            self._count(turn)
        self._unfinished.clear()

    def _count(self, turn: "_Turn") -> None:
        self.ledger.add(turn.account, turn.status)
        self.statuses[turn.status] += 1
        self.faults.update((name, model, turn.upstream) for name, model in turn.faults)
        for rule, number, recovered in turn.retries:
            for tally in (self.by_rule.setdefault(rule, Tally()), self.by_retry.setdefault(number, Tally())):
                tally.retries += 1
                tally.recovered += recovered
        for (model, name), longest in turn.longest.items() if turn.status in ENDED_WELL else ():
            known = self.silences.get((model, turn.upstream, name))
            if known is None or longest > known.longest_ms:
                self.silences[model, turn.upstream, name] = Silence(longest, getattr(turn.timeouts, name), turn.file)


def _mark(turn: Turn) -> Hashable:
    """The same at the end of one recording and at the start of the next, as after a restart."""
    return turn.number, turn.anchor, turn.outcome_at


class _Turn:
    def __init__(self, snapshot: Snapshot, current: Policy) -> None:
        self.account = TurnAccount(snapshot)
        self.file = ""
        self.upstream = snapshot.request.upstream
        self._model = snapshot.request.model  # the one that is asked, which a failover or an edit can change
        self.timeouts = current.settings_with(
            [entry.rule for entry in current.overrides.matching(snapshot.facts)]
        ).timeouts
        self.status = "running"
        self.faults: list[tuple[str, str]] = []  # each class with its model
        self.retries: list[tuple[str, int, bool]] = []  # the rule, its place in a run of retries, and whether it worked
        self.longest: dict[tuple[str, str], int] = {}  # by model and deadline
        self._in_a_row = 0
        self._gaps: dict[str, int] = {}  # of the attempt under way; they count only if it ends well
        self._since: Mapping[str, int] = {}

    def take(self, step: Step, snapshot: Snapshot, file: str) -> None:
        self.file = file
        self.account.take(step, snapshot, file)
        if isinstance(step.given, UpstreamInput):
            for name, since in self._since.items():
                self._gaps[name] = max(self._gaps.get(name, 0), step.at - since)
        self._since = snapshot.silent_since
        for effect in step.effects:
            if isinstance(effect, Fault):
                self.faults.append((effect.fault_class, self._model))
                self._gaps = {}
            elif isinstance(effect, OpenUpstream):
                self._model, self._gaps = effect.destination, {}
            elif isinstance(effect, Decision) and effect.section == "recover":
                # A fault that is passed on can end as an answer, but no retry has mended it.
                self._in_a_row = self._in_a_row + 1 if ACTIONS[effect.result].tried_again_by else 0
                self.retries += [(effect.rule or "", self._in_a_row, False)] if self._in_a_row else []
            elif isinstance(effect, Settled) and effect.outcome in ("answered", "called_tools"):
                if self._in_a_row:
                    self.retries[-1] = (*self.retries[-1][:2], True)
                self._in_a_row = 0
                for name, gap in self._gaps.items():
                    self.longest[self._model, name] = max(gap, self.longest.get((self._model, name), 0))
