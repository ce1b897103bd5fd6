"""What many turns together say about faults, retries and silences."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from reknit.lab.counting import CountedTurn, Counts, Silence, count
from reknit.lab.ledger import Ledger
from reknit.policy.compiled import Policy
from reknit.transcript.file_cache import FileCache, Files, Mapper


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
    ledger: Ledger = field(default_factory=Ledger)
    statuses: Counter[str] = field(default_factory=Counter)
    faults: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # by class, model and upstream
    by_rule: dict[str, Tally] = field(default_factory=dict)
    by_retry: dict[int, Tally] = field(default_factory=dict)
    silences: dict[tuple[str, str, str], Silence] = field(default_factory=dict)  # by model, upstream and deadline

    def add(self, turn: CountedTurn) -> None:
        self.ledger.add(turn.entry)
        self.statuses[turn.status] += 1
        self.faults.update((name, model, turn.upstream) for name, model in turn.faults)
        for rule, number, recovered in turn.retries:
            for tally in (self.by_rule.setdefault(rule, Tally()), self.by_retry.setdefault(number, Tally())):
                tally.retries += 1
                tally.recovered += recovered
        for model, deadline, silence in turn.silences:
            known = self.silences.get((model, turn.upstream, deadline))
            if known is None or silence.longest_ms > known.longest_ms:
                self.silences[model, turn.upstream, deadline] = silence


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
