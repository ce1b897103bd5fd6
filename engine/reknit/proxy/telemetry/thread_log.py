"""One readable log line for each recovery and each turn."""

import logging
import re
from pathlib import Path

from reknit.basics.jsonio import Json
from reknit.basics.plaintext import counted, one_line
from reknit.core.interface.notes import Began, Decision, Edited, Fault, Settled
from reknit.policy.actions import ACTIONS
from reknit.policy.units import show_duration
from reknit.proxy.telemetry.story import Story
from reknit.wire.effects import Effect

_LABEL = re.compile(r"(HTTP \d+|[\w.-]+)(?=: |$)")
_log = logging.getLogger("reknit")


class ThreadLog:
    def __init__(self, story: Story, *, quotes_errors: bool) -> None:
        self._story = story
        self._quotes_errors = quotes_errors  # an upstream's message may repeat the prompt
        self._named: tuple[str, Path] | None = None  # the turn, and the recording that the log has named for it

    def note(self, effect: Effect, recording: Path | None) -> None:
        story = self._story
        match effect:
            case Edited(mended=mended):
                text = f"{'would change' if story.is_observed else 'changed'} {'; '.join(story.mended) or 'nothing'}"
                paths = [story.mask(place) for each in mended for place in each.places]
                self.say(logging.INFO, text, event="edit", paths=paths, mended=story.mended)
            case Decision(section="rests"):
                self.say(logging.WARNING, self._act(effect), event="rest", rule=effect.rule)
            case Decision(section="recover" | "remint") if story.fault:
                self._recovery(story.fault, effect)
            case Decision(section="repairs" | "placeholders") if story.is_observed:
                self.say(logging.INFO, f"the request's history → {self._act(effect)}", event="repair", rule=effect.rule)
            case Settled(outcome="retry"):
                # The recovery's line has said the rest, but a host that never retries leaves no later line.
                if recording and (story.id, recording) != self._named:
                    self._named = story.id, recording
                    text = f"left to the host to retry  {recording}"
                    self.say(logging.INFO, text, event="retry", recording=recording.name)
            case Settled() if story.began:
                self._ending(story.began, effect, recording)

    def difference(self, found: Json, recording: Path | None) -> None:
        text = f"shadow {found['policy']['name']}: {found['text']}" + (f"  {recording}" if recording else "")
        self.say(logging.INFO, text, event="shadow", live=found["live"], shadow=found["shadow"])

    def say(self, level: int, text: str, **fields: object) -> None:
        thread, turn, line = self._story.thread, self._story.turn, one_line(self._story.mask(text), 900)
        fields = {"thread": thread, "turn": turn, **fields}
        _log.log(level, "%s turn %d  %s", thread, turn, line, extra={"fields": fields})

    def _recovery(self, fault: Fault, decision: Decision) -> None:
        cause = one_line(self._story.mask(fault.words), 160)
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
        action = f"{'would ' if self._story.is_observed else ''}{decision.result} {decision.detail}".strip()
        return f"{action}, by " + (f"{decision.rule} ({decision.source})" if decision.rule else "no rule")

    def _ending(self, began: Began, settled: Settled, recording: Path | None) -> None:
        story = self._story
        what = f"step {began.step} called tools" if settled.outcome == "called_tools" else settled.status
        if story.is_observed and settled.outcome in ("observed", "final"):
            what = "relayed as it came"
        took = f"{counted(story.attempts, 'attempt')}, {show_duration(story.now - story.started)}"
        who = "model" if began.host == "unknown" else began.host  # which would read as a status
        text = f"{what}  {who} {story.destination}  {took}" + (f"  {recording}" if recording and story.fault else "")
        fields = {"status": settled.status, "outcome": settled.outcome, "host": began.host, "attempts": story.attempts}
        fields |= {"answered_by": story.mask(story.destination), "recording": recording and recording.name}
        self.say(logging.INFO, text, event="turn", mended=story.mended, **fields)
