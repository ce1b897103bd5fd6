"""A turn's timeline, in characters."""

from itertools import groupby

from rich.text import Text
from textual.widget import Widget

from reknit_ui.view.lanes import LANES, MARKS, Lane, Shape, Span, Timeline

_LABEL_WIDTH = 9
_COLOURS: dict[Shape, str] = {
    "request": "blue",
    "attempt": "green",
    "failed": "red",
    "tool": "magenta",
    "silence": "dim",
    "backoff": "yellow",
    "fault": "bold red",
    "barrier": "yellow",
    "checkpoint": "green",
}


class Lanes(Widget):
    _timeline = Timeline(1, [])
    _time = 0

    def show(self, timeline: Timeline, time: int) -> None:
        self._timeline, self._time = timeline, time
        self.refresh()

    def render(self) -> Text:
        width = max(10, self.size.width - _LABEL_WIDTH)
        lanes = [Text.assemble((f"{lane:<{_LABEL_WIDTH}}", "dim"), *self._cells(lane, width)) for lane in LANES]
        return Text("\n", no_wrap=True).join([*lanes, self._axis(width)])

    def _column(self, time: int, width: int) -> int:
        return min(width - 1, max(0, time * (width - 1) // self._timeline.length))

    def _cells(self, lane: Lane, width: int) -> list[tuple[str, str]]:
        """A span may cover part of an earlier one, so a label goes in the longest stretch that stays in sight."""
        owners: list[Span | None] = [None] * width
        for span in self._timeline.spans:
            if span.lane == lane:
                start, end = self._column(span.start, width), self._column(span.end, width)
                owners[start : end + 1] = [span] * (end - start + 1)
        stretches = [(owner, [*columns]) for owner, columns in groupby(range(width), owners.__getitem__)]
        longest = {id(owner): columns for owner, columns in sorted(stretches, key=lambda each: len(each[1]))}
        cells = []
        for owner, columns in stretches:
            length = len(columns)
            if owner is None:
                cells.append((" " * length, ""))
                continue
            label = f" {owner.label.encode('ascii', 'replace').decode()} "
            label *= columns is longest[id(owner)] and length >= len(label) + 2
            if owner.shape in MARKS:
                drawn = label.center(length, MARKS[owner.shape])
            else:
                head = "┣━" if columns[0] == self._column(owner.start, width) else "━"
                drawn = (head + label).ljust(length, "━")[:length]
            cells.append((drawn, _COLOURS[owner.shape]))
        return cells

    def _axis(self, width: int) -> Text:
        """The cursor, with the legend on whichever side of it has more room."""
        shapes = {span.shape for span in self._timeline.spans}
        legend = [f"{mark} {shape}" for shape, mark in MARKS.items() if shape in shapes]
        column, cursor = (
            self._column(self._time, width),
            f"{self._time / 1000:.2f}s of {self._timeline.length / 1000:.2f}s",
        )
        if column < width // 2:
            room = width - column - len(cursor) - 2
            return Text.assemble(
                " " * (_LABEL_WIDTH + column), (f"↑ {cursor}", "bold"), (_fitted(legend, room - 2).rjust(room), "dim")
            )
        room = _LABEL_WIDTH + column - len(cursor) - 1
        return Text.assemble((_fitted(legend, room - 2).ljust(room), "dim"), (f"{cursor} ↑", "bold"))


def _fitted(entries: list[str], room: int) -> str:
    text = "  ".join(entries)
    return text if len(text) <= room or not entries else _fitted(entries[:-1], room)
