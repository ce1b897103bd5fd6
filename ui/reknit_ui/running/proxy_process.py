"""A proxy in a process and session of its own, where the terminal's keys cannot reach it."""

import contextlib
import gc
import logging
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO

from reknit.proxy.config.options import Config, ConfigError
from reknit_ui.cli.logs import JsonLines, start_logging
from reknit_ui.running.log_file import LogFile

_FORK = multiprocessing.get_context("fork")  # it inherits the sockets and files, and is our own child


@dataclass(frozen=True)
class Checked:
    """The policy and the routes have loaded."""

    is_endless: bool


class ProxyProcess:
    """Its sockets listen from the first moment, so a request that comes while it loads just waits."""

    def __init__(self, config: Config, listeners: Sequence[socket.socket], events: IO[str], *, json_logs: bool) -> None:
        self.failure: str | None = None  # why it could not start
        self._config, self._listeners = config, listeners
        self._log, self._events, self._json_logs = LogFile(config.data_dir), events, json_logs
        self._command: int | None = None
        self._start()

    def checked(self) -> Checked | None:
        """Waits for it. With None there is a `failure`."""
        while self._checked is None and self._hear():
            pass
        return self._checked

    def guard(self, command: int | None) -> None:
        """If we are killed, the proxy kills this too, as that kill would have done with no Reknit."""
        self._command = command
        with contextlib.suppress(OSError):
            self._pipe.send(command)

    def revive(self) -> None:
        """If it has died. Requests wait in the sockets meanwhile, and the threads' state is in the store."""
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
        self._checked: Checked | None = None
        self._pipe, theirs = _FORK.Pipe()
        self._process = _FORK.Process(target=self._live, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()

    def _hear(self) -> bool:
        """False once it has said all."""
        try:
            word = self._pipe.recv()
        except (EOFError, OSError):
            if self._checked is None:
                self.failure = self.failure or f"the proxy could not start; its log is {self._log.path}"
            return False
        if isinstance(word, Checked):
            self._checked = word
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
        events = logging.StreamHandler(self._events)
        events.setFormatter(JsonLines())
        start_logging(as_json=self._json_logs, handler=self._log).addHandler(events)
        gc.disable()  # while it loads, which makes no garbage and which a request may be waiting for

        from reknit.policy.diagnostics import PolicyError
        from reknit.proxy.config.setup import watch_setup

        try:
            setup = watch_setup(self._config)
            budgets = setup.current.profiles.from_source(None).document.budgets
            parent.send(Checked(is_endless=any(budgets.limit(name) is None for name in budgets.names)))
            from reknit_ui.cli.serving import Serving  # the slower half, which loads while the command starts

            serving = Serving(self._config, setup)
        except Exception as error:
            is_plain = isinstance(error, PolicyError | ConfigError | OSError)
            parent.send(str(error) if is_plain else f"the proxy could not start; its log is {self._log.path}")
            raise
        gc.enable()
        serving.run(self._listeners)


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
