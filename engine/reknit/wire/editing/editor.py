"""Makes a plan's edits on one request, one after another."""

import contextlib
import string
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import Any

from pydantic import ValidationError

from reknit.basics import jsonio
from reknit.basics.json_paths import ABSENT, Changes, Place, changed, differences, find, nearest, path_to
from reknit.basics.jsonio import Json
from reknit.core.digests import digest
from reknit.core.interface.plan import Change, Evidence, Mend, Plan, Trial
from reknit.policy.edits import LOSSES, Edit
from reknit.policy.match import captured
from reknit.policy.settings import Settings, Wording
from reknit.wire.dialect import Dialect
from reknit.wire.editing.fields import edit_headers, field_changes
from reknit.wire.editing.losses import loss_of
from reknit.wire.editing.parts import Parts, recoded
from reknit.wire.editing.pointing import HEADERS, Findings
from reknit.wire.editing.remedies import Remedies, taken
from reknit.wire.editing.rounds import Rounds
from reknit.wire.editing.statements import statements_in
from reknit.wire.editing.turns import TURN_FLAWS, Turns
from reknit.wire.inputs import HostRequest
from reknit.wire.pairing import Pairing

_MOST_SHOWN, _LONGEST_SHOWN = 40, 400
_MOST_TRIED = 40  # plain edits for one general edit; each costs a pass over the request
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
        for mend in plan.mends:
            edit_headers(headers, mend.edit)
        return headers

    def tool_names(self, plan: Plan) -> dict[str, str]:
        """The host's name for each tool that the upstream knows by another."""
        edits = [mend.edit for mend in plan.mends if mend.edit.rename == "tool_name"]
        names = self._dialect.shapes.places(self._source.body, "tool_name").values() if edits else ()
        pairs = (
            (reduce(lambda new, edit: recoded(edit, new), edits, old), old) for old in names if isinstance(old, str)
        )
        return {new: old for new, old in pairs if new != old}

    def model(self, plan: Plan) -> str:
        chosen = [mend.edit.set["model"] for mend in plan.mends if mend.edit.set and "model" in mend.edit.set]
        return jsonio.as_text(
            chosen[-1] if chosen else self._source.models[plan.target] or self._source.body.get("model")
        )

    def examine(self, plan: Plan, error: object, settings: Settings, own_words: Callable[[str], str]) -> Evidence:
        if self._pairing is None:
            return Evidence()
        statements = statements_in(error, settings, own_words)
        findings = Findings(self._dialect, self._sent(plan), statements, settings.mending)
        own = self._sent(replace(plan, mends=()))
        specific = {
            path_to(findings.sent, place) for place in findings.places if place != (self._dialect.history_field,)
        }
        paths = "\n".join(".".join(path) for each in statements for path in each.pointers)
        is_hosts = any(_has(own, path) for path in islice(specific, _MOST_SHOWN))
        places = tuple(dict.fromkeys(findings.places))
        return Evidence(
            text=paths, facts=findings.facts, places=places, is_of_the_hosts_request=is_hosts, findings=findings
        )

    def try_edit(self, plan: Plan, edit: Edit, trial: Trial) -> list[Mend]:
        made: list[Mend] = []
        outcomes: dict[bytes, bool] = {}

        def make(written: Json) -> bool:
            if (key := jsonio.dumps(written)) not in outcomes and len(outcomes) < _MOST_TRIED:
                outcomes[key] = False
                with contextlib.suppress(ValidationError):  # the request has a name that no path can spell
                    if mend := self._tried(plan.adding(*made), Edit.model_validate(written), trial):
                        made.append(mend)
                        outcomes[key] = True
            return outcomes.get(key, False)

        if edit.take:
            values = {path: taken(source, trial.evidence.text, trial.thread) for path, source in edit.take.items()}
            make({"set": {path: value for path, value in values.items() if value is not None}})
        elif not edit.is_general:
            made += filter(None, [self._tried(plan, edit, trial)])
        elif findings := trial.evidence.findings:
            remedies = Remedies(self._dialect, findings, trial.mending, trial.thread)
            remedies.make(edit.mend or edit.verb, make)
        return made

    def fingerprint(self, plan: Plan) -> str:
        return digest(jsonio.canonical(jsonio.dumps(self._sent(plan)).decode()))

    def changes(self, before: Plan, after: Plan) -> tuple[Change, ...]:
        found = differences(self._sent(before), self._sent(after))
        shown = [
            Change(".".join(map(str, at)), _shown(old), _shown(new)) for at, old, new in islice(found, _MOST_SHOWN)
        ]
        more = sum(1 for _ in found)
        return (*shown, Change(f"and {more:,} more", "", "")) if more else tuple(shown)

    def _sent(self, plan: Plan) -> Json:
        return {HEADERS: self.headers(plan), **self.body(plan)}

    def _tried(self, plan: Plan, edit: Edit, trial: Trial) -> Mend | None:
        sets_model, complaint = "model" in (edit.set or {}), trial.evidence.text
        if self._pairing is None and not sets_model:
            return None
        is_aimed = edit.target or edit.is_chosen_once
        mend = self._aimed(plan, edit, complaint) if is_aimed else Mend(edit, sets_model=sets_model)
        if mend is None or (after := self._sent(plan.adding(mend))) == (before := self._sent(plan)):
            return None
        loses = loss_of(self._dialect, mend.edit, before, after, trial.mending, complaint)
        return replace(mend, loses=loses) if LOSSES.index(loses) <= LOSSES.index(trial.may_lose) else None

    def _aimed(self, plan: Plan, edit: Edit, complaint: str) -> Mend | None:
        """Settles what the edit changes, so that it needs no error and touches nothing newer when it is made again."""
        body, named = self.body(plan), captured(edit.target, complaint) if edit.target else ""
        target = nearest(body, named)
        if edit.target and not (target or (named and edit.as_text)):
            return None
        if edit.drop == "field":
            is_exact = isinstance(target[-1], str) and named.endswith(target[-1]) and target != ("stream",)
            path = ".".join("*" if isinstance(step, int) else step for step in target)
            return Mend(Edit(remove=path)) if is_exact else None
        if edit.kind == "image":  # their marks count those that are gone already, whose text has kept their places
            body = self.body(replace(plan, mends=tuple(each for each in plan.mends if each.edit.kind != "image")))
        parts = Parts(self._dialect, body, edit)
        marks = parts.holding(named) if named and not target else parts.meant(target)
        return Mend(edit.model_copy(update={"at": None, "from_": None}), marks)

    def _changes(self, body: Json, mends: list[Mend], wording: Wording) -> Iterator[tuple[Place, Any]]:
        edit, field = mends[0].edit, self._dialect.history_field
        if edit.paths:
            yield from field_changes(self._dialect, body, edit, wording)
        elif edit.mend in TURN_FLAWS:
            yield from Turns(self._dialect, body, wording).changes(edit.mend)
        elif not edit.mends_a_round:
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
            return (
                "role" in left
                and not left.get(content)
                and not any(self._dialect.shapes.places({field: [left]}, "call_id"))
            )

        kept: Changes = {}
        for at, inner in by_entry.items():
            if not leaves_a_husk(at, inner):
                kept |= {(*at, *place): new for place, new in inner.items()}
            elif not keeps_last or at[1] != len(body[field]) - 1:
                kept[at] = ABSENT
        return kept


def _has(sent: Json, path: str) -> bool:
    with contextlib.suppress(ValueError):
        return any(value is not ABSENT for _, value in find(sent, path))
    return False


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
