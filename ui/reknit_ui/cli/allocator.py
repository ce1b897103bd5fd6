"""Starts the proxy's process again on glibc's allocator, which Python lets one choose only at start-up.

Python's own keeps a whole megabyte for as long as one object in it lives, so the memory of a peak would stay for good.
"""

import contextlib
import os
import platform
import re
import sys
from pathlib import Path

_HIDDEN = "_REKNIT_HIDDEN_"


def restart_on_malloc() -> None:
    """Returns only if the process is to stay as it is. PYTHONMALLOC, when set, is the user's choice and stands."""
    if Path(sys.argv[0]).resolve().name != "reknit" or not _can_use_malloc():
        return  # another program that calls us must not be run twice
    if os.environ.get("PYTHONMALLOC"):
        _undo_traces()
        return
    options, environment = sys.orig_argv[1 : -len(sys.argv)], dict(os.environ)
    if sys.flags.ignore_environment:  # as pipx starts us: Python must now see our variable, and still no other
        options = [re.sub(r"^(-[BOPSsu]*)E", r"\1", each) for each in options if each != "-E"]
        environment = {re.sub("^(?=PYTHON)", _HIDDEN, name): value for name, value in environment.items()}
    with contextlib.suppress(OSError):
        os.execve(sys.executable, [sys.executable, *options, *sys.argv], environment | {"PYTHONMALLOC": "malloc"})


def _can_use_malloc() -> bool:
    """An isolated Python would ignore the variable, and a free-threaded one refuses it."""
    is_glibc = sys.platform == "linux" and platform.libc_ver()[0] == "glibc"
    return is_glibc and not sys.flags.isolated and "t" not in sys.abiflags


def _undo_traces() -> None:
    for name in [name for name in os.environ if name.startswith(_HIDDEN)]:
        os.environ.setdefault(name.removeprefix(_HIDDEN), os.environ.pop(name))
    with contextlib.suppress(OSError):
        Path("/proc/self/comm").write_text(Path(sys.argv[0]).name)  # or `top` and `pkill` would know us as python
