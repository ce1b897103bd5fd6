"""One recording: its verdict, timeline, events, and the selected step."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.screen import Screen
from textual.widgets import Input, Static

from reknit.transcript.records import RecordingError
from reknit_ui.tui.common import POLL_SECONDS, TextField, bindings, hints
from reknit_ui.tui.detail import TABS, render_detail
from reknit_ui.tui.events import Events
from reknit_ui.tui.flights import Flights
from reknit_ui.tui.lanes import Lanes
from reknit_ui.tui.reading import READING_TABS, Reading
from reknit_ui.tui.tracing import traced
from reknit_ui.tui.what_if import OWN_ACTIONS, WhatIfScreen
from reknit_ui.view.detail import Detail, detail_of
from reknit_ui.view.flights import ORDERS
from reknit_ui.view.keys import KEYS
from reknit_ui.view.lanes import Timeline, timeline_of
from reknit_ui.view.library import Library
from reknit_ui.view.tables import status_text, terms_text
from reknit_ui.view.trace import Trace, breakpoints_in
from reknit_ui.view.verdict import badge, verdict, verdict_terms

_ACTIONS = [key.action for key in KEYS if key.action not in ("open", "overview", "help", *OWN_ACTIONS)]
_PLAY_SECONDS = 0.35
_TERMS_FROM = 30  # lines; on a lower screen, only the Rule tab explains the verdict's words
_TABS_IN_ONE_ROW_FROM = 120  # columns; on a narrower screen, the last ones go on the lower edge
_PROMPTS = {"search": "Search", "breakpoints": "Break on: kind:tool class:eof rule:give-up"}


class StepScreen(Screen[None]):
    BINDINGS = bindings(_ACTIONS)
    AUTO_FOCUS = ""

    def __init__(self, library: Library, name: str, trace: Trace, step: int | None, turn: int | None) -> None:
        super().__init__()
        self.trace = trace
        opening = self.trace.opening_step_of(turn) if turn else self.trace.opening_step
        self.step = opening if step is None else step
        self.playing = False
        self._library = library
        self._recording = name
        self._tab: str | None = None  # until one is chosen, whichever has something to say
        self._is_unfolded = False
        self._told = ""  # the verdict on screen
        self._timelines: dict[int, Timeline] = {}
        self._events = Events(self.trace, self.go_to)
        self._reading = Reading()
        self._prompt = TextField(id="prompt")
        self._asking = ""
        self._answers = dict.fromkeys(_PROMPTS, "")

    def compose(self) -> ComposeResult:
        yield Static(id="heading")
        yield Flights(self._library, self._recording)
        yield Lanes()
        with Horizontal(id="body"):
            yield self._events
            with VerticalScroll(id="detail"):
                yield Static(id="step")
            yield self._reading
        yield self._prompt
        yield Static(hints([*_ACTIONS, "help"]), id="hints")

    def on_mount(self) -> None:
        self._player = self.set_interval(_PLAY_SECONDS, self._play_on, pause=True)
        self.set_interval(POLL_SECONDS, self.follow)
        self.go_to(self.step)
        for warning in self.trace.recording.warnings:
            self.notify(warning, severity="warning", markup=False)

    def on_resize(self) -> None:
        self.go_to(self.step)

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        self._answers[self._asking] = submitted.value
        self._events.words, self._events.breakpoints = (
            self._answers["search"],
            breakpoints_in(self._answers["breakpoints"]),
        )
        self._close_prompt()
        if self._asking == "search":
            self._events.load(self.trace)
            found = list(self._events.found)
            self.go_to(min(found, key=lambda first: first < self.step, default=None))
        elif message := self.trace.idle_breakpoint(submitted.value):
            self.notify(message, severity="warning", markup=False)
        self.go_to(self.step)

    def action_do(self, action: str) -> None:
        way, _, unit = action.partition("_")
        if way in ("next", "previous"):
            self.go_to(self._neighbour(1 if way == "next" else -1, unit))
        elif way == "show":
            self._is_unfolded = unit == "rule" == (self._tab or "rule") and not self._is_unfolded
            self._tab = unit
            self.go_to(self.step)
        elif action == "unfold":
            self._reading.unfold_all()
        elif action in ("first", "last"):
            self.go_to(0 if action == "first" else len(self.trace.steps))
        elif action in _PROMPTS:
            self._asking, self._prompt.placeholder, self._prompt.value = action, _PROMPTS[action], self._answers[action]
            self._prompt.display = True
            self.set_focus(self._prompt)  # at once, since the next key is text
        elif action in ORDERS:
            self.query_one(Flights).give(action)
        elif action == "play":
            self._set_playing(not self.playing)
        elif action in ("what_if", "edit", "draft"):
            self._set_playing(False)
            self.app.push_screen(WhatIfScreen(self._library, self.trace, self.step, action), self.go_to)
        elif self._prompt.display:
            self._close_prompt()
        elif not self._library.is_one_file:
            self.app.pop_screen()

    def go_to(self, wanted: int | None) -> None:
        if wanted is None:
            return
        trace = self.trace
        self.step = min(max(wanted, 0), len(trace.steps) - 1)
        turn, detail = trace.turn_at(self.step), detail_of(trace, self.step)
        self._told = verdict(turn)
        heading = Text.assemble(status_text(*badge(turn)), (f"  {trace.about(turn)}", "dim"), "\n", self._told)
        if self.app.size.height >= _TERMS_FROM and (terms := verdict_terms(turn, trace.policy)):
            heading += Text("\n") + terms_text(terms)
        self.query_one("#heading", Static).update(heading)
        self._draw_lanes()
        self._events.select(self.step)
        self._events.border_title = f"step {self.step} of {len(trace.steps) - 1}" + (
            ", playing" if self.playing else ""
        )
        self._events.border_subtitle = f"{len(self._events.found)} found" if self._events.words else ""
        self._draw_tab(detail)

    async def follow(self) -> None:
        """A live turn is followed for as long as the selection stays on the last step."""
        try:
            trace = await traced(self._library, self._recording)
        except RecordingError:
            return  # it was pruned; what is on screen still stands
        if trace is not self.trace:
            at_end = self.step == len(self.trace.steps) - 1
            self.trace, self._timelines = trace, {}
            self._events.load(trace)
            self.go_to(len(trace.steps) if at_end else self.step)
        elif verdict(trace.turn_at(self.step)) != self._told:  # another file has gone on with the turn
            self.go_to(self.step)
        elif trace.is_live:
            self._timelines.pop(trace.turns[-1].first_step, None)
            self._draw_lanes()

    def _draw_tab(self, detail: Detail) -> None:
        tab, pane = self._tab or ("rule" if detail.rulings else "wire"), self.query_one("#detail", VerticalScroll)
        numbered = enumerate((*TABS, *READING_TABS), 1)
        names = [Text(f" {number} {name} ", "reverse" if name == tab else "") for number, name in numbered]
        self.set_class(tab in READING_TABS, "reading")
        if tab in READING_TABS:
            is_found = self.trace.rows[self.trace.row_number(self.step)].first in self._events.found
            self._reading.show(self.trace, tab, self.step, self._events.words if is_found else "")
            self._reading.border_title = Text("").join(names)
            self._reading.border_subtitle = Text(self._reading.about or f"step {self.step}; Tab, then ↑ ↓, scrolls")
            return
        above = len(names if self.app.size.width >= _TABS_IN_ONE_ROW_FROM else TABS)
        pane.border_title, pane.border_subtitle = Text("").join(names[:above]), Text("").join(names[above:])
        shown = render_detail(detail, tab, self.app.size.width // 2, is_unfolded=self._is_unfolded)
        self.query_one("#step", Static).update(shown)
        pane.scroll_home(animate=False)

    def _draw_lanes(self) -> None:
        steps, turn = self.trace.steps, self.trace.turn_at(self.step)
        if turn.first_step not in self._timelines:
            self._timelines[turn.first_step] = timeline_of(self.trace, turn)
        self.query_one(Lanes).show(self._timelines[turn.first_step], steps[self.step].at - steps[turn.first_step].at)

    def _neighbour(self, direction: int, unit: str) -> int | None:
        if unit == "event":
            return self.step + direction
        if unit == "turn":
            return self.trace.seek_turn(self.step, direction)
        if unit == "match":
            onward = (first for first in self._events.found if (first - self.step) * direction > 0)
            return min(onward, key=lambda first: abs(first - self.step), default=None)
        return self.trace.seek(self.step, direction, marks=frozenset(() if unit == "row" else [f"kind:{unit}"]))

    def _play_on(self) -> None:
        following = self._neighbour(1, "row")
        self.go_to(following)
        if following is None or self.trace.rows[self.trace.row_number(following)].marks & self._events.breakpoints:
            self._set_playing(False)

    def _set_playing(self, playing: bool) -> None:
        self.playing = playing
        (self._player.resume if playing else self._player.pause)()
        self.go_to(self.step)

    def _close_prompt(self) -> None:
        self._prompt.display = False
        self.set_focus(None)
