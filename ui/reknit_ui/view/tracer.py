"""Sorts the steps of a replay into rows and turns, as they come."""

import gc
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from io import StringIO

from reknit.basics.plaintext import counted, one_line
from reknit.core.interface.events import Piece
from reknit.core.interface.notes import Decision, Fault
from reknit.core.state import Checkpoint
from reknit.transcript.player import Player, Step
from reknit.transcript.report import Reporter
from reknit.wire.effects import HostData
from reknit.wire.inputs import Frame, Pulse
from reknit_ui.view.conversation import Reader
from reknit_ui.view.lines import ROUTINE, Line, lines_of
from reknit_ui.view.search import Text
from reknit_ui.view.state import ShownState, show_state
from reknit_ui.view.steps import Moment, Steps


@dataclass(slots=True)
class Row:
    """One notable step, or a run of tokens and pings."""

    first: int
    last: int
    lines: list[Line]
    marks: set[str] = field(default_factory=set)  # what stepping and breakpoints look for
    texts: list[Text] = field(default_factory=list)  # lines that are left out or cut, for a search to look through


@dataclass(slots=True)
class _Run:
    first: int
    given: StringIO = field(default_factory=StringIO)  # to the host
    reasoning: StringIO = field(default_factory=StringIO)

    def add(self, moment: Moment) -> None:
        self.reasoning.writelines(text for kind, text in moment.heard if kind == "reasoning")
        for effect in moment.step.effects:
            if type(effect) is HostData:
                self.given.write(effect.text)

    def row(self, end: int) -> Row:
        text, thought, count = self.given.getvalue(), self.reasoning.getvalue(), counted(end - self.first, "event")
        lines = [Line("reasoning", one_line(thought, 100), "quiet")] if thought else []
        lines += [Line("text", one_line(text, 300))] if text else []
        last = replace(lines[-1], text=f"{lines[-1].text}  ({count})") if lines else Line("events", count, "quiet")
        lines[-1:] = [last]
        return Row(self.first, end - 1, lines, {f"kind:{line.kind}" for line in lines})


class Tracer:
    def __init__(self, player: Player) -> None:
        self.player = player
        self.steps = Steps()
        self.reporter = Reporter()
        self.reader = Reader(player.engine.machine.policy)
        self._rows: list[Row] = []
        self._run: _Run | None = None  # that the next token would join
        self._state = ShownState()
        self._checkpoint: Checkpoint | None = None

    def rows(self) -> list[Row]:
        return self._rows + ([self._run.row(len(self.steps))] if self._run else [])

    def take(self, steps: Iterable[Step]) -> None:
        """They must come straight from the player, whose engine is looked at after each."""
        # Nothing built here is in a cycle, and looking for one would take a third of the time.
        gc.disable()
        try:
            for step in steps:
                self._take(step)
        finally:
            gc.enable()

    def _take(self, step: Step) -> None:
        engine, effects, number = self.player.engine, step.effects, len(self.steps)
        machine = engine.machine
        is_quiet = not step.unknown and (not effects or (len(effects) == 1 and type(effects[0]) is HostData))
        is_quiet = is_quiet and (step.given is None or type(step.given) in (Frame, Pulse))
        # A checkpoint changes the state without a word from the core.
        checkpoint = machine.state.turn.checkpoint if machine.state.turn else None
        lines = [] if is_quiet else list(lines_of(step))
        if checkpoint is not self._checkpoint and checkpoint is not None:
            lines.append(Line("checkpoint", "eligible for a resume", "good"))
        if not is_quiet or checkpoint is not self._checkpoint:
            self._state, self._checkpoint = show_state(machine), checkpoint
        decoded = engine.heard if type(step.given) is Frame else ()
        heard: list[Text] = [(each.kind, each.text) for each in decoded if type(each) is Piece]
        moment = Moment(step, self._state, machine.deadlines(), heard)
        if lines and any(line.kind != "text" for line in lines):
            if self._run:
                self._rows.append(self._run.row(number))
                self._run = None
            self._rows.append(_notable(number, step, lines))
        else:
            self._run = self._run or _Run(number)
            self._run.add(moment)
        self.reporter.add(step)
        self.steps.add(moment)


def _notable(number: int, step: Step, lines: list[Line]) -> Row:
    shown = [line for line in lines if not (line.decision and line.decision.section in ROUTINE)] or lines
    marks = {f"kind:{line.kind}" for line in lines}
    for effect in step.effects:
        if isinstance(effect, Fault):
            marks.add(f"class:{effect.fault_class.lower()}")
        elif isinstance(effect, Decision):
            marks.add(f"rule:{(effect.rule or '').lower()}")
            marks |= set() if effect.section in ("identity.hosts", "overrides") else {"kind:decision"}
    unseen = [(line.kind, line.text) for line in lines if line not in shown or len(line.text) > 300]
    return Row(number, number, [Line(line.kind, one_line(line.text, 300), line.tone) for line in shown], marks, unseen)
