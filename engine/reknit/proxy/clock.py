"""The time that the proxy gives its engines, and the timer that wakes them."""

import asyncio
import time
from collections.abc import Callable


class Clock:
    """Milliseconds since the epoch that do not jump when the system's clock is set."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()

    def __call__(self) -> int:
        return int((time.monotonic() + self._offset) * 1000)


class Alarm:
    """Rings no later than asked. A later time leaves it as it is, since an engine ignores an early tick."""

    def __init__(self, on_ring: Callable[[], None]) -> None:
        self._on_ring = on_ring
        self._timer: asyncio.TimerHandle | None = None
        self._due = 0

    def set(self, due: int | None, clock: Clock) -> None:
        if due is None or due < self._due:
            self.cancel()
        if due is not None and self._timer is None:
            self._due = due
            self._timer = asyncio.get_running_loop().call_later(max(0, due - clock()) / 1000, self._ring)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _ring(self) -> None:
        self._timer = None
        self._on_ring()
