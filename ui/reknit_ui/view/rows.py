"""A recording as a row of a list."""

import time

from reknit.plaintext import one_line
from reknit.transcript.summary import Summary
from reknit_ui.view.tones import marked

COLUMNS = ("time", "status", "class", "host", "model", "attempts", "prompt")


def row_of(summary: Summary) -> tuple[str, ...]:
    when = time.strftime("%m-%d %H:%M", time.localtime(min(summary.started / 1000, 1e11)))
    classes = ", ".join(summary.classes[:2]) + (", …" if len(summary.classes) > 2 else "")
    attempts = "" if summary.error else str(summary.attempts)
    cells = (
        when,
        marked(summary.status),
        classes,
        summary.host,
        one_line(summary.answered_by or summary.model, 28),
        attempts,
    )
    return tuple(one_line(cell, 300) for cell in (*cells, summary.error or summary.prompt))
