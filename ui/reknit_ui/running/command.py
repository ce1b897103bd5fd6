"""Runs the user's command so that it, and whoever started us, notice nothing in between."""

import contextlib
import gc
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from signal import Signals
from typing import NoReturn

_FROM_KEYS = {signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH, signal.SIGTSTP}
_PASSED_ON = _FROM_KEYS | {signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGCONT}
_WATCHED = _PASSED_ON | {signal.SIGCHLD}
_LEAVE_NO_CORE = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, signal.SIGPIPE)
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class Command:
    """A signal reaches the command as if it had been started in our place.

    On a terminal it stays in our process group, where the keys and the shell's job control reach it directly. With no
    terminal it gets a group of its own, and we pass everything on. Raises OSError.
    """

    def __init__(self, words: Sequence[str], environment: Mapping[str, str]) -> None:
        self._on_terminal = _has_terminal()
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _WATCHED)
        group = os.getpgrp() if self._on_terminal else 0
        self._pid = os.posix_spawnp(
            words[0], [*words], environment, setpgroup=group, setsigmask=self._mask, setsigdef=_IGNORED_BY_PYTHON
        )
        self.target = self._pid if self._on_terminal else -self._pid
        """What `os.kill` takes to reach it."""

    def wait(self, on_other_child: Callable[[], None]) -> int:
        """Its exit code, or minus the signal that ended it."""
        while True:
            pid, status = os.waitpid(self._pid, os.WNOHANG | os.WUNTRACED)
            if pid and not os.WIFSTOPPED(status):
                break
            if pid and self._on_terminal:
                _suspend()
            on_other_child()
            number, is_from_a_process = _next_signal()
            if number in _PASSED_ON and (is_from_a_process or not self._on_terminal or number not in _FROM_KEYS):
                self.send(number)
        for number in signal.sigpending() & _WATCHED:  # they were meant for the command
            signal.sigwait([number])
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
        return os.waitstatus_to_exitcode(status)

    def send(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(self.target, number)


def exit_like(code: int) -> NoReturn:
    """A shell stops its loop or script only if the command really died of the Ctrl-C."""
    if -code in _LEAVE_NO_CORE:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    gc.freeze()  # or Python would search all that it has loaded for garbage before it ends
    raise SystemExit(code if code >= 0 else 128 - code)


def _suspend() -> None:
    """Only once the command has, since the shell then takes the terminal back. It wakes the whole group."""
    os.kill(os.getpid(), signal.SIGTSTP)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
    if signal.SIGCONT in signal.sigpending():
        signal.sigwait([signal.SIGCONT])


def _next_signal() -> tuple[Signals | int, bool]:
    if not hasattr(signal, "sigwaitinfo"):  # macOS does not say who sent it
        return signal.sigwait(_WATCHED), False
    info = signal.sigwaitinfo(_WATCHED)
    return info.si_signo, info.si_code <= 0


def _has_terminal() -> bool:
    try:
        os.close(os.open(os.ctermid(), os.O_RDONLY))
    except OSError:
        return False
    return True
