"""The time that the proxy gives its engines, and the timer that wakes them."""

import asyncio
import time
from collections.abc import Callable

_BEAT_SECONDS = 0.2
_PAUSE_SECONDS = 0.5


class RunningTime:
    """Seconds that leave out the process's pauses, so that no upstream is blamed for a silence that nobody heard.

    Any reading may be the first after a pause, so each one looks for the gap. `keep_beating` fills idle time.
    """

    def __init__(self) -> None:
        self._last_read = time.monotonic()
        self._paused = 0.0

    def read(self) -> float:
        now = time.monotonic()
        if (gap := now - self._last_read) > _PAUSE_SECONDS:
            self._paused += gap
        self._last_read = now
        return now - self._paused

    async def keep_beating(self) -> None:
        while True:
            self.read()
            await asyncio.sleep(_BEAT_SECONDS)


class Clock:
    """Milliseconds since the epoch, which from now on follow `seconds` and not the system's clock."""

    def __init__(self, seconds: Callable[[], float] = time.monotonic) -> None:
        self._seconds = seconds
        self._offset = time.time() - seconds()

    def __call__(self) -> int:
        return int((self._seconds() + self._offset) * 1000)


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
