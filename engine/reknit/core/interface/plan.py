"""How the request that is sent differs from the host's. The core decides that, and the codecs carry it out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from reknit.basics.json_paths import Place
from reknit.policy.edits import Edit, Loss
from reknit.policy.facts import Value
from reknit.policy.settings import Mending, Settings, Wording


@dataclass(frozen=True, slots=True)
class Mend:
    """An edit in the form in which it is made again. It is stored with the thread."""

    edit: Edit
    parts: tuple[str, ...] | None = None  # digests of the only parts that it changes
    is_for_turn: bool = False
    sets_model: bool = False
    loses: Loss = "nothing"
    rule: str = ""  # that made it; empty in states that were stored without it
    refused: tuple[int, str] | None = None  # in a thread with no name: the length and digest of the refused history

    @property
    def key(self) -> object:
        """Equal for two that make the same change."""
        return self.edit.model_dump_json(), self.parts


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    wording: Wording
    target: int
    mends: tuple[Mend, ...] = ()

    @property
    def placeholder(self) -> Edit | None:
        return next((mend.edit for mend in self.mends if mend.edit.answer is not None), None)

    def adding(self, *mends: Mend) -> "Plan":
        return replace(self, mends=each_once((*self.mends, *mends)))


def each_once(mends: Sequence[Mend]) -> tuple[Mend, ...]:
    """An edit that is made again takes the later place."""
    latest: dict[object, Mend] = {}
    for mend in reversed(mends):
        latest.setdefault(mend.key, mend)
    return tuple(reversed(latest.values()))


@dataclass(frozen=True, slots=True)
class Change:
    """The values are JSON, shortened. An empty one means that nothing is there."""

    path: str
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Mended:
    """What one rule has changed in a request, fit to be told anywhere: it holds no value and no text of the request."""

    rule: str
    places: tuple[str, ...]
    loses: str  # a `Loss`, or `unknown`

    def __str__(self) -> str:
        loss = "something protected" if self.loses == "anything" else self.loses
        return f"{', '.join(self.places)} ({self.rule}, loses {loss})"


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """What an error says of the request that was sent."""

    text: str = ""
    facts: Mapping[str, Value] = field(default_factory=dict)
    places: tuple[Place, ...] = ()
    is_of_the_hosts_request: bool = False  # it points at something that the host wrote, and not at an edit of ours
    findings: Any = None  # the editor's own


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """What an edit may go by, and how far it may go."""

    mending: Mending
    thread: str = ""  # an id that is the same in all of the thread's requests
    evidence: Evidence = field(default_factory=Evidence)
    may_lose: Loss = "anything"


class Editor(Protocol):
    """Knows one request's body. It is a pure function of that body, so a replay gets the same answers."""

    @property
    def has_whole_history(self) -> bool:
        """False if the request goes on from a response that the upstream has stored."""

    def body(self, plan: Plan) -> Mapping[str, Any]: ...

    def examine(self, plan: Plan, error: object, settings: Settings, own_words: Callable[[str], str]) -> Evidence:
        """`own_words` takes out of a text what it quotes of the request."""

    def try_edit(self, plan: Plan, edit: Edit, trial: Trial) -> list[Mend]:
        """The plain edits that it comes to, less those that change nothing in what the plan sends, or lose too much."""

    def fingerprint(self, plan: Plan) -> str: ...

    def changes(self, before: Plan, after: Plan) -> tuple[Change, ...]: ...
