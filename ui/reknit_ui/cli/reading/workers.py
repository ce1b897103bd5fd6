"""`map` on several processes, which can be stopped at any moment.

The standard pools cannot: their workers share one pipe, and one that ends in mid-message leaves the others stuck.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_SPAWN = multiprocessing.get_context("spawn")
_LARGEST_BATCH = 200


def on_workers(count: int, work: Callable[[Job], Result], jobs: Sequence[Job]) -> Generator[Result, None, None]:
    """In the order of the jobs. Closing it ends the workers. Raises ChildProcessError."""
    size = min(_LARGEST_BATCH, len(jobs) // (4 * count) + 1)
    batches = [jobs[at : at + size] for at in range(0, len(jobs), size)]
    unsent, busy, done = enumerate(batches), dict[Connection, int](), dict[int, list[Result]]()
    with ExitStack() as cleanup:
        idle = [_start_worker(cleanup) for _ in range(count)]
        for wanted in range(len(batches)):
            while wanted not in done:
                try:
                    for pipe, (number, batch) in zip(idle, unsent, strict=False):
                        pipe.send((work, batch))
                        busy[pipe] = number
                    answered = wait(list(busy))
                    idle = [pipe for pipe in busy if pipe in answered]
                    for pipe in idle:
                        done[busy.pop(pipe)] = pipe.recv()
                except (EOFError, OSError):
                    raise ChildProcessError from None
            yield from done.pop(wanted)


def _start_worker(cleanup: ExitStack) -> Connection:
    ours, theirs = _SPAWN.Pipe()
    cleanup.enter_context(ours)
    worker = _SPAWN.Process(target=_serve, args=(theirs,), daemon=True)
    with theirs, _deaf_to_ctrl_c():
        worker.start()
        cleanup.callback(worker.join)
        cleanup.callback(worker.kill)
    return ours


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A worker that starts meanwhile stays so. Otherwise each would answer it with a traceback."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _serve(pipe: Connection) -> None:
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            work, batch = pipe.recv()
            pipe.send([work(job) for job in batch])


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
