"""What many turns together say about faults, retries and silences."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass, field

from reknit.lab.counting import CountedTurn, Counts, Names, Place, Silence, Unrecovered
from reknit.policy.compiled import Policy

RETRY_TOKENS = ("reported_tokens", "estimated_tokens", "unmeasured_attempts")  # the last got no response to measure
ALL_TOKENS = ("all_reported_tokens", "all_estimated_tokens")
_BY_PLACE = ("turns", "saved", "lost", "waited_ms", *RETRY_TOKENS, *ALL_TOKENS)


@dataclass
class Stats:
    current: Policy  # whose deadlines the silences are compared with
    files: int = 0
    warnings: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # why, for each file that could not be read
    sums: defaultdict[str, Counter[Names]] = field(default_factory=lambda: defaultdict(Counter))  # by figure

    def add(self, turn: CountedTurn) -> None:
        for figure, names, amount in turn.entries:
            self.sums[figure][names] += amount

    def at(self, *places: Place) -> dict[str, int]:
        """The figures of these places together, or else of all."""
        return {name: sum(self.sums[name][each] for each in places or self.sums[name]) for name in _BY_PLACE}

    @property
    def busiest_places(self) -> list[Place]:
        places = {names for name in _BY_PLACE for names in self.sums[name]} | {key[1:] for key in self.sums["fault"]}
        return sorted(map(Place._make, places), key=lambda place: (-self.sums["turns"][place], place))

    @property
    def commonest_unrecovered(self) -> list[tuple[Unrecovered, int, int]]:
        """The latest of each kind, how many there were, and in how many turns: a host may send a request again."""
        faults = sorted(map(Unrecovered._make, self.sums["unrecovered"].elements()), key=lambda each: each.at)
        latest, times = {each.kind: each for each in faults}, Counter(each.kind for each in faults)
        kinds = ((latest[kind], times[kind], self.sums["unrecovered_turns"][kind]) for kind in latest)
        return sorted(kinds, key=lambda row: (-row[1], -row[0].at))

    @property
    def longest_silences(self) -> list[Silence]:
        """One for each model, protocol and deadline."""
        return list({names[:3]: Silence._make(names) for names in sorted(self.sums["silence"])}.values())

    def retries(self, *, by_rule: bool) -> list[tuple[str | int, int, int]]:
        """For each rule, or else each place in a row: its retries, and how many of them brought an answer."""
        made, helped = Counter[str | int](), Counter[str | int]()
        for (rule, in_a_row), number in self.sums["retry"].items():
            made[name := rule if by_rule else in_a_row] += number
            helped[name] += self.sums["recovery"][rule, in_a_row]
        names = sorted(made, key=lambda name: (-made[name] if by_rule else 0, name))
        return [(name, made[name], helped[name]) for name in names]


def gather(current: Policy, counted: Iterable[Counts], parts: Set[tuple[str, int]] | None = None) -> Stats:
    """With `parts`, only the turns at those places count, and the files that hold them."""
    stats, chosen = Stats(current), {file for file, _ in parts or ()}
    for counts in counted:
        stats.skipped += [why for file, why in counts.skipped.items() if parts is None or file in chosen]
        for file, warnings in counts.warnings.items():
            if parts is None or file in chosen:
                stats.files += 1
                stats.warnings += [f"{file}: {warning}" for warning in warnings]
        for turn in counts.turns:
            if parts is None or not parts.isdisjoint(turn.parts):
                stats.add(turn)
    return stats
