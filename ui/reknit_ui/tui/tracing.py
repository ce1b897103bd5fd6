"""Replays a recording while the screen goes on answering."""

import asyncio
import threading
from collections.abc import Callable

from reknit_ui.view.library import Library
from reknit_ui.view.trace import Trace


class _UnwantedError(Exception):
    pass


async def traced(library: Library, name: str, on_record: Callable[[], None] = lambda: None) -> Trace:
    """Cancelling it stops the replay too, so that quitting need not wait. Raises RecordingError."""
    is_unwanted = threading.Event()

    def watch(_: object) -> None:
        if is_unwanted.is_set():
            raise _UnwantedError
        on_record()

    try:
        return await asyncio.to_thread(library.trace, name, watch)
    finally:
        is_unwanted.set()
