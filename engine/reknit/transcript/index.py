"""The summaries of a folder's recordings, kept up to date."""

import contextlib
from functools import lru_cache
from operator import is_
from pathlib import Path

from reknit.basics import jsonio
from reknit.basics.locks import is_let_go
from reknit.transcript.file_cache import FileCache, Files, Mapper
from reknit.transcript.records import Recording
from reknit.transcript.report import TurnReport
from reknit.transcript.summary import Summary, TurnSummary, fill_in, recordings_under, summarise
from reknit.transcript.threads import ListedTurn, tell_endings, turns_of

_THREAD_WITHIN = 1024  # bytes of a header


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


def look_for_endings(recording: Recording, reports: list[TurnReport]) -> None:
    """Of turns that the file holds only a part of, in the files of its thread that lie beside it."""
    is_whole = not reports or (reports[-1].outcome == "answered" and not reports[0].began_earlier)
    if is_whole or recording.is_live or not recording.thread:
        return
    file, mark = Path(recording.name), b'"thread":' + jsonio.dumps(recording.thread)
    # The reports stand for the file itself, which may be large and growing.
    summaries = [Summary(recording.name, recording.started, state_key=recording.thread)]
    for report in reports:
        summaries[0].turns.append(turn := TurnSummary())
        fill_in(turn, report)
    for path in file.parent.glob("*.jsonl"):
        if path.name != file.name and path.is_file() and not path.is_symlink():
            with contextlib.suppress(OSError), path.open("rb") as other:
                if mark in other.read(_THREAD_WITHIN):
                    found = path.stat()
                    summaries.append(_summary_as_of(path, (found.st_size, found.st_mtime_ns, is_let_go(path))))
    tell_endings(recording, reports, turns_of(summaries))


@lru_cache(maxsize=64)
def _summary_as_of(path: Path, _stamp: object) -> Summary:
    return summarise(path)


def _summary(files: Files) -> Summary:
    return summarise(Path(*files))
