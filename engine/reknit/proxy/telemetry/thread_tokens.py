"""Counts a thread's tokens for the metrics."""

from reknit.core.interface.commands import Close
from reknit.core.interface.notes import Began, Decision
from reknit.core.interface.tokens import Cost, Tokens
from reknit.policy.actions import ACTIONS
from reknit.proxy.telemetry.metrics import Metrics
from reknit.proxy.telemetry.story import Story
from reknit.wire.effects import Effect, OpenUpstream


class ThreadTokens:
    """A failed attempt's tokens go to retries only once another attempt is really made."""

    def __init__(self, story: Story, metrics: Metrics, *, observing: bool) -> None:
        self._story, self._metrics, self._observing = story, metrics, observing
        self._place, self._cost = ("", ""), Cost()  # of the attempt that ended last
        self._wasted: Tokens | None = None

    def note(self, effect: Effect) -> None:
        story = self._story
        match effect:
            case Close(cost=cost):
                self._place, self._cost = (story.mask(story.model), story.upstream), cost
                self._metrics.count_tokens(*self._place, cost.in_all)
            case Decision(section="recover") if ACTIONS[effect.result].tried_again_by and not self._observing:
                self._wasted = self._cost.wasted_by(effect.result)
            case Began(kind="new"):
                self._wasted = None
            case OpenUpstream() if self._wasted:
                self._metrics.count_tokens(*self._place, self._wasted, on_retries=True)
                self._wasted = None
