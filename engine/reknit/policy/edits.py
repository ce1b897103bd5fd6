"""What `amend` and `repairs` can change in a request."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue, StrictBool, model_validator

from reknit.paths import steps_of
from reknit.policy.match import flow_yaml
from reknit.policy.settings import Pattern, Section

_VERBS = ("remove", "set", "fill", "drop", "as_text", "mend", "rename", "move", "answer")
ORPHAN_CALL = "orphan_call"
Repair = Literal["drop", "as_text", "move", "rename"]
REPAIRS_FOR: dict[str, tuple[Repair, ...]] = {
    "stray_result": ("drop", "as_text"),
    "misplaced_result": ("move",),
    "duplicate_id": ("rename",),
    "unsigned_thinking": ("drop",),
    "dangling_reasoning": ("drop",),
}
# The host adds sound ones of these later, so a thread remembers which it changed.
_CHOSEN_ONCE = ("reasoning", "item_id", "image", "earlier_image", "answered_image", "new_image")


def _path(text: str) -> str:
    if steps_of(text) == ("stream",):
        raise ValueError("expected another field; the host reads the answer in the form that it asked for")
    return text


Path = Annotated[str, AfterValidator(_path)]
Values = Annotated[dict[Path, JsonValue], Field(min_length=1)]


class Edit(Section):
    remove: Path | None = None
    """Take out what the path leads to. Here and below, `header.NAME` is a header."""
    set: Values | None = None
    """Give each path its value."""
    fill: Values | None = None
    """The same, but only where the field is missing or null."""
    drop: (
        Literal[
            "reasoning", "item_id", "blank_text", "field", "stray_result", "unsigned_thinking", "dangling_reasoning"
        ]
        | None
    ) = None
    """Leave these out. `field` is the one that the error names, in every entry that has it."""
    as_text: Literal["image", "earlier_image", "answered_image", "new_image", "stray_result"] | None = None
    """Put text in their place. An `earlier_image` is not in the last message; a `new_image` is not `answered` yet."""
    mend: Literal["broken_unicode", "broken_arguments"] | None = None
    """Replace half a surrogate pair with U+FFFD, or wrap a past call's arguments so that they parse."""
    rename: Literal["call_id", "duplicate_id"] | None = None
    """Give each such call and its result a new id, of letters and digits."""
    move: Literal["misplaced_result"] | None = None
    """Put each right after its call."""
    answer: str | None = None
    """Give this result to each call that has none."""
    is_error: StrictBool = True
    """For `answer`: mark the result as an error, where the protocol can."""
    at: Pattern | None = None
    """Change only the part that the error names. The pattern's first group picks that path out of `error.text`."""
    from_: Pattern | None = Field(None, alias="from")
    """The same for that part and all that follow it."""
    fit: Pattern | None = None
    """For `call_id`: ids that match are kept."""
    prefix: str = ""
    """For `call_id`: how a new id begins. One that would not `fit` is not made."""
    length: Annotated[int, Field(strict=True, ge=8)] | None = None
    """For `call_id`: the longest id that is kept, and the longest that is made."""

    @model_validator(mode="after")
    def _one_edit(self) -> "Edit":
        if sum(getattr(self, verb) is not None for verb in _VERBS) != 1:
            raise ValueError("expected one edit in each entry, such as `{remove: temperature}` or `{drop: reasoning}`")
        if (self.rename == "call_id") != bool(self.fit or self.length):
            raise ValueError("`fit` and `length` go with `rename: call_id`, which needs one of them")
        if (self.at and self.from_) or (self.target and self.subject not in (*_CHOSEN_ONCE, "field")):
            raise ValueError(f"one of `at` and `from` goes with: {', '.join(_CHOSEN_ONCE)}, field")
        if self.drop == "field" and not self.at:
            raise ValueError("`drop: field` needs `at`; to name the field yourself, write `remove: PATH`")
        return self

    @property
    def verb(self) -> str:
        return next(verb for verb in _VERBS if getattr(self, verb) is not None)

    @property
    def subject(self) -> str:
        return self.drop or self.as_text or self.mend or self.rename or self.move or ""

    @property
    def kind(self) -> str:
        """Of the parts that it changes."""
        return "image" if self.subject.endswith("image") else self.subject

    @property
    def mends_a_round(self) -> bool:
        return self.answer is not None or self.subject in REPAIRS_FOR

    @property
    def paths(self) -> dict[str, JsonValue]:
        """Each that it names, with its new value."""
        return {self.remove: None} if self.remove else self.set or self.fill or {}

    @property
    def target(self) -> str | None:
        return self.at or self.from_

    @property
    def is_chosen_once(self) -> bool:
        return self.subject in _CHOSEN_ONCE

    def __str__(self) -> str:
        what: Any = getattr(self, self.verb)
        return f"{self.verb}: {flow_yaml(what)}"
