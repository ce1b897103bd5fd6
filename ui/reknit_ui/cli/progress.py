"""Shows on a terminal that a slow command is at work. Print nothing meanwhile."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from reknit.transcript.opening import open_recording
from reknit.transcript.records import Recording

_QUIET_SECONDS = 0.5


@contextmanager
def progress(label: str, unit: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields the function that adds to the count."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda _: None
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


@contextmanager
def replaying(file: Path) -> Iterator[Recording]:
    """Opens it, and counts its events as they are read. Raises RecordingError."""
    with progress("Replaying", "events") as advance:
        recording = open_recording(file)
        with recording.watched(lambda _: advance(1)):
            yield recording
