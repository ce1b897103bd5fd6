"""A thread whose engine only watches: what it asks for is recorded and logged, and never done."""

import logging

from reknit.core.interface.commands import Close
from reknit.core.interface.events import HostLeft, Stopping
from reknit.core.interface.notes import Settled
from reknit.policy.compiled import Policy
from reknit.proxy.threads.session import Session
from reknit.proxy.upstream.forwarding import Origin
from reknit.status import Flight, OrderName
from reknit.wire import effects as fx
from reknit.wire.dialects import Parsed
from reknit.wire.inputs import Closed, Head, Input


class ObservedSession(Session):
    attempt = 0
    """The engine's number for the exchange being relayed; 0 if the policy would not have made it."""
    _seen = ""
    _is_stopping = False

    def watch(self, parsed: Parsed, origin: Origin, policy: Policy) -> None:
        self.engine.machine.leave_to_host()
        self._seen = "no response"
        effects = self._admit(parsed, origin, policy)
        self.attempt = self.engine.machine.open_attempt or 0
        self._carry_out(parsed.source, effects)
        if not self.attempt:
            self.telemetry.say(logging.WARNING, "would repeat its final error, with no attempt", event="recovery")
            self.telemetry.note("attempt", {"attempt": 0, "mode": "send", "target": 0})

    def stop(self) -> None:
        """The relay goes on until the server cuts it, which looks from here like a host that left."""
        self._is_stopping = True

    def flight(self, now: int) -> Flight | None:
        self._write_telemetry()
        snapshot = self.engine.machine.snapshot() if self._is_following else None
        return (
            self.telemetry.story.flight(now, snapshot, self.telemetry.recording, is_relayed=True)
            if self.claimed
            else None
        )

    def take_order(self, name: OrderName, seen: str) -> str:
        return "this proxy only observes"

    def feed(self, given: Input) -> None:
        now, engine = self.clock(), self.engine
        if self._is_stopping and isinstance(given, HostLeft):
            given = Stopping()
        while self._is_following and (due := engine.machine.wake_at) is not None and due <= now:
            self._carry_out(None, next(engine.advance(due), []))
        if isinstance(given, Head):
            self._seen = f"HTTP {given.status}"
        elif isinstance(given, Closed):
            self._seen += f", then {given.how}"
        elif isinstance(given, HostLeft | Stopping):
            self._seen += ", then Reknit stopped" if self._is_stopping else ", then the host left"
        if self._is_following:
            self._carry_out(given, engine.feed(now, given))
        elif not isinstance(given, HostLeft | Stopping):
            # This policy would have hung up by now, but another may be replayed over the rest.
            engine.now = now
            self._carry_out(given, [])

    def finish(self) -> None:
        engine, turn = self.engine, self.engine.machine.state.turn
        assert turn is not None
        if engine.machine.is_serving:
            # It wants an attempt that is never made. If the host retries, that goes on with the same turn.
            self._carry_out(None, [Settled(turn.number, "unknown", "observed")])
            engine.machine.leave_to_host()
        if turn.outcome in (None, "retry", "final"):
            text = f"the policy did not act; the host got the upstream's own response ({self._seen})"
            self.telemetry.note("observed", {"turn": turn.number, "text": text})
        self.claimed = False
        self._come_to_rest()
        self._on_rest(self)

    @property
    def _is_following(self) -> bool:
        return self.engine.machine.open_attempt == self.attempt

    def _carry_out(self, given: Input | None, effects: list[fx.Effect]) -> None:
        happened: list[fx.Effect] = [effect for effect in effects if not isinstance(effect, Close)]  # nobody hung up
        self.telemetry.record(self.engine.now, given, happened)
        for effect in effects:
            if isinstance(effect, fx.SaveResponse):
                self._save(effect)  # so that `previous_response_id` finds the thread
            elif type(effect) is not fx.HostData:
                self.telemetry.announce(effect)
