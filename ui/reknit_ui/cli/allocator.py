"""Starts the proxy's process again on glibc's allocator, which Python lets one choose only at start-up.

Python's own keeps a whole megabyte for as long as one object in it lives, so the memory of a peak would stay for good.
"""

import contextlib
import os
import platform
import sys
from pathlib import Path


def restart_on_malloc() -> None:
    """Returns only if the process is to stay as it is. PYTHONMALLOC, when set, is the user's choice and stands."""
    # Another program that calls us must not be run twice.
    if os.environ.get("PYTHONMALLOC") or Path(sys.argv[0]).name != "reknit" or not _can_use_malloc():
        return
    options = sys.orig_argv[1 : -len(sys.argv)]
    environment = dict(os.environ)
    if "-E" in options:  # as pipx starts us; it would hide our variable with the others
        options.remove("-E")
        environment = {name: value for name, value in environment.items() if not name.startswith("PYTHON")}
    with contextlib.suppress(OSError):
        os.execve(sys.executable, [sys.executable, *options, *sys.argv], environment | {"PYTHONMALLOC": "malloc"})


def _can_use_malloc() -> bool:
    """A free-threaded Python refuses it."""
    return sys.platform == "linux" and "t" not in sys.abiflags and platform.libc_ver()[0] == "glibc"
