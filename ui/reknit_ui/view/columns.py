"""Fits the rows of a list into a terminal."""

from collections.abc import Mapping, Sequence

from rich.cells import cell_len
from rich.text import Text

from reknit_ui.view.rows import COLUMNS
from reknit_ui.view.tones import STYLES, Tone

_GAP = 2
_SPARE = ("mended", "attempts", "host", "model", "time", "project", "class", "turn")  # in the order of their loss
_PROMPT_WANTED, _PROMPT_LEAST, _PROMPT_UNBOUNDED = 24, 8, 80


def fitted(rows: Sequence[Mapping[str, str]], room: int | None) -> dict[str, int]:
    """The width of each column that is shown. With no `room`, none is left out but the empty ones."""
    longest = {name: max((cell_len(row[name]) for row in rows), default=0) for name in COLUMNS}
    widths = {name: max(len(name), longest[name]) for name in COLUMNS[:-1] if longest[name]}

    def left() -> int:
        return _PROMPT_UNBOUNDED if room is None else room - sum(width + _GAP for width in widths.values())

    for spare in _SPARE:
        if left() < min(longest["prompt"], _PROMPT_WANTED):
            widths.pop(spare, None)
    return widths | {"prompt": max(min(longest["prompt"], left()), _PROMPT_LEAST)}


def styled(cells: Mapping[str, str], tone: Tone, widths: Mapping[str, int]) -> list[Text]:
    styles = {"time": "dim", "turn": "dim", "status": f"bold {STYLES[tone]}"}
    texts = [Text(cells[name], styles.get(name, "")) for name in widths]
    for text, width in zip(texts, widths.values(), strict=True):
        text.truncate(width, overflow="ellipsis", pad=True)
    return texts
