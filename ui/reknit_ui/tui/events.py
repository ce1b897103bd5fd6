"""The rows of a trace. Only the lines on screen are drawn, so a long recording costs no more than a short one."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from reknit_ui.view.tones import STYLES
from reknit_ui.view.trace import Trace

_SELECTED = Style(bgcolor="#232f45")


class Events(ScrollView, can_focus=False):
    def __init__(self, trace: Trace, go_to: Callable[[int], None]) -> None:
        super().__init__()
        self._go_to = go_to
        self.words = ""
        self.breakpoints = frozenset[str]()
        self._selected = 0
        self.load(trace)

    def load(self, trace: Trace) -> None:
        self._trace, self.found = trace, trace.find(self.words)
        self._lines = [row.lines + self.found.get(row.first, []) for row in trace.rows]
        self._tops = [0, *accumulate(map(len, self._lines))]
        self.virtual_size = Size(0, self._tops[-1])

    def select(self, step: int) -> None:
        self._selected = self._trace.row_number(step)
        self._reveal()
        self.refresh()

    def on_resize(self) -> None:
        self._reveal()

    def on_click(self, click: events.Click) -> None:
        offset = click.get_content_offset(self)
        if offset and (line := offset.y + self.scroll_offset.y) < self._tops[-1]:
            self._go_to(self._trace.rows[bisect_right(self._tops, line) - 1].first)

    def render_line(self, y: int) -> Strip:
        at, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if at >= self._tops[-1]:
            return Strip.blank(width, self.rich_style)
        number = bisect_right(self._tops, at) - 1
        row, within, is_selected = self._trace.rows[number], at - self._tops[number], number == self._selected
        gutter = (
            ("▌", "bold") if is_selected else ("●", "red") if not within and row.marks & self.breakpoints else (" ", "")
        )
        line, digits = self._lines[number][within], len(str(len(self._trace.steps)))
        label = f"{'' if within else row.first:>{digits}} {line.kind:<10.10} "
        text = Text.assemble(gutter, (label, "dim"), (line.text, STYLES[line.tone]))
        if self.words:
            text.highlight_words([self.words], "reverse", case_sensitive=False)
        text.truncate(width, overflow="ellipsis", pad=True)
        return Strip(text.render(self.app.console)).apply_style(
            self.rich_style + _SELECTED if is_selected else self.rich_style
        )

    def _reveal(self) -> None:
        top, bottom = self._tops[self._selected : self._selected + 2]
        self.scroll_to_region(Region(0, top, 1, bottom - top), animate=False, immediate=True, force=True)
