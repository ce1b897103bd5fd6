"""What a driver tells the engine. A transcript is these, with their times."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from reknit.basics.jsonio import Json
from reknit.core.interface.events import DriverEvent, Health, Tick
from reknit.wire.bodies import Entries

FrameKind = Literal["sse", "body", "connect", "sdk"]


@dataclass(slots=True, kw_only=True)
class HostRequest:
    dialect: str
    envelope: str = ""
    body: Json
    seed: str
    headers: Mapping[str, str] = field(default_factory=dict)  # lower-case names, no credentials
    upstream: str = "sse"
    upstream_name: str = ""
    overlapping: bool = False
    signed: bool = False
    models: tuple[str | None, ...] = (None,)  # for each upstream of the route, the model that replaces the host's
    fallback_names: tuple[str, ...] = ()
    health: tuple[Health, ...] = ()
    size: int = 0  # in bytes, as it came
    project: str = ""  # only for people to read
    raw: bytes | None = None  # the body as it came, so that an untouched request goes on byte for byte
    entries: Entries | None = None  # of a large request's history; it saves work, and changes no result


@dataclass(slots=True)
class Head:
    attempt: int
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Frame:
    """One SSE event, a whole response body, a Connect envelope with its flag byte, or a Cursor SDK event."""

    attempt: int
    kind: FrameKind
    data: bytes


@dataclass(slots=True)
class Pulse:
    """Bytes that complete no frame; or, if not `on_stream`, a sign of life from the connection alone."""

    attempt: int
    on_stream: bool = True


@dataclass(slots=True)
class Wrote:
    """The oldest tracked write has left through the socket."""

    attempt: int


@dataclass(slots=True)
class Closed:
    """`how` is a value of the `end` fact. `unsent` counts tracked writes of which no byte was written."""

    attempt: int
    how: str
    detail: str = ""
    unsent: int = 0
    stale: bool = False  # the request went on a pooled connection, which broke before any response
    why: str = ""  # if `how` is `unreachable`, a value of the `connection.failure` fact


UpstreamInput = Head | Frame | Pulse | Wrote | Closed
Input = HostRequest | UpstreamInput | DriverEvent | Tick
