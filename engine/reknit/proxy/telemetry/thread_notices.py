"""Picks the moments of a thread that a person wants to be told of. docs/proxy.md has the events' fields."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from reknit.basics.jsonio import Json
from reknit.basics.plaintext import one_line
from reknit.core.interface.notes import Began, Decision, Fault, Settled
from reknit.policy.actions import ACTIONS
from reknit.policy.units import show_duration
from reknit.proxy.telemetry.story import Story
from reknit.transcript.losses import is_users_wish, why_not_retried
from reknit.wire.effects import Effect


@dataclass
class _Trouble:
    """From a fault to the next answer, however many attempts and requests that takes."""

    since: int
    faults: int = 0
    longest_told: int = 0
    verdict: Decision | None = None
    is_given_up: bool = False


class ThreadNotices:
    def __init__(self, story: Story, long_wait: int, send: Callable[[Json], None]) -> None:
        self._story = story
        self._long_wait = long_wait
        self._send = send
        self._trouble: _Trouble | None = None

    def note(self, effect: Effect, recording: Path | None) -> None:
        trouble, now = self._trouble, self._story.now
        match effect:
            case Began() if effect.kind != "retry":
                self._trouble = None
            case Fault():
                trouble = self._trouble = trouble or _Trouble(now - effect.silence)
                trouble.faults += 1
            case Decision(section="recover") if trouble and not ACTIONS[effect.result].tried_again_by:
                trouble.verdict = None if is_users_wish(effect) else effect
            case Decision(section="recover") if trouble and self._is_news(now, trouble, effect.wait):
                trouble.longest_told = effect.wait
                what = f"waits {show_duration(effect.wait)} to try again"
                more = {"wait_ms": effect.wait, "until": _timestamp(now + effect.wait)}
                self._tell("waiting", what, effect, recording, **more)
            case Settled(outcome="answered" | "called_tools"):
                self._trouble = None
            case Settled(outcome="final") if trouble and (verdict := trouble.verdict) and not trouble.is_given_up:
                trouble.is_given_up = True
                self._tell("gave_up", "gave up", verdict, recording, why=why_not_retried(verdict))

    def _is_news(self, now: int, trouble: _Trouble, wait: int) -> bool:
        """Short waits add up. After one notice, only a wait of another order deserves the next."""
        if trouble.longest_told:
            return wait >= self._long_wait and wait > 2 * trouble.longest_told
        return wait > 0 and now + wait - trouble.since >= self._long_wait

    def _tell(self, event: str, what: str, decision: Decision, recording: Path | None, **more: object) -> None:
        story, trouble = self._story, self._trouble
        began, fault = story.began, story.fault
        if not (trouble and began and fault):
            return
        cause, model = one_line(story.mask(fault.cause), 500), one_line(story.mask(story.model or began.model), 100)
        self._send(
            {
                "event": event,
                "text": f"Reknit {what} for {model}: {one_line(cause or fault.fault_class, 160)}",
                "time": _timestamp(story.now),
                "thread": story.thread,
                "turn": began.turn,
                "isolated": began.isolated,
                "host": began.host,
                "model": model,
                "upstream": story.upstream,
                "class": fault.fault_class,
                "cause": cause,
                "faults": trouble.faults,
                "waited_ms": story.now - trouble.since,
                "action": decision.result,
                "rule": decision.rule,
                "recording": recording and one_line(str(recording.absolute()), 4096),
                **more,
            }
        )


def _timestamp(milliseconds: int) -> str:
    return datetime.fromtimestamp(min(milliseconds / 1000, 1e11), UTC).isoformat(timespec="seconds")
