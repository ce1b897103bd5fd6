"""The gate in a process of its own, which outlives the run for as long as something that it started needs it."""

import asyncio
import contextlib
import logging
import os
import shutil
import signal
import socket

import psutil
import uvloop

from reknit.proxy.listening import allow_many_files
from reknit_ui.gate.callers import is_in_use
from reknit_ui.gate.door import Door
from reknit_ui.gate.state import Run
from reknit_ui.running.log_file import LogFile

_LOOK_AGAIN_SECONDS = 0.2, 5  # at first, and at the most


class GateProcess:
    def __init__(self, run: Run, listener: socket.socket, log: LogFile) -> None:
        self._run, self._listener, self._log = run, listener, log
        self._began = psutil.Process().create_time()
        self._start()

    def revive(self) -> None:
        if os.waitpid(self._pid, os.WNOHANG)[0]:
            self._lifeline.close()
            self._start()

    def release(self) -> None:
        """From now on it opens nothing. Our death tells it the same."""
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def _start(self) -> None:
        self._lifeline, theirs = socket.socketpair()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                self._detach(keeping={theirs.fileno(), self._listener.fileno(), self._log.events.fileno()})
                self._log.take_over()
                allow_many_files()
                uvloop.run(self._serve(theirs))
            except Exception:
                logging.getLogger("reknit").exception("the gate failed")
            finally:
                os._exit(0)
        theirs.close()

    @staticmethod
    def _detach(keeping: set[int]) -> None:
        """Whoever waits for a pipe of the run's to close must not wait for us."""
        os.setsid()
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        nothing = os.open(os.devnull, os.O_RDWR)
        for number in {int(each) for each in os.listdir("/dev/fd")} - keeping - {nothing}:  # noqa: PTH208
            os.dup2(nothing, number)

    async def _serve(self, lifeline: socket.socket) -> None:
        run, door = self._run, Door(self._run)
        await asyncio.start_server(door.admit, sock=self._listener, backlog=4096)
        lifeline.setblocking(False)
        await asyncio.get_running_loop().sock_recv(lifeline, 1)
        run.is_over = True
        run.authority.destroy()
        logging.disable()
        pause, longest = _LOOK_AGAIN_SECONDS
        misses = 0
        while misses < 2:  # one look can miss a process that is just handing over to its child
            misses = 0 if door.visitors or await asyncio.to_thread(is_in_use, run.secret, self._began) else misses + 1
            await asyncio.sleep(pause := _LOOK_AGAIN_SECONDS[0] if misses else min(2 * pause, longest))
        shutil.rmtree(run.engine.parent, ignore_errors=True)
