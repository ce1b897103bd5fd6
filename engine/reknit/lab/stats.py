"""What many turns together say about faults, retries and silences."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from reknit.lab.counting import CountedFault, CountedTurn, Counts, Figures, Place, Silence, count
from reknit.policy.compiled import Policy
from reknit.transcript.file_cache import FileCache, Files, Mapper

_VARYING = re.compile(r"(?<!HTTP )\b[\w.-]*\d[\w.-]*")  # ids, counts and times, which would set like errors apart


@dataclass
class Unrecovered:
    count: int
    latest: CountedFault
    turns: int = 0  # a host may send a refused request several times


@dataclass
class Tally:
    retries: int = 0
    recovered: int = 0


@dataclass
class Stats:
    current: Policy  # whose deadlines the silences are compared with
    files: int = 0
    warnings: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # why, for each file that could not be read
    places: defaultdict[Place, Figures] = field(default_factory=lambda: defaultdict(Figures))
    losses: Counter[tuple[str, Place, str]] = field(default_factory=Counter)  # by class, place and why
    unrecovered: dict[tuple[str, Place, str], Unrecovered] = field(default_factory=dict)  # by class, place and wording
    statuses: Counter[str] = field(default_factory=Counter)
    faults: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # by class, destination and protocol
    faults_by_place: Counter[tuple[str, Place]] = field(default_factory=Counter)
    by_rule: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    by_retry: defaultdict[int, Tally] = field(default_factory=lambda: defaultdict(Tally))
    silences: dict[tuple[str, str, str], Silence] = field(default_factory=dict)  # by model, upstream and deadline

    @property
    def total(self) -> Figures:
        return sum(self.places.values(), Figures())

    @property
    def busiest_places(self) -> list[tuple[Place, Figures]]:
        return sorted(self.places.items(), key=lambda row: (-row[1].turns, row[0]))

    @property
    def busiest_rules(self) -> list[tuple[str, Tally]]:
        return sorted(self.by_rule.items(), key=lambda row: (-row[1].retries, row[0]))

    @property
    def commonest_unrecovered(self) -> list[Unrecovered]:
        return sorted(self.unrecovered.values(), key=lambda each: (-each.count, -each.latest.at))

    def add(self, turn: CountedTurn) -> None:
        self.statuses[turn.status] += 1
        self.places[turn.place] += Figures(turns=1, saved=int(turn.is_saved), lost=int(bool(turn.why_lost)))
        if turn.why_lost:
            self.losses[turn.faults[-1].fault.fault_class, turn.place, turn.why_lost] += 1
        for place, spent in turn.tokens:
            if spent.tokens_in_all:
                self.places[place] += spent
        for each in turn.faults:
            self._add_fault(each, turn.protocol)
        for kind in {kind_of(each) for each in turn.faults if each.is_unrecovered}:
            self.unrecovered[kind].turns += 1
        for rule, in_a_row, has_helped in retries_in(turn):
            for tally in self.by_rule[rule], self.by_retry[in_a_row]:
                tally.retries += 1
                tally.recovered += has_helped
        for model, deadline, silence in turn.silences:
            known = self.silences.get((model, turn.protocol, deadline))
            if known is None or silence.longest_ms > known.longest_ms:
                self.silences[model, turn.protocol, deadline] = silence

    def _add_fault(self, counted: CountedFault, protocol: str) -> None:
        name, place = counted.fault.fault_class, counted.place
        self.places[place] += counted.cost
        self.faults[name, counted.destination, protocol] += 1
        self.faults_by_place[name, place] += 1
        if counted.is_unrecovered:
            known = self.unrecovered.setdefault(kind_of(counted), Unrecovered(0, counted))
            known.count, known.latest = known.count + 1, max(counted, known.latest, key=lambda each: each.at)


def kind_of(counted: CountedFault) -> tuple[str, Place, str]:
    return counted.fault.fault_class, counted.place, _VARYING.sub("", counted.fault.cause[:200])


def retries_in(turn: CountedTurn) -> Iterator[tuple[str, int, bool]]:
    """The rule of each, its place in a row of retries, and whether it brought an answer."""
    in_a_row = 0
    for each in turn.faults:
        if each.retried_by:
            yield each.retried_by, in_a_row + 1, each.is_made_up_for
        in_a_row = in_a_row + 1 if each.retried_by and not each.is_made_up_for else 0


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
