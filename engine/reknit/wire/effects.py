"""What the engine asks of a driver, in order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from reknit.basics.jsonio import Json
from reknit.core.interface.commands import Close, Open
from reknit.core.interface.notes import Note


@dataclass(slots=True)
class OpenUpstream:
    command: Open
    request: Callable[[], Json]  # this and its bytes are built on demand, since a replay has no use for them
    body: Callable[[], bytes]
    headers: Mapping[str, str]  # the host's as edits have left them, less its credentials
    model: str  # the one that is asked, which a route or an edit may have chosen
    upstream: str  # its name, if known

    @property
    def destination(self) -> str:
        target = self.command.target
        return f"{self.model} at {self.upstream or f'failover {target}'}" if target else self.model


@dataclass(slots=True)
class SendUpstream:
    """A write with a `label` is tracked: the driver answers it with `Wrote`."""

    data: bytes
    label: str = ""


@dataclass(slots=True)
class SendBlob:
    """Look the blob up in the store and answer the upstream's request for it."""

    request_id: int
    blob_id: bytes


@dataclass(slots=True)
class SaveBlobs:
    blobs: Mapping[bytes, bytes]


@dataclass(slots=True)
class SaveResponse:
    """A later request may name this response."""

    response_id: str
    upstream_id: str  # if the upstream knows it by another id than the host does
    previous_id: str  # of the response that it went on from
    added: list[Json] | None  # to that one's history; None if only the upstream knows


@dataclass(slots=True)
class SaveState:
    state: Json


@dataclass(slots=True)
class HostHead:
    status: int
    headers: Mapping[str, str]


@dataclass(slots=True)
class HostData:
    data: bytes
    text: str = ""  # the answer's text among those bytes
    reasoning: str = ""


@dataclass(slots=True)
class HostEnd:
    abort: bool = False


Effect = (
    OpenUpstream
    | SendUpstream
    | SendBlob
    | Close
    | SaveBlobs
    | SaveResponse
    | SaveState
    | HostHead
    | HostData
    | HostEnd
    | Note
)
