"""What the core is told. Events name no provider: codecs translate into them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from reknit.core.digests import RunningDigest
from reknit.core.interface.abilities import ONE_EXCHANGE, RUN, Abilities
from reknit.core.interface.plan import Editor

ItemKind = Literal["system", "user", "attachment", "assistant", "reasoning", "call", "result"]
Finish = Literal["stop", "tool_calls", "limit", "filter", "refusal", "pause"]
PieceKind = Literal["text", "reasoning", "other", "call", "bound", "frame", "filler"]
CallStage = Literal["row", "started", "ready"]


@dataclass(slots=True)
class Item:
    """One part of the host's history, the same in every dialect."""

    kind: ItemKind
    text: str = ""
    call_id: str = ""
    name: str = ""
    is_error: bool = False
    media: tuple[str, ...] = ()
    at: tuple[int, int] = field(default=(-1, -1), compare=False)  # message and part, for codecs that edit
    is_exempt: bool = False  # from the pairing rules: Reknit does not know that they hold for it
    is_unsigned: bool = False  # reasoning that a provider may refuse to take back
    has_made_up_id: bool = False  # the host gave this call or result none, though the model may have


@dataclass(frozen=True, slots=True)
class Health:
    """How an upstream has fared lately, for one account."""

    faults: int = 0  # in a row
    fault: str = ""  # the class of the last
    rests_until: int = 0
    is_stated: bool = False  # the upstream itself named that time
    probe_for: int = 0  # once the rest is over, how long others keep away while one request tries it


@dataclass(slots=True)
class Usage:
    """The tokens that the upstream has counted so far."""

    input: int = 0  # includes the cached tokens
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0


@dataclass(slots=True, kw_only=True)
class Request:
    """The host asks. A machine serves one request at a time."""

    history: list[Item]
    seed: str  # the source of this request's jitter and fresh ids
    model: str = ""
    dialect: str = "chat"
    upstream: str = "sse"
    duplex: bool = False  # the upstream is a Run
    stream: bool = True
    headers: Mapping[str, str] = field(default_factory=dict)
    tools: int = 0
    tool_kinds: tuple[str, ...] = ()
    tool_names: tuple[str, ...] = ()
    tools_without_parameters: tuple[str, ...] = ()
    defects: tuple[str, ...] = ()
    overlapping: bool = False  # its thread was busy with another request
    signed: bool = False  # so it can only be sent as it came, to the same upstream, and not for long
    fallbacks: int = 0  # how many further upstreams `failover` can move to
    upstream_name: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)  # the body, less its history
    token_limit: int | None = None
    size: int = 0
    fallback_names: tuple[str, ...] = ()
    health: tuple[Health, ...] = ()  # of each upstream of the route; all is well with those left out
    editor: Editor | None = None
    running_digest: RunningDigest[Item] | None = None  # handed on from step to step of a long thread

    @property
    def abilities(self) -> Abilities:
        return RUN if self.duplex else ONE_EXCHANGE


@dataclass(slots=True)
class Failure:
    """An error as the upstream stated it."""

    message: str = ""
    status: int | None = None
    type: str | None = None
    code: str | None = None
    reason: str | None = None
    retryable: bool | None = None
    retry_after: int | None = None
    fields: dict[str, Any] = field(default_factory=dict)  # the rest of the error's own object
    outer_fields: dict[str, Any] = field(default_factory=dict)  # and what stood beside that object


@dataclass(slots=True)
class Connected:
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Alive:
    """Bytes arrived that complete no frame; or, if not `on_stream`, only the connection showed life."""

    on_stream: bool = True


@dataclass(slots=True)
class Piece:
    """Something that may be passed to the host.

    text, reasoning  output
    other            output that cannot be continued, such as a provider's own tool
    call             part of the tool call `key`
    bound            must not reach the host without the output that follows it
    frame            structure, or an event we do not know: keeps its place, but is no progress
    filler           a ping: dropped unless it can go at once
    """

    kind: PieceKind
    text: str = ""
    payload: Any = None
    size: int = 0
    key: str = ""


@dataclass(slots=True)
class CallSeen:
    """A call was glimpsed (`row`), has begun, or is whole (`ready`). The upstream runs `native` ones itself."""

    key: str
    id: str
    name: str
    stage: CallStage
    arguments: str = ""
    native: bool = False
    choice: int = 0  # where a request asks for several answers


@dataclass(slots=True)
class CallClosed:
    """The upstream wants nothing more for this call."""

    key: str
    status: Literal["completed", "failed", "cancelled"] = "completed"


@dataclass(slots=True)
class BatchSize:
    calls: int


@dataclass(slots=True)
class Activity:
    """Something a barrier rule may care about. If `answered`, the codec has queued a result for it."""

    kind: str
    name: str = ""
    answered: bool = False
    from_history: bool = False  # that result is the host's own, so it lifts the barriers that a result lifts


@dataclass(slots=True)
class Checkpointed:
    """It may have crossed with the results of `calls`, which maps the host's ids to the codec's fingerprints."""

    data: str
    calls: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Written:
    """The oldest queued result or follow-up has really left through the socket."""


@dataclass(slots=True)
class FollowUpRejected:
    pass


@dataclass(slots=True)
class Finishing:
    """The upstream stated why it stopped. None takes that back: more output has followed."""

    finish: Finish | None
    raw: str | None = None
    names_limit: bool = False  # a gateway has put the provider's own reason beside it, and that is a token limit


@dataclass(slots=True)
class Ended:
    """The attempt is over. `end` is a value of the fact of that name."""

    end: str
    failure: Failure | None = None
    payload: Any = None  # the upstream's own error, if the host could have it as it came
    unsent: int = 0  # writes never begun
    document: Any = None  # the error's JSON
    stale: bool = False
    why_unreachable: str = ""


@dataclass(slots=True)
class Failing:
    """The upstream stated an error, and may have a last word to add. However the attempt ends, it ends as `ended`."""

    ended: Ended


@dataclass(slots=True)
class HostLeft:
    pass


@dataclass(slots=True)
class HostBlocked:
    """The host has stopped reading, or has caught up again."""

    blocked: bool


@dataclass(slots=True)
class Load:
    """How many requests are retrying across all threads, out of how many."""

    retrying: int
    active: int


@dataclass(slots=True)
class Stopping:
    """The driver is about to exit, so the request must end now."""


@dataclass(slots=True)
class RetryNow:
    """A person ends the wait, or the silence. It does nothing where `Machine.objection_to_retry` has one."""


@dataclass(slots=True)
class GiveUp:
    """A person wants the host told to stop."""


@dataclass(slots=True)
class Died:
    """The driver was gone before the turn had ended. Only a replay can say so."""


@dataclass(slots=True)
class Tick:
    """Answers `Machine.wake_at`."""


AttemptEvent = (
    Connected
    | Alive
    | Piece
    | CallSeen
    | CallClosed
    | BatchSize
    | Activity
    | Checkpointed
    | Written
    | FollowUpRejected
    | Usage
    | Finishing
    | Failing
    | Ended
)
Order = RetryNow | GiveUp
DriverEvent = HostLeft | HostBlocked | Load | Stopping | Order | Died
Event = Request | AttemptEvent | DriverEvent | Tick
