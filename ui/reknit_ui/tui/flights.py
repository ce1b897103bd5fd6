"""The turns in flight, and the orders that a person can give them."""

import asyncio

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen
from textual.widgets import DataTable, Static

from reknit.basics.plaintext import inert
from reknit.status import Flight, OrderError, OrderName
from reknit_ui.tui.common import POLL_SECONDS, hint_text, refill
from reknit_ui.view.flights import COLUMNS, cells_of, named, now_in_ms, tone_of
from reknit_ui.view.library import Library
from reknit_ui.view.tones import STYLES


class Flights(DataTable[Text]):
    """Hidden while there are none. With a `recording`, it shows that recording's turn alone."""

    def __init__(self, library: Library, recording: str | None = None) -> None:
        super().__init__(
            cursor_type="row", show_header=False, show_cursor=False, cursor_foreground_priority="renderable"
        )
        self.display, self.can_focus = False, recording is None
        self._library = library
        self._recording = recording
        self._flights: list[Flight] = []

    @property
    def selected_recording(self) -> str | None:
        return self._library.recording_of(self._flights[self.cursor_row]) if self._flights else None

    def on_mount(self) -> None:
        self._follow()

    @work
    async def give(self, order: OrderName) -> None:
        if not self._flights:
            self.notify("No turn is in flight here.", severity="warning")
            return
        flight = self._flights[self.cursor_row]
        if order == "give_up" and not await self.app.push_screen_wait(GiveUpScreen(flight)):
            return
        try:
            await asyncio.to_thread(self._library.give_order, flight.id, order, flight.orders.get(order, ""))
        except OrderError as error:
            self.notify(inert(f"Nothing was done: {error}."), severity="warning", markup=False)

    @work
    async def _follow(self) -> None:
        while True:
            self._show(*await asyncio.to_thread(self._library.in_flight, self._recording))
            await asyncio.sleep(POLL_SECONDS)

    def _show(self, flights: list[Flight], notices: list[str]) -> None:
        if not (flights or notices or self.display):
            return
        selected = self._flights[self.cursor_row].id if self._flights else None
        self._flights, self.display, self.show_cursor = flights, bool(flights or notices), len(flights) > 1
        self.border_title = Text(" ".join(notices), STYLES["warn"]) if notices else "in flight"
        pick = [("tab", "pick")] if len(flights) > 1 else []
        self.border_subtitle = hint_text([*pick, ("r", "retry now"), ("X", "give up")]) if flights else ""
        rows = {}
        for flight in flights:
            turn, agent, project, model, age, doing = cells_of(flight, now_in_ms())
            # What it is doing comes early, since a narrow terminal cuts the end off.
            cells = Text(agent), Text(project), Text(doing, STYLES[tone_of(flight)])
            rows[turn] = *cells, *(Text(cell, "dim") for cell in (model, age, turn))
        refill(self, [""] * len(COLUMNS), rows)
        self.move_cursor(row=next((row for row, each in enumerate(flights) if each.id == selected), 0))


class GiveUpScreen(ModalScreen[bool]):
    """It names the turn, since rows come and go under the cursor."""

    BINDINGS = [Binding("y,enter", "dismiss(True)"), Binding("n,escape,q", "dismiss(False)")]

    def __init__(self, flight: Flight) -> None:
        super().__init__()
        self._flight = flight

    def compose(self) -> ComposeResult:
        question = Static(Text(f"Give up on {named(self._flight)}? Its agent is told to stop."), id="dialog")
        question.border_subtitle = hint_text([("y", "give up"), ("n", "go back")])
        yield question
