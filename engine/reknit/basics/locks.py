"""Tells whether a file's writer is alive. The system drops a lock with its process, however that ends."""

import contextlib
from pathlib import Path


def hold(file: int) -> None:
    """Until the descriptor is closed. It never waits, so no reader can hold up a proxy."""
    with contextlib.suppress(OSError, ImportError):  # Windows has no such locks
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def is_held(path: Path) -> bool:
    """Whether it is certain that somebody holds the file, which must not be a pipe."""
    return _is_free(path) is False


def is_let_go(path: Path) -> bool:
    """Whether it is certain that nobody holds the file, which must not be a pipe."""
    return _is_free(path) is True


def _is_free(path: Path) -> bool | None:
    with contextlib.suppress(OSError, ImportError), path.open("rb") as file:
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True
    return None
