"""Which turns stand behind each figure of the statistics. `counted:lost@gpt-5@openai` in a filter asks for them."""

import hashlib
import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from operator import is_
from pathlib import Path

from reknit.lab.counting import CountedTurn, Counts, Names, count
from reknit.lab.stats import ALL_TOKENS, RETRY_TOKENS, Stats, gather
from reknit.policy.compiled import Policy
from reknit.policy.load import shipped_policy
from reknit.transcript.file_cache import FileCache, Files, Mapper
from reknit.transcript.filters import FilterError, Found, find
from reknit.transcript.index import Index
from reknit.transcript.summary import Summary
from reknit.transcript.threads import ListedTurn, chains_of

Part = tuple[str, int]  # a file, and a turn's position in it
OUTCOMES = ("healthy", "saved", "lost", "other")
_BY_PLACE = ("turns", *OUTCOMES, "waited", "tokens", "retry-tokens")
_FIGURES = (*_BY_PLACE, "status", "loss", "fault", "unrecovered", "retry", "recovery", "silence")
_SUMS_OF = {"waited": ("waited_ms",), "retry-tokens": RETRY_TOKENS, "tokens": ALL_TOKENS}
_BATCH_SIZE = 256 << 10  # bytes, which replay in a small part of a second


def term_for(figure: str, *names: object) -> str:
    """A name that is None, or left off the end, stands for any."""
    return "@".join([f"counted:{figure}", *("*" if name is None else _word(str(name)) for name in names)])


class Ledger:
    """The counts of an index's recordings. With `patience`, it counts for only so many seconds at a time."""

    def __init__(
        self, index: Index, current: Policy | None = None, mapper: Mapper = map, patience: float = math.inf
    ) -> None:
        self.index = index
        self._current, self._mapper, self._patience = current, mapper, patience
        self._seen: list[Summary] | None = None
        self._known: dict[Files, tuple[list[Summary], Counts]] = {}
        self._waiting: dict[Files, list[Summary]] = {}
        self._turns: dict[Part, CountedTurn] = {}

    @property
    def current(self) -> Policy:
        return self._current or shipped_policy("default")

    @property
    def files_left(self) -> int:
        return sum(map(len, self._waiting))

    def catch_up(self) -> None:
        """With the recordings as the index last found them."""
        deadline = time.monotonic() + self._patience
        if self._seen is not self.index.summaries:
            self._find_changes()
        while self._waiting:
            batch = list(self._waiting if self._patience == math.inf else self._batch())
            for chain, counts in zip(batch, self._counts_of(batch), strict=True):
                self._known[chain] = self._waiting.pop(chain), counts
                self._turns |= {part: turn for turn in counts.turns for part in turn.parts}
            if time.monotonic() > deadline:
                break

    def counted(self, turn: ListedTurn) -> CountedTurn | None:
        """None for a file that cannot be replayed, or has yet to be."""
        recording, part = turn.parts[0]
        return self._turns.get((recording.path, part.position))

    def stats(self, turns: list[ListedTurn]) -> Stats:
        """It replays only the files that these need, however long that takes."""
        parts = {(recording.path, part.position) for turn in turns for recording, part in turn.parts}
        files = {file for file, _ in parts}
        needed = [chain for chain in chains_of(self.index.summaries) if not files.isdisjoint(chain)]
        return gather(self.current, self._counts_of(needed), parts)

    def find(self, query: str, turns: list[ListedTurn]) -> Found:
        """Those that match a filter now. Raises FilterError."""
        return find(query, turns, int(time.time() * 1000), self._parts_in)

    def _parts_in(self, value: str) -> set[Part]:
        """Of the turns that a `counted:` term asks for. Raises FilterError."""
        figure, *wanted = value.split("@")
        if figure not in _FIGURES:
            raise FilterError(f"`counted:` takes a figure of the overview: {', '.join(_FIGURES)}")
        self.catch_up()
        figures = _SUMS_OF.get(figure, (figure,))
        entries = ((part, each) for part, turn in self._turns.items() for each in turn.entries)
        return {part for part, each in entries if each.figure in figures and _fits(each.names, wanted)}

    @cached_property
    def _cache(self) -> FileCache[Counts]:
        return FileCache(self.index.root, Counts, self.current.digest)

    def _counts_of(self, chains: list[Files]) -> list[Counts]:
        return self._cache.results(chains, partial(count, self.current), self._mapper)

    def _find_changes(self) -> None:
        """The index keeps the very same summary for a file that has not changed."""
        self._seen, known = self.index.summaries, self._known
        by_path = {summary.path: summary for summary in self._seen}
        chains = {chain: [by_path[path] for path in chain] for chain in chains_of(self._seen)}
        self._cache.keep_only(chains)
        self._known = {
            key: each for key, each in known.items() if key in chains and all(map(is_, each[0], chains[key]))
        }
        self._waiting = {chain: summaries for chain, summaries in chains.items() if chain not in self._known}
        self._turns = {part: turn for _, counts in self._known.values() for turn in counts.turns for part in turn.parts}

    def _batch(self) -> Iterator[Files]:
        size = 0
        for chain in self._waiting:
            yield chain
            with suppress(OSError):
                size += sum(Path(file).stat().st_size for file in chain)
            if size > _BATCH_SIZE:
                return


def _fits(names: Names, wanted: list[str]) -> bool:
    pairs = zip(wanted, names, strict=False)
    return len(wanted) <= len(names) and all(word in ("*", _word(str(name))) for word, name in pairs)


@lru_cache(maxsize=4096)
def _word(name: str) -> str:
    """A filter ignores case and gives a meaning to many marks, so a name that has either ends in a digest."""
    word = re.sub(r"[^a-z0-9._/:-]+", "-", name[:48].lower())
    return word if word == name else f"{word[:24]}~{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"
