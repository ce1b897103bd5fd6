"""How the request that is sent differs from the host's. The core decides that, and the codecs carry it out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from reknit.policy.edits import Edit
from reknit.policy.rules import PlaceholderRule
from reknit.policy.settings import Wording


@dataclass(frozen=True, slots=True)
class Mend:
    """An edit in the form in which it is made again. It is stored with the thread."""

    edit: Edit
    parts: tuple[str, ...] | None = None  # digests of the only parts that it changes
    is_for_turn: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    wording: Wording
    target: int
    repairs: Mapping[str, str]  # by defect
    placeholder: PlaceholderRule | None = None
    mends: tuple[Mend, ...] = ()


@dataclass(frozen=True, slots=True)
class Change:
    """The values are JSON, shortened. An empty one means that nothing is there."""

    path: str
    before: str
    after: str


class Editor(Protocol):
    """Knows one request's body. It is a pure function of that body, so a replay gets the same answers."""

    def try_edit(self, plan: Plan, edit: Edit, complaint: str) -> Mend | None:
        """None if the edit would change nothing in what the plan sends. `complaint` may name its target."""

    def changes(self, before: Plan, after: Plan) -> tuple[Change, ...]: ...
