"""Turns as the rows of a list."""

import time
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from reknit.basics.plaintext import one_line
from reknit.transcript.threads import ListedTurn, folded
from reknit_ui.view.tones import STATUS_TONES, Tone, marked

COLUMNS = ("time", "turn", "status", "class", "host", "project", "model", "attempts", "mended", "prompt")
_WIDTHS = {"class": 40, "host": 28, "project": 24, "model": 28, "mended": 80, "prompt": 200}
_EXCERPT_WIDTH = 64  # of a prompt that matched, which the web view shows whole
_START, _AFTER = 16, 12  # the characters that an excerpt keeps: of the text's start, and after each word


@dataclass
class Row:
    key: str  # stays the same while the turn goes on
    name: str  # of the recording to open
    position: int  # of the turn in that recording
    cells: dict[str, str]  # by column
    tone: Tone
    ends_thread: bool
    matched: list[str]  # the columns that hold a word of the filter, and so must be shown


def name_in(root: Path, file: str) -> str:
    """`root` is a folder that holds the file, or the file itself."""
    return root.name if Path(file) == root else Path(file).relative_to(root).as_posix()


def rows_of(turns: Iterable[ListedTurn], place_of: Callable[[str], tuple[str, str]], words: Sequence[str]) -> list[Row]:
    """Each thread's turns follow its first. `place_of` gives a file's name, and any label for it."""
    threads: dict[str, list[ListedTurn]] = {}
    for turn in turns:
        threads.setdefault(turn.thread, []).append(turn)
    rows = []
    for thread in threads.values():
        brackets = "┌" + "│" * (len(thread) - 2) + "└" if len(thread) > 1 else " "
        for turn, bracket in zip(thread, brackets, strict=True):
            (name, label), position = place_of(turn.recording.path), turn.opening[1].position
            cells, tone = _cells(turn, bracket, label, words), STATUS_TONES[turn.facts.status]
            matched = [column for column in _WIDTHS if any(word in folded(cells[column]) for word in words)]
            rows.append(Row(f"{position} {name}", name, position, cells, tone, turn is thread[-1], matched))
    return rows


def _cells(turn: ListedTurn, bracket: str, label: str, words: Sequence[str]) -> dict[str, str]:
    facts, shown = turn.facts, turn.shown
    if len(facts.classes) > 2 and not any(word in folded(shown["class"]) for word in words):
        shown["class"] = ", ".join([*facts.classes[:2], "…"])
    cells = {column: _excerpt(shown[column], words, width, column == "prompt") for column, width in _WIDTHS.items()}
    labels = "".join(f"[{one_line(each, 80)}] " for each in (label, "helper" if facts.is_helper else "") if each)
    cells |= {
        "time": time.strftime("%m-%d %H:%M", time.localtime(min(facts.started / 1000, 1e11))),
        "turn": f"{bracket} {'' if facts.is_helper else facts.number or ''}",
        "status": marked(facts.status),
        "attempts": "" if turn.recording.error else str(facts.attempts),
        "prompt": labels + cells["prompt"],
    }
    return {column: cells[column] for column in COLUMNS}


def _excerpt(text: str, words: Sequence[str], width: int, may_shrink: bool) -> str:
    """Its start, and then each of the words that would lie out of sight."""
    text = " ".join(unicodedata.normalize("NFC", text if words else text[: 4 * width]).split())
    plain = text.casefold()

    def place(at: int) -> int:
        """Folding makes some letters longer, such as ß."""
        return (
            at if len(plain) == len(text) else bisect_left(range(len(text)), at, key=lambda n: len(text[:n].casefold()))
        )

    places = sorted((place(at), place(at + len(word))) for word in words if (at := plain.find(word)) >= 0)
    width = _EXCERPT_WIDTH if places and may_shrink else width
    if all(end <= (2 * _START if may_shrink else width - 1) for _, end in places):
        return one_line(text, width)
    kept, start, end = [], 0, _START
    for at, until in places:
        at = max(text.rfind(" ", 0, at) + 1, at - _AFTER)
        if at > end:
            kept.append(text[start:end].strip())
            start = at
        end = max(end, until + _AFTER)
    return one_line("… ".join([*kept, text[start : end + width]]), max(width, len("… ".join(kept)) + end - start))
