"""One readable log line for each recovery and each turn."""

import logging
from pathlib import Path

from reknit.core.notes import Began, Decision, Fault, Settled
from reknit.plaintext import counted, one_line
from reknit.policy.units import show_duration
from reknit.transcript.encode import Secrets
from reknit.wire.effects import Effect, OpenUpstream

_log = logging.getLogger("reknit")


class Journal:
    def __init__(self, thread: str, secrets: Secrets) -> None:
        self._thread = thread[:8]
        self._secrets = secrets
        self._began: Began | None = None
        self._started = 0
        self._attempts = 0
        self._fault: Fault | None = None

    def note(self, now: int, effect: Effect, recording: Path | None) -> None:
        match effect:
            case Began():
                if self._began is None or self._began.turn != effect.turn:
                    self._started, self._attempts, self._fault = now, 0, None
                self._began = effect
            case OpenUpstream():
                self._attempts += 1
            case Fault():
                self._fault = effect
            case Decision(section="recover" | "remint") if self._fault:
                self._recovery(self._fault, effect)
            case Settled(outcome=outcome) if self._began and outcome != "retry":
                self._ending(now, self._began, effect, recording)

    def say(self, level: int, text: str, **fields: object) -> None:
        turn = self._began.turn if self._began else 0
        line = one_line(self._secrets.mask_text(text), 600)
        _log.log(
            level,
            "%s turn %d  %s",
            self._thread,
            turn,
            line,
            extra={"fields": {"thread": self._thread, "turn": turn, **fields}},
        )

    def _recovery(self, fault: Fault, decision: Decision) -> None:
        action = f"{decision.result} {decision.detail}".strip()
        by = f"{decision.rule} ({decision.source})" if decision.rule else "no rule"
        cause = one_line(self._secrets.mask_text(fault.cause), 160)
        text = f"{fault.fault_class}: {cause} → {action}, by {by}"
        self.say(
            logging.WARNING, text, event="recovery", fault=fault.fault_class, action=decision.result, rule=decision.rule
        )

    def _ending(self, now: int, began: Began, settled: Settled, recording: Path | None) -> None:
        what = f"step {began.step} called tools" if settled.outcome == "called_tools" else settled.status
        took = f"{counted(self._attempts, 'attempt')}, {show_duration(now - self._started)}"
        text = f"{what}  {began.host} {began.model}  {took}" + (f"  {recording}" if recording and self._fault else "")
        fields = {"status": settled.status, "outcome": settled.outcome, "host": began.host, "attempts": self._attempts}
        self.say(logging.INFO, text, event="turn", **fields)
