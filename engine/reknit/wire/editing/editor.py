"""Makes a plan's edits on one request, one after another."""

import string
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from reknit import jsonio
from reknit.core.plan import Change, Mend, Plan
from reknit.jsonio import Json
from reknit.paths import ABSENT, Changes, Place, changed, differences, find, nearest
from reknit.policy.edits import Edit
from reknit.policy.facts import HEADER_PREFIX, as_value
from reknit.policy.match import captured
from reknit.policy.settings import Wording
from reknit.wire.dialect import Dialect
from reknit.wire.editing.parts import Parts
from reknit.wire.editing.rounds import Rounds
from reknit.wire.inputs import HostRequest
from reknit.wire.pairing import Pairing

_MOST_SHOWN, _LONGEST_SHOWN = 40, 400
_IN_WORDS = string.ascii_letters + string.digits + string.punctuation.replace('"', "")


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
        if model := self._source.models[plan.target]:
            body = body | {"model": model}
        for mends in _in_passes(plan.mends):
            changes = dict(self._changes(body, mends, plan.wording))
            body = changed(body, self._without_husks(body, changes, keeps_last=not mends[0].edit.mends_a_round))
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
        chosen = [mend.edit.set["model"] for mend in plan.mends if mend.edit.set and "model" in mend.edit.set]
        return jsonio.as_text(
            chosen[-1] if chosen else self._source.models[plan.target] or self._source.body.get("model")
        )

    def try_edit(self, plan: Plan, edit: Edit, complaint: str) -> Mend | None:
        sets_model = "model" in (edit.set or {})
        if self._pairing is None and not sets_model:
            return None
        is_aimed = edit.target or edit.is_chosen_once
        mend = self._aimed(plan, edit, complaint) if is_aimed else Mend(edit, sets_model=sets_model)
        return mend if mend and self._sent(plan.adding(mend)) != self._sent(plan) else None

    def changes(self, before: Plan, after: Plan) -> tuple[Change, ...]:
        found = differences(self._sent(before), self._sent(after))
        shown = [
            Change(".".join(map(str, at)), _shown(old), _shown(new)) for at, old, new in islice(found, _MOST_SHOWN)
        ]
        more = sum(1 for _ in found)
        return (*shown, Change(f"and {more:,} more", "", "")) if more else tuple(shown)

    def _sent(self, plan: Plan) -> Json:
        return {HEADER_PREFIX[:-1]: self.headers(plan), **self.body(plan)}

    def _aimed(self, plan: Plan, edit: Edit, complaint: str) -> Mend | None:
        """Settles what the edit changes, so that it needs no error and touches nothing newer when it is made again."""
        body, named = self.body(plan), captured(edit.target, complaint) if edit.target else ""
        target = nearest(body, named)
        if edit.target and not target:
            return None
        if edit.drop == "field":
            is_exact = isinstance(target[-1], str) and named.endswith(target[-1]) and target != ("stream",)
            path = ".".join("*" if isinstance(step, int) else step for step in target)
            return Mend(Edit(remove=path)) if is_exact else None
        if edit.kind == "image":  # their marks count those that are gone already, whose text has kept their places
            body = self.body(replace(plan, mends=tuple(each for each in plan.mends if each.edit.kind != "image")))
        return Mend(edit.model_copy(update={"at": None, "from_": None}), Parts(self._dialect, body, edit).meant(target))

    def _changes(self, body: Json, mends: list[Mend], wording: Wording) -> Iterator[tuple[Place, Any]]:
        edit, field = mends[0].edit, self._dialect.history_field
        for path, value in edit.paths.items():
            for place, old in () if path.startswith(HEADER_PREFIX) else find(body, path):
                if edit.set or (old is not ABSENT if edit.remove else old is ABSENT or old is None):
                    yield place, ABSENT if edit.remove else value
        if not edit.mends_a_round:
            yield from Parts(self._dialect, body, edit).changes(mends, wording)
        elif self._pairing:
            is_as_it_came = body.get(field) is self._source.body.get(field)
            yield from Rounds(self._dialect, body, self._pairing if is_as_it_came else None).changes(edit, wording)

    def _without_husks(self, body: Json, changes: Changes, *, keeps_last: bool) -> Changes:
        """A message that loses all of its content goes too, unless it holds calls or a result."""
        field, content = self._dialect.history_field, self._dialect.shapes.content_field
        by_entry: dict[Place, Changes] = {}
        for place, new in changes.items():
            by_entry.setdefault(place[:2], {})[place[2:]] = new

        def leaves_a_husk(at: Place, inner: Changes) -> bool:
            if at[0] != field or not any(new is ABSENT and place[:1] == (content,) for place, new in inner.items()):
                return False
            left = changed(body[field][at[1]], inner)
            return not left.get(content) and not any(self._dialect.shapes.places({field: [left]}, "call_id"))

        kept: Changes = {}
        for at, inner in by_entry.items():
            if not leaves_a_husk(at, inner):
                kept |= {(*at, *place): new for place, new in inner.items()}
            elif not keeps_last or at[1] != len(body[field]) - 1:
                kept[at] = ABSENT
        return kept


def _in_passes(mends: tuple[Mend, ...]) -> list[list[Mend]]:
    """A thread may gain a mend with each step, so those that chose parts of one kind share a pass over the body."""
    passes: dict[str | int, list[Mend]] = {}
    for at, mend in enumerate(mends):
        passes.setdefault(at if mend.parts is None else mend.edit.kind, []).append(mend)
    return list(passes.values())


def _shown(value: Any) -> str:
    text = "" if value is ABSENT else jsonio.dumps(value).decode()
    half = _LONGEST_SHOWN // 2
    # A word that is cut goes whole: part of a credential could no longer be found and masked.
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:half].rstrip(_IN_WORDS)}…{text[-half:].lstrip(_IN_WORDS)}"
