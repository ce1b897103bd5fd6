"""The overview: what recovery did for the turns of the list."""

import asyncio
from collections.abc import Callable
from itertools import groupby

from rich.console import Group, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.table import Column, Table
from rich.text import Text
from textual import events, work
from textual.app import ComposeResult
from textual.geometry import Region, Size
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Static

from reknit.basics.plaintext import one_line
from reknit.transcript.filters import FilterError
from reknit_ui.tui.common import bindings, hints
from reknit_ui.view.figures import Cell
from reknit_ui.view.library import Library
from reknit_ui.view.overview import MEANINGS, Chart, Overview
from reknit_ui.view.tables import drawn

_MOVES = ("next_row", "previous_row", "next_event", "previous_event", "first", "last")
_FILLS = {"healthy": ("░", "green"), "saved": ("▚", "blue"), "lost": ("█", "red"), "other": ("·", "dim")}
_MOST_PERIODS = 14
_LONGEST_LABEL = 24
_REFRESH_SECONDS = 3


class OverviewScreen(Screen[str | None]):
    """It closes with the filter for the chosen figure's turns."""

    BINDINGS = bindings([*_MOVES, "open", "overview", "back"])

    def __init__(self, library: Library, query: str) -> None:
        super().__init__()
        self._library, self._query = library, query.strip()
        self._sheet = Sheet(lambda term: self.dismiss(f"{self._query} {term}".strip()))

    def compose(self) -> ComposeResult:
        about = f"Overview of {one_line(self._query) or 'all turns'}"
        yield Static(Text.assemble(("Reknit  ", "bold"), (about, "dim")), id="heading")
        yield self._sheet
        yield Static(hints(["help"], ("←↑↓→", "choose a figure"), ("enter", "its turns"), ("esc", "list")), id="hints")

    def on_mount(self) -> None:
        self._follow()

    def action_do(self, action: str) -> None:
        if action in ("back", "overview"):
            self.dismiss(None)
        else:
            self._sheet.do(action)

    @work
    async def _follow(self) -> None:
        while True:
            try:
                shown = self._library.overview(self._query, _MOST_PERIODS)
            except FilterError as error:
                shown = Overview(one_line(str(error)))
            self._sheet.show(shown)
            await asyncio.sleep(0.02 if shown.is_counting else _REFRESH_SECONDS)


class Sheet(ScrollView, can_focus=False):
    """Text with a cursor that moves from figure to figure."""

    DEFAULT_CSS = "Sheet { height: 1fr; margin-left: 1; overflow: hidden scroll; scrollbar-size: 1 1; }"

    def __init__(self, choose: Callable[[str], object]) -> None:
        super().__init__()
        self._choose = choose
        self._overview = Overview()
        self._lines: list[list[Segment]] = []
        self._figures: list[tuple[int, int, str]] = []  # the line, column and term of each, in reading order
        self._cursor = 0

    def show(self, overview: Overview) -> None:
        if overview != self._overview and not (overview.is_counting and self._figures):
            self._overview = overview
            self.on_resize()

    def on_resize(self) -> None:
        console, width = self.app.console, max(20, self.size.width - 2)
        term = self._figures[self._cursor][2] if self._figures else ""
        self._lines = console.render_lines(
            _page(self._overview, width), console.options.update(width=width, height=None)
        )
        self._figures = [(y, x, each) for y, line in enumerate(self._lines) for x, each in _figures_in(line)]
        same = [at for at, figure in enumerate(self._figures) if figure[2] == term]
        self._cursor = min(same, key=lambda at: abs(at - self._cursor), default=0)
        self.virtual_size = Size(width, len(self._lines))
        self.refresh()

    def on_click(self, click: events.Click) -> None:
        if click.chain == 1 and (term := click.style.meta.get("figure") or click.style.meta.get("bar")):
            self._choose(term)

    def do(self, action: str) -> None:
        if not self._figures:
            return
        figures, (line, column, term) = self._figures, self._figures[self._cursor]
        if action == "open":
            self._choose(term)
        elif action in ("next_row", "previous_row"):
            beyond = [at for at, (y, _, _) in enumerate(figures) if (y > line if action == "next_row" else y < line)]
            nearest = {at: (abs(figures[at][0] - line), abs(figures[at][1] - column)) for at in beyond}
            self._cursor = min(nearest, key=nearest.__getitem__, default=self._cursor)
        else:
            steps = {"next_event": self._cursor + 1, "previous_event": self._cursor - 1, "first": 0}
            self._cursor = max(0, min(steps.get(action, len(figures)), len(figures) - 1))
        self.scroll_to_region(Region(0, max(0, figures[self._cursor][0] - 3), 1, 7), animate=False)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        line, _, term = self._figures[self._cursor] if self._figures else (-1, 0, "")
        segments = [
            Segment(each.text, (each.style or Style()) + Style(reverse=y == line and _term_of(each) == term))
            for each in (self._lines[y] if y < len(self._lines) else ())
        ]
        return Strip(segments).adjust_cell_length(self.size.width, Style()).apply_style(self.rich_style)


def _term_of(segment: Segment) -> str:
    return str(segment.style.meta.get("figure", "")) if segment.style else ""


def _figures_in(line: list[Segment]) -> list[tuple[int, str]]:
    found, column = [], 0
    for term, segments in groupby(line, _term_of):
        found += [(column, term)] if term else []
        column += sum(each.cell_length for each in segments)
    return found


def _figure(cell: Cell) -> Text:
    return Text.assemble((cell.text, Style(underline=True, meta={"figure": cell.term}) if cell.term else ""))


def _labelled(cell: Cell) -> Text:
    return Text.assemble(_figure(cell), f" {cell.label}".rstrip().replace(" ", "\N{NO-BREAK SPACE}"))


def _page(overview: Overview, width: int) -> RenderableType:
    if overview.message:
        return Text(f"\n{overview.message}", "dim")
    keys = [
        Text.assemble(_FILLS[cell.label], " ", _labelled(cell), (f": {MEANINGS[cell.label]}", "dim"))
        for cell in overview.legend
    ]
    legend = Table.grid(padding=(0, 3))
    for at in range(0, len(keys), 2):
        legend.add_row(*keys[at : at + 2])
    label_width = max((Text(bar.label).cell_len for chart in overview.charts for bar in chart.bars), default=0)
    return Group(
        *([Text(overview.notice, "yellow")] if overview.notice else []),
        Text(", ", "bold").join(map(_labelled, overview.headline)),
        Text(", ").join(map(_labelled, overview.statuses)),
        Text(),
        legend,
        *(_chart(chart, min(label_width, _LONGEST_LABEL), width) for chart in overview.charts),
        *(drawn(table, _figure) for table in overview.tables),
    )


def _chart(chart: Chart, label_width: int, width: int) -> Group:
    names = (*MEANINGS, "all")
    rows = [[*bar.parts, bar.total] for bar in chart.bars]
    widths = [max(len(name), *(len(row[at].text) for row in rows)) for at, name in enumerate(names)]
    room, tallest = max(8, width - label_width - sum(widths) - 14), max(sum(bar.counts) for bar in chart.bars)
    table = Table(
        Column(width=label_width, no_wrap=True),
        Column(width=room, no_wrap=True),
        *(Column(name, justify="right", width=each) for name, each in zip(names, widths, strict=True)),
        box=None,
        header_style="dim",
        padding=(0, 0, 0, 2),
    )
    for bar, row in zip(chart.bars, rows, strict=True):
        drawing = Text()
        for cell, count in zip(bar.parts, bar.counts, strict=True):
            mark, style = _FILLS[cell.label]
            length = count and max(1, count * (room - len(bar.parts)) // tallest)  # one lost turn still shows
            drawing.append(mark * length, Style.parse(style) + Style(meta={"bar": cell.term}))
        table.add_row(Text(bar.label), drawing, *(_figure(cell) if cell.term else Text() for cell in row))
    return Group(Text(f"\n{chart.title}", "bold"), table, *(Text(f"  {note}") for note in chart.notes))
