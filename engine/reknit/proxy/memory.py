"""Gives the memory of a busy spell back to the system."""

import contextlib
import ctypes
import gc
import sys


def settle_in() -> None:
    """What is loaded by now stays for good, so the collector need not keep looking at it."""
    gc.collect()
    gc.freeze()


def give_back() -> None:
    # The attribute cache keeps thousands of short strings, and each pins the page that it is on.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    gc.collect()
    # glibc keeps freed pages until it is asked for them. Other C libraries have no such call.
    with contextlib.suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
