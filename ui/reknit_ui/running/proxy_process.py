"""A proxy in a process and session of its own, where the terminal's keys cannot reach it."""

import contextlib
import gc
import multiprocessing
import os
import signal
import socket
import threading
from multiprocessing.connection import Connection
from pathlib import Path

from reknit.basics.errors import InputError
from reknit.proxy.config.options import Config
from reknit_ui.running.log_file import LogFile

_FORK = multiprocessing.get_context("fork")  # it inherits the sockets and files, and is our own child


class ProxyProcess:
    """Its socket listens from the first moment, so a request that comes while it loads just waits."""

    def __init__(self, config: Config, listener: socket.socket, gate: str, log: LogFile) -> None:
        self.failure: str | None = None  # why it could not start
        self._config, self._listener, self._gate, self._log = config, listener, gate, log
        self._command: int | None = None
        self._start()

    def await_check(self) -> None:
        """Until the policy and the routes have loaded, or there is a `failure`."""
        while not self._is_checked and self._hear():
            pass

    def guard(self, command: int | None) -> None:
        """If we are killed, the proxy kills this too, as that kill would have done with no Reknit."""
        self._command = command
        with contextlib.suppress(OSError):
            self._pipe.send(command)

    def revive(self) -> None:
        """If it has died. Requests wait in the socket meanwhile, and the threads' state is in the store."""
        if self.failure is None and not self._process.is_alive():
            while self._hear():
                pass
            if self.failure is None:
                self._start()
                self.guard(self._command)

    def stop(self) -> None:
        self.guard(None)
        self._process.terminate()
        with contextlib.suppress(KeyboardInterrupt):  # it skips the wait for requests under way
            self._process.join()
        self._process.kill()
        self._process.join()

    def _start(self) -> None:
        self._is_checked = False
        self._pipe, theirs = _FORK.Pipe()
        self._process = _FORK.Process(target=self._live, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()

    def _hear(self) -> bool:
        """False once it has said all."""
        try:
            word = self._pipe.recv()
        except (EOFError, OSError):
            if not self._is_checked:
                self.failure = self.failure or f"the proxy could not start; its log is {self._log.path}"
            return False
        if word is None:
            self._is_checked = True
        else:
            self.failure = word
        return True

    def _live(self, parent: Connection) -> None:
        """The life of the new process."""
        os.setsid()
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        self._pipe.close()
        self._log.remove_older(self._config.keep_for)
        with Path(os.devnull).open(encoding="utf-8") as nothing, self._log.opened() as log:
            for standard, ours in enumerate([nothing, log, log]):
                os.dup2(ours.fileno(), standard)
        threading.Thread(target=_follow, args=(parent,), daemon=True).start()
        self._log.take_over()
        gc.disable()  # while it loads, which makes no garbage and which a request may be waiting for

        from reknit.proxy.config.setup import watch_setup
        from reknit.proxy.upstream.trust import shared_context

        try:
            setup = watch_setup(self._config)
            parent.send(None)  # nothing is wrong with it
            # OpenSSL reads the certificates without Python's lock, so this takes no time from the loading.
            threading.Thread(target=shared_context, args=(self._config.ca_file,), daemon=True).start()
            from reknit_ui.cli.proxying.serve import Serving  # the slower half, which loads while the command starts

            serving = Serving(self._config, setup)
        except Exception as error:
            is_plain = isinstance(error, InputError | OSError)
            parent.send(str(error) if is_plain else f"the proxy could not start; its log is {self._log.path}")
            raise
        gc.enable()
        serving.run(self._listener, gate=self._gate)


def _follow(parent: Connection) -> None:
    """Outlive the parent by no more than a moment, however it ends."""
    command = None
    with contextlib.suppress(EOFError, OSError):
        while True:
            command = parent.recv()
    if command:
        with contextlib.suppress(OSError):
            os.kill(command, signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGTERM)
