"""Runs the command of `--notify`, in threads of its own so that no turn waits for it."""

import asyncio
import contextlib
import logging
import math
import os
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from reknit.basics import jsonio
from reknit.basics.jsonio import Json

_AT_ONCE = 4
_MAX_PENDING = 64
_RUN_SECONDS = 30
_STOP_SECONDS = 3
_POLL_SECONDS = 0.02
_SHELL_CODES = {126: " (it is not executable)", 127: " (it was not found)"}
_log = logging.getLogger("reknit")


class NotifyCommand:
    """The log never shows the command, which may hold a webhook's secret."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._workers = ThreadPoolExecutor(_AT_ONCE, "reknit-notify")
        self._room = threading.Semaphore(_MAX_PENDING)
        self._stop_at = math.inf

    def send(self, event: Json) -> None:
        if self._stop_at < math.inf or not self._room.acquire(blocking=False):
            _log.warning("--notify: the command cannot keep up, so a `%s` event is dropped", event["event"])
        else:
            self._workers.submit(self._deliver, event)

    async def close(self) -> None:
        """Giving up is often the last thing that happens before an agent exits, so that event still gets its time."""
        self._stop_at = time.monotonic() + _STOP_SECONDS
        await asyncio.to_thread(self._workers.shutdown)

    def _deliver(self, event: Json) -> None:
        try:
            trouble = self._run(event) if time.monotonic() < self._stop_at else "was not run, as Reknit is stopping"
        except (OSError, ValueError) as error:
            trouble = f"could not be started: {error}"
        finally:
            self._room.release()
        if trouble:
            _log.warning("--notify: the command for a `%s` event %s", event["event"], trouble)

    def _run(self, event: Json) -> str | None:
        """Returns what went wrong."""
        with tempfile.TemporaryFile() as given:  # unlike a pipe, it cannot block if the command does not read
            given.write(jsonio.dumps(event) + b"\n")
            given.seek(0)
            process = subprocess.Popen(
                self._command,
                shell=True,
                stdin=given,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # away from the terminal, and in one group with all that it starts
            )
        deadline = time.monotonic() + _RUN_SECONDS
        while (code := process.poll()) is None or _signal_group(process.pid, 0):
            if time.monotonic() >= min(deadline, self._stop_at):
                _signal_group(process.pid, signal.SIGKILL)
                process.wait()
                if code is None:
                    return "took too long, and was killed"
                break
            time.sleep(_POLL_SECONDS)
        return f"exited with {code}{_SHELL_CODES.get(code, '')}" if code else None


def _signal_group(group: int, number: int) -> bool:
    """Whether anything of ours is left in it."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
        return True
    return False
