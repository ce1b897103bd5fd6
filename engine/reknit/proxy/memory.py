"""Gives the memory of a busy spell back to the system."""

import contextlib
import ctypes
import gc
import sys

_M_ARENA_MAX = -8


def settle_in() -> None:
    """What is loaded by now stays for good, so the collector need not keep looking at it."""
    gc.collect()
    gc.freeze()
    _ask_glibc("mallopt", _M_ARENA_MAX, 1)  # one heap for all threads, since only the main one is trimmed to its end


def give_back() -> None:
    # The attribute cache keeps thousands of short strings, and each pins the page that it is on.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    gc.collect()
    _ask_glibc("malloc_trim", 0)  # it keeps freed pages until it is asked for them


def _ask_glibc(function: str, *arguments: int) -> None:
    with contextlib.suppress(AttributeError, OSError, TypeError):  # other C libraries have no such calls
        getattr(ctypes.CDLL(None), function)(*arguments)
