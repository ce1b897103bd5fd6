"""The summaries of a folder's recordings, kept up to date."""

from operator import is_
from pathlib import Path

from reknit.transcript.file_cache import FileCache, Files, Mapper
from reknit.transcript.summary import Summary, recordings_under, summarise
from reknit.transcript.threads import ListedTurn, turns_of


class Index:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.summaries: list[Summary] = []  # as `turns` last found them
        self._cache = FileCache(root, Summary)
        self._turns: list[ListedTurn] = []

    def turns(self, mapper: Mapper = map) -> list[ListedTurn]:
        """Newest first."""
        jobs = [(str(path),) for path in recordings_under(self.root)] if self.root.exists() else []
        self._cache.keep_only(set(jobs))
        summaries = self._cache.results(jobs, _summary, mapper)
        if len(summaries) != len(self.summaries) or not all(map(is_, summaries, self.summaries)):
            self.summaries, self._turns = summaries, turns_of(summaries)
        return self._turns


def _summary(files: Files) -> Summary:
    return summarise(Path(*files))
