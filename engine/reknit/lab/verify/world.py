"""The real engine between a host and an upstream, taken forward one move at a time."""

import io
import pickle
from collections.abc import Callable, Hashable
from dataclasses import replace

from google.protobuf.message import Message
from pydantic import BaseModel

from reknit.core.interface.commands import Open
from reknit.core.interface.events import Health, HostLeft, Tick
from reknit.core.interface.plan import Mend
from reknit.core.interface.snapshot import Snapshot
from reknit.core.judging.identity import Caller
from reknit.core.state import Turn
from reknit.lab.verify import moves
from reknit.lab.verify.invariants import InvariantChecker
from reknit.lab.verify.matchup import Matchup, fields_to_remove
from reknit.lab.verify.moves import Move
from reknit.policy.compiled import Policy
from reknit.standin.hosts import Host
from reknit.standin.script import HostTurn
from reknit.transcript.player import Step
from reknit.wire.dialect import Dialect
from reknit.wire.dialects import Parsed, parse
from reknit.wire.effects import Effect, OpenUpstream, SendUpstream
from reknit.wire.engine import Engine
from reknit.wire.framing import Framing
from reknit.wire.health import HealthBook
from reknit.wire.inputs import Input, Pulse, Wrote

_NEVER_CHANGED = (Framing, Policy, BaseModel, Message, Caller, Parsed, Dialect, Host, Matchup, Move, Open, Mend)
_STOPPED_BY_USER = {
    "claude-code": "[Request interrupted by user for tool use]",
    "opencode": "Tool execution aborted",
}
_TURN = HostTurn()
_A_YEAR = 365 * 86_400_000


class World:
    def __init__(self, policy: Policy, matchup: Matchup, *, record: bool = False) -> None:
        self.matchup = matchup
        self.engine = Engine(policy)
        self.checker = InvariantChecker(matchup)
        self.steps: list[Step] | None = [] if record else None
        self.script: tuple[Move, ...] = ()  # what the open attempt has sent
        self.since_open: tuple[Move, ...] = ()  # the same, with pauses and the host's moves
        self.rounds = self._label = self._sent = 0
        self.turns = 1
        self.mends: tuple[Mend, ...] = ()  # of the latest attempt
        self._health, self._route = HealthBook(), range(matchup.fallbacks + 1)
        self._agent, self._fields = matchup.agent(), fields_to_remove(policy)
        self._agent.say(["Hello"])
        self._guarded(self._ask)

    @property
    def snapshot(self) -> Snapshot:
        snapshot = self.engine.machine.snapshot()
        assert snapshot is not None
        return snapshot

    @property
    def turn(self) -> Turn:
        assert self.engine.machine.state.turn is not None
        return self.engine.machine.state.turn

    @property
    def health(self) -> tuple[Health, ...]:
        return self._health.of(self._route)

    def play(self, move: Move) -> None:
        self.checker.decisions, self.checker.findings = [], []
        self.since_open += (move,)
        self._guarded(lambda: self._host_move(move) if move.kind == "host" else self._upstream_move(move))

    def copier(self) -> Callable[[], "World"]:
        """Pickling once and loading for each move is many times faster than `deepcopy`."""
        self.checker.decisions, self.checker.findings = [], []
        shared: list[object] = []

        class Sharing(pickle.Pickler):
            def persistent_id(self, obj: object) -> int | None:
                if not issubclass(type(obj), _NEVER_CHANGED):
                    return None
                shared.append(obj)
                return len(shared) - 1

        class Restoring(pickle.Unpickler):
            def persistent_load(self, pid: int) -> object:
                return shared[pid]

        Sharing(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(self)
        return lambda: Restoring(io.BytesIO(buffer.getvalue())).load()

    def key(self) -> Hashable:
        """What states must share to be merged. Times, ids, texts and counts of retries are left out."""
        checker, machine = self.checker, self.engine.machine
        snapshot, turn = self.snapshot, self.turn
        is_detailed = self.matchup.upstream == "sse" and self.matchup.thorough
        return (
            checker.outcome,
            checker.conversation in checker.poisoned and machine.state.conversation == checker.conversation,
            turn.checkpoint and bool(turn.checkpoint.answer),
            turn.run and turn.run.end is None,
            turn.target,
            tuple(health.rests_until > self.engine.now for health in self.health),
            frozenset(turn.barriers),
            frozenset((tool.stage, tool.muted) for tool in turn.tools),
            snapshot.situation,
            snapshot.mode and moves.CUT_CALL in self.script,
            is_detailed and (snapshot.facts["request.kind"], self.rounds > 0),
        )

    def _guarded(self, act: Callable[[], None]) -> None:
        try:
            act()
        except Exception as error:  # a crash is a finding, and needs its transcript too
            self.checker.broke("one-ending", f"the engine raised {type(error).__name__}: {error}")
        else:
            self.checker.at_rest(self.engine.machine)

    def _upstream_move(self, move: Move) -> None:
        checker = self.checker
        attempt = checker.attempt
        assert attempt is not None
        if move == moves.PAUSE:
            self._pass_time(lambda: checker.attempt == attempt and not checker.seen.status, moves.PINGS)
        elif move.kind != "silence":
            checker.upstream_finished = move.kind == "finish"
            self.script += (move,)
            inputs = self.matchup.inputs(self.script, self._label)
            unsent, self._sent = inputs[self._sent :], len(inputs)
            for given in unsent:
                if checker.attempt == attempt:
                    self._feed(replace(given, attempt=attempt))
        if move.kind not in ("output", "pause"):
            self._pass_time(lambda: checker.attempt == attempt, move)

    def _host_move(self, move: Move) -> None:
        checker, agent = self.checker, self._agent
        if move == moves.LEAVE:
            checker.seen.left = True
            self._feed(HostLeft())
            return
        if move == moves.WAIT:
            before = (checker.attempt, checker.waiting)
            self._pass_time(lambda: (checker.attempt, checker.waiting) == before, moves.SILENCE)
            return
        if move == moves.STOPPED:
            checker.stopped |= {call.id for call in checker.seen.calls.values()}
        results = {moves.RESULTS: "ok", moves.STOPPED: _STOPPED_BY_USER.get(self.matchup.host, "aborted by user")}
        if move != moves.RETRY and checker.seen.succeeded:
            agent.hear(checker.seen.text, calls := list(checker.seen.calls.values()))
            for call in calls if move in results else ():
                agent.result(call, results[move])
            self.rounds += bool(calls)
        if move in (moves.INTERRUPT, moves.NEXT_TURN):
            self.turns += 1
            agent.say([f"Message {self.turns}"])
        self._ask()

    def _pass_time(self, goes_on: Callable[[], bool], move: Move) -> None:
        engine, start = self.engine, self.engine.now
        pulses = move == moves.PINGS or (move != moves.DEAD and self.matchup.upstream == "cursor")
        while goes_on() and (due := self._next_deadline()) is not None:
            if due > start + _A_YEAR:
                raise TimeoutError("no deadline ends this wait")
            if pulses and self.checker.attempt is not None and due - 1 > engine.now:
                self._feed(Pulse(self.checker.attempt, on_stream=move == moves.PINGS), due - 1)
                if self._next_deadline() != due:
                    continue
            self._take(None, engine.feed(due, Tick()))

    def _next_deadline(self) -> int | None:
        """Once the host has its headers, keep-alives decide nothing, and a wait of hours holds thousands."""
        due = self.engine.machine.deadlines()
        if self.checker.seen.status:
            due.pop("keep_alive", None)
        return min(due.values(), default=None)

    def _ask(self) -> None:
        request = self._agent.request(_TURN)
        request.body, request.health = self._fields | request.body, self.health
        self.checker.asked(parsed := parse(request))
        self._take(request, self.engine.feed(self.engine.now, parsed))

    def _feed(self, given: Input, at: int = 0) -> None:
        self._take(given, self.engine.feed(max(at, self.engine.now), given))

    def _take(self, given: Input | None, effects: list[Effect]) -> None:
        if self.steps is not None:
            self.steps.append(Step(self.engine.now, given, effects))
        writes = 0
        for effect in effects:
            self.checker.see(effect)
            self._health.note(self._route, effect, self.engine.now)
            if type(effect) is OpenUpstream:
                self.script, self.since_open, self._label, self._sent, writes = (), (), self.rounds, 0, 0
                self.mends = effect.command.mends
            elif type(effect) is SendUpstream and effect.label:
                writes += 1
        for _ in range(writes):
            if self.checker.attempt is not None:
                self._feed(Wrote(self.checker.attempt))
