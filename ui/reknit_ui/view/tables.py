"""Draws the tables of the statistics in a terminal."""

from collections.abc import Callable

from rich import table as rich_table
from rich.console import Group
from rich.padding import Padding
from rich.text import Text

from reknit_ui.view.figures import Cell, Table


def drawn(table: Table, text_of: Callable[[Cell], Text] = lambda cell: Text(cell.text)) -> Group:
    """Where room is short, names are folded and figures are not."""
    grid = rich_table.Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
    for name, cells in zip(table.columns, zip(*table.rows, strict=True), strict=True):
        is_figure = cells[0].is_figure
        width = max(*map(len, name.split()), *(len(cell.text) for cell in cells)) if is_figure else None
        grid.add_column(Text(name), overflow="fold", width=width)
    for row in table.rows:
        grid.add_row(*map(text_of, row))
    return Group(Text(f"\n{table.title}", "bold"), grid, *(Padding.indent(Text(note), 2) for note in table.notes))
