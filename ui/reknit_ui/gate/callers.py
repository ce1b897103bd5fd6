"""The processes that use the gate, and what can be told of them before a handshake."""

import contextlib
import os
from collections.abc import Iterator, Mapping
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
    def at(peer: tuple[str, int], secret: str) -> "Caller":
        """Among the run's processes, the one whose socket has that address."""
        for process in _of_the_run(secret):
            with contextlib.suppress(psutil.Error):
                if any(each.laddr[1:] == peer[1:2] for each in process.net_connections("tcp")):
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
        is_overruled = any(environment.get(name) not in (None, bundles.get(name)) for name in KNOWN.trust_variables)
        is_cleared = any("_proxy" in name.lower() for name in environment) and environment.keys().isdisjoint(bundles)
        # Of Python's clients only urllib3 asks for no session ticket. Requests and boto3 give it a list of their own.
        is_urllib3 = matches(command, ["python*"]) and not hello.takes_tickets
        has_own_list = is_urllib3 and environment.keys().isdisjoint(_READ_BY_REQUESTS)
        return is_overruled or is_cleared or has_own_list or matches(command, KNOWN.own_trust)


def is_in_use(secret: str) -> bool:
    return next(_of_the_run(secret), None) is not None


def _of_the_run(secret: str) -> Iterator[psutil.Process]:
    """Newest first, those that were given the gate's address. Some wipe their environment, so children count too."""
    seen = {os.getpid()}
    for pid in reversed(psutil.pids()):
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if any(secret in value for value in process.environ().values()):
                seen.add(pid)
                yield process
    for pid in seen - {os.getpid()}:
        with contextlib.suppress(psutil.Error):
            yield from (each for each in psutil.Process(pid).children(recursive=True) if each.pid not in seen)
