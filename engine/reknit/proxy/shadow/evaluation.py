"""Evaluates a second policy by replaying a thread's traffic each time that the thread comes to rest."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from reknit.basics.jsonio import Json
from reknit.core.interface.notes import Decision
from reknit.core.state import state_as_json
from reknit.policy.compiled import Policy
from reknit.transcript.comparison import difference
from reknit.transcript.encode import entries_of
from reknit.transcript.player import Player, Step
from reknit.transcript.records import Record, Recording
from reknit.transcript.report import Reporter, TurnReport
from reknit.wire.inputs import Frame, HostRequest

_MAX_BYTES = 32 << 20
_STEPS_AT_ONCE = 100
_log = logging.getLogger("reknit")


@dataclass
class _Stretch:
    """From a request that found the thread at rest to its next rest. On Cursor that is a whole Run."""

    policy: Policy
    state: Json
    records: list[Record] = field(default_factory=list)
    live: Reporter = field(default_factory=Reporter)
    size: int = 0


class Shadow:
    """It only reads what the live engine took and did, so nothing it does can reach the traffic."""

    def __init__(self, on_difference: Callable[[Json], None]) -> None:
        self._on_difference = on_difference
        self._stretch: _Stretch | None = None
        self._evaluation: Iterator[None] = iter(())
        self._own: tuple[Policy, Json] | None = None  # its policy and state, while it has kept pace with the turn

    def start(self, policy: Policy, live_state: Json, *, same_turn: bool) -> None:
        self._stretch = _Stretch(*self._own) if self._own and same_turn else _Stretch(policy, live_state)
        self._own = None

    def add(self, step: Step) -> None:
        if not (stretch := self._stretch):
            return
        if isinstance(step.given, Frame | HostRequest):
            stretch.size += len(step.given.data if isinstance(step.given, Frame) else step.given.raw or b"")
        if stretch.size > _MAX_BYTES:
            _log.warning("the shadow policy skips a request or Run of more than %d MB", _MAX_BYTES >> 20)
            self._stretch = None
            return
        stretch.records += ((step.at, entry) for entry in entries_of(step.given, step.effects))
        stretch.live.add(step)

    def rest(self) -> bool:
        """Returns whether there is now something for `evaluate` to do."""
        stretch, self._stretch = self._stretch, None
        if stretch:
            self._evaluation = self._evaluate(stretch)
        return stretch is not None

    async def evaluate(self) -> None:
        """In slices, so that a long answer holds up no other stream."""
        for _ in self._evaluation:
            await asyncio.sleep(0)

    def catch_up(self) -> None:
        """Before the next request, which may move the thread to another recording."""
        for _ in self._evaluation:
            pass

    def _evaluate(self, stretch: _Stretch) -> Iterator[None]:
        yield  # the host's ending goes out first
        try:
            policy, shadowed = stretch.policy, Reporter()
            player = Player(Recording("live traffic", "reknit", stretch.records.__iter__, state=stretch.state), policy)
            for number, step in enumerate(player.steps(), 1):
                shadowed.add(step)
                if number % _STEPS_AT_ONCE == 0:
                    yield
            kept_pace = True
            for live, shadow in zip(stretch.live.turns, shadowed.turns, strict=False):
                kept_pace = kept_pace and live.status == shadow.status != "unknown"
                if found := difference(live, shadow):
                    named = {"name": policy.name, "version": policy.version, "digest": policy.digest}
                    sides = {"live": _side(live, found.weightiest.a), "shadow": _side(shadow, found.weightiest.b)}
                    self._on_difference({"turn": live.number, "policy": named, "text": found.text, **sides})
            self._own = (policy, state_as_json(player.engine.machine.state)) if kept_pace else None
        except Exception:
            _log.exception("the shadow policy could not be evaluated")


def _side(turn: TurnReport, decision: Decision | None) -> Json:
    decided = {"action": decision.result, "rule": decision.rule} if decision else {"action": None, "rule": None}
    return {"status": turn.status, "attempts": turn.attempts, **decided}
