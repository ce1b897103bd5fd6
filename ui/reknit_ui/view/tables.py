"""Draws tables, badges and terms in a terminal, for the commands and the debugger alike."""

from collections.abc import Callable, Iterable, Sequence

from rich import table as rich_table
from rich.console import Group
from rich.padding import Padding
from rich.text import Text

from reknit_ui.view.figures import Cell, Table
from reknit_ui.view.glossary import Term
from reknit_ui.view.tones import STYLES, Tone


def status_text(text: str, tone: Tone) -> Text:
    return Text(text, f"bold {STYLES[tone]}")


def terms_text(terms: list[Term]) -> Text:
    return Text("\n").join(Text.assemble((f"{each.word}: ", "bold"), each.meaning, style="dim") for each in terms)


def grid_of(rows: Iterable[Sequence[Text]], gap: int = 1) -> rich_table.Table:
    """Only the last column folds."""
    grid = rich_table.Table.grid(padding=(0, gap))
    for row in rows:
        grid.add_row(*row)
    for column in grid.columns:
        column.no_wrap, column.overflow = column is not grid.columns[-1], "fold"
    return grid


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
