"""The working state that the parts of the core share. None of it is stored; see `state` for that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from reknit.core.answer.gate import Gate
from reknit.core.answer.splice import Splice
from reknit.core.interface.abilities import Abilities
from reknit.core.interface.events import Ended, Failure, Finish, Health, Load, PieceKind, Usage
from reknit.core.interface.plan import Evidence, Mend, Mended, Plan
from reknit.core.judging.decisions import Output
from reknit.core.judging.identity import Caller
from reknit.core.judging.output_so_far import OutputSoFar
from reknit.core.lifecycle import Phase
from reknit.core.state import ThreadState, Tool, Turn
from reknit.policy.compiled import Policy
from reknit.policy.facts import Value
from reknit.policy.settings import Settings


@dataclass(slots=True)
class Attempt:
    number: int
    mode: str
    started_at: int
    last_byte: int
    last_pulse: int
    last_progress: int
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    finish: Finish | None = None
    raw_finish: str | None = None
    names_limit: bool = False  # beside its finish reason, or by its count of tokens
    failing: Ended | None = None
    finished_at: int = 0
    produced: bool = False
    answered: bool = False
    released: int = 0
    unwritten: int = 0
    checkpointed: bool = False
    batch_size: int | None = None
    execs: int = 0
    last_call_at: int = 0
    held_since: int = 0
    adds: tuple[PieceKind, ...] = ()  # all that it may add, where the response has another attempt's output
    splice: Splice | None = None
    fragments: dict[str, list[str]] = field(default_factory=dict)  # by call: what is yet to join its arguments
    written: OutputSoFar = field(default_factory=OutputSoFar)
    evidence: Evidence = field(default_factory=Evidence)  # of the error that ended it
    usage: Usage = field(default_factory=Usage)

    @property
    def is_our_request(self) -> bool:
        return self.mode in ("continue", "redo")

    @property
    def is_lingering(self) -> bool:
        """The upstream has said how it ends, and only its last words are awaited."""
        return self.finish is not None or self.failing is not None


@dataclass(frozen=True, slots=True)
class Cause:
    """A classified fault, as the host will be told of it."""

    facts: dict[str, Value]
    failure: Failure
    status: int | None
    payload: object = None


@dataclass(slots=True)
class Response:
    """The request that the host is waiting on."""

    opened_at: int
    headers_sent: bool = False
    last_write: int = 0
    blocked_since: int | None = None
    up_front: list[Mend] = field(default_factory=list)
    on_trial: list[Mend] = field(default_factory=list)  # added by `amend`, and not yet known to help
    refusal: Cause | None = None  # the fault that the first of those answers
    guesses: dict[object, str] = field(default_factory=dict)  # for each that no error pointed to, the error's gist
    refused: set[str] = field(default_factory=set)  # the fingerprints of the requests that those answer
    left: set[int] = field(default_factory=set)  # the upstreams that this request has moved away from
    last_plan: Plan | None = None
    mended: tuple[Mended, ...] = ()  # by that plan
    method: str | None = None  # of continuing, if a rule chose one
    prompt: str = ""  # for continuing, if the rule had words of its own
    note: str = ""  # what a `redo` told the model; the attempts that follow it say the same
    owed_calls: list[str] = field(default_factory=list)  # the names of those that a continuation must make again
    next_mode: str | None = None  # set during a back-off
    first_cause: Cause | None = None


@dataclass(slots=True)
class Context:
    """Made anew for each request. It lasts beyond the response for as long as a Run is held."""

    policy: Policy
    state: ThreadState
    turn: Turn
    caller: Caller
    settings: Settings
    gate: Gate
    response: Response | None
    attempt: Attempt | None
    now: int
    out: list[Output]
    health: list[Health]  # of each upstream of the route
    load: Load | None = None
    is_stopping: bool = False
    last_answer: str = ""  # how its text began, once the response has ended

    @property
    def phase(self) -> Phase:
        if self.response:
            return "attempt" if self.attempt else "backoff"
        return "held" if self.attempt else "idle"

    @property
    def target(self) -> int:
        return min(self.turn.target, self.caller.request.fallbacks)  # the route may have shrunk since

    @property
    def upstream_name(self) -> str | None:
        request = self.caller.request
        return dict(enumerate((request.upstream_name, *request.fallback_names))).get(self.target) or None

    @property
    def step_deadline(self) -> int | None:
        limit, began = self.settings.limits.step_time, self.turn.step_began
        return None if limit is None or began is None else began + limit

    @property
    def signature_deadline(self) -> float:
        """The last moment at which the host's request can be sent."""
        if self.response is None or not self.caller.request.signed:
            return math.inf
        return self.response.opened_at + self.settings.limits.signature_age

    @property
    def upstream(self) -> Abilities:
        return self.caller.request.abilities

    @property
    def upstream_streams(self) -> bool:
        return self.caller.request.stream or self.upstream.always_streams

    @property
    def facts(self) -> dict[str, Value]:
        return self.caller.facts

    @property
    def tokens_left(self) -> int | None:
        limit = self.caller.request.token_limit
        used = self.gate.tokens(self.settings.continuation.characters_per_token)
        return None if limit is None else max(0, limit - used)

    @property
    def continuation_method(self) -> str:
        return (self.response and self.response.method) or self.settings.continuation.method

    def open_calls(self) -> list[Tool]:
        """Announced for the host, but not released to it."""
        return [tool for tool in self.turn.tools if not tool.native and tool.stage != "released"]

    def unanswered_calls(self) -> list[Tool]:
        return [tool for tool in self.turn.tools if tool.stage == "released" and not tool.muted]
