"""The list of recordings."""

from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import DataTable, Input, Static

from reknit.plaintext import inert, one_line
from reknit.transcript.filters import FilterError
from reknit.transcript.records import RecordingError
from reknit.transcript.summary import Summary
from reknit_ui.tui.common import POLL_SECONDS, HelpScreen, bindings, hints, refill, status_text
from reknit_ui.tui.flights import Flights
from reknit_ui.tui.stepper import StepScreen
from reknit_ui.view.flights import ORDERS
from reknit_ui.view.library import Library
from reknit_ui.view.rows import COLUMNS, row_of

_ACTIONS = ("next_row", "previous_row", "first", "last", "search", "back", "help", *ORDERS)
_ROWS_SHOWN = 500
_NO_RECORDINGS = "No recordings yet. Turns appear here as they pass through `reknit serve`; `reknit demo` makes a few."


class ListScreen(Screen[None]):
    BINDINGS = bindings(_ACTIONS)
    AUTO_FOCUS = "#recordings"

    def __init__(self, library: Library) -> None:
        super().__init__()
        self._library = library
        self._shown: list[Summary] | None = None
        self._table = DataTable[Text](cursor_type="row", id="recordings")
        self._flights = Flights(library)
        self._filter = Input(placeholder="/ filters: status:failed class:eof host:codex since:2h, or any word")

    def compose(self) -> ComposeResult:
        yield Static(id="heading")
        yield self._filter
        yield Static(id="message")
        yield self._table
        yield self._flights
        yield Static(hints(["search", "help"], ("enter", "open")), id="hints")

    def on_mount(self) -> None:
        self._load()
        self.set_interval(POLL_SECONDS * 2, lambda: self._load() if self.is_current else None)

    def on_input_changed(self) -> None:
        self._load()

    def on_input_submitted(self) -> None:
        self._table.focus()

    def on_data_table_row_selected(self, selected: DataTable.RowSelected) -> None:
        name = self._flights.selected_recording if selected.control is self._flights else selected.row_key.value
        if name is None:
            return
        try:
            self.app.push_screen(StepScreen(self._library, name))
        except RecordingError as error:
            self.notify(inert(str(error)), severity="error", markup=False)

    def action_do(self, action: str) -> None:
        table = self._flights if self._flights.has_focus else self._table
        row = table.cursor_row
        rows = {"next_row": row + 1, "previous_row": max(0, row - 1), "first": 0, "last": table.row_count - 1}
        if action in rows:
            table.move_cursor(row=rows[action])
        elif action in ORDERS:
            self._flights.give(action)
        elif action == "help":
            self.app.push_screen(HelpScreen())
        else:
            (self._filter if action == "search" else self._table).focus()

    def _load(self) -> None:
        heading, message = self.query_one("#heading", Static), self.query_one("#message", Static)
        try:
            found, total = self._library.listing(self._filter.value)
        except FilterError as error:  # a half-typed filter keeps the last results
            heading.update(Text.assemble(("Reknit  ", "bold"), (one_line(str(error)), "yellow")))
            return
        newest = f", newest {_ROWS_SHOWN} shown" if len(found) > _ROWS_SHOWN else ""
        count = f"{len(found)} of {total} in {one_line(self._library.root.resolve().name)}{newest}"
        heading.update(Text.assemble(("Reknit  ", "bold"), (count, "dim")))
        message.display = not found
        message.update(Text("No recording matches. Try fewer terms." if total else _NO_RECORDINGS))
        if found[:_ROWS_SHOWN] != self._shown:
            self._fill(found[:_ROWS_SHOWN])

    def _fill(self, summaries: list[Summary]) -> None:
        selected = self._shown[self._table.cursor_row].path if self._shown else None
        self._shown = summaries
        rows = {}
        for summary in summaries:
            when, _, *rest = row_of(summary)
            rows[self._library.name_of(summary)] = Text(when, "dim"), status_text(summary.status), *map(Text, rest)
        refill(self._table, COLUMNS, rows)
        self._table.move_cursor(row=next((row for row, each in enumerate(summaries) if each.path == selected), 0))
