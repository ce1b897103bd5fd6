"""Gives the memory of a busy spell back to the system."""

import contextlib
import ctypes
import gc


def settle_in() -> None:
    """What is loaded by now stays for good, so the collector need not keep looking at it."""
    gc.collect()
    gc.freeze()


def give_back() -> None:
    gc.collect()
    # glibc keeps freed pages until it is asked for them. Other C libraries have no such call.
    with contextlib.suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
