"""What connects a session to its upstream for one attempt."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Protocol

from reknit.wire.inputs import UpstreamInput


class Listener(Protocol):
    readable: asyncio.Event
    """Clear while the host is behind, or its first output has yet to leave. A link then stops reading."""
    claimed: bool
    """Until the host's request has its ending."""

    def feed(self, given: UpstreamInput) -> None: ...

    def pass_token(self, given: UpstreamInput) -> bool:
        """Whether it went straight to the host. If not, nothing has happened, and it is still to be fed."""


@dataclass(repr=False)
class Link(ABC):
    listener: Listener
    attempt: int
    _task: asyncio.Task[object] | None = field(default=None, init=False)  # the one that `close` must stop
    _closed: bool = field(default=False, init=False)

    @abstractmethod
    async def run(self) -> None:
        """Make the attempt, and tell the listener all that happens."""

    @abstractmethod
    def close(self, *, at_once: bool = False) -> None: ...

    def send(self, data: bytes, *, tracked: bool) -> None:
        raise RuntimeError("this upstream takes nothing after the request")
