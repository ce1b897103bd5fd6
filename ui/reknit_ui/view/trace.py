"""A recording replayed under one policy, ready to be stepped through in either direction."""

import gc
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from reknit.basics.plaintext import one_line
from reknit.core.interface.events import Piece
from reknit.core.interface.notes import Decision, Fault
from reknit.core.machine import Machine
from reknit.lab.baseline import Baseline, baseline_of
from reknit.policy.compiled import Policy
from reknit.transcript.player import Player, Step
from reknit.transcript.records import Recording
from reknit.transcript.report import Reporter, TurnReport
from reknit.wire.effects import HostData
from reknit.wire.inputs import Frame, HostRequest, Pulse
from reknit_ui.view.conversation import Conversation
from reknit_ui.view.lines import ROUTINE, Line, lines_of
from reknit_ui.view.search import Text, match_in, noted_in, said_in, written_in
from reknit_ui.view.state import ShownState, show_state


@dataclass(slots=True)
class Row:
    """One notable step, or a run of tokens and pings."""

    first: int
    last: int
    lines: list[Line]
    marks: set[str] = field(default_factory=set)  # what stepping and breakpoints look for
    texts: list[Text] = field(default_factory=list)  # what a search looks through besides the lines


class Trace:
    def __init__(self, recording: Recording, policy: Policy, player: Player | None = None) -> None:
        self.recording = recording
        self.policy = policy
        self.steps: list[Step] = []
        self.rows: list[Row] = []
        self.deadlines: list[dict[str, int]] = []
        self.states: list[ShownState] = []
        # Nothing built here is garbage, and looking for some would take a third of the time.
        gc.disable()
        try:
            self.turns = self._build(player or Player(recording, policy))
        finally:
            gc.enable()
        self.is_live = recording.is_live
        self._firsts = [row.first for row in self.rows]

    @property
    def opening_step(self) -> int:
        return next((row.first for row in self.rows if "kind:fault" in row.marks), 0)

    @cached_property
    def baseline(self) -> Baseline:
        """What an edit starts from."""
        return baseline_of(self.policy)

    @cached_property
    def conversation(self) -> Conversation:
        """It takes a replay of its own, which only those who read it wait for."""
        return Conversation(Player(self.recording, self.policy), is_live=self.is_live)

    def opening_step_of(self, position: int) -> int:
        """The first fault of the turn in that place, counted from 1, or else its request."""
        turn = self.turns[min(max(position, 1), len(self.turns)) - 1]
        return turn.faults[0][0] if turn.faults else turn.first_step

    def about(self, turn: TurnReport) -> str:
        """A turn goes by its number in the thread, as in the list, so a recording may begin with any."""
        last = self.turns[-1].number
        which = f"turn {turn.number} of {last} · " if last > 1 else ""
        return one_line(f"{which}{turn.host} · {turn.answered_by} · policy {self.policy.name}", 200)

    def row_number(self, step: int) -> int:
        return max(0, bisect_right(self._firsts, step) - 1)

    def turn_index(self, step: int) -> int:
        return max(0, bisect_right(self.turns, step, key=lambda turn: turn.first_step) - 1)

    def turn_at(self, step: int) -> TurnReport:
        return self.turns[self.turn_index(step)]

    def seek_turn(self, step: int, direction: int) -> int | None:
        index = self.turn_index(step) + direction
        return self.opening_step_of(index + 1) if 0 <= index < len(self.turns) else None

    def seek(self, step: int, direction: int, *, marks: frozenset[str] = frozenset()) -> int | None:
        """The nearest row in that direction that has one of the marks."""
        start = bisect_right(self._firsts, step) if direction > 0 else bisect_left(self._firsts, step) - 1
        for number in range(start, len(self.rows) if direction > 0 else -1, direction):
            row = self.rows[number]
            if not marks or marks & row.marks:
                return row.first
        return None

    def find(self, words: str) -> dict[int, list[Line]]:
        """The first step of each row that holds the words, with the lines to add so that they show."""
        matches = ((row.first, match_in(row.lines, row.texts, words)) for row in self.rows if words)
        return {first: lines for first, lines in matches if lines is not None}

    def idle_breakpoint(self, text: str) -> str | None:
        """A message about the first one at which nothing in this recording would stop."""
        marks = set[str]().union(*(row.marks for row in self.rows))
        for word in text.lower().replace(",", " ").split():
            if not breakpoints_in(word) & marks:
                alike = sorted(mark for mark in marks if mark.startswith(f"{word.partition(':')[0]}:"))
                offer = f"It has {', '.join(alike[:8])}" if alike else "Try kind:fault, class:NAME or rule:ID"
                return one_line(f"Nothing in this recording stops at `{word}`. {offer}", 300)
        return None

    def _build(self, player: Player) -> list[TurnReport]:
        reporter, run, state, known = Reporter(), list[Step](), ShownState(), None
        pieces = list[Piece]()  # those of the run
        for step in player.steps():
            machine, effects = player.engine.machine, step.effects
            is_quiet = not step.unknown and (not effects or (len(effects) == 1 and type(effects[0]) is HostData))
            is_quiet = is_quiet and (step.given is None or type(step.given) in (Frame, Pulse))
            # A checkpoint changes the state without a word from the core.
            checkpoint = machine.state.turn.checkpoint if machine.state.turn else None
            lines = [] if is_quiet else list(lines_of(step))
            if checkpoint is not known and checkpoint is not None:
                lines.append(Line("checkpoint", "eligible for a resume", "good"))
            if not is_quiet or checkpoint is not known:
                state, known = show_state(machine), checkpoint
            heard = [each for each in player.engine.heard if type(each) is Piece] if type(step.given) is Frame else []
            if lines and any(line.kind != "text" for line in lines):
                self._close_run(run, pieces)
                self.rows.append(
                    _notable(len(self.steps), step, lines, [*written_in(heard), *self._said(step, machine)])
                )
            else:
                run.append(step)
                pieces += heard
            reporter.add(step)
            self.steps.append(step)
            self.states.append(state)
            self.deadlines.append(machine.deadlines())
        self._close_run(run, pieces)
        return reporter.turns

    def _said(self, step: Step, machine: Machine) -> Iterable[Text]:
        snapshot = machine.snapshot() if isinstance(step.given, HostRequest) else None
        return said_in(snapshot.request.history, is_first=not self.rows) if snapshot else ()

    def _close_run(self, run: list[Step], pieces: list[Piece]) -> None:
        if not run:
            return
        text = "".join(effect.text for step in run for effect in step.effects if type(effect) is HostData)
        count = f"{len(run):,} events" if len(run) > 1 else "1 event"
        line = Line("text", f"{one_line(text, 300)}  ({count})") if text else Line("events", count, "quiet")
        end = len(self.steps)
        self.rows.append(Row(end - len(run), end - 1, [line], {f"kind:{line.kind}"}, _filled(written_in(pieces))))
        run.clear()
        pieces.clear()


def breakpoints_in(text: str) -> frozenset[str]:
    """A bare word stands for a kind, a class or a rule of that name."""
    words = text.lower().replace(",", " ").split()
    prefixes = ("kind:", "class:", "rule:")
    return frozenset(prefix + word for word in words for prefix in (("",) if ":" in word else prefixes))


def _notable(number: int, step: Step, lines: list[Line], texts: list[Text]) -> Row:
    shown = [line for line in lines if not (line.decision and line.decision.section in ROUTINE)] or lines
    marks = {f"kind:{line.kind}" for line in lines}
    for effect in step.effects:
        if isinstance(effect, Fault):
            marks.add(f"class:{effect.fault_class.lower()}")
        elif isinstance(effect, Decision):
            marks.add(f"rule:{(effect.rule or '').lower()}")
            marks |= set() if effect.section in ("identity.hosts", "overrides") else {"kind:decision"}
    unseen = [(line.kind, line.text) for line in lines if line not in shown or len(line.text) > 300]
    texts = _filled([*texts, *noted_in(step.effects), *unseen])
    return Row(number, number, [replace(line, text=one_line(line.text, 300)) for line in shown], marks, texts)


def _filled(texts: Iterable[Text]) -> list[Text]:
    return [(kind, text) for kind, text in texts if text]
