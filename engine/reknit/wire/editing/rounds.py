"""Edits of a round of tools whose calls, results or reasoning do not pair up."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from reknit.basics.json_paths import ABSENT, Changes, Place, Several, indexes_in, member_around, value_at
from reknit.basics.jsonio import Json, as_objects
from reknit.core.digests import digest
from reknit.core.interface.events import Item
from reknit.policy.edits import Edit
from reknit.policy.settings import Wording, fill
from reknit.wire.dialect import Dialect
from reknit.wire.pairing import Pair, Pairing


class Rounds:
    """A result is an entry of the history in some dialects, and a part of the user's message in others."""

    def __init__(self, dialect: Dialect, body: Json, pairing: Pairing | None) -> None:
        self._body = body
        self._field, self._shapes = dialect.history_field, dialect.shapes
        self._pairing = pairing or Pairing(dialect.items_in(body), dialect.shapes)
        self._ids = {indexes_in(place): place for place in self._shapes.places(body, "call_id")}

    def changes(self, edit: Edit, wording: Wording) -> Iterable[tuple[Place, Any]]:
        pairs, flawed = self._pairing.pairs, self._pairing.flawed.get(edit.subject, [])
        if edit.answer is not None:
            orphans = (pair for pair in pairs if pair.is_orphan)
            make = self._shapes.result
            return self._supplied({id(p): make(self._part(p.call), edit.answer, edit.is_error) for p in orphans}, {})
        if edit.move:
            late = {id(pair): pair.result for pair in pairs if pair.result and pair.misplaced}
            gone = dict.fromkeys(map(self._place, late.values()), ABSENT)
            return self._supplied({key: self._part(result) for key, result in late.items()}, gone)
        if edit.rename:
            return self._renamed([pair for pair in pairs if pair.occurrence])
        if edit.as_text:
            return self._as_text(flawed, wording).items()
        return [(self._place(item), ABSENT) for item in flawed]

    def _supplied(self, results: dict[int, Json], changes: Changes) -> Iterable[tuple[Place, Any]]:
        """Each pair's result goes right after the last call of its round."""
        field, content = self._field, self._shapes.content_field
        entries, ends = as_objects(self._body[field]), {pair.round: pair.call.at[0] for pair in self._pairing.pairs}
        by_entry: dict[int, list[Json]] = {}
        for pair in (pair for pair in self._pairing.pairs if id(pair) in results):
            by_entry.setdefault(ends[pair.round], []).append(results[id(pair)])
        for last, added in by_entry.items():
            following = next(iter(entries[last + 1 : last + 2]), {})
            if not self._shapes.has_results_as_parts:
                changes[field, last] = Several(entries[last], *added)
            elif following.get("role") != "user":
                changes[field, last] = Several(entries[last], {"role": "user", content: added})
            elif isinstance(parts := following.get(content), list) and parts:
                first = (field, last + 1, content, 0)
                changes[first] = Several(*added, changes.get(first, parts[0]))
            else:
                changes[field, last + 1, content] = added + self._shapes.as_parts(parts)
        return changes.items()

    def _renamed(self, pairs: list[Pair]) -> Iterator[tuple[Place, Any]]:
        item_ids = self._shapes.places(self._body, "item_id")
        uses, own_ids = Counter(map(str, item_ids.values())), {indexes_in(place): place for place in item_ids}
        for pair in pairs:
            # The name depends only on what came before, so every later request gets the same one.
            new_id = f"{pair.call.call_id[:30]}_{digest(pair.call.call_id, pair.occurrence)[:8]}"
            yield from ((self._ids[key], new_id) for key in map(_key, pair.items) if key in self._ids)
            if (place := own_ids.get(_key(pair.call))) and uses[str(item_ids[place])] > 1:
                yield place, ABSENT

    def _as_text(self, strays: list[Item], wording: Wording) -> Changes:
        """Nothing may come between a call and its results, so the text goes after the last of them."""
        shapes, paired = self._shapes, (pair.result for pair in self._pairing.pairs if pair.result)
        results = {self._place(item) for item in paired if _key(item) in self._ids}
        changes: Changes = dict.fromkeys(map(self._place, strays), ABSENT)
        results |= changes.keys()
        texts: dict[Place, list[Json]] = {}
        last: Place = ()
        for item in strays:
            if not last or last[:-1] != self._place(item)[:-1] or last < self._place(item):
                last = self._place(item)
            while (following := (*last[:-1], int(last[-1]) + 1)) in results:
                last = following
            text = fill(wording.stray_result, text=item.text)
            new = shapes.text_part(text) if shapes.has_results_as_parts else shapes.message("user", text)
            texts.setdefault(last, []).append(new)
        return changes | {at: Several(changes.get(at, value_at(self._body, at)), *new) for at, new in texts.items()}

    def _place(self, item: Item) -> Place:
        if place := self._ids.get(_key(item)):
            return member_around(place)
        entry, part = item.at  # it has no id
        return (self._field, entry) if part < 0 else (self._field, entry, self._shapes.content_field, part)

    def _part(self, item: Item) -> Json:
        part: Json = value_at(self._body, self._place(item))
        return part


def _key(item: Item) -> tuple[int, ...]:
    return tuple(index for index in item.at if index >= 0)
