"""Finds the flaws in a history that make a provider refuse it. The policy says what to do about each."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field

from reknit.core.digests import digest
from reknit.core.events import Item
from reknit.core.identity import MODEL_SIDE
from reknit.core.mending import ORPHAN_CALL
from reknit.core.plan import Plan
from reknit.policy.rules import REPAIRS_FOR
from reknit.policy.settings import fill

Place = tuple[int, int]


@dataclass(frozen=True)
class PairingRules:
    round_is_one_message: bool = False  # so any other message, even the model's or a system one, closes it
    reasoning_needs_follower: bool = False


@dataclass(slots=True)
class Pair:
    call: Item
    round: int
    occurrence: int  # how many earlier calls have the same id
    result: Item | None = None
    misplaced: bool = False
    is_unclear: bool = False  # something that may be its result came in its round

    @property
    def is_orphan(self) -> bool:
        return self.result is None and not self.call.is_exempt and not self.is_unclear


@dataclass(slots=True)
class Supply:
    """A result to put right after its call: the real one from `source`, or else the placeholder."""

    call: Item
    call_id: str
    source: Place | None = None
    text: str = ""
    is_error: bool = False


@dataclass(slots=True)
class Edits:
    drop: set[Place] = field(default_factory=set)
    as_text: dict[Place, str] = field(default_factory=dict)
    rename: dict[Place, str] = field(default_factory=dict)
    supply: dict[int, list[Supply]] = field(default_factory=dict)  # by the message that holds the call

    def __bool__(self) -> bool:
        return bool(self.drop or self.as_text or self.rename or self.supply)


class Pairing:
    """Pairs calls with results round by round, since some backends use the same id in every round.

    An exempt item is paired if it can be, and is never a flaw. One with no id might be anything, even a result.
    """

    def __init__(self, history: list[Item], rules: PairingRules, earlier: "Pairing | None" = None) -> None:
        self.pairs: list[Pair] = []
        self._flawed: dict[str, list[Item]] = {"stray_result": [], "unsigned_thinking": [], "dangling_reasoning": []}
        self._items = items_before(history, None)
        self._seen = Counter[str]()
        self._waiting: dict[str, list[Pair]] = {}
        self._round = 0
        self._previous: Item | None = None
        self._pair(self._take_over(earlier) if earlier and earlier._leads_to(self._items) else history, rules)
        followed = False
        for item in reversed(history):
            if item.kind != "reasoning":
                followed = item.kind in MODEL_SIDE or item.is_exempt
            elif item.is_unsigned:
                self._flawed["unsigned_thinking"].append(item)
            elif rules.reasoning_needs_follower and not followed:
                self._flawed["dangling_reasoning"].append(item)

    @property
    def defects(self) -> tuple[str, ...]:
        found = {
            ORPHAN_CALL: any(pair.is_orphan for pair in self.pairs),
            "misplaced_result": any(pair.misplaced for pair in self.pairs),
            "duplicate_id": any(pair.occurrence for pair in self.pairs),
            **self._flawed,
        }
        return tuple(name for name, present in found.items() if present)

    def edits(self, plan: Plan) -> Edits:
        asked = {**plan.repairs, **{mend.edit.subject: mend.edit.verb for mend in plan.mends}}
        repairs = {defect: each for defect, each in asked.items() if each in REPAIRS_FOR.get(defect, ())}
        edits, placeholder, wording = Edits(), plan.placeholder, plan.wording
        for defect, items in self._flawed.items():
            if repairs.get(defect) == "drop":
                edits.drop.update(item.at for item in items)
            elif repairs.get(defect) == "as_text":
                edits.as_text.update({item.at: fill(wording.stray_result, text=item.text) for item in items})
        for pair in self.pairs:
            call, call_id = pair.call, pair.call.call_id
            if pair.occurrence and "duplicate_id" in repairs:
                # The name depends only on what came before, so every later request gets the same one.
                call_id = f"{call_id[:30]}_{digest(call_id, pair.occurrence)[:8]}"
                edits.rename.update({item.at: call_id for item in (call, pair.result) if item})
            if placeholder and pair.is_orphan:
                supply = Supply(call, call_id, text=placeholder.text, is_error=placeholder.is_error)
            elif pair.result and pair.misplaced and "misplaced_result" in repairs:
                supply = Supply(call, call_id, pair.result.at)
                edits.drop.add(pair.result.at)
            else:
                continue
            edits.supply.setdefault(call.at[0], []).append(supply)
        return edits

    def _leads_to(self, items: list[Item]) -> bool:
        """With no call waiting, nothing that follows can change a pair, so the pairs can be shared."""
        alike = (old is new or (old == new and old.at == new.at) for old, new in zip(self._items, items, strict=False))
        return not self._waiting and 0 < len(self._items) <= len(items) and all(alike)

    def _take_over(self, earlier: "Pairing") -> list[Item]:
        """Returns the items that are left to pair."""
        self.pairs, self._seen = earlier.pairs.copy(), earlier._seen.copy()
        self._round, self._previous = earlier._round, earlier._previous
        self._flawed["stray_result"] += earlier._flawed["stray_result"]
        return self._items[len(earlier._items) :]

    def _pair(self, history: list[Item], rules: PairingRules) -> None:
        waiting, seen = self._waiting, self._seen
        round_number, this_round, previous = self._round, list[Pair](), self._previous
        for item in history:
            if item.is_exempt and not item.call_id:
                for pair in this_round:
                    pair.is_unclear = True
                this_round = []
                continue
            if previous and _closes_round(previous, item, rules):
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
                self._flawed["stray_result"].append(item)
        self._round, self._previous = round_number, previous


def items_before(history: list[Item], entry: int | None) -> list[Item]:
    """Those of the entries before that one, or of all. A system prompt in a field of its own is in no entry."""
    first = bisect_left(history, 0, key=_entry_of)
    return history[first : None if entry is None else bisect_left(history, entry, key=_entry_of)]


def _entry_of(item: Item) -> int:
    return item.at[0]


def _closes_round(previous: Item, item: Item, rules: PairingRules) -> bool:
    if item.kind in MODEL_SIDE:
        return previous.kind == "result" or (rules.round_is_one_message and previous.at[0] != item.at[0])
    return item.kind in ("user", "attachment") or (item.kind == "system" and rules.round_is_one_message)
