"""One readable log line for each recovery and each turn."""

import logging
import re
from pathlib import Path

from reknit.basics.jsonio import Json
from reknit.basics.plaintext import counted, one_line
from reknit.core.interface.notes import Began, Decision, Edited, Fault, Settled
from reknit.policy.actions import ACTIONS
from reknit.policy.units import show_duration
from reknit.transcript.secrets import Secrets
from reknit.wire.effects import Effect, OpenUpstream

_LABEL = re.compile(r"(HTTP \d+|[\w.-]+)(?=: |$)")
_log = logging.getLogger("reknit")


class ThreadLog:
    def __init__(self, thread: str, secrets: Secrets, *, observing: bool = False, quotes_errors: bool = True) -> None:
        self._quotes_errors = quotes_errors  # an upstream's message may repeat the prompt
        self._observing = observing
        self._thread = thread[:8]
        self._secrets = secrets
        self._began: Began | None = None
        self._started = 0
        self._attempts = 0
        self._destination = ""
        self._fault: Fault | None = None
        self._named: Path | None = None

    def note(self, now: int, effect: Effect, recording: Path | None) -> None:
        match effect:
            case Began():
                if self._began is None or self._began.turn != effect.turn:
                    self._started, self._attempts, self._fault, self._named = now, 0, None, None
                self._began, self._destination = effect, effect.model
            case OpenUpstream():
                self._attempts, self._destination = self._attempts + 1, effect.destination
            case Edited(mended=mended):
                told = [self._secrets.mask_text(str(each)) for each in mended]
                text = f"{'would change' if self._observing else 'changed'} {'; '.join(told) or 'nothing'}"
                paths = [self._secrets.mask_text(place) for each in mended for place in each.places]
                self.say(logging.INFO, text, event="edit", paths=paths, mended=told)
            case Decision(section="rests"):
                self.say(logging.WARNING, self._act(effect), event="rest", rule=effect.rule)
            case Fault():
                self._fault = effect
            case Decision(section="recover" | "remint") if self._fault:
                self._recovery(self._fault, effect)
            case Decision(section="repairs" | "placeholders") if self._observing:
                self.say(logging.INFO, f"the request's history → {self._act(effect)}", event="repair", rule=effect.rule)
            case Settled(outcome="retry"):
                # The recovery's line has said the rest, but a host that never retries leaves no later line.
                if recording and recording != self._named:
                    self._named = recording
                    text = f"left to the host to retry  {recording}"
                    self.say(logging.INFO, text, event="retry", recording=recording.name)
            case Settled() if self._began:
                self._ending(now, self._began, effect, recording)

    def difference(self, found: Json, recording: Path | None) -> None:
        text = f"shadow {found['policy']['name']}: {found['text']}" + (f"  {recording}" if recording else "")
        self.say(logging.INFO, text, event="shadow", live=found["live"], shadow=found["shadow"])

    def say(self, level: int, text: str, **fields: object) -> None:
        turn = self._began.turn if self._began else 0
        line = one_line(self._secrets.mask_text(text), 900)
        _log.log(
            level,
            "%s turn %d  %s",
            self._thread,
            turn,
            line,
            extra={"fields": {"thread": self._thread, "turn": turn, **fields}},
        )

    def _recovery(self, fault: Fault, decision: Decision) -> None:
        cause = one_line(self._secrets.mask_text(fault.cause), 160).removeprefix(f"{fault.fault_class}: ")
        if fault.end == "error" and not self._quotes_errors:
            cause = label[0] if (label := _LABEL.match(cause)) else fault.fault_class
        named = cause if cause == fault.fault_class else f"{fault.fault_class}: {cause}"
        text = f"{named} → {self._act(decision)}"
        if decision.result == "fail" and (vetoes := [each.reason for each in decision.skipped if each.vetoed]):
            text += f"; no {vetoes[-1]}"
        retried_by = ACTIONS[decision.result].tried_again_by if decision.section == "recover" else None
        fields = {"fault": fault.fault_class, "cause": named, "action": decision.result, "rule": decision.rule}
        self.say(logging.WARNING, text, event="recovery", wait_ms=decision.wait, retried_by=retried_by, **fields)

    def _act(self, decision: Decision) -> str:
        action = f"{'would ' if self._observing else ''}{decision.result} {decision.detail}".strip()
        return f"{action}, by " + (f"{decision.rule} ({decision.source})" if decision.rule else "no rule")

    def _ending(self, now: int, began: Began, settled: Settled, recording: Path | None) -> None:
        what = f"step {began.step} called tools" if settled.outcome == "called_tools" else settled.status
        if self._observing and settled.outcome in ("observed", "final"):
            what = "relayed as it came"
        took = f"{counted(self._attempts, 'attempt')}, {show_duration(now - self._started)}"
        text = f"{what}  {began.host} {self._destination}  {took}" + (
            f"  {recording}" if recording and self._fault else ""
        )
        fields = {"status": settled.status, "outcome": settled.outcome, "host": began.host, "attempts": self._attempts}
        fields |= {"answered_by": self._secrets.mask_text(self._destination), "recording": recording and recording.name}
        self.say(logging.INFO, text, event="turn", **fields)
