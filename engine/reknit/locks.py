"""Tells whether a file's writer is alive. The system drops a lock with its process, however that ends. Private."""

import contextlib
from pathlib import Path


def hold(file: int) -> None:
    """Until the descriptor is closed. It never waits, so no reader can hold up a proxy."""
    with contextlib.suppress(OSError, ImportError):  # Windows has no such locks
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def is_let_go(path: Path) -> bool:
    """Whether it is certain that nobody holds the file, which must not be a pipe."""
    with contextlib.suppress(OSError, ImportError), path.open("rb") as file:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return True
    return False
