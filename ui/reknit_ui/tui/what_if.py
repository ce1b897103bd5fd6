"""The recording under another policy, beside what really happened."""

import contextlib
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from weakref import WeakKeyDictionary

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.screen import ModalScreen, Screen
from textual.widgets import OptionList, Static
from textual.worker import get_current_worker

from reknit.lab.baseline import DRAFT_FILE
from reknit.lab.drafting import Draft, DraftError, draft_rule
from reknit.plaintext import inert
from reknit.policy.actions import ACTIONS
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import PolicyError
from reknit.policy.load import load_policy, profile_names
from reknit.transcript.records import RecordingError
from reknit_ui.tui.common import POLL_SECONDS, HelpScreen, bindings, hint_text, status_text
from reknit_ui.view.consequences import SCENARIO_FILE, pin, survey
from reknit_ui.view.tones import STYLES
from reknit_ui.view.trace import Trace
from reknit_ui.view.what_if import SUPPOSE, Side, compare, replayed, starting_text, under_profile

_ACTIONS = ("next_row", "previous_row", "what_if", "edit", "draft", "back", "help")
_HINTS = {
    "w": "profile",
    "e": "edit",
    "c": "rule",
    "s": "suppose",
    "a": "try on all",
    "t": "scenario",
    "escape": "back",
}
_EDITS: WeakKeyDictionary[object, Path] = WeakKeyDictionary()  # by app: an edit goes from one recording to the next


class Picker(ModalScreen[str | None]):
    BINDINGS = [Binding("escape", "dismiss"), *bindings(["next_row", "previous_row"])]

    def __init__(self, question: str, choices: dict[str, str]) -> None:
        super().__init__()
        self._question = question
        self._choices = choices

    def compose(self) -> ComposeResult:
        described = (Text.assemble((f"{name}\n", "bold"), (about, "dim")) for name, about in self._choices.items())
        options = OptionList(*described, id="dialog")
        options.border_title = self._question
        yield options

    def action_do(self, action: str) -> None:
        options = self.query_one(OptionList)
        (options.action_cursor_down if action == "next_row" else options.action_cursor_up)()

    def on_option_list_option_selected(self, selected: OptionList.OptionSelected) -> None:
        self.dismiss(list(self._choices)[selected.option_index])


class Findings(ModalScreen[None]):
    """Shows a survey as it goes. Closing it stops the work."""

    BINDINGS = [Binding("escape", "dismiss")]

    def __init__(self, findings: Iterator[list[str]]) -> None:
        super().__init__()
        self._findings = findings
        self._text = Static()
        self._dialog = VerticalScroll(self._text, id="dialog")

    def compose(self) -> ComposeResult:
        self._dialog.border_title = "Replaying every recording…"
        yield self._dialog

    def on_mount(self) -> None:
        self.run_worker(self._gather, thread=True)

    def _gather(self) -> None:
        for lines in self._findings:
            if get_current_worker().is_cancelled:
                return
            self.app.call_from_thread(self._text.update, Text("\n".join(lines)))
        self.app.call_from_thread(setattr, self._dialog, "border_title", "What the edit changes")


class WhatIfScreen(Screen[None]):
    BINDINGS = [
        *bindings(_ACTIONS),
        Binding("s", "suppose", SUPPOSE),
        Binding("a", "survey", "Try the edit on all recordings"),
        Binding("t", "pin", "Write the scenario that pins the edit"),
    ]
    AUTO_FOCUS = ""

    def __init__(self, trace: Trace, step: int, root: Path, first_action: str) -> None:
        super().__init__()
        self._trace = trace
        self._step = step
        self._root = root
        self._first_action = first_action
        self._source = ""  # the profile or file that is shown
        self._edited: Policy | None = None  # if that is an edit with no problems
        self._supposes = False
        self._draft: Path | None = None
        self._draft_saved_at = 0

    def compose(self) -> ComposeResult:
        yield Static(id="heading")
        with Horizontal(id="body"):
            yield VerticalScroll(Static(), classes="side")
            yield VerticalScroll(Static(), classes="side")
        yield Static(hint_text(_HINTS.items()), id="hints")

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, self._replay_draft_if_saved)
        self.call_after_refresh(self.action_do, self._first_action)

    def action_do(self, action: str) -> None:
        if action == "what_if":
            profiles = {name: load_policy(name).document.description for name in profile_names()}
            self._pick("Replay under which profile?", profiles, self._replay)
        elif action == "draft":
            self._offer_actions()
        elif action == "edit":
            self._edit()
        elif action == "help":
            self.app.push_screen(HelpScreen())
        elif action == "back":
            self.app.pop_screen()
        else:
            for side in self.query(VerticalScroll):
                side.scroll_relative(y=1 if action == "next_row" else -1, animate=False)

    def action_suppose(self) -> None:
        self._supposes = not self._supposes
        self._replay(self._source)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "suppose" or bool(self._source)

    def action_survey(self) -> None:
        if edited := self._sound_edit():
            self.app.push_screen(Findings(survey(self._trace.policy, edited, self._root)))

    def action_pin(self) -> None:
        if edited := self._sound_edit():
            path = Path(self._source).with_name(SCENARIO_FILE)
            try:
                text, warning = pin(self._trace, edited, self._step)
                path.write_text(text, encoding="utf-8")
            except (RecordingError, OSError) as error:
                self.notify(inert(str(error)), severity="error", markup=False)
            else:
                self.notify(inert(f"{warning} Run: reknit test {path}".strip()), timeout=30, markup=False)

    def _sound_edit(self) -> Policy | None:
        if self._edited is None:
            self.notify("That needs an edit with no problems. Press c or e.", severity="warning")
        return self._edited

    def _pick(self, question: str, choices: dict[str, str], take: Callable[[str], None]) -> None:
        self.app.push_screen(Picker(question, choices), lambda name: take(name) if name else self._leave_if_empty())

    def _leave_if_empty(self) -> None:
        if not self._source:
            self.app.pop_screen()

    def _drafted(self, action: str = "") -> Draft:
        return draft_rule(self._trace.recording, self._trace.policy, self._trace.turns, self._step, action)

    def _offer_actions(self) -> None:
        try:
            drafted = self._drafted()
        except DraftError as error:
            self.app.notify(inert(str(error)), severity="warning", markup=False)
            self._leave_if_empty()
            return
        choices = {name: ACTIONS[name].effect for name in (drafted.rule["do"], *drafted.offered)}
        self._pick("What should the rule do?", choices, self._take_rule)

    def _take_rule(self, action: str) -> None:
        self._draft, self._draft_saved_at = self._new_draft(self._drafted(action).text), 0
        self._replay_draft_if_saved()

    def _new_draft(self, text: str) -> Path:
        """Each is left in place afterwards, since it may hold the fix that the user came for."""
        path = _EDITS[self.app] = Path(tempfile.mkdtemp(prefix="reknit-"), DRAFT_FILE)
        path.write_text(text, encoding="utf-8")
        return path

    def _edit(self) -> None:
        self._draft = _EDITS.get(self.app) or self._new_draft(starting_text(self._trace))
        editor = os.environ.get("EDITOR") or os.environ.get("VISUAL") or "vi"
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(SuspendNotSupported):
                stack.enter_context(self.app.suspend())
            try:
                subprocess.run([*shlex.split(editor), self._draft], check=False)
            except (OSError, ValueError) as error:
                self.notify(inert(f"Cannot run `{editor}`: {error}. Set EDITOR."), severity="error", markup=False)
        self._draft_saved_at = 0
        self._replay_draft_if_saved()

    def _replay_draft_if_saved(self) -> None:
        """An editor with a window of its own returns at once, and saves later."""
        if (
            self._draft
            and self._draft.exists()
            and (saved_at := self._draft.stat().st_mtime_ns) != self._draft_saved_at
        ):
            self._draft_saved_at = saved_at
            self._replay(str(self._draft))

    def _replay(self, source: str) -> None:
        self._source, self._edited, trace = source, None, self._trace
        heading, panes = self.query_one("#heading", Static), list(self.query(VerticalScroll))
        try:
            if source in profile_names():
                policy, note = under_profile(trace, source)
            else:
                policy, note = load_policy(source), f"Your edit is in {source}"
                self._edited = policy
        except PolicyError as error:
            heading.update(Text("The policy has problems. Press e to mend them.", "bold red"))
            panes[1].border_title = "problems"
            panes[1].query_one(Static).update(Text(inert(str(error))))
            return
        turns = compare(trace, replayed(trace, policy, suppose=self._supposes))
        compared = turns[trace.turns.index(trace.turn_at(self._step))]
        said = [Text(compared.headline, "bold"), *(Text(line.text, STYLES[line.tone]) for line in compared.rules)]
        heading.update(Text("\n").join([*said, *([Text(inert(note), "dim")] if note else [])]))
        for pane, label, side in zip(panes, ("as recorded", "what if"), compared.sides, strict=True):
            pane.border_title = Text(f"{label}: {side.policy}")
            pane.query_one(Static).update(_side(side))


def _side(side: Side) -> Group:
    table = Table.grid(padding=(0, 1))
    table.add_column(style="dim", justify="right", no_wrap=True)
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for step, lines in side.rows:
        for number, line in enumerate(lines):
            table.add_row("" if number else str(step), line.kind, Text(line.text, STYLES[line.tone]))
    status = Text(f"{side.status} (assumed)", f"bold {STYLES['warn']}") if side.is_assumed else status_text(side.status)
    reasons = (
        [Text("\n".join(["\nWhy not the other rules", *side.why_not]), "dim")] if side.rows and side.why_not else []
    )
    return Group(status, Text(side.verdict + "\n"), table, *reasons)
