"""What connects a session to its upstream for one attempt."""

import asyncio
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


class Link(Protocol):
    async def run(self) -> None:
        """Make the attempt, and tell the listener all that happens."""

    def send(self, data: bytes, *, tracked: bool) -> None: ...

    def close(self, *, at_once: bool = False) -> None: ...
