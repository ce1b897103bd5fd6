"""The gate in a process of its own, which outlives the run for as long as something that it started needs it."""

import contextlib
import logging
import os
import signal
import socket

from reknit_ui.gate.state import Run
from reknit_ui.running.log_file import LogFile


class GateProcess:
    def __init__(self, run: Run, listener: socket.socket, log: LogFile) -> None:
        self._run, self._listener, self._log = run, listener, log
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
                from reknit_ui.gate.serving import serve  # it loads while the command starts

                serve(self._run, self._listener, theirs)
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
