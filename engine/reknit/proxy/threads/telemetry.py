"""All that is written down about a thread: its recording, log lines, metrics and shadow. None of it affects traffic."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Concatenate, ParamSpec

from reknit.basics.jsonio import Json
from reknit.core.interface.notes import Began
from reknit.policy.compiled import Policy
from reknit.proxy.clock import Alarm, Clock
from reknit.proxy.shadow.evaluation import Shadow
from reknit.proxy.telemetry.story import Story
from reknit.proxy.telemetry.thread_log import ThreadLog
from reknit.proxy.telemetry.thread_notices import ThreadNotices
from reknit.proxy.threads.services import Services
from reknit.transcript.player import Step
from reknit.transcript.recorder import Recorder, is_fault_or_ending, needs_worker
from reknit.transcript.secrets import Secrets
from reknit.wire.dialects import Parsed
from reknit.wire.effects import Effect
from reknit.wire.inputs import Input
from reknit.wire.lane import Batch

_REQUEST_DELAY = 50  # ms; the books are done while the upstream thinks, not before it is asked
_TOKEN_DELAY = 500  # ms; a batch of tokens costs little more than one
_Arguments = ParamSpec("_Arguments")


def _may_wait(
    method: Callable[Concatenate["ThreadTelemetry", _Arguments], None],
) -> Callable[Concatenate["ThreadTelemetry", _Arguments], None]:
    """It queues behind whatever has been put off."""

    @wraps(method)
    def in_order(telemetry: "ThreadTelemetry", /, *args: _Arguments.args, **named: _Arguments.kwargs) -> None:
        if telemetry._waiting or telemetry._is_writing:
            telemetry._waiting.append(partial(method, telemetry, *args, **named))
        else:
            method(telemetry, *args, **named)

    return in_order


class ThreadTelemetry:
    def __init__(self, services: Services, thread: str, secrets: Secrets, on_due: Callable[[], None]) -> None:
        """`on_due` is called from a timer, when it is time to `catch_up`."""
        config = services.config
        self.story = Story(thread, secrets, is_observed=config.observe)
        self._log = ThreadLog(self.story, quotes_errors=config.record != "off")
        self._services = services
        on_failure = services.metrics.record_failures.inc
        self._recorder = Recorder(config.transcripts, config.record, secrets, on_failure, thread)
        self._clock, self._alarm = Clock(), Alarm(on_due)
        self._shadow = Shadow(self._note_difference) if config.shadow else None
        self._notices = services.notify and ThreadNotices(self.story, config.notify_after, services.notify.send)
        self._continuous = False  # the recorder has seen everything that led to the engine's state
        self._is_answered = False
        self._waiting = deque[Callable[[], None]]()

    @property
    def recording(self) -> Path | None:
        return self._recorder.path

    @property
    def history_size(self) -> int:
        return self._recorder.history_size

    def put_off(self, parsed: Parsed) -> None:
        """From a request on, all waits for `catch_up`, or for a fault or an ending, whose log line names the file."""
        self._waiting.append(partial(self._find_project, parsed))
        self._alarm.set(self._clock() + _REQUEST_DELAY, self._clock)

    @_may_wait
    def start(self, now: int, policy: Policy, state_before: Json, effects: list[Effect]) -> None:
        """A request has found the thread at rest."""
        if self._shadow and (second := self._services.profiles.shadow):
            self._shadow.catch_up()
            goes_on = any(isinstance(effect, Began) and effect.kind != "new" for effect in effects)
            self._shadow.start(second, state_before, same_turn=self._continuous and goes_on)
        self._recorder.may_start(now, policy, state_before, effects, continuous=self._continuous)
        self._continuous, self._is_answered = True, False

    @_may_wait
    def break_off(self) -> None:
        """The engine has another policy or state than these steps led to."""
        self._continuous = False

    def catch_up(self) -> None:
        while self._waiting and not self._is_writing:
            self._waiting.popleft()()
        if self._is_writing:
            self._alarm.set(self._clock() + _REQUEST_DELAY, self._clock)
        else:
            self._recorder.catch_up()

    async def written(self) -> None:
        """A very large request is recorded by a worker. An ending that came sooner would hold up the loop for it."""
        if self._recorder.writing:
            await asyncio.wait([asyncio.wrap_future(self._recorder.writing)])

    def record(self, now: int, given: Input | None, effects: list[Effect]) -> None:
        self._record(now, given, effects)
        if self._waiting and is_fault_or_ending(effects):
            self._wait_no_longer()
        elif needs_worker(given):
            self.catch_up()

    @_may_wait
    def record_batch(self, batch: Batch) -> None:
        """More may pass unseen, so it is soon time to look again."""
        self.story.now = batch.times[-1]
        self._recorder.record_batch(batch)
        self._alarm.set(self._clock() + _TOKEN_DELAY, self._clock)
        if self._shadow:
            for step in batch.steps():
                self._shadow.add(Step(*step))

    @_may_wait
    def say(self, /, level: int, text: str, **fields: object) -> None:
        self._log.say(level, text, **fields)

    @_may_wait
    def note(self, kind: str, fields: Json) -> None:
        self._recorder.note(self.story.now, kind, fields)

    @_may_wait
    def announce(self, effect: Effect) -> None:
        self._services.metrics.count(effect, self.story)
        self.story.note(effect)
        self._log.note(effect, self.recording)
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
        try:
            self._wait_no_longer()
        finally:
            self._alarm.cancel()
            self._recorder.rest()

    @property
    def _is_writing(self) -> bool:
        return self._recorder.writing is not None and not self._recorder.writing.done()

    def _wait_no_longer(self) -> None:
        while self._waiting:
            self._waiting.popleft()()

    def _find_project(self, parsed: Parsed) -> None:
        self.story.project = parsed.source.project = parsed.caller.project if parsed.caller else ""

    @_may_wait
    def _record(self, now: int, given: Input | None, effects: list[Effect]) -> None:
        self.story.now = now
        if self._recorder.record(now, given, effects):
            self._alarm.set(self._clock() + _TOKEN_DELAY, self._clock)
        if self._shadow:
            self._shadow.add(Step(now, given, effects))

    async def _evaluate(self, shadow: Shadow) -> None:
        await shadow.evaluate()
        if self._is_answered:
            self._recorder.drop_unwritten()

    def _note_difference(self, found: Json) -> None:
        self._recorder.note(self.story.now, "shadow", found)
        self._recorder.rest()
        self._services.metrics.shadow_differences.inc()
        self._log.difference(found, self.recording)
