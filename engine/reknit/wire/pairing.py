"""Finds the flaws in a history that make a provider refuse it. The policy says what to do about each."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass

from reknit.core.interface.events import Item
from reknit.core.judging.identity import MODEL_SIDE
from reknit.policy.edits import ORPHAN_CALL
from reknit.wire.dialect import Shapes


@dataclass(slots=True)
class Pair:
    call: Item
    round: int
    occurrence: int  # how many earlier calls have the same id
    result: Item | None = None
    misplaced: bool = False
    is_unclear: bool = False  # something that may be its result came in its round

    @property
    def items(self) -> list[Item]:
        return [self.call, self.result] if self.result else [self.call]

    @property
    def is_orphan(self) -> bool:
        return self.result is None and not self.call.is_exempt and not self.is_unclear


class Pairing:
    """Pairs calls with results round by round, since some backends use the same id in every round.

    An exempt item is paired if it can be, and is never a flaw. One with no id might be anything, even a result.
    """

    def __init__(self, history: list[Item], shapes: Shapes, earlier: "Pairing | None" = None) -> None:
        self.pairs: list[Pair] = []
        self.flawed: dict[str, list[Item]] = {"stray_result": [], "unsigned_thinking": [], "dangling_reasoning": []}
        self._items = items_before(history, None)
        self._seen = Counter[str]()
        self._waiting: dict[str, list[Pair]] = {}
        self._round = 0
        self._previous: Item | None = None
        self._pair(self._take_over(earlier) if earlier and earlier._leads_to(self._items) else history, shapes)
        followed = False
        for item in reversed(history):
            if item.kind != "reasoning":
                followed = item.kind in MODEL_SIDE or item.is_exempt
            elif item.is_unsigned:
                self.flawed["unsigned_thinking"].append(item)
            elif shapes.reasoning_needs_follower and not followed:
                self.flawed["dangling_reasoning"].append(item)

    @property
    def defects(self) -> tuple[str, ...]:
        found = {
            ORPHAN_CALL: any(pair.is_orphan for pair in self.pairs),
            "misplaced_result": any(pair.misplaced for pair in self.pairs),
            "duplicate_id": any(pair.occurrence for pair in self.pairs),
            **self.flawed,
        }
        return tuple(name for name, present in found.items() if present)

    def _leads_to(self, items: list[Item]) -> bool:
        """With no call waiting, nothing that follows can change a pair, so the pairs can be shared."""
        alike = (old is new or (old == new and old.at == new.at) for old, new in zip(self._items, items, strict=False))
        return not self._waiting and 0 < len(self._items) <= len(items) and all(alike)

    def _take_over(self, earlier: "Pairing") -> list[Item]:
        """Returns the items that are left to pair."""
        self.pairs, self._seen = earlier.pairs.copy(), earlier._seen.copy()
        self._round, self._previous = earlier._round, earlier._previous
        self.flawed["stray_result"] += earlier.flawed["stray_result"]
        return self._items[len(earlier._items) :]

    def _pair(self, history: list[Item], shapes: Shapes) -> None:
        waiting, seen = self._waiting, self._seen
        round_number, this_round, previous = self._round, list[Pair](), self._previous
        for item in history:
            if item.is_exempt and not item.call_id:
                for pair in this_round:
                    pair.is_unclear = True
                this_round = []
                continue
            if previous and _closes_round(previous, item, shapes):
                round_number, this_round = round_number + 1, []
            previous = item
            if item.kind == "call":
                self.pairs.append(pair := Pair(item, round_number, seen[item.call_id]))
                this_round.append(pair)
                seen[item.call_id] += 1
                same_id = waiting.get(item.call_id, [])
                waiting[item.call_id] = [*(each for each in same_id if each.round == round_number), pair]
            elif item.kind == "result" and waiting.get(item.call_id):
                pair = waiting[item.call_id].pop(0)
                pair.result, pair.misplaced = item, pair.round != round_number and not item.is_exempt
                if not waiting[item.call_id]:
                    del waiting[item.call_id]
            elif item.kind == "result" and not item.is_exempt:
                self.flawed["stray_result"].append(item)
        self._round, self._previous = round_number, previous


def items_before(history: list[Item], entry: int | None) -> list[Item]:
    """Those of the entries before that one, or of all. A system prompt in a field of its own is in no entry."""
    first = bisect_left(history, 0, key=_entry_of)
    return history[first : None if entry is None else bisect_left(history, entry, key=_entry_of)]


def _entry_of(item: Item) -> int:
    return item.at[0]


def _closes_round(previous: Item, item: Item, shapes: Shapes) -> bool:
    if item.kind in MODEL_SIDE:
        return previous.kind == "result" or (shapes.round_is_one_message and previous.at[0] != item.at[0])
    return item.kind in ("user", "attachment") or (item.kind == "system" and shapes.round_is_one_message)
