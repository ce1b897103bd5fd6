"""Edits of one kind of part, such as images or reasoning, which the dialect's table locates."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from reknit.basics import jsonio
from reknit.basics.json_paths import ABSENT, Place, find, indexes_in, value_at
from reknit.basics.jsonio import Json, omitting
from reknit.core.digests import digest
from reknit.core.interface.plan import Mend
from reknit.core.judging.identity import MODEL_SIDE
from reknit.policy.edits import Edit
from reknit.policy.match import compile_pattern
from reknit.policy.settings import Wording
from reknit.wire.dialect import Dialect
from reknit.wire.editing.schemas import inlined, spelt_out

_NEW_ID_LENGTH, _MARK_LENGTH = 24, 16
_SURROGATE = re.compile("[\ud800-\udfff]")
_SCHEMA_EDITS = {"tool_schemas": spelt_out, "schema_references": inlined}
_MOVED_BY_HOSTS = "cache_control"


class Parts:
    def __init__(self, dialect: Dialect, body: Json, edit: Edit) -> None:
        self._dialect = dialect
        self._body = body
        self._edit = edit
        self._found = dialect.shapes.places(body, edit.kind)

    def meant(self, target: Place) -> tuple[str, ...]:
        """The marks of those that the edit is for: at the target if there is one, or from it on."""
        is_of_age, onward = self._of_its_age(), self._edit.at is None
        marks = self._marks().items()
        meant = (mark for place, mark in marks if is_of_age(place) and _is_aimed_at(place, target, onward=onward))
        return tuple(dict.fromkeys(meant))

    def holding(self, value: str) -> tuple[str, ...]:
        """The marks of those that have this as the whole of a field, such as their media type."""
        is_of_age, written = self._of_its_age(), jsonio.dumps(value)
        marks = self._marks().items()
        return tuple(mark for place, mark in marks if is_of_age(place) and written in jsonio.dumps(self._found[place]))

    def changes(self, mends: list[Mend], wording: Wording) -> Iterator[tuple[Place, Any]]:
        if self._edit.mend == "broken_unicode":
            yield from _mended_unicode(self._body, ())
        if self._edit.mend in _SCHEMA_EDITS:
            yield from self._new_schemas(_SCHEMA_EDITS[self._edit.mend])
        for place in self._found if mends[0].parts is None else self._chosen(mends):
            new, is_in_result = self._new_part(self._found[place], wording), len(indexes_in(place)) > 2
            if self._edit.as_text and is_in_result and not self._dialect.shapes.has_text_among_results_images:
                yield place, ABSENT
                yield (*place[:3], len(value_at(self._body, place[:3]))), new  # at the end of the message
            elif new is not self._found[place]:
                yield place, new

    def _new_schemas(self, respelt: Callable[[Any], Any]) -> Iterator[tuple[Place, Any]]:
        for path in self._dialect.shapes.parts.get("schema", ()):
            for place, schema in find(self._body, path):
                is_hosts = value_at(self._body, place[:-1]).get("type", "function") in ("function", "custom")
                if is_hosts and self._dialect.shapes.is_a("schema", schema) and (new := respelt(schema)) != schema:
                    yield place, new

    def _marks(self) -> dict[Place, str]:
        """What a thread knows each part by. An image that is attached again is another part."""
        marks = {place: _fingerprint(part) for place, part in self._found.items()}
        if self._edit.kind == "image":
            seen = Counter[str]()
            for place in sorted(marks, key=indexes_in):
                seen[mark := marks[place]] += 1
                marks[place] = mark if seen[mark] == 1 else digest(mark, seen[mark])[:_MARK_LENGTH]
        return marks

    def _chosen(self, mends: list[Mend]) -> list[Place]:
        """Of images that went together, any one may have been at fault. So once one has left, the others come back."""
        marks = self._marks()
        present, groups = set(marks.values()), (mend.parts or () for mend in mends)
        chosen = {mark for group in groups if self._edit.kind != "image" or present.issuperset(group) for mark in group}
        return [place for place, mark in marks.items() if mark in chosen]

    def _of_its_age(self) -> Callable[[Place], bool]:
        subject, history = self._edit.subject, self._dialect.items_in(self._body)
        asked = max((item.at[0] for item in history if item.kind not in (*MODEL_SIDE, "system")), default=-1)
        # What the model's side says last is a prefill, and no answer.
        answered = max((item.at[0] for item in history if item.kind in MODEL_SIDE and item.at[0] < asked), default=-1)
        last = {item.at[0] for item in history[-1:] if item.kind in ("user", "attachment")}
        if subject == "earlier_image":
            return lambda place: place[1] not in last or len(indexes_in(place)) > 2  # deeper, it is in a tool's result
        if subject == "answered_image":
            return lambda place: int(place[1]) <= answered
        return lambda place: not subject.startswith("new_") or int(place[1]) > answered

    def _new_part(self, part: Any, wording: Wording) -> Any:
        edit, shapes = self._edit, self._dialect.shapes
        if edit.drop == "blank_text":
            text = (part.get("text") or "") if isinstance(part, dict) else part
            return ABSENT if text == [] or (isinstance(text, str) and not text.strip()) else part
        if edit.drop:
            return ABSENT
        if edit.as_text:
            return shapes.text_part(wording.lost_attachment if edit.kind == "file" else wording.image)
        if edit.mend and not isinstance(part, dict):
            is_text = shapes.has_arguments_as_text and isinstance(part, str)
            if is_text and jsonio.object_in(part) is not None:
                return part
            wrapped = {wording.broken_arguments: part} if (part.strip() if is_text else part) else {}
            return jsonio.dumps(wrapped).decode() if is_text else wrapped
        if edit.rename and isinstance(part, str):
            return recoded(edit, part)
        return part


def recoded(edit: Edit, name: str) -> str:
    """A tool keeps what it can of its name, since the model reads it."""
    new = edit.prefix + digest(name)[:_NEW_ID_LENGTH]
    if edit.rename == "tool_name":
        readable = re.sub("[^a-zA-Z0-9_]", "_", name)[: max(1, (edit.length or len(name) + 9) - 9)]
        new = f"{readable}_{digest(name)[:8]}"
    return new[: edit.length] if not _fits(edit, name) and _fits(edit, new[: edit.length]) else name


def _is_aimed_at(place: Place, target: Place, *, onward: bool) -> bool:
    shared = min(len(place), len(target))
    if onward and place[:1] == target[:1]:
        return indexes_in(place[:shared]) >= indexes_in(target[:shared])
    return place[:shared] == target[:shared]


def _fits(edit: Edit, name: str) -> bool:
    return len(name) <= (edit.length or len(name)) and (not edit.fit or compile_pattern(edit.fit)(name))


def _fingerprint(part: Any) -> str:
    stable = omitting(part, _MOVED_BY_HOSTS) if isinstance(part, dict) else part
    return digest(jsonio.dumps(stable))[:_MARK_LENGTH]


def _mended_unicode(value: Any, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
        yield place, _SURROGATE.sub("\ufffd", value)
    elif isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _mended_unicode(member, (*place, step))
