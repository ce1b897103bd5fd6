"""What the core reports. Logs, metrics, replays and the debugger are all made from these."""

from dataclasses import dataclass, field

from reknit.basics.json_paths import Place
from reknit.core.interface.events import Health
from reknit.core.interface.plan import Change, Mended
from reknit.policy.facts import Facts


@dataclass(frozen=True, slots=True)
class Skipped:
    """Why an earlier rule did not decide: a clause failed, or its action was vetoed."""

    rule: str
    source: str
    reason: str
    clause: str | None = None
    vetoed: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """One use of the policy. `rule` is None where no rule matched and the core still had to end the request."""

    section: str
    rule: str | None
    source: str
    why: str
    result: str
    detail: str = ""
    wait: int = 0
    paid: str = ""  # the budget that a retry was charged to, and its count: `server 3/12`
    facts: Facts
    skipped: tuple[Skipped, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Began:
    """A request was placed in a turn. `kind` is `new`, `step`, `retry` or `follow_up`."""

    turn: int
    step: int
    kind: str
    host: str
    model: str
    isolated: bool


@dataclass(frozen=True, slots=True)
class Fault:
    attempt: int
    fault_class: str
    end: str
    cause: str
    silence: int = 0
    points_at: tuple[Place, ...] = field(default=(), compare=False, repr=False)  # in the request that was sent

    @property
    def words(self) -> str:
        """The cause, for where the class is named beside it."""
        return self.cause.removeprefix(f"{self.fault_class}: ")


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolChanged:
    """`status` is `running` until the tool has a terminal status, or `discarded` if a retry replaced it."""

    turn: int
    serial: int
    id: str
    name: str
    arguments: str
    stage: str
    status: str
    native: bool


@dataclass(frozen=True, slots=True)
class Settled:
    """The turn's status if nothing more happens. A later request may reopen the turn."""

    turn: int
    status: str
    outcome: str


@dataclass(frozen=True, slots=True)
class Edited:
    """How the coming attempt's request differs from the last one's, or from the host's."""

    attempt: int
    changes: tuple[Change, ...]
    is_amendment: bool  # and not a repair, or a mend that the thread remembers
    mended: tuple[Mended, ...] = ()  # all that sets it apart from the host's, whichever attempt brought that


@dataclass(frozen=True, slots=True)
class HealthChanged:
    """For the driver to tell the account's later requests."""

    target: int
    health: Health


Note = Decision | Began | Fault | ToolChanged | Settled | Edited | HealthChanged
