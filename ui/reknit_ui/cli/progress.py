"""Shows on standard error that a slow command is at work. Print nothing meanwhile."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(label: str, unit: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields the function that adds to the count."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield _in_lines(label, f"of {total:,} {unit}" if total else unit)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    count = "{task.completed:,.0f}" + (f" of {total:,}" if total else "")
    bar = Progress(
        TextColumn(label),
        BarColumn(20),
        TextColumn(f"{count} {unit}"),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    task, delay = bar.add_task("", total=total), threading.Timer(_QUIET_SECONDS, bar.start)
    delay.start()
    try:
        yield lambda more: bar.advance(task, more)
    finally:
        delay.cancel()
        delay.join()
        bar.live.stop()


def _in_lines(label: str, unit: str) -> Callable[[int], None]:
    """For a log or a pipe, where a bar cannot be redrawn."""
    count, last_line = 0, time.monotonic()

    def advance(more: int) -> None:
        nonlocal count, last_line
        count += more
        if sys.stderr and time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            print(f"{label}: {count:,} {unit} so far", file=sys.stderr, flush=True)

    return advance
