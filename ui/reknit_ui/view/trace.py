"""A recording replayed under one policy, ready to be stepped through in either direction."""

from bisect import bisect_left, bisect_right
from copy import copy
from functools import cached_property

from reknit.basics.plaintext import one_line
from reknit.lab.baseline import Baseline, baseline_of
from reknit.policy.compiled import Policy
from reknit.transcript.player import Player
from reknit.transcript.records import Recording
from reknit.transcript.report import TurnReport
from reknit_ui.view.conversation import Conversation
from reknit_ui.view.lines import Line
from reknit_ui.view.search import Text, match_in, texts_in
from reknit_ui.view.tracer import Row, Tracer


class Trace:
    """It stays as it is when its tracer takes more steps, so one thread may read it while another follows the file."""

    def __init__(self, recording: Recording, policy: Policy, tracer: Tracer | None = None) -> None:
        if tracer is None:
            tracer = Tracer(Player(recording, policy))
            tracer.take(tracer.player.steps())
        self.recording = recording
        self.policy = policy
        self.steps = tracer.steps.copy()
        self.rows = tracer.rows()
        self.turns_in_file = [turn.copy() for turn in tracer.reporter.turns]
        self.turns = list(map(copy, self.turns_in_file))  # these may be told an ending from another file
        self.is_live = recording.is_live
        self._reader = tracer.reader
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
        """Only those who read it wait for it."""
        return self._reader.conversation(self.steps, is_live=self.is_live)

    @cached_property
    def texts(self) -> list[list[Text]]:
        """For each row, what a search looks through besides its lines."""
        texts = [[*row.texts] for row in self.rows]
        for block in self.conversation.blocks:
            texts[self.row_number(block.step)] += texts_in(block)
        return texts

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

    def rows_of(self, turn: TurnReport) -> list[Row]:
        return self.rows[self.row_number(turn.first_step) : self.row_number(turn.last_step) + 1]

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
        matches = ((row.first, match_in(row.lines, self.texts[at], words)) for at, row in enumerate(self.rows) if words)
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


def breakpoints_in(text: str) -> frozenset[str]:
    """A bare word stands for a kind, a class or a rule of that name."""
    words = text.lower().replace(",", " ").split()
    prefixes = ("kind:", "class:", "rule:")
    return frozenset(prefix + word for word in words for prefix in (("",) if ":" in word else prefixes))
