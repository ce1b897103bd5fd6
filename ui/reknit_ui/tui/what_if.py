"""The recording under another policy, beside what really happened."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Literal

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult, SuspendNotSupported
from textual.containers import Horizontal, VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from reknit.basics.errors import InputError
from reknit.basics.plaintext import inert
from reknit.lab.drafting import EFFECTS, Draft, draft_rule
from reknit.lab.redrafting import drafted_into, remembered
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import PolicyError
from reknit.policy.load import is_shipped, load_policy, profile_names
from reknit_ui.tui.common import BEFORE_TEXT, POLL_SECONDS, bindings, hint_text
from reknit_ui.tui.dialogs import Findings, Picker
from reknit_ui.tui.edit_file import AppWithEdit
from reknit_ui.view.consequences import SCENARIO_FILE, pin, survey
from reknit_ui.view.library import Library
from reknit_ui.view.tables import grid_of, status_text
from reknit_ui.view.tones import STYLES
from reknit_ui.view.trace import Trace
from reknit_ui.view.what_if import Comparison, Side, compare, note_on_edit, replayed, starting_text, under_profile

_MOVES = ("next_row", "previous_row", "next_turn", "previous_turn")
OWN_ACTIONS = ("suppose", "survey", "pin", "undo", "redo")
_ACTIONS = (*_MOVES, *OWN_ACTIONS, *BEFORE_TEXT, "what_if", "edit", "draft", "back")
_HINTS = {
    "w": "profile",
    "e": "edit",
    "c": "draft",
    "z": "undo",
    "s": "suppose",
    "t": "try all",
    "p": "scenario",
    "esc": "back",
}
_MY_EDIT = "my edit"


class WhatIfScreen(Screen[int]):
    """It returns the step that it ended on."""

    BINDINGS = bindings(_ACTIONS)
    AUTO_FOCUS = ""
    app: AppWithEdit

    def __init__(self, library: Library, trace: Trace, step: int, first_action: str) -> None:
        super().__init__()
        self._library = library
        self._trace = trace
        self._step = step
        self._first_action = first_action
        self._chosen = ""  # a profile's name, or _MY_EDIT
        self._edited: Policy | None = None  # if that is the edit, and it has no problems
        self._saved_at: int | None = None  # of the edit that was last replayed
        self._supposes = False
        self._turns: list[Comparison] = []
        self._notes: list[str] = []

    def compose(self) -> ComposeResult:
        yield Static(id="heading")
        with Horizontal(id="body"):
            yield VerticalScroll(Static(), classes="side")
            yield VerticalScroll(Static(), classes="side")
        yield Static(hint_text(_HINTS.items()), id="hints")

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, self._replay_edit_if_saved)
        self.call_after_refresh(self.action_do, self._first_action)

    async def action_do(self, action: str) -> None:
        if action in BEFORE_TEXT:  # their prompts are among the steps
            self.dismiss(self._step)
            await self.app.screen.run_action(f"do('{action}')")
            return
        handlers: dict[str, Callable[[], object]] = {
            "next_row": lambda: self._scroll(1),
            "previous_row": lambda: self._scroll(-1),
            "next_turn": lambda: self._move_by_turn(1),
            "previous_turn": lambda: self._move_by_turn(-1),
            "what_if": self._offer_profiles,
            "edit": self._edit,
            "draft": self._offer_actions,
            "suppose": self._toggle_supposing,
            "survey": self._survey,
            "pin": self._pin,
            "undo": lambda: self._go_through_versions("undo"),
            "redo": lambda: self._go_through_versions("redo"),
            "back": lambda: self.dismiss(self._step),
        }
        self._replay_edit_if_saved()
        with self._saying_why_not():
            handlers[action]()

    @contextlib.contextmanager
    def _saying_why_not(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self.app.notify(inert(str(error)), severity="warning", markup=False)
            self._leave_if_empty()

    def _scroll(self, direction: int) -> None:
        for side in self.query(VerticalScroll):
            side.scroll_relative(y=direction, animate=False)

    def _move_by_turn(self, direction: int) -> None:
        if self._turns and (step := self._trace.seek_turn(self._step, direction)) is not None:
            self._step = step
            self._draw()

    def _toggle_supposing(self) -> None:
        if self._chosen:
            self._supposes = not self._supposes
            self._replay(self._chosen)

    def _offer_profiles(self) -> None:
        choices = {name: load_policy(name).document.description for name in profile_names()}
        if is_shipped(self._chosen):
            others = (name for name in profile_names() if name not in ("default", *self._chosen.split(",")))
            choices |= {f"{self._chosen},{name}": f"With {name} as well." for name in others}
        edit = {_MY_EDIT: str(self.app.edit.path)} if self.app.edit.path else {}
        self._pick("Replay under which profile?", edit | choices, self._replay)

    def _offer_actions(self) -> None:
        drafted = self._drafted()
        choices = {name: EFFECTS[name] for name in (drafted.action, *drafted.offered)}
        self._pick("What should the rule do?", choices, self._take_rule)

    def _drafted(self, action: str = "") -> Draft:
        return draft_rule(self._trace.recording, self._trace.baseline, self._trace.turns, self._step, action)

    def _take_rule(self, action: str) -> None:
        edit = self.app.edit
        drafted = drafted_into(edit.read(), self._drafted(action), edit.drafted, is_chosen=True)
        edit.write(drafted.text)
        edit.drafted = remembered(edit.drafted, drafted)
        self._replay(_MY_EDIT, drafted.loss)

    def _go_through_versions(self, way: Literal["undo", "redo"]) -> None:
        if self.app.edit.step(way):
            self._replay(_MY_EDIT)
        else:
            self.notify(f"There is nothing to {way}.")

    def _pick(self, question: str, choices: dict[str, str], take: Callable[[str], None]) -> None:
        def picked(name: str | None) -> None:
            with self._saying_why_not():
                if name:
                    take(name)
                else:
                    self._leave_if_empty()

        self.app.push_screen(Picker(question, choices), picked)

    def _leave_if_empty(self) -> None:
        if not self._chosen:
            self.dismiss(self._step)

    def _edit(self) -> None:
        if self.app.edit.path is None:
            self.app.edit.write(starting_text(self._trace))
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(SuspendNotSupported):
                stack.enter_context(self.app.suspend())
            try:
                self.app.edit.run_editor()
            except OSError as error:
                self.notify(inert(str(error)), severity="error", markup=False)
        self._replay(_MY_EDIT)

    def _replay_edit_if_saved(self) -> None:
        """An editor with a window of its own returns at once, and saves later."""
        if self._chosen == _MY_EDIT and self.app.edit.saved_at() not in (None, self._saved_at):
            self._replay(_MY_EDIT)

    def _survey(self) -> None:
        if edited := self._sound_edit():
            self.app.push_screen(Findings(survey(self._trace, edited, self._library.shown_root())))

    def _pin(self) -> None:
        if edited := self._sound_edit():
            text, warning = pin(self._trace, edited, self._step)
            path, turn = self.app.edit.beside(SCENARIO_FILE, text), self._trace.turn_at(self._step).number
            self._draw(f"The scenario for turn {turn}: reknit test {path}", warning)

    def _sound_edit(self) -> Policy | None:
        if self._edited is None:
            self.notify("That needs an edit with no problems. Press c or e.", severity="warning")
        return self._edited

    def _replay(self, chosen: str, news: str = "") -> None:
        self._chosen, self._edited, self._turns = chosen, None, []
        if chosen == _MY_EDIT:
            self._saved_at = self.app.edit.saved_at()
            try:
                self.app.edit.read()
                policy = self._edited = load_policy(str(self.app.edit.path))
            except PolicyError as error:
                self._draw_problems(error)
                return
            self._notes = [f"Your edit is in {self.app.edit.path}", note_on_edit(self._trace, policy)]
        else:
            policy, note = under_profile(self._trace, chosen)
            self._notes = [note]
        if self._supposes:
            self._notes.append("Where the recording runs out, the next attempt is assumed to succeed.")
        self._turns = compare(self._trace, replayed(self._trace, policy, suppose=self._supposes))
        self._draw(news)

    def _draw(self, *news: str) -> None:
        """The news goes with the next change of turn or policy, since it is about these."""
        turn = self._turns[self._trace.turn_index(self._step)]
        fates = [Text(line.text, STYLES[line.tone]) for line in turn.rules]
        notes = [Text(inert(note), "dim") for note in self._notes if note]
        notes += [Text(inert(each)) for each in news if each]
        self.query_one("#heading", Static).update(Text("\n").join([Text(turn.headline, "bold"), *fates, *notes]))
        for pane, label, side in zip(self.query(VerticalScroll), ("as recorded", "what if"), turn.sides, strict=True):
            pane.display, pane.border_title = True, Text(f"{label}: {side.policy}")
            pane.query_one(Static).update(_side(side))
            pane.scroll_home(animate=False)

    def _draw_problems(self, error: PolicyError) -> None:
        self.query_one("#heading", Static).update(Text("The policy has problems. Press e to mend them.", "bold red"))
        recorded, pane = self.query(VerticalScroll)
        recorded.display = False  # it begins where the run parted from that of another text
        pane.border_title = "problems"
        pane.query_one(Static).update(Text(inert(str(error))))


def _side(side: Side) -> Group:
    table = grid_of(
        (
            Text("" if at else str(step), "dim", justify="right"),
            Text(line.kind, "dim"),
            Text(line.text, STYLES[line.tone]),
        )
        for step, lines in side.rows
        for at, line in enumerate(lines)
    )
    parts = [status_text(*side.badge), Text(side.verdict + "\n")]
    reasons = Text("\n".join(["\nWhy not the other rules", *side.why_not]), "dim")
    return Group(*parts, table, reasons if side.rows and side.why_not else Text())
