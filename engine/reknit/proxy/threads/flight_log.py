"""Follows a thread's turn, to be able to say at any moment what it is doing."""

import secrets
from pathlib import Path

from reknit.basics.plaintext import one_line
from reknit.core.interface.notes import Began, Decision, Fault
from reknit.core.interface.snapshot import Snapshot
from reknit.proxy.clock import Clock
from reknit.status import Flight, OrderName, State
from reknit.transcript.secrets import Secrets
from reknit.wire.effects import Effect, OpenUpstream

_SILENT_AFTER = 2000  # ms; shorter gaps are a model's usual pace


class FlightLog:
    def __init__(self, known_secrets: Secrets) -> None:
        self.id = ""
        self.project = ""
        self._secrets = known_secrets
        self._began: Began | None = None
        self._model = self._budget = ""
        self._fault: Fault | None = None
        self._attempts = 0  # of the step: a long turn makes hundreds with no fault
        self._started = self._changed = 0

    def note(self, now: int, effect: Effect) -> None:
        match effect:
            case Began():
                if self._began is None or self._began.turn != effect.turn:
                    self.id, self._started = secrets.token_hex(3), now
                if effect.kind != "retry":
                    self._attempts, self._fault, self._budget = 0, None, ""
                self._began, self._model = effect, effect.model
            case OpenUpstream():
                self._attempts, self._model = self._attempts + 1, effect.destination
            case Fault():
                self._fault = effect
            case Decision(section="recover"):
                self._budget = effect.paid
            case _:
                return
        self._changed = now

    def flight(
        self, now: int, snapshot: Snapshot | None, recording: Path | None, *, is_relayed: bool = False
    ) -> Flight | None:
        """`is_relayed` is for a request that goes on whatever the engine makes of it."""
        state, began, fault = _state(now, snapshot), self._began, self._fault
        if is_relayed and state in (None, "waiting"):
            state = "relaying"
        if state is None or began is None:
            return None
        lag = Clock()() - now  # a thread's clock stands still while the process does
        quiet_since = snapshot.content_at if snapshot and state in ("silent", "tools") else None
        return Flight(
            id=self.id,
            agent=began.host,
            project=self._secrets.mask_text(self.project),
            model=self._secrets.mask_text(self._model),
            is_helper=began.isolated,
            state=state,
            attempt=self._attempts + (state == "waiting"),
            started=self._started + lag,
            since=(quiet_since or self._changed) + lag,
            until=snapshot.not_before + lag if snapshot and state == "waiting" else None,
            fault=fault.fault_class if fault else "",
            cause=one_line(self._secrets.mask_text(fault.cause)) if fault else "",
            budget="" if is_relayed else self._budget,
            recording=str(recording.absolute()) if recording else None,
            orders={} if is_relayed else self._orders(state, began.step),
        )

    def _orders(self, state: State, step: int) -> dict[OrderName, str]:
        """Giving up on a wait holds for the next one too, but not for an answer that has begun to flow since."""
        orders: dict[OrderName, str] = {}
        if state in ("waiting", "silent"):
            orders["retry"] = f"{step} {self._attempts} {state}"
        if state != "tools":
            orders["give_up"] = f"{step} {'answering' if state == 'answering' else 'stuck'}"
        return orders


def _state(now: int, snapshot: Snapshot | None) -> State | None:
    if snapshot is None or snapshot.phase == "idle":
        return None
    if snapshot.content_at is None:
        return "waiting"
    if snapshot.phase == "held":
        return "tools"
    if snapshot.silent_since and now - snapshot.content_at >= _SILENT_AFTER:
        return "silent"
    return "answering" if snapshot.has_content else "asking"
