"""All that is written down about a thread: its recording, log lines, metrics and shadow. None of it affects traffic."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from reknit.basics.jsonio import Json
from reknit.core.interface.notes import Began
from reknit.policy.compiled import Policy
from reknit.proxy.clock import Alarm, Clock
from reknit.proxy.shadow.evaluation import Shadow
from reknit.proxy.telemetry.story import Story
from reknit.proxy.telemetry.thread_log import ThreadLog
from reknit.proxy.telemetry.thread_notices import ThreadNotices
from reknit.proxy.telemetry.thread_tokens import ThreadTokens
from reknit.proxy.threads.services import Services
from reknit.transcript.player import Step
from reknit.transcript.recorder import Recorder
from reknit.transcript.secrets import Secrets
from reknit.wire.effects import Effect
from reknit.wire.inputs import Input
from reknit.wire.lane import Batch

_REQUEST_DELAY = 50  # ms; it is written while the upstream thinks, not before the upstream is asked
_TOKEN_DELAY = 500  # ms; a batch of tokens costs little more than one


class ThreadTelemetry:
    def __init__(self, services: Services, thread: str, secrets: Secrets, on_due: Callable[[], None]) -> None:
        """`on_due` is called from a timer, when it is time to `catch_up`."""
        config = services.config
        self.story = Story(thread, secrets)
        self.log = ThreadLog(self.story, observing=config.observe, quotes_errors=config.record != "off")
        self._services = services
        self._tokens = ThreadTokens(self.story, services.metrics, observing=config.observe)
        on_failure = services.metrics.record_failures.inc
        self._recorder = Recorder(config.transcripts, config.record, secrets, on_failure, thread)
        self._clock, self._alarm = Clock(), Alarm(on_due)
        self._shadow = Shadow(self._note_difference) if config.shadow else None
        self._notices = services.notify and ThreadNotices(self.story, config.notify_after, services.notify.send)
        self._continuous = False  # the recorder has seen everything that led to the engine's state
        self._is_answered = False

    @property
    def recording(self) -> Path | None:
        return self._recorder.path

    @property
    def history_size(self) -> int:
        return self._recorder.history_size

    def start(self, now: int, policy: Policy, state_before: Json, effects: list[Effect]) -> None:
        """A request has found the thread at rest."""
        if self._shadow and (second := self._services.profiles.shadow):
            self._shadow.catch_up()
            goes_on = any(isinstance(effect, Began) and effect.kind != "new" for effect in effects)
            self._shadow.start(second, state_before, same_turn=self._continuous and goes_on)
        self._recorder.may_start(now, policy, state_before, effects, continuous=self._continuous)
        self._continuous, self._is_answered = True, False

    def break_off(self) -> None:
        """The engine has another policy or state than these steps led to."""
        self._continuous = False

    def put_off(self) -> None:
        self._recorder.put_off()
        self._alarm.set(self._clock() + _REQUEST_DELAY, self._clock)

    def catch_up(self) -> None:
        if self._recorder.writing and not self._recorder.writing.done():
            self._alarm.set(self._clock() + _REQUEST_DELAY, self._clock)
        else:
            self._recorder.catch_up()

    async def written(self) -> None:
        """A very large request is recorded by a worker. An ending that came sooner would hold up the loop for it."""
        if self._recorder.writing:
            await asyncio.wait([asyncio.wrap_future(self._recorder.writing)])

    def record(self, now: int, given: Input | None, effects: list[Effect]) -> None:
        self.story.now = now
        if self._recorder.record(now, given, effects):
            self._alarm.set(self._clock() + _TOKEN_DELAY, self._clock)
        if self._shadow:
            self._shadow.add(Step(now, given, effects))

    def record_batch(self, batch: Batch) -> None:
        """More may pass unseen, so it is soon time to look again."""
        self.story.now = batch.times[-1]
        self._recorder.record_batch(batch)
        self._alarm.set(self._clock() + _TOKEN_DELAY, self._clock)
        if self._shadow:
            for step in batch.steps():
                self._shadow.add(Step(*step))

    def note(self, kind: str, fields: Json) -> None:
        self._recorder.note(self.story.now, kind, fields)

    def announce(self, effect: Effect) -> None:
        self.story.note(effect)
        self._services.metrics.count(effect)
        self._tokens.note(effect)
        self.log.note(effect, self.recording)
        if self._notices:
            self._notices.note(effect, self.recording)

    def rest(self, *, is_answered: bool) -> None:
        self.close()
        self._is_answered = is_answered
        if self._shadow and (self._shadow.rest() or is_answered):
            self._services.spawn(self._evaluate(self._shadow))
        elif is_answered:
            self._recorder.drop_unwritten()

    def close(self) -> None:
        self._alarm.cancel()
        self._recorder.rest()

    async def _evaluate(self, shadow: Shadow) -> None:
        await shadow.evaluate()
        if self._is_answered:
            self._recorder.drop_unwritten()

    def _note_difference(self, found: Json) -> None:
        self.note("shadow", found)
        self._recorder.rest()
        self._services.metrics.shadow_differences.inc()
        self.log.difference(found, self.recording)
