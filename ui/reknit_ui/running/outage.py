"""Shows an outage while the command runs, from the events that its proxy logs. The screen is the command's."""

import contextlib
import math
import os
import select
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from reknit.basics.jsonio import Json, object_in
from reknit.basics.plaintext import one_line
from reknit.policy.units import show_duration

_TICK = 0.25  # seconds, as are all times here
_BLIP = 1  # trouble that is over sooner is not shown
_AFTERGLOW = 10  # a retry that has not failed by then is probably answering
_LONG = 60

_SAVE_TITLE, _TITLE = "\x1b[22;2t", "\x1b]2;{}\x07"
_RESTORE_TITLE = _TITLE.format("") + "\x1b[23;2t"  # a terminal that saves no titles falls back on its own
_BUSY, _NOT_BUSY = "\x1b]9;4;3\x07", "\x1b]9;4;0\x07"


@dataclass(frozen=True)
class Wait:
    cause: str
    since: float  # the first fault
    until: float  # the next attempt
    retry: int

    def text(self, now: float) -> str:
        left = math.ceil(self.until - now)
        when = f"in {show_duration(left * 1000)}" if left > 0 else "now"
        return f"reknit: retry {self.retry} {when}, after {self.cause}"


class Outages:
    """The turns that are in trouble."""

    def __init__(self) -> None:
        self._waits: dict[object, Wait] = {}

    def note(self, event: Json, now: float) -> None:
        thread = event.get("thread")
        if event.get("event") == "turn":
            self._waits.pop(thread, None)
        elif event.get("retried_by"):
            last = self._waits.get(thread)
            since, retry = (last.since, last.retry + 1) if last else (now, 1)
            self._waits[thread] = Wait(one_line(event["cause"]), since, now + event["wait_ms"] / 1000, retry)

    def longest(self, now: float) -> Wait | None:
        current = (
            each for each in self._waits.values() if each.until - each.since >= _BLIP and now < each.until + _AFTERGLOW
        )
        return max(current, key=lambda each: each.until, default=None)


class Title:
    """Its sequences move no cursor and draw nothing."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        # Some other terminals take the progress sequence for a desktop notification.
        self._has_progress = "WT_SESSION" in environment or environment.get("TERM_PROGRAM") == "ghostty"
        self._shown: tuple[str, int] | None = None

    def update(self, wait: Wait | None, now: float) -> str:
        """It is set again each second, since the agent may set a title of its own."""
        before = self._shown
        self._shown = (wait.text(now), int(now)) if wait else None
        if self._shown == before:
            return ""
        if self._shown is None:
            return _NOT_BUSY * self._has_progress + _RESTORE_TITLE
        return ("" if before else _SAVE_TITLE) + _TITLE.format(self._shown[0]) + _BUSY * self._has_progress


class Lines:
    """One as an outage begins. After that, only for a much longer wait, or each time that its length has doubled."""

    def __init__(self) -> None:
        self._told_at = self._told_wait = -math.inf

    def update(self, wait: Wait | None, now: float) -> str:
        if wait is None:
            return ""
        left, quiet = wait.until - now, now - self._told_at
        is_due = quiet >= max(_LONG, self._told_at - wait.since) and left > 0
        if self._told_at > -math.inf and not is_due and left < max(_LONG, 2 * self._told_wait):
            return ""
        self._told_at, self._told_wait = now, left
        return wait.text(now) + "\n"


@contextlib.contextmanager
def showing_outages(events: int, out: int, environment: Mapping[str, str]) -> Iterator[None]:
    """`events` is a file that grows. Enter this once the command's signals are blocked, so that none comes here."""
    display = Title(environment) if os.isatty(out) and environment.get("TERM") != "dumb" else Lines()
    is_over = threading.Event()

    def follow() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])  # a job in the background may write too
        outages, read = Outages(), 0
        with contextlib.suppress(OSError):
            while not is_over.wait(_TICK):
                now = time.monotonic()
                *lines, _ = os.pread(events, os.fstat(events).st_size - read, read).split(b"\n")
                for line in lines:
                    read += len(line) + 1
                    outages.note(object_in(line) or {}, now)  # a process may have been killed in the middle of it
                # While the terminal is full, the command may be half-way through a sequence.
                if select.select([], [out], [], 0)[1]:
                    _write(out, display.update(outages.longest(now), now))
            _write(out, display.update(None, 0))

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join(_BLIP)  # a terminal that is not being read must not keep us


def _write(out: int, text: str) -> None:
    """In one piece, which a terminal does not mix with another program's."""
    if text:
        with contextlib.suppress(BlockingIOError):
            os.write(out, text.encode())
