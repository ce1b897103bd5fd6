"""Edits of the order of speakers, for servers whose chat template takes only one."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from reknit.basics.json_paths import ABSENT, Place, Several
from reknit.basics.jsonio import Json, as_objects
from reknit.policy.settings import Wording
from reknit.wire.dialect import Dialect

TURN_FLAWS = ("turn_order", "late_system", "missing_question", "prefill", "result_id")
_SPEAKERS = {"attachment": "user", "reasoning": "assistant", "call": "assistant"}


class Turns:
    def __init__(self, dialect: Dialect, body: Json, wording: Wording) -> None:
        self._field, self._shapes, self._wording = dialect.history_field, dialect.shapes, wording
        self._entries = as_objects(body.get(self._field))
        self._items = [item for item in dialect.items_in(body) if 0 <= item.at[0] < len(self._entries)]
        self._speakers: dict[int, str] = {item.at[0]: _SPEAKERS.get(item.kind, item.kind) for item in self._items}

    def changes(self, flaw: str) -> Iterator[tuple[Place, Any]]:
        entries, speakers, field = self._entries, self._speakers, self._field
        opening = next((at for at, speaker in speakers.items() if speaker != "system"), len(entries))
        question = self._shapes.message("user", self._wording.missing_question)
        if not entries:
            return
        if flaw == "turn_order":
            yield from self._alternating()
        elif flaw == "late_system":
            late = (at for at, speaker in speakers.items() if speaker == "system" and at > opening)
            yield from (((field, at, "role"), "user") for at in late if "role" in entries[at])
        elif flaw == "missing_question" and opening == len(entries):
            yield (field, opening - 1), Several(entries[-1], question)
        elif flaw == "missing_question" and speakers[opening] == "assistant":
            yield (field, opening), Several(question, entries[opening])
        elif flaw == "prefill" and speakers.get(len(entries) - 1) == "assistant":
            yield (field, len(entries) - 1), Several(entries[-1], question)
        elif flaw == "result_id":
            yield from self._result_ids()

    def _alternating(self) -> Iterator[tuple[Place, Any]]:
        """Neighbours of one speaker become one message, and the model gets a word between a result and the user."""
        content, merged = self._shapes.content_field, list(self._entries)
        interjections = self._interjections()
        with_results = {it.at[0] for it in self._items if it.kind == "result" and self._shapes.has_results_as_parts}
        moved = {at for places in interjections.values() for at in places}
        for (before, first), (at, second) in pairwise(each for each in self._speakers.items() if each[0] not in moved):
            one, other = merged[before], merged[at]
            is_plain = all(name == content or not value or other.get(name) == value for name, value in one.items())
            may_join = at in with_results if first == "result" else first == second
            if may_join and before + 1 == at and content in one and is_plain:
                merged[at] = other | {content: self._joined(one[content], other.get(content))}
                yield from (((self._field, before), ABSENT), ((self._field, at), merged[at]))
            elif (first, second) == ("result", "user"):
                yield (self._field, before), Several(one, self._shapes.message("assistant", self._wording.bridge))
        for call, places in interjections.items():
            yield (self._field, call), Several(*(merged[at] for at in places), merged[call])
            yield from (((self._field, at), ABSENT) for at in places)

    def _interjections(self) -> dict[int, list[int]]:
        """What the model said between its calls and their results, by the first call, before which it belongs."""
        found: dict[int, list[int]] = {}
        calls: list[int] = []
        for item in self._items:
            if item.kind == "call":
                calls.append(item.at[0])
            elif self._speakers[item.at[0]] != "assistant":
                calls = []
            elif calls and self._shapes.content_field not in self._entries[calls[0]] and item.kind == "assistant":
                found.setdefault(calls[0], []).append(item.at[0])
        return {call: sorted(set(places)) for call, places in found.items()}

    def _joined(self, *contents: Any) -> Any:
        said = [each for each in contents if each]
        if all(isinstance(each, str) for each in said):
            return "\n\n".join(said)
        return [part for each in said for part in self._shapes.as_parts(each)]

    def _result_ids(self) -> Iterator[tuple[Place, Any]]:
        """Only where one call is waiting, so that it is no guess."""
        waiting: dict[str, Json] = {}
        for item in self._items:
            if item.kind == "call":
                waiting[item.call_id] = {"id": item.call_id, "call_id": item.call_id, "type": ""}
            elif item.kind != "result":
                waiting = {}
            elif item.call_id:
                waiting.pop(item.call_id, None)
            elif len(waiting) == 1 and item.at[1] < 0:
                call_id, call = waiting.popitem()
                named = (name for name, value in self._shapes.result(call, "", False).items() if value == call_id)
                yield from (((self._field, item.at[0], name), call_id) for name in named)
