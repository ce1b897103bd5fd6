"""What the core asks its driver to do, in the order given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from reknit.core.interface.events import Finish, Item, Piece
from reknit.core.interface.plan import Mend, Mended, Plan
from reknit.core.interface.tokens import UNKNOWN_COST, Cost
from reknit.core.state import ThreadState, Tool
from reknit.policy.settings import Settings


@dataclass(slots=True, kw_only=True)
class Open:
    """Start an attempt for the current request."""

    attempt: int
    mode: str
    settings: Settings
    target: int = 0
    mends: tuple[Mend, ...] = ()
    mended: tuple[Mended, ...] = field(default=(), compare=False, repr=False)  # what those come to in this request
    delivered: str = ""  # the text to go on from; empty if this is the host's own request
    prompt: str = ""  # what the model is told after it
    method: str = "user_message"  # how to ask for that
    is_joined: bool = False  # the response has another attempt's output, so this one's events cannot be relayed
    tokens_left: int | None = None
    conversation: str = ""
    checkpoint: str | None = None
    message_from: int = 0  # where in the history the message that the upstream has not seen begins
    repeats: Mapping[str, str] = field(default_factory=dict)  # calls that a resumed Run may ask for again

    @property
    def plan(self) -> Plan:
        return Plan(wording=self.settings.wording, target=self.target, mends=self.mends)


@dataclass(slots=True)
class Close:
    attempt: int
    in_mid_answer: bool = field(default=False, compare=False, repr=False)  # the model may still be writing
    cost: Cost = field(default=UNKNOWN_COST, compare=False, repr=False)


@dataclass(slots=True)
class SendResult:
    """Write a tool's result to the Run. `notes` is what the host added after it."""

    key: str
    result: Item
    notes: tuple[str, ...] = ()


@dataclass(slots=True)
class FollowUp:
    items: list[Item]


@dataclass(slots=True)
class Deliver:
    pieces: list[Piece]


@dataclass(slots=True)
class Withhold:
    """Some calls are left out of what follows."""

    restates_finish: bool = False  # a token limit cut them, though the upstream's finish reason does not say so


@dataclass(slots=True)
class KeepAlive:
    """Show the host a sign of life, starting the response if need be."""

    as_event: bool


@dataclass(slots=True)
class Commit:
    """Store the state before carrying out the commands that follow. It is not a copy."""

    state: ThreadState


@dataclass(slots=True)
class Complete:
    """End the request well."""

    finish: Finish
    calls: list[Tool]


@dataclass(slots=True, kw_only=True)
class Fail:
    """End the request with an error. If `relay` is set, it is the upstream's own error, to pass on as it is."""

    status: int
    message: str
    type: str | None = None
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    retry_after: int | None = None
    relay: Any = None
    is_verbatim: bool = False  # nothing may be added to `relay`
    abort: bool = False
    close_text: bool = False
    avoid: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)  # the provider's own, as in `Failure`
    outer_fields: Mapping[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Drop:
    """End the request with nothing: the host is gone."""


Command = Open | Close | SendResult | FollowUp | Deliver | Withhold | KeepAlive | Commit | Complete | Fail | Drop
