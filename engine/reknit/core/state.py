"""Everything about a thread that outlives a request. This is a stored format."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import GetCoreSchemaHandler, TypeAdapter
from pydantic_core import CoreSchema, core_schema

from reknit.core.interface.events import Failure
from reknit.core.interface.plan import Mend
from reknit.policy.facts import Value, is_valid

STATE_VERSION = 1

ToolStage = Literal["row", "started", "ready", "released", "answered"]


@dataclass(slots=True)
class Tool:
    serial: int
    key: str
    id: str
    name: str
    stage: ToolStage
    arguments: str = ""
    native: bool = False
    muted: bool = False  # it was stopped, so a late result is dropped
    choice: int = 0


class Tools:
    """A turn's calls, in order. An answer may hold thousands, so nothing that is asked for each event goes through all.

    It is stored as a list. Change a call's stage, `native` or `muted` only through `update`.
    """

    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self._by_key = {tool.key: tool for tool in tools}
        self._kinds = Counter(map(_kind, self))

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tools) and list(self) == list(other)

    def get(self, key: str) -> Tool | None:
        return self._by_key.get(key)

    def add(self, tool: Tool) -> None:
        self._by_key[tool.key] = tool
        self._kinds[_kind(tool)] += 1

    def remove(self, tool: Tool) -> None:
        self._kinds[_kind(self._by_key.pop(tool.key))] -= 1

    def update(self, tool: Tool, **changes: object) -> None:
        is_listed = self._by_key.get(tool.key) is tool
        self._kinds[_kind(tool)] -= is_listed
        for name, value in changes.items():
            setattr(tool, name, value)
        self._kinds[_kind(tool)] += is_listed

    @property
    def open_stages(self) -> frozenset[str]:
        """Of those that were announced for the host, but not released to it."""
        return frozenset(stage for stage, native, _ in +self._kinds if not native and stage != "released")

    @property
    def has_unanswered(self) -> bool:
        return any(stage == "released" and not muted for stage, _, muted in +self._kinds)

    @classmethod
    def __get_pydantic_core_schema__(cls, _: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        stored = handler.generate_schema(list[Tool])
        as_list = core_schema.plain_serializer_function_ser_schema(list, return_schema=stored)
        return core_schema.no_info_after_validator_function(cls, stored, serialization=as_list)


def _kind(tool: Tool) -> tuple[ToolStage, bool, bool]:
    return tool.stage, tool.native, tool.muted


@dataclass(slots=True)
class Checkpoint:
    data: str
    items: int  # how much of the host's history it covers
    prefix: str = ""  # a digest of the model and system prompt and, once the turn is over, of that history
    answer: str = ""  # a digest of the text that followed; empty if there was no output
    calls: dict[str, str] = field(default_factory=dict)  # that it may still list as pending, as in `Checkpointed`


@dataclass(slots=True)
class Run:
    """What is needed to judge the loss of an attempt that outlived its request."""

    attempt: int
    mode: str
    released: int = 0
    end: str | None = None
    failure: Failure | None = None


@dataclass(slots=True)
class Verdict:
    facts: dict[str, Value]
    failure: Failure
    status: int | None
    rule: str | None


@dataclass(slots=True)
class Turn:
    number: int
    key: str = ""
    step: int = 1
    model: str = ""
    target: int = 0
    anchor: str = ""  # the last request, less whatever a host adds when we ask it to retry
    exact: str = ""  # the last request, less only what changes by itself
    sampling: str = ""  # its system prompt and other fields; empty in states that were stored without it
    outcome: str | None = None
    outcome_at: int = 0
    attempts: int = 0
    spent: dict[str, int] = field(default_factory=dict)
    step_began: int | None = None
    retry_tokens: int = 0  # spent in this step
    refusals: int = 0  # relayed errors, in a row, after which the host asked again
    attempts_here: int = 0  # the step's, in a row, at `target`
    complaint: str = ""  # a digest of the last error's words
    complaints: int = 0  # how many of the step's attempts in a row ended with them
    mends: dict[str, tuple[Mend, ...]] = field(default_factory=dict)
    not_before: int = 0
    stalled: int = 0
    fruitless: int = 0
    tools: Tools = field(default_factory=Tools)
    tools_seen: int = 0
    stopped: int = 0
    barriers: list[str] = field(default_factory=list)
    checkpoint: Checkpoint | None = None
    run: Run | None = None
    verdict: Verdict | None = None

    @property
    def was_refused(self) -> bool:
        """It ended with the upstream's own error, and no verdict of ours."""
        return self.outcome == "final" and self.verdict is None


@dataclass(slots=True)
class ThreadState:
    version: int = STATE_VERSION
    attempts: int = 0
    route: tuple[str, ...] = ()  # a digest of each upstream that a `target` can mean; empty if they are not known
    conversation: str = ""
    conversation_target: int = 0  # the upstream of the route that holds it
    checkpoint: Checkpoint | None = None
    remints: dict[str, int] = field(default_factory=dict)
    mends: dict[str, tuple[Mend, ...]] = field(default_factory=dict)  # by upstream and model
    turn: Turn | None = None


_ADAPTER = TypeAdapter(ThreadState)


def state_as_json(state: ThreadState) -> dict[str, Any]:
    stored: dict[str, Any] = _ADAPTER.dump_python(state, exclude_defaults=True)
    return {"version": STATE_VERSION} | stored


def state_from_json(stored: Any) -> ThreadState:
    """Raises ValueError if it is damaged, or from a newer release."""
    if isinstance(stored, dict) and stored.get("version", STATE_VERSION) != STATE_VERSION:
        raise ValueError(f"the thread state has version {stored['version']}, which this Reknit cannot read")
    state = _ADAPTER.validate_python(stored)
    if state.turn and (verdict := state.turn.verdict):
        for name in ("end", *verdict.facts):
            if not is_valid(name, verdict.facts.get(name)):
                raise ValueError(f"the verdict's fact `{name}` is missing or of the wrong type")
    return state
