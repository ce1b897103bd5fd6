"""What `amend` and `repairs` can change in a request."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, JsonValue, StrictBool, TypeAdapter, model_validator

from reknit.policy.facts import HEADER_PREFIX, is_secret
from reknit.policy.match import COMPARISONS, TEXT_OPERATORS, flow_yaml
from reknit.policy.settings import Path, Pattern, Section, Values

_VERBS = ("remove", "set", "fill", "drop", "as_text", "mend", "rename", "move", "answer", "flatten", "take")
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
_CHOSEN_ONCE = ("reasoning", "item_id", "image", "earlier_image", "answered_image", "new_image", "file", "new_file")


Loss = Literal["nothing", "settings", "anything"]
LOSSES: tuple[Loss, ...] = get_args(Loss)
_CHANGES_WHAT_IS_ASKED = ("image", "file", "late_system", "missing_question", "prefill")
GENERAL = ("named", "as_stated", "missing")
_NOT_EDITED = re.compile(r"(?i)header\.(host|content-length|transfer-encoding|connection|upgrade|x-reknit-.*)")


class Edit(Section):
    remove: Path | None = None
    """Take out what the path leads to. Here and below, `header.NAME` is a header."""
    set: Values | None = None
    """Give each path its value."""
    fill: Values | None = None
    """The same, but only where the field is missing or null."""
    take: Annotated[dict[Path, Pattern], Field(min_length=1)] | None = None
    """Give each path the id of the `thread`, or what the pattern's first group picks out of `error.text`."""
    flatten: Path | None = None
    """Make a list of text parts one text, and an entry or a part of any type a plain one."""
    was: Annotated[list[JsonValue], Field(min_length=1)] | None = None
    """Only where the value is one of these, or passes a test such as `{above: 8192}`. In a header, for each member."""
    drop: (
        Literal[
            "named",
            "reasoning",
            "item_id",
            "blank_text",
            "field",
            "stray_result",
            "unsigned_thinking",
            "dangling_reasoning",
        ]
        | None
    ) = None
    """Leave these out. `named` is what the error points at. `field` is the one that `at` picks, in every entry."""
    as_text: (
        Literal["named", "image", "earlier_image", "answered_image", "new_image", "file", "new_file", "stray_result"]
        | None
    ) = None
    """Put text in their place. An `earlier_image` is not in the last message; a `new_` one is not `answered` yet."""
    mend: (
        Literal[
            "as_stated",
            "missing",
            "broken_unicode",
            "broken_arguments",
            "result_id",
            "tool_schemas",
            "schema_references",
            "turn_order",
            "late_system",
            "missing_question",
            "prefill",
        ]
        | None
    ) = None
    """Put that flaw right. [Refused requests](requests.md) describes each."""
    rename: Literal["named", "call_id", "tool_name", "duplicate_id"] | dict[Path, Path] | None = None
    """Give each such id or name one that fits, wherever it stands. Or give each path's field a new name."""
    move: Literal["misplaced_result"] | None = None
    """Put each right after its call."""
    answer: str | None = None
    """Give this result to each call that has none."""
    is_error: StrictBool = True
    """For `answer`: mark the result as an error, where the protocol can."""
    at: Pattern | None = None
    """Change only the parts whose path or media type the pattern's first group picks out of `error.text`."""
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
        if (self.rename in ("call_id", "tool_name")) != bool(self.fit or self.length):
            raise ValueError("`fit` and `length` go with `rename: call_id` or `tool_name`, which needs one of them")
        if self.was and (not self.paths or self.fill or self.take):
            raise ValueError("`was` goes with `remove`, `set`, `flatten`, or `rename` of a path")
        for test in filter(is_test, self.was or ()):
            _check_test(test)
        for path, value in self.paths.items():
            self._check_path(path, value)
        if (self.at and self.from_) or (self.target and self.subject not in (*_CHOSEN_ONCE, "field")):
            raise ValueError(f"one of `at` and `from` goes with: {', '.join(_CHOSEN_ONCE)}, field")
        if self.drop == "field" and not self.at:
            raise ValueError("`drop: field` needs `at`; to name the field yourself, write `remove: PATH`")
        return self

    def _check_path(self, path: str, value: JsonValue) -> None:
        if path == "stream" and not (self.set and isinstance(value, bool)):
            raise ValueError(
                "`stream` can only be set, to true or false; the host still gets the form that it asked for"
            )
        if self.rename:
            _check_new_name(path, str(value))
        if path.partition(".")[0] != HEADER_PREFIX[:-1]:
            return
        names = (path.removeprefix(HEADER_PREFIX), *([str(value)] if self.rename else []))
        if (
            self.flatten
            or not all(re.fullmatch(r"[\w-]+", name, re.ASCII) for name in names)
            or path == HEADER_PREFIX[:-1]
        ):
            raise ValueError("expected one header, as in `{set: {header.x-team: search}}`")
        if any(is_secret(name.lower()) or _NOT_EDITED.fullmatch(HEADER_PREFIX + name) for name in names):
            raise ValueError(
                "an edit cannot change a credential or the framing; for a key, use --key-env or a route's `key_env`"
            )
        if not self.remove and "content-encoding" in map(str.lower, names):
            raise ValueError("`content-encoding` can only be removed, which sends the body uncompressed")
        if (self.set or self.fill) and not (type(value) in (str, int) and re.fullmatch("[ -~]+", str(value))):
            raise ValueError("a header's value is one line of ASCII text")

    @property
    def loses(self) -> Loss:
        """Whatever its fields are."""
        return "settings" if self.kind in _CHANGES_WHAT_IS_ASKED or (self.flatten or "").endswith("]") else "nothing"

    @property
    def is_general(self) -> bool:
        """It stands for the plain edits that an error calls for."""
        return self.subject in GENERAL

    @property
    def verb(self) -> str:
        return next(verb for verb in _VERBS if getattr(self, verb) is not None)

    @property
    def subject(self) -> str:
        return "" if self.paths else self.drop or self.as_text or self.mend or self.move or str(self.rename or "")

    @property
    def kind(self) -> str:
        """Of the parts that it changes."""
        return "image" if self.subject.endswith("image") else self.subject.removeprefix("new_")

    @property
    def mends_a_round(self) -> bool:
        return self.answer is not None or self.subject in REPAIRS_FOR

    @property
    def paths(self) -> Mapping[str, JsonValue]:
        """Each that it names, with its new value."""
        if path := self.remove or self.flatten:
            return {path: None}
        return self.rename if isinstance(self.rename, dict) else self.set or self.fill or self.take or {}

    @property
    def target(self) -> str | None:
        return self.at or self.from_

    @property
    def is_chosen_once(self) -> bool:
        return self.subject in _CHOSEN_ONCE

    def __str__(self) -> str:
        what: Any = getattr(self, self.verb)
        return f"{self.verb}: {flow_yaml(what)}" + (f", was: {flow_yaml(self.was)}" if self.was else "")


def _check_new_name(path: str, name: str) -> None:
    parent, _, old = path.rpartition(".")
    if old == "*" or old.isdecimal() or old.endswith("]"):
        raise ValueError("`rename` takes the path of one named field")
    if re.search(r"[*\[]", name) or (parent and name.startswith(f"{parent}.")):
        raise ValueError("a new name is given without the path that leads to it, as in `{rename: {text.size: length}}`")
    if not parent and name.partition(".")[0] in ("stream", "model", HEADER_PREFIX[:-1]):
        raise ValueError("a field cannot become `stream`, `model` or a header; use `set`")


def is_test(wanted: JsonValue) -> bool:
    return isinstance(wanted, dict) and bool(wanted) and wanted.keys() <= {*COMPARISONS, *TEXT_OPERATORS}


def _check_test(test: Any) -> None:
    for name, operand in test.items():
        if type(operand) not in ((int, float) if name in COMPARISONS else (str,)):
            raise ValueError(f"`{name}` takes {'a number' if name in COMPARISONS else 'text'}")
        if name in ("pattern", "unlike"):
            TypeAdapter(Pattern).validate_python(operand)
