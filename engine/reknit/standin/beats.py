"""A script worked out into what goes on the wire. Sockets and the virtual clock play the same beats."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from reknit.basics import jsonio
from reknit.standin.script import Call


@dataclass(frozen=True)
class Respond:
    status: int
    headers: Mapping[str, str]


@dataclass(frozen=True)
class Wait:
    milliseconds: int


@dataclass(frozen=True)
class AwaitWrites:
    count: int


@dataclass(frozen=True)
class Stall:
    """Until the other side hangs up."""

    ping: bytes = b""


@dataclass(frozen=True)
class End:
    how: Literal["eof", "reset"]
    stale: bool = False  # only the virtual clock can say that a connection came from the pool
    unreachable: str = ""  # or that none was made, and why
    code: int | None = None  # that a WebSocket is closed with


@dataclass(frozen=True)
class StopReading:
    """From here on, what the other side writes stays in its buffers."""


Beat = Respond | bytes | Wait | AwaitWrites | StopReading | Stall | End


def arguments_of(call: Call) -> str:
    return call.arguments if isinstance(call.arguments, str) else jsonio.dumps(call.arguments).decode()
