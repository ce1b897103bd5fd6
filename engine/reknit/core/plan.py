"""How the request that is sent differs from the host's. The core decides that, and the codecs carry it out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from reknit.policy.edits import Edit
from reknit.policy.settings import Wording


@dataclass(frozen=True, slots=True)
class Mend:
    """An edit in the form in which it is made again. It is stored with the thread."""

    edit: Edit
    parts: tuple[str, ...] | None = None  # digests of the only parts that it changes
    is_for_turn: bool = False
    sets_model: bool = False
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


class Editor(Protocol):
    """Knows one request's body. It is a pure function of that body, so a replay gets the same answers."""

    @property
    def has_whole_history(self) -> bool:
        """False if the request goes on from a response that the upstream has stored."""

    def body(self, plan: Plan) -> Mapping[str, Any]: ...

    def try_edit(self, plan: Plan, edit: Edit, complaint: str) -> Mend | None:
        """None if the edit would change nothing in what the plan sends. `complaint` may name its target."""

    def changes(self, before: Plan, after: Plan) -> tuple[Change, ...]: ...
