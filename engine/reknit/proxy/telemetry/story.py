"""Follows a thread's turn. The log, metrics, notices and `reknit status` all tell of it from this one account."""

import secrets
from pathlib import Path

from reknit.basics.plaintext import one_line
from reknit.core.interface.commands import Close
from reknit.core.interface.events import Item
from reknit.core.interface.notes import Began, Decision, Edited, Fault
from reknit.core.interface.snapshot import Snapshot
from reknit.core.interface.tokens import Cost, Tokens
from reknit.policy.actions import ACTIONS
from reknit.proxy.clock import Clock
from reknit.status import Flight, OrderName, State
from reknit.transcript.conversation import without_context
from reknit.transcript.secrets import Secrets
from reknit.wire.effects import Effect, OpenUpstream

_SILENT_AFTER = 2000  # ms; shorter gaps are a model's usual pace
_PROMPT_WIDTH, _CAUSE_WIDTH = 300, 4000


class Story:
    def __init__(self, thread: str, known_secrets: Secrets, *, is_observed: bool = False) -> None:
        self.thread = thread[:8]
        self.is_observed = is_observed  # so nothing that the policy decides is done
        self.mask = known_secrets.mask_text
        self.id = self.project = self.destination = ""
        self.now = self.started = self.attempts = 0
        self.began: Began | None = None
        self.model = self.upstream = ""  # of the latest attempt
        self.fault: Fault | None = None  # the turn's latest
        self.mended: list[str] = []  # in the latest request
        self.wasted = Tokens()  # by the latest attempt, if another is really made
        self._cost = Cost()
        self._step_attempts = self._changed = 0  # a long turn makes hundreds of attempts with no fault
        self._step_fault: Fault | None = None
        self._budget = ""

    @property
    def turn(self) -> int:
        return self.began.turn if self.began else 0

    def note(self, effect: Effect) -> None:
        match effect:
            case Began():
                if effect.turn != self.turn:
                    self.id, self.started, self.attempts, self.fault = secrets.token_hex(3), self.now, 0, None
                if effect.kind != "retry":
                    self._step_attempts, self._step_fault, self._budget = 0, None, ""
                if effect.kind == "new":
                    self.wasted = Tokens()
                self.began, self.destination, self.mended = effect, effect.model, []
            case Edited():
                self.mended = [self.mask(str(each)) for each in effect.mended]
            case OpenUpstream():
                self.attempts, self._step_attempts = self.attempts + 1, self._step_attempts + 1
                self.model, self.upstream, self.destination = effect.model, effect.upstream, effect.destination
                self.wasted = Tokens()
            case Close():
                self._cost = effect.cost
            case Fault():
                self.fault = self._step_fault = effect
            case Decision(section="recover"):
                is_retried = ACTIONS[effect.result].tried_again_by and not self.is_observed
                self._budget, self.wasted = effect.paid, self._cost.wasted_by(effect.result) if is_retried else Tokens()
            case _:
                return
        self._changed = self.now

    def flight(
        self, now: int, snapshot: Snapshot | None, recording: Path | None, *, is_relayed: bool = False
    ) -> Flight | None:
        """`is_relayed` is for a request that goes on whatever the engine makes of it."""
        state, began, fault = _state(now, snapshot), self.began, self._step_fault
        if is_relayed and state in (None, "waiting"):
            state = "relaying"
        if state is None or began is None:
            return None
        lag = Clock()() - now  # a thread's clock stands still while the process does
        quiet_since = snapshot.content_at if snapshot and state in ("silent", "tools") else None
        return Flight(
            id=self.id,
            agent=began.host,
            project=self.mask(self.project),
            model=self.mask(self.destination),
            is_helper=began.isolated,
            prompt=one_line(self.mask(_prompt(snapshot.request.history)), _PROMPT_WIDTH) if snapshot else "",
            state=state,
            attempt=self._step_attempts + (state == "waiting"),
            started=self.started + lag,
            since=(quiet_since or self._changed) + lag,
            until=snapshot.not_before + lag if snapshot and state == "waiting" else None,
            fault=fault.fault_class if fault else "",
            cause=one_line(self.mask(fault.cause), _CAUSE_WIDTH) if fault else "",
            budget="" if is_relayed else self._budget,
            recording=str(recording.absolute()) if recording else None,
            orders={} if is_relayed else self._orders(state, began.step),
        )

    def _orders(self, state: State, step: int) -> dict[OrderName, str]:
        """Giving up on a wait holds for the next one too, but not for an answer that has begun to flow since."""
        orders: dict[OrderName, str] = {}
        if state in ("waiting", "silent"):
            orders["retry"] = f"{step} {self._step_attempts} {state}"
        if state != "tools":
            orders["give_up"] = f"{step} {'answering' if state == 'answering' else 'stuck'}"
        return orders


def _prompt(history: list[Item]) -> str:
    said = (without_context(item.text) for item in reversed(history) if item.kind == "user")
    return " ".join(next(filter(None, said), "").split(maxsplit=_PROMPT_WIDTH)[:_PROMPT_WIDTH])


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
