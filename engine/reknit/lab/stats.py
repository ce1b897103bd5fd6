"""What many turns together say about faults, retries and silences."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from reknit.lab.counting import CountedTurn, Counts, Names, Place, Silence, Unrecovered, count
from reknit.policy.compiled import Policy
from reknit.transcript.file_cache import FileCache, Files, Mapper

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
    silences: dict[Names, Silence] = field(default_factory=dict)
    _latest: dict[Names, Unrecovered] = field(default_factory=dict)

    def add(self, turn: CountedTurn) -> None:
        for figure, names, amount in turn.entries:
            self.sums[figure][names] += amount
        self.sums["unrecovered_turns"].update({each.kind for each in turn.unrecovered})
        for each in turn.unrecovered:
            self._latest[each.kind] = max(each, self._latest.get(each.kind, each), key=lambda fault: fault.at)
        for key, silence in turn.silences:
            self.silences[key] = max(self.silences.get(key, silence), silence, key=lambda one: one.longest_ms)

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
        times, turns = self.sums["unrecovered"], self.sums["unrecovered_turns"]
        kinds = ((latest, times[kind], turns[kind]) for kind, latest in self._latest.items())
        return sorted(kinds, key=lambda row: (-row[1], -row[0].at))

    def retries(self, *, by_rule: bool) -> list[tuple[str | int, int, int]]:
        """For each rule, or else each place in a row: its retries, and how many of them brought an answer."""
        made, helped = Counter[str | int](), Counter[str | int]()
        for (rule, in_a_row), number in self.sums["retry"].items():
            made[name := rule if by_rule else in_a_row] += number
            helped[name] += self.sums["recovery"][rule, in_a_row]
        names = sorted(made, key=lambda name: (-made[name] if by_rule else 0, name))
        return [(name, made[name], helped[name]) for name in names]


def gather(
    root: Path, current: Policy, chains: Sequence[Files], parts: Set[tuple[str, int]] | None, mapper: Mapper = map
) -> Stats:
    """`chains` are all the files under `root`. With `parts`, only the turns at those places in them count."""
    cache, stats = FileCache(root, Counts, current.digest), Stats(current)
    cache.keep_only(set(chains))
    chosen = {file for chain in chains for file in chain} if parts is None else {file for file, _ in parts}
    needed = [chain for chain in chains if not chosen.isdisjoint(chain)]
    for chain, counts in zip(needed, cache.results(needed, partial(count, current), mapper), strict=True):
        for file in filter(chosen.__contains__, chain):
            if file in counts.skipped:
                stats.skipped.append(counts.skipped[file])
            else:
                stats.files += 1
                stats.warnings += [f"{file}: {warning}" for warning in counts.warnings.get(file, ())]
        for turn in counts.turns:
            if parts is None or not parts.isdisjoint(turn.parts):
                stats.add(turn)
    return stats
