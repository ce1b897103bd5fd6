"""The help, and the dialogs that what-if opens."""

from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static
from textual.worker import get_current_worker

from reknit_ui.tui.common import bindings
from reknit_ui.view.keys import KEYS
from reknit_ui.view.tables import grid_of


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


class HelpScreen(ModalScreen[None]):
    BINDINGS = [Binding("escape,question_mark,q", "dismiss")]

    def compose(self) -> ComposeResult:
        keys = {", ".join(key.keys): key.does for key in KEYS} | {"tab": "Scroll the other pane", "q": "Quit"}
        with VerticalScroll(id="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Keys", "↓ scrolls, Escape closes"
            yield Static(grid_of(((Text(names, "bold"), Text(does)) for names, does in keys.items()), gap=2))
