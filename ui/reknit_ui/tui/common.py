"""Bindings, hints and help, all made from the shared table of keys."""

from collections.abc import Iterable, Mapping, Sequence

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import DataTable, Input, Static

from reknit_ui.view.keys import KEYS
from reknit_ui.view.lines import Line
from reknit_ui.view.tones import STYLES, Tone

POLL_SECONDS = 0.7
# What follows these keys is text. With priority they act at once, before keys that arrive with them are routed.
BEFORE_TEXT = ("search", "breakpoints")
_KIND_WIDTH = 11


def bindings(actions: Iterable[str]) -> list[BindingType]:
    wanted = {*actions}
    return [
        Binding(",".join(key.keys), f"do('{key.action}')", key.does, id=key.action, priority=key.action in BEFORE_TEXT)
        for key in KEYS
        if key.action in wanted
    ]


def hints(actions: Iterable[str], *more: tuple[str, str]) -> Text:
    wanted = {*actions}
    pairs = [*more, *((key.keys[0], key.hint) for key in KEYS if key.hint and key.action in wanted), ("q", "quit")]
    return hint_text(pairs)


def hint_text(pairs: Iterable[tuple[str, str]]) -> Text:
    return Text("  ").join(Text.assemble((key, "bold"), " ", (hint, "dim")) for key, hint in pairs)


def refill(table: DataTable[Text], headings: Sequence[str], rows: Mapping[str, Sequence[Text]]) -> None:
    """The widths are given, since a table that is drawn before it has measured its rows keeps them cut."""
    table.clear(columns=True)
    for heading, *cells in zip(map(Text, headings), *rows.values(), strict=True):
        table.add_column(heading, width=max(each.cell_len for each in (heading, *cells)))
    for key, row in rows.items():
        table.add_row(*row, key=key)


def status_text(text: str, tone: Tone) -> Text:
    return Text(text, f"bold {STYLES[tone]}")


def line_text(step: int | None, line: Line, width: int = 4) -> Text:
    number = "" if step is None else str(step)
    label = f"{number:>{width}} {line.kind[: _KIND_WIDTH - 1]:<{_KIND_WIDTH}}"
    return Text.assemble((label, "dim"), (line.text, STYLES[line.tone]))


class TextField(Input):
    def check_consume_key(self, key: str, character: str | None) -> bool:
        """Textual knows no character for this key, and would run its binding in mid-text."""
        return key == "slash" or super().check_consume_key(key, character)


class HelpScreen(ModalScreen[None]):
    BINDINGS = [Binding("escape,question_mark,q", "dismiss")]

    def compose(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        for keys, does in [
            *((", ".join(key.keys), key.does) for key in KEYS),
            ("tab", "Scroll the other pane"),
            ("q", "Quit"),
        ]:
            table.add_row(Text(keys, "bold"), Text(does))
        with VerticalScroll(id="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Keys", "↓ scrolls, Escape closes"
            yield Static(table)
