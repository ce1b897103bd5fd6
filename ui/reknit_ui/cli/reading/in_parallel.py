"""Reads many recordings on every core."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from reknit.transcript.file_cache import Files, Mapper, Result
from reknit_ui.cli.common import WRONG_USAGE, stop
from reknit_ui.cli.progress import progress
from reknit_ui.cli.reading.workers import on_workers

_WORTH_A_WORKER = 10 << 20  # bytes, which take about as long to replay as a worker takes to start


def in_parallel(label: str) -> Mapper:
    def mapped(read: Callable[[Files], Result], jobs: Sequence[Files], /) -> Iterator[Result]:
        size = sum(_size(file) for files in jobs for file in files)
        workers = min(os.cpu_count() or 1, len(jobs), size // _WORTH_A_WORKER)
        results = on_workers(workers, read, jobs) if workers > 1 else (read(files) for files in jobs)
        try:
            with progress(label, "files", sum(map(len, jobs))) as advance, closing(results):
                for files, result in zip(jobs, results, strict=True):
                    advance(len(files))
                    yield result
        except ChildProcessError:
            stop("a process that was reading the recordings has died; the system may be out of memory", WRONG_USAGE)

    return mapped


def _size(file: str) -> int:
    with suppress(OSError):
        return Path(file).stat().st_size
    return 0
