"""Turns as the rows of a list."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from reknit.basics.plaintext import one_line
from reknit.transcript.filters import last_name
from reknit.transcript.threads import ListedTurn
from reknit_ui.view.tones import STATUS_TONES, Tone, marked

COLUMNS = ("time", "turn", "status", "class", "host", "project", "model", "attempts", "mended", "prompt")
_PROMPT_WIDTH, _MENDED_WIDTH = 200, 80


@dataclass
class Row:
    key: str  # stays the same while the turn goes on
    name: str  # of the recording to open
    position: int  # of the turn in that recording
    cells: dict[str, str]  # by column
    tone: Tone
    ends_thread: bool


def rows_of(turns: Iterable[ListedTurn], place_of: Callable[[ListedTurn], tuple[str, str]]) -> list[Row]:
    """Each thread's turns follow its first. `place_of` gives the name of a turn's recording, and any label for it."""
    threads: dict[str, list[ListedTurn]] = {}
    for turn in turns:
        threads.setdefault(turn.recording.thread or turn.recording.path, []).append(turn)
    rows = []
    for thread in threads.values():
        brackets = "┌" + "│" * (len(thread) - 2) + "└" if len(thread) > 1 else " "
        for turn, bracket in zip(thread, brackets, strict=True):
            (name, label), position = place_of(turn), turn.opening[1].position
            cells, tone = _cells(turn, bracket, label), STATUS_TONES[turn.facts.status]
            rows.append(Row(f"{position} {name}", name, position, cells, tone, turn is thread[-1]))
    return rows


def _cells(turn: ListedTurn, bracket: str, label: str) -> dict[str, str]:
    facts, error = turn.facts, turn.recording.error
    marks = (label, "helper" if facts.is_helper else "", "mended" if facts.mends else "")
    labels = "".join(f"[{one_line(each, 80)}] " for each in marks if each)
    cells = (
        time.strftime("%m-%d %H:%M", time.localtime(min(facts.started / 1000, 1e11))),
        f"{bracket} {'' if facts.is_helper else facts.number or ''}",
        marked(facts.status),
        one_line(", ".join(facts.classes[:2]) + (", …" if len(facts.classes) > 2 else ""), 40),
        one_line(facts.host, 28),
        one_line(last_name(facts.project), 24),
        one_line(facts.answered_by or next(iter(facts.models), ""), 28),
        "" if error else str(facts.attempts),
        one_line("; ".join(facts.mended or facts.mends), _MENDED_WIDTH),  # older recordings name only the paths
        labels + one_line(error or " ".join(facts.prompt[: 4 * _PROMPT_WIDTH].split()), _PROMPT_WIDTH),
    )
    return dict(zip(COLUMNS, cells, strict=True))
