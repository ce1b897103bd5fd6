"""The turns in flight, and the orders that a person can give them."""

import asyncio
from dataclasses import replace

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen
from textual.widgets import DataTable, Static

from reknit.status import OrderName
from reknit_ui.tui.common import POLL_SECONDS, hint_text
from reknit_ui.view.flights import KEPT_FOR, LANDED, Board, FlightRow, now_in_ms
from reknit_ui.view.library import Library
from reknit_ui.view.tones import STYLES

_PICK = Text("Pick a turn, then press r or X", "bold")  # as a toast, it would hide the rows
_FRAME = 5  # columns of border, padding and scroll bar


class Flights(DataTable[Text]):
    """Hidden while there are none. With a `recording`, it shows that recording's turn alone."""

    def __init__(self, library: Library, recording: str | None = None) -> None:
        super().__init__(
            cursor_type="row", show_header=False, show_cursor=False, cursor_foreground_priority="renderable"
        )
        self.display, self.can_focus = False, recording is None
        self._library = library
        self._recording = recording
        self._shown: dict[str, FlightRow] = {}  # in the order in which they came
        self._seen_at: dict[str, int] = {}

    @property
    def selected_recording(self) -> str | None:
        return self._selected.recording if self._selected else None

    @property
    def _selected(self) -> FlightRow | None:
        return list(self._shown.values())[self.cursor_row] if self._shown else None

    def on_mount(self) -> None:
        self._follow()

    def give(self, order: OrderName) -> None:
        if self._selected is None:
            self.notify("No turn is in flight here.", severity="warning")
        elif len(self._shown) > 1 and self.can_focus and self.screen.focused is not self:
            self.screen.set_focus(self)
            self.border_title = _PICK
        else:
            self._give(self._selected, order)

    @work
    async def _give(self, row: FlightRow, order: OrderName) -> None:
        if order == "give_up" and order in row.orders and not await self.app.push_screen_wait(GiveUpScreen(row)):
            return
        receipt = await asyncio.to_thread(self._library.give_order, row.id, order, row.orders.get(order, ""))
        self.notify(receipt.text, severity="warning" if receipt.tone == "warn" else "information", markup=False)

    @work
    async def _follow(self) -> None:
        while True:
            self._show(await asyncio.to_thread(self._library.in_flight, self._recording))
            await asyncio.sleep(POLL_SECONDS)

    def _show(self, board: Board) -> None:
        if not (board.rows or board.notices or self.display):
            return
        selected = self._selected.id if self._selected else None
        self._take_in(board, selected)
        self.display, self.show_cursor = bool(self._shown or board.notices), len(self._shown) > 1
        title = _PICK if self.has_focus and len(board.rows) > 1 else "in flight"
        self.border_title = Text(" ".join(board.notices), STYLES["warn"]) if board.notices else title
        pick = [("tab", "pick")] if len(board.rows) > 1 else []
        self.border_subtitle = hint_text([*pick, ("r", "retry now"), ("X", "give up")]) if board.rows else ""
        width, scrolled = self.app.size.width - _FRAME, self.scroll_y
        self.clear(columns=True).add_column("", width=width)
        for row in self._shown.values():
            lines = self._lines(row, width)
            self.add_row(Text("\n").join(lines), height=len(lines), key=row.id)
        # With `height: auto`, a table that is filled just as it appears can stay without room for its rows.
        self.styles.height = sum(row.height for row in self.rows.values()) + self.styles.gutter.height
        self.move_cursor(row=list(self._shown).index(selected) if selected in self._shown else 0, scroll=False)
        self.scroll_y = self.scroll_target_y = scrolled

    def _take_in(self, board: Board, selected: str | None) -> None:
        """A turn that has left keeps its row for a while, and for as long as it is picked from among others."""
        now, flying = now_in_ms(), {row.id: row for row in board.rows}
        self._seen_at = {turn: self._seen_at[turn] for turn in self._shown} | dict.fromkeys(flying, now)
        for row in [row for row in self._shown.values() if row.id not in flying]:
            parting = board.parting(row)
            is_due = now - self._seen_at[row.id] > KEPT_FOR[parting]
            is_picked = row.id == selected and self.has_focus and bool(flying)
            if (is_due and not is_picked) or (self._recording and flying):
                del self._shown[row.id]
            else:
                self._shown[row.id] = replace(
                    row, doing=parting, tone="quiet" if parting == LANDED else "bad", orders={}
                )
        self._shown |= flying

    def _lines(self, row: FlightRow, width: int) -> list[Text]:
        # What it is doing comes early, since a narrow terminal cuts the end off.
        head = Text.assemble(f"{row.who}  ", (row.doing, STYLES[row.tone]), (f"  {row.id} · {row.about}", "dim"))
        lines = [head, *([Text(f"  “{row.prompt}”")] if row.prompt else [])]
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        cause = Text(row.cause, "dim").wrap(self.app.console, width - 2) if row.cause else ()
        return [*lines, *(Text("  ") + line for line in cause)]


class GiveUpScreen(ModalScreen[bool]):
    """It names the turn, since rows come and go under the cursor."""

    BINDINGS = [Binding("y", "dismiss(True)"), Binding("n,escape,enter,q", "dismiss(False)")]

    def __init__(self, row: FlightRow) -> None:
        super().__init__()
        self._row = row

    def compose(self) -> ComposeResult:
        row = self._row
        prompt = f"\n\n“{row.prompt}”" if row.prompt else ""
        question = Static(
            Text.assemble((row.question, "bold"), prompt, (f"\n{row.doing}", STYLES[row.tone])), id="dialog"
        )
        question.border_subtitle = hint_text([("y", "give up"), ("n", "go back")])
        yield question
