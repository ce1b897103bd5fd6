"""Fits the rows of a list into a terminal."""

from collections.abc import Mapping, Sequence

from rich.cells import cell_len
from rich.text import Text

from reknit_ui.view.rows import COLUMNS, Row
from reknit_ui.view.tones import STYLES, Tone

_GAP = 2
_SPARE = ("mended", "attempts", "host", "model", "time", "project", "class", "turn")  # in the order of their loss
_PROMPT_WANTED, _PROMPT_LEAST, _PROMPT_LONG = 24, 8, 40
_MENDED = "[mended] "  # stands in for that column


def fitted(rows: Sequence[Row], room: int, *, is_piped: bool = False) -> dict[str, int]:
    """The width of each column that is shown. A pipe has no edge, so it loses only the longest one."""
    longest = {name: max((cell_len(row.cells[name]) for row in rows), default=0) for name in COLUMNS}
    widths = {name: max(len(name), longest[name]) for name in COLUMNS[:-1] if longest[name]}
    matched = {name for row in rows for name in row.matched}
    wanted = min(longest["prompt"], _PROMPT_LONG if is_piped or "prompt" in matched else _PROMPT_WANTED)

    def left() -> int:
        return room - sum(width + _GAP for width in widths.values())

    for spare in _SPARE[:1] if is_piped else _SPARE:
        if left() < wanted and spare not in matched:
            widths.pop(spare, None)
    needed = max((cell_len(_prompt(row.cells, widths)) for row in rows), default=0)
    return widths | {"prompt": max(min(needed, max(left(), _PROMPT_LONG * is_piped)), _PROMPT_LEAST)}


def _prompt(cells: Mapping[str, str], widths: Mapping[str, int]) -> str:
    return (_MENDED if cells["mended"] and "mended" not in widths else "") + cells["prompt"]


def styled(cells: Mapping[str, str], tone: Tone, widths: Mapping[str, int]) -> list[Text]:
    styles = {"time": "dim", "turn": "dim", "status": f"bold {STYLES[tone]}"}
    texts = [Text(_prompt(cells, widths) if name == "prompt" else cells[name], styles.get(name, "")) for name in widths]
    for text, width in zip(texts, widths.values(), strict=True):
        text.truncate(width, overflow="ellipsis", pad=True)
    return texts
