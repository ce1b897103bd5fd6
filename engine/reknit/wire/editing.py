"""Carries out edits on a request's body, by each dialect's table of where its parts are."""

import re
import string
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from reknit import jsonio
from reknit.core.digests import digest
from reknit.core.identity import MODEL_SIDE
from reknit.core.plan import Change, Mend, Plan
from reknit.jsonio import Json
from reknit.paths import ABSENT, Place, changed, differences, find, nearest
from reknit.policy.edits import Edit
from reknit.policy.facts import HEADER_PREFIX, as_value
from reknit.policy.match import captured, compile_pattern
from reknit.policy.settings import Wording
from reknit.wire.dialect import BadRequestError, Dialect
from reknit.wire.inputs import HostRequest
from reknit.wire.repair import Pairing

_MOST_SHOWN, _LONGEST_SHOWN = 40, 400
_IN_WORDS = string.ascii_letters + string.digits + string.punctuation.replace('"', "")
_NEW_ID_LENGTH, _MARK_LENGTH = 24, 16
_SURROGATE = re.compile("[\ud800-\udfff]")
_MOVED_BY_HOSTS = "cache_control"
_TIED_TO_CALLS = ("tool_calls", "tool_call_id")


class BodyEditor:
    """With no `pairing`, the upstream is not sent this body, and only a change of model has any effect."""

    def __init__(self, dialect: Dialect, source: HostRequest, pairing: Pairing | None) -> None:
        self._dialect = dialect
        self._source = source
        self._pairing = pairing

    @property
    def has_whole_history(self) -> bool:
        return not self._source.body.get(self._dialect.previous_field)

    def body(self, plan: Plan) -> Json:
        """The host's own object, if nothing changes."""
        body = self._source.body
        if self._pairing and (repairs := self._pairing.edits(plan)):
            body = self._dialect.edit(body, repairs)
        if model := self._source.models[plan.target]:
            body = body | {self._dialect.model_field: model}
        for mends in _in_passes(plan.mends):
            changes = self._changes(body, mends, plan.wording)
            body = changed(body, self._without_husks(body, dict(changes)))
        return body

    def headers(self, plan: Plan) -> dict[str, str]:
        """The host's own, less its credentials, as they are to be sent."""
        headers = dict(self._source.headers)
        for edit in (mend.edit for mend in plan.mends):
            for path, value in edit.paths.items():
                name = path.removeprefix(HEADER_PREFIX).lower()
                if path.startswith(HEADER_PREFIX) and not (edit.fill and name in headers):
                    headers[name] = as_value(value) or ""
        return {name: value for name, value in headers.items() if value or self._source.headers.get(name) == ""}

    def model(self, plan: Plan) -> str:
        field = self._dialect.model_field
        chosen = [mend.edit.set[field] for mend in plan.mends if mend.edit.set and field in mend.edit.set]
        return jsonio.as_text(
            chosen[-1] if chosen else self._source.models[plan.target] or self._source.body.get(field)
        )

    def try_edit(self, plan: Plan, edit: Edit, complaint: str) -> Mend | None:
        sets_model = self._dialect.model_field in (edit.set or {})
        if self._pairing is None and not sets_model:
            return None
        before = self.body(plan)
        mend = (
            self._aimed(plan, before, edit, complaint)
            if edit.target or edit.is_chosen_once
            else Mend(edit, sets_model=sets_model)
        )
        is_idle = not mend or self._sent(plan.adding(mend)) == {HEADER_PREFIX[:-1]: self.headers(plan), **before}
        return None if is_idle else mend

    def changes(self, before: Plan, after: Plan) -> tuple[Change, ...]:
        found = differences(self._sent(before), self._sent(after))
        shown = [
            Change(".".join(map(str, at)), _shown(old), _shown(new)) for at, old, new in islice(found, _MOST_SHOWN)
        ]
        more = sum(1 for _ in found)
        return (*shown, Change(f"and {more:,} more", "", "")) if more else tuple(shown)

    def _sent(self, plan: Plan) -> Json:
        return {HEADER_PREFIX[:-1]: self.headers(plan), **self.body(plan)}

    def _aimed(self, plan: Plan, body: Json, edit: Edit, complaint: str) -> Mend | None:
        """Settles what the edit changes, so that it needs no error and touches nothing newer when it is made again."""
        named = captured(edit.target, complaint) if edit.target else ""
        target = nearest(body, named)
        if edit.target and not target:
            return None
        if edit.drop == "field":
            is_exact = isinstance(target[-1], str) and named.endswith(target[-1]) and target != ("stream",)
            path = ".".join("*" if isinstance(step, int) else step for step in target)
            return Mend(Edit(remove=path)) if is_exact else None
        is_meant = self._of_its_age(body, edit.subject)
        if _kind(edit) == "image":  # their marks count those that are gone already, whose text has kept their places
            body = self.body(replace(plan, mends=tuple(each for each in plan.mends if _kind(each.edit) != "image")))
        parts = (
            mark
            for place, mark in self._marks(body, edit).items()
            if is_meant(place) and (not target or _is_aimed_at(place, target, onward=edit.at is None))
        )
        return Mend(edit.model_copy(update={"at": None, "from_": None}), tuple(dict.fromkeys(parts)))

    def _parts(self, body: Json, edit: Edit) -> Iterator[tuple[Place, Any]]:
        for path in self._dialect.parts.get(_kind(edit), ()):
            yield from (found for found in find(body, path) if found[1] is not ABSENT)

    def _marks(self, body: Json, edit: Edit) -> dict[Place, str]:
        """What a thread knows each part by. An image that is attached again is another part."""
        marks = {place: _fingerprint(part) for place, part in self._parts(body, edit)}
        if _kind(edit) == "image":
            seen = Counter[str]()
            for place in sorted(marks, key=_indexes):
                seen[mark := marks[place]] += 1
                marks[place] = mark if seen[mark] == 1 else digest(mark, seen[mark])[:_MARK_LENGTH]
        return marks

    def _chosen(self, body: Json, mends: list[Mend]) -> set[Place]:
        """Of images that went together, any one may have been at fault. So once one has left, the others come back."""
        marks = self._marks(body, mends[0].edit)
        present, groups = set(marks.values()), (mend.parts or () for mend in mends)
        is_image = _kind(mends[0].edit) == "image"
        chosen = {mark for group in groups if not is_image or present.issuperset(group) for mark in group}
        return {place for place, mark in marks.items() if mark in chosen}

    def _of_its_age(self, body: Json, subject: str) -> Callable[[Place], bool]:
        try:
            history = list(self._dialect.history(body))
        except BadRequestError:  # an earlier edit has left no history
            history = []
        asked = max((item.at[0] for item in history if item.kind not in (*MODEL_SIDE, "system")), default=-1)
        # What the model's side says last is a prefill, and no answer.
        answered = max((item.at[0] for item in history if item.kind in MODEL_SIDE and item.at[0] < asked), default=-1)
        last = {item.at[0] for item in history[-1:] if item.kind in ("user", "attachment")}
        if subject == "earlier_image":
            return lambda place: place[1] not in last or len(place) > 4  # deeper, it is in a tool's result
        if subject == "answered_image":
            return lambda place: int(place[1]) <= answered
        return lambda place: subject != "new_image" or int(place[1]) > answered

    def _changes(self, body: Json, mends: list[Mend], wording: Wording) -> Iterator[tuple[Place, Any]]:
        edit, chosen = mends[0].edit, None if mends[0].parts is None else self._chosen(body, mends)
        for path, value in edit.paths.items():
            for place, old in () if path.startswith(HEADER_PREFIX) else find(body, path):
                if edit.set or (old is not ABSENT if edit.remove else old is ABSENT or old is None):
                    yield place, ABSENT if edit.remove else value
        if edit.mend == "broken_unicode":
            yield from _mended_unicode(body, ())
        for place, part in self._parts(body, edit):
            if chosen is None or place in chosen:
                yield from self._new_part(edit, place, part, wording)

    def _new_part(self, edit: Edit, place: Place, part: Any, wording: Wording) -> Iterator[tuple[Place, Any]]:
        if edit.drop == "blank_text":
            text = part.get("text") if isinstance(part, dict) else part
            yield from [(place, ABSENT)] if isinstance(text, str) and not text.strip() else ()
        elif edit.drop:
            yield place, ABSENT
        elif edit.as_text:
            yield place, {"type": self._dialect.text_part, "text": wording.image}
        elif edit.mend and isinstance(part, str) and place[-1] == "arguments":
            if jsonio.object_in(part) is None:
                yield place, jsonio.dumps({wording.broken_arguments: part} if part.strip() else {}).decode()
        elif edit.mend and not isinstance(part, dict):
            yield place, {wording.broken_arguments: part} if part else {}
        elif edit.rename and isinstance(part, str) and not _fits(edit, part):
            new_id = (edit.prefix + digest(part)[:_NEW_ID_LENGTH])[: edit.length]
            yield from [(place, new_id)] if _fits(edit, new_id) else ()

    def _without_husks(self, body: Json, changes: dict[Place, Any]) -> dict[Place, Any]:
        """A message that loses all of its content goes too, unless it holds calls or a result, or is the last."""
        field = self._dialect.history_field
        by_entry: dict[Place, dict[Place, Any]] = {}
        for place, new in changes.items():
            by_entry.setdefault(place[:2], {})[place[2:]] = new
        kept: dict[Place, Any] = {}
        for at, inner in by_entry.items():
            if not (at[0] == field and len(at) == 2 and _leaves_a_husk(body[field], at[1], inner)):
                kept |= {(*at, *place): new for place, new in inner.items()}
            elif at[1] != len(body[field]) - 1:
                kept[at] = ABSENT
        return kept


def _leaves_a_husk(history: Any, at: str | int, changes: dict[Place, Any]) -> bool:
    if () in changes or not any(new is ABSENT and place[0] == "content" for place, new in changes.items()):
        return False
    return not changed(history[at], changes).get("content") and not any(map(history[at].get, _TIED_TO_CALLS))


def _in_passes(mends: tuple[Mend, ...]) -> list[list[Mend]]:
    """A thread may gain a mend with each step, so those that chose parts of one kind share a pass over the body."""
    passes: dict[str | int, list[Mend]] = {}
    for at, mend in enumerate(mends):
        passes.setdefault(at if mend.parts is None else _kind(mend.edit), []).append(mend)
    return list(passes.values())


def _kind(edit: Edit) -> str:
    return "image" if edit.subject.endswith("image") else edit.subject


def _indexes(place: Place) -> list[int]:
    return [step for step in place if isinstance(step, int)]


def _is_aimed_at(place: Place, target: Place, *, onward: bool) -> bool:
    shared = min(len(place), len(target))
    if onward and place[0] == target[0]:
        return _indexes(place[:shared]) >= _indexes(target[:shared])
    return place[:shared] == target[:shared]


def _fits(edit: Edit, call_id: str) -> bool:
    return len(call_id) <= (edit.length or len(call_id)) and (not edit.fit or compile_pattern(edit.fit)(call_id))


def _fingerprint(part: Any) -> str:
    stable = (
        {name: value for name, value in part.items() if name != _MOVED_BY_HOSTS} if isinstance(part, dict) else part
    )
    return digest(jsonio.dumps(stable))[:_MARK_LENGTH]


def _mended_unicode(value: Any, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
        yield place, _SURROGATE.sub("\ufffd", value)
    elif isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _mended_unicode(member, (*place, step))


def _shown(value: Any) -> str:
    text = "" if value is ABSENT else jsonio.dumps(value).decode()
    half = _LONGEST_SHOWN // 2
    # A word that is cut goes whole: part of a credential could no longer be found and masked.
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:half].rstrip(_IN_WORDS)}…{text[-half:].lstrip(_IN_WORDS)}"
