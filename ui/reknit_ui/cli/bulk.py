"""Reads many recordings on every core."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from reknit.transcript.file_cache import Files, Mapper, Result
from reknit_ui.cli.progress import progress

_WORTH_A_WORKER = 10 << 20  # bytes, which take about as long to replay as a worker takes to start
_LARGEST_BATCH = 200


def in_bulk(label: str) -> Mapper:
    def mapped(read: Callable[[Files], Result], jobs: Sequence[Files], /) -> Iterator[Result]:
        with progress(label, "files", sum(map(len, jobs))) as advance, _results(read, jobs) as results:
            for files, result in zip(jobs, results, strict=True):
                advance(len(files))
                yield result

    return mapped


@contextmanager
def _results(read: Callable[[Files], Result], jobs: Sequence[Files]) -> Iterator[Iterator[Result]]:
    size = sum(_size(file) for job in jobs for file in job)
    workers = min(os.cpu_count() or 1, len(jobs), size // _WORTH_A_WORKER)
    if workers < 2:
        yield map(read, jobs)
        return
    batch = min(_LARGEST_BATCH, len(jobs) // (4 * workers) + 1)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_the_parent) as pool:
        try:
            with _deaf_to_ctrl_c():
                results = pool.map(read, jobs, chunksize=batch)
            yield results
        finally:
            for worker in multiprocessing.active_children():
                worker.terminate()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Workers that start meanwhile stay so. Otherwise each would answer it with a traceback."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _follow_the_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _size(file: str) -> int:
    with suppress(OSError):
        return Path(file).stat().st_size
    return 0
