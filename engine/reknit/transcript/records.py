"""What a recording is made of, whichever kind of file it was read from."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from reknit.basics.errors import InputError
from reknit.basics.jsonio import Json
from reknit.core.interface.events import Died, DriverEvent, GiveUp, HostBlocked, HostLeft, Load, RetryNow, Stopping
from reknit.core.interface.notes import Began
from reknit.wire.effects import Effect, OpenUpstream, SendUpstream
from reknit.wire.inputs import Closed, Head, HostRequest, Pulse, UpstreamInput, Wrote

FORMAT = "reknit-transcript"
VERSION = 2


class RecordingError(InputError):
    """A file cannot be read as a recording. The text names the file and the cause."""


@contextmanager
def reading(file: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RecordingError(f"cannot read {file}: {error.strerror or error}") from None


@dataclass(slots=True)
class Asked:
    """A host request, with how the recorded policy placed it. Imported files cannot say."""

    request: HostRequest
    kind: str | None = None
    writes: tuple[str, ...] = ()
    host: str = ""
    turn: int = 0  # its number in the thread
    model: str = ""

    @staticmethod
    def of(request: HostRequest, effects: list[Effect]) -> "Asked":
        began = next(effect for effect in effects if isinstance(effect, Began))
        writes = tuple(effect.label for effect in effects if isinstance(effect, SendUpstream) and effect.label)
        return Asked(request, began.kind, writes, began.host, began.turn, began.model)


@dataclass(slots=True)
class Opened:
    attempt: int
    mode: str = "send"
    target: int = 0
    model: str = ""
    upstream: str = ""
    conversation: str = ""

    @staticmethod
    def of(effect: OpenUpstream) -> "Opened":
        sent = effect.command
        return Opened(sent.attempt, sent.mode, sent.target, effect.model, effect.upstream, sent.conversation)

    @property
    def destination(self) -> str:
        return f"{self.model} at {self.upstream or f'failover {self.target}'}" if self.target else self.model


@dataclass(slots=True)
class HungUp:
    """Reknit closed the attempt, so what the upstream would have sent next is not known."""

    attempt: int


@dataclass(slots=True)
class Noted:
    """A decision, fault or status as it was made at the time. Replay works these out afresh."""

    fields: Json

    @property
    def ends_request(self) -> bool:
        """`superseded` is noted after the next request, but is about the turn before it."""
        return self.fields.get("type") == "status" and self.fields.get("outcome") != "superseded"


Entry = Asked | Opened | HungUp | Noted | UpstreamInput | DriverEvent
Record = tuple[int, Entry]  # the time is in milliseconds since the epoch

PLAIN_TYPES: dict[type, str] = {  # a line of such a type has the entry's own fields
    Opened: "attempt",
    HungUp: "hangup",
    Head: "head",
    Pulse: "pulse",
    Wrote: "wrote",
    Closed: "closed",
    HostLeft: "host_left",
    HostBlocked: "host_blocked",
    Load: "load",
    Stopping: "stopping",
    RetryNow: "retry_now",
    GiveUp: "give_up",
    Died: "died",
}


@dataclass
class Recording:
    name: str
    kind: str  # `reknit`, or the format it was imported from
    records: Callable[[], Iterator[Record]]
    started: int = 0
    policy: Json | None = None
    state: Json | None = None
    thread: str = ""  # as the proxy knew it; not every file says
    is_locked: bool = False  # by its proxy, whenever a turn is running
    is_live: bool = False  # a proxy is serving its last turn; known once the records have been read
    warnings: list[str] = field(default_factory=list)  # complete once the records have been read
    notes: list[Json] = field(default_factory=list)  # those of a shadow or an observer; complete likewise


def watching(records: Iterator[Record], on_record: Callable[[Record], object]) -> Iterator[Record]:
    for record in records:
        on_record(record)
        yield record
