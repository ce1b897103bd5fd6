"""A replay that goes on where the recording runs out, by supposing that the next attempt succeeds."""

from collections.abc import Iterator
from dataclasses import replace

from reknit.standin.script import Cue
from reknit.standin.upstream import inputs_of, upstream_dialect
from reknit.transcript.player import Player, Step
from reknit.wire.effects import Effect, OpenUpstream
from reknit.wire.inputs import HostRequest, Input

_SUCCESS = [Cue(text="[an assumed answer]"), Cue(finish="stop")]


class SupposingPlayer(Player):
    """Only an attempt is supposed, and the host's retry that leads to it. A wait or a tool's result stays unknown."""

    _asked: HostRequest | None = None
    _unanswered: OpenUpstream | None = None

    def _step(self, given: Input | None, effects: list[Effect]) -> Step:
        if isinstance(given, HostRequest):
            self._asked = given
        if effects and type(effects[-1]) is OpenUpstream:
            self._unanswered = effects[-1]
        elif self._unanswered and self._unanswered.command.attempt != self.engine.machine.open_attempt:
            self._unanswered = None
        return super()._step(given, effects)

    def _run_out(self, reason: str) -> Iterator[Step]:
        self._leaves_at, has_supposed = None, False
        for step in self._next_attempt():
            step.assumed, has_supposed = reason, True
            yield step
        if has_supposed and not self.engine.machine.is_serving and self._outcome != "retry":
            self._drop_turn()  # so that nothing supposed reaches the turns that follow
        else:
            yield from super()._run_out(reason)

    def _next_attempt(self) -> Iterator[Step]:
        machine, asked = self.engine.machine, self._asked
        if asked is None:
            return
        if not machine.is_serving and self._outcome == "retry":
            again = replace(asked, seed=f"{asked.seed}-again")
            yield self._step(again, self.engine.feed(self.engine.now, again))
            yield from self._run_until_open()
        opened = self._unanswered
        if opened is None or (self._matched and self._matched[1] == opened.command.attempt):
            return
        dialect = upstream_dialect(asked)
        for given in inputs_of(_SUCCESS, dialect, opened.request() if dialect else {}, opened.command.attempt):
            if machine.open_attempt == given.attempt:
                yield self._step(given, self.engine.feed(self.engine.now, given))
