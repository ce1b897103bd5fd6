"""The processes that use the gate, and what can be told of them before a handshake."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

import psutil

from reknit_ui.gate.hello import Hello
from reknit_ui.gate.known import KNOWN, matches

_READ_BY_REQUESTS = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


@dataclass(frozen=True)
class Caller:
    """All is empty for one that the system does not show."""

    pid: int = 0
    words: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def between(ends: Sequence[tuple[str, int]], secret: str) -> "Caller":
        """Among the run's processes, the one with a connection from the first address to the second."""
        for process in _of_the_run(secret):
            with contextlib.suppress(psutil.Error):
                if _plain(ends) in (_plain([each.laddr, each.raddr]) for each in process.net_connections("tcp")):
                    program, *arguments = process.cmdline() or [""]
                    return Caller(process.pid, (PurePath(program).name, *arguments), process.environ())
        return Caller()

    @property
    def program(self) -> tuple[str, ...]:
        """With its first argument, which tells an interpreter's scripts apart."""
        return self.words[:2]

    def has_own_trust(self, hello: Hello, bundles: Mapping[str, str]) -> bool:
        """Whether it may not believe the run's authority, which `bundles` name."""
        command, environment = " ".join(self.words), self.environment
        kept = {name for name, path in bundles.items() if environment.get(name) == path}
        changed = {name for name in KNOWN.trust_variables if environment.get(name) not in (None, os.environ.get(name))}
        is_cleared = not kept and any(name.lower() == "https_proxy" for name in environment)
        # Of Python's clients only urllib3 asks for no session ticket. Requests, pip and boto3 give it their own list.
        is_urllib3 = matches(command, ["python*"]) and not hello.takes_tickets
        has_own_list = is_urllib3 and kept.isdisjoint(_READ_BY_REQUESTS)
        return bool(changed - kept) or is_cleared or has_own_list or matches(command, KNOWN.own_trust)


def is_in_use(secret: str, since: float) -> bool:
    """A process that hides its environment, as Codex does, counts if it is younger than the run."""
    for process in _users_processes():
        with contextlib.suppress(psutil.Error):
            try:
                if _carries(process, secret):
                    return True
            except psutil.AccessDenied:
                if process.create_time() >= since:
                    return True
    return False


def _of_the_run(secret: str) -> Iterator[psutil.Process]:
    """Those that were given the gate's address. Some wipe their environment, so their children count too."""
    seen, others = set(), []
    for process in _users_processes():
        with contextlib.suppress(psutil.Error):
            if _carries(process, secret):
                seen.add(process.pid)
                yield process
            else:
                others.append(process)
    for process in others:
        with contextlib.suppress(psutil.Error):
            if any(each.pid in seen for each in process.parents()):
                yield process


def _users_processes() -> Iterator[psutil.Process]:
    """Newest first."""
    for pid in reversed(psutil.pids()):
        with contextlib.suppress(psutil.Error):
            if (process := psutil.Process(pid)).uids().real == os.getuid():
                yield process


def _carries(process: psutil.Process, secret: str) -> bool:
    return any(secret in value for value in process.environ().values())


def _plain(ends: Sequence[tuple[str, int] | tuple[()]]) -> list[tuple[str, int]]:
    return [(each[0].removeprefix("::ffff:"), each[1]) for each in ends if each]
