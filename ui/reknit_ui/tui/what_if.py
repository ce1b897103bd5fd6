"""The recording under another policy, beside what really happened."""

import contextlib
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.screen import ModalScreen, Screen
from textual.widgets import OptionList, Static

from reknit.plaintext import inert
from reknit.policy.diagnostics import PolicyError
from reknit.policy.load import load_policy, profile_names
from reknit_ui.tui.common import POLL_SECONDS, HelpScreen, bindings, hints, status_text
from reknit_ui.view.tones import STYLES
from reknit_ui.view.trace import Trace
from reknit_ui.view.what_if import Side, compare, starting_text

_ACTIONS = ("next_row", "previous_row", "what_if", "edit", "back", "help")


class ProfilePicker(ModalScreen[str | None]):
    BINDINGS = [Binding("escape", "dismiss"), *bindings(["next_row", "previous_row"])]

    def compose(self) -> ComposeResult:
        described = ((name, load_policy(name).document.description) for name in profile_names())
        options = OptionList(
            *(Text.assemble((f"{name}\n", "bold"), (about, "dim")) for name, about in described), id="dialog"
        )
        options.border_title = "Replay under which profile?"
        yield options

    def action_do(self, action: str) -> None:
        options = self.query_one(OptionList)
        (options.action_cursor_down if action == "next_row" else options.action_cursor_up)()

    def on_option_list_option_selected(self, selected: OptionList.OptionSelected) -> None:
        self.dismiss(profile_names()[selected.option_index])


class WhatIfScreen(Screen[None]):
    BINDINGS = bindings(_ACTIONS)
    AUTO_FOCUS = ""

    def __init__(self, trace: Trace, first_action: str) -> None:
        super().__init__()
        self._trace = trace
        self._first_action = first_action
        self._has_result = False
        self._draft: Path | None = None
        self._draft_saved_at = 0

    def compose(self) -> ComposeResult:
        yield Static(id="heading")
        with Horizontal(id="body"):
            yield VerticalScroll(Static(), classes="side")
            yield VerticalScroll(Static(), classes="side")
        yield Static(
            hints(["help"], ("w", "another profile"), ("e", "edit the policy"), ("escape", "back")), id="hints"
        )

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, self._replay_draft_if_saved)
        self.call_after_refresh(self.action_do, self._first_action)

    def action_do(self, action: str) -> None:
        if action == "what_if":
            self.app.push_screen(ProfilePicker(), self._picked)
        elif action == "edit":
            self._edit()
        elif action == "help":
            self.app.push_screen(HelpScreen())
        elif action == "back":
            self.app.pop_screen()
        else:
            for side in self.query(VerticalScroll):
                side.scroll_relative(y=1 if action == "next_row" else -1, animate=False)

    def _picked(self, profile: str | None) -> None:
        if profile:
            self._replay(profile)
        elif not self._has_result:
            self.app.pop_screen()

    def _edit(self) -> None:
        if self._draft is None:
            # It is left in place afterwards, since it may hold the fix that the user came for.
            self._draft = Path(tempfile.mkdtemp(prefix="reknit-"), "what-if.yaml")
            self._draft.write_text(starting_text(self._trace), encoding="utf-8")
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
        self._has_result = True
        heading, panes = self.query_one("#heading", Static), list(self.query(VerticalScroll))
        try:
            compared = compare(self._trace, Trace(self._trace.recording, load_policy(source)))
        except PolicyError as error:
            heading.update(Text("The policy has problems. Press e to mend them.", "bold red"))
            panes[1].border_title = "problems"
            panes[1].query_one(Static).update(Text(inert(str(error))))
            return
        kept = f"  Your edit is in {source}" if source not in profile_names() else ""
        heading.update(Text.assemble((compared.headline, "bold"), (inert(kept), "dim")))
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
    return Group(status_text(side.status), Text(side.verdict + "\n"), table)
