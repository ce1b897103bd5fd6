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
        self.missed = 0.0
        """How long the pauses lasted by the system's clock, which unlike the monotonic one goes on during sleep."""
        self._last_read, self._last_date = time.monotonic(), time.time()
        self._paused = 0.0

    def read(self) -> float:
        now, date = time.monotonic(), time.time()
        if (gap := now - self._last_read) > _PAUSE_SECONDS:
            self._paused += gap
        if (gap := date - self._last_date) > _PAUSE_SECONDS:
            self.missed += gap
        self._last_read, self._last_date = now, date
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


class ThreadClock(Clock):
    """Running time, except that a pause counts towards a wait between attempts, in which there is nothing to hear.

    It counts only up to the wait's end, so that the next attempt has all of its time. A recording holds these times.
    """

    def __init__(self, running: RunningTime, end_of_wait: Callable[[], int | None]) -> None:
        super().__init__(running.read)
        self._running = running
        self._end_of_wait = end_of_wait
        self._missed = running.missed
        self._counted = 0

    def __call__(self) -> int:
        now = super().__call__() + self._counted
        if pause := self._running.missed - self._missed:
            self._missed = self._running.missed
            counted = min(round(pause * 1000), max(0, (self._end_of_wait() or now) - now))
            self._counted += counted
            now += counted
        return now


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
