"""The list of turns."""

import re
import sys

from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import DataTable, Static

from reknit.basics.plaintext import counted, inert, one_line
from reknit.transcript.filters import FilterError
from reknit.transcript.records import RecordingError
from reknit_ui.tui.common import POLL_SECONDS, TextField, bindings, hints
from reknit_ui.tui.flights import Flights
from reknit_ui.tui.opening import screen_for
from reknit_ui.tui.overview import OverviewScreen
from reknit_ui.view.columns import fitted, styled
from reknit_ui.view.flights import ORDERS
from reknit_ui.view.library import Library
from reknit_ui.view.rows import Row

_ACTIONS = ("next_row", "previous_row", "first", "last", "search", "overview", "back", *ORDERS)
_FIGURE = re.compile(r"(^| )counted:\S+( began:\S+)?$")  # without it, a filter is that of the figure's overview


class ListScreen(Screen[None]):
    BINDINGS = bindings(_ACTIONS)
    AUTO_FOCUS = "#recordings"

    def __init__(self, library: Library) -> None:
        super().__init__()
        self._library = library
        self._shown: list[Row] = []
        self._table = DataTable[Text](cursor_type="row", id="recordings")
        self._flights = Flights(library)
        self._filter = TextField(placeholder="/ filters: status:failed class:eof host:codex since:2h, or any word")

    def compose(self) -> ComposeResult:
        yield Static(id="heading")
        yield self._filter
        yield Static(id="message")
        yield self._table
        yield self._flights
        yield Static(hints(["search", "help"], ("enter", "open"), ("o", "overview")), id="hints")

    def on_mount(self) -> None:
        self._load()
        self.set_interval(POLL_SECONDS * 2, lambda: self._load() if self.is_current else None)

    def on_resize(self) -> None:
        self._fill(self._shown)

    def on_input_changed(self) -> None:
        self._load()

    def on_input_submitted(self) -> None:
        self._table.focus()

    def on_data_table_row_selected(self, selected: DataTable.RowSelected) -> None:
        if selected.control is self._flights:
            name, position = self._flights.selected_recording, sys.maxsize  # a turn in flight is its recording's last
        else:
            name, position = next((row.name, row.position) for row in self._shown if row.key == selected.row_key.value)
        if name is None:
            return
        try:
            self.app.push_screen(screen_for(self._library, name, turn=position))
        except RecordingError as error:
            self.notify(inert(str(error)), severity="error", markup=False)

    def action_do(self, action: str) -> None:
        table = self._flights if self.focused is self._flights else self._table
        row = table.cursor_row
        rows = {"next_row": row + 1, "previous_row": max(0, row - 1), "first": 0, "last": table.row_count - 1}
        if action in rows:
            table.move_cursor(row=rows[action])
        elif action in ORDERS:
            self._flights.give(action)
        elif action == "overview":
            self.app.push_screen(OverviewScreen(self._library, _FIGURE.sub("", self._filter.value)), self._show_figure)
        else:
            self.set_focus(self._filter if action == "search" else self._table)

    def _show_figure(self, query: str | None) -> None:
        self._filter.value = _FIGURE.sub("", self._filter.value) if query is None else query

    def _load(self) -> None:
        heading, message = self.query_one("#heading", Static), self.query_one("#message", Static)
        try:
            listing = self._library.listing(self._filter.value)
        except FilterError as error:  # a half-typed filter keeps the last results
            heading.update(Text.assemble(("Reknit  ", "bold"), (one_line(str(error)), "yellow")))
            return
        where = "" if listing.notice else f" in {one_line(self._library.root.resolve().name)}"
        count = f"{listing.matching:,} of {counted(listing.total, 'turn')}{where}"
        notice = listing.notice and f"\n{listing.notice}"
        heading.update(Text.assemble(("Reknit  ", "bold"), (count, "dim"), (notice, "yellow")))
        message.display = bool(listing.message)
        message.update(Text(listing.message))
        if listing.rows != self._shown:
            self._fill(listing.rows)

    def _fill(self, rows: list[Row]) -> None:
        selected = self._shown[self._table.cursor_row].key if self._shown else None
        self._shown, self._table.show_header = rows, bool(rows)
        widths = fitted(rows, self.app.size.width - 2)
        self._table.clear(columns=True)
        for name, width in widths.items():  # without a width, one that is drawn before it is measured stays cut
            self._table.add_column(name, width=width)
        for row in rows:
            self._table.add_row(*styled(row.cells, row.tone, widths), key=row.key)
        self._table.move_cursor(row=next((at for at, row in enumerate(rows) if row.key == selected), 0))
