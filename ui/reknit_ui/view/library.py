"""The recordings that a debugger may open, and no others."""

import time
from collections import OrderedDict
from pathlib import Path

from reknit.bundled import bundled
from reknit.locks import is_let_go
from reknit.status import Flight, OrderName, entries, folder_of_entries, give_order, survey
from reknit.transcript.filters import parse_filter
from reknit.transcript.index import Index
from reknit.transcript.opening import open_bytes, open_recording
from reknit.transcript.player import policy_of
from reknit.transcript.records import Recording, RecordingError
from reknit.transcript.summary import Summary, recordings_under
from reknit_ui.view.flights import flights_of, hung_notices
from reknit_ui.view.trace import Trace

_DROPPED = "dropped:"
_KEPT = 4


def default_path(recordings: Path) -> Path:
    """The user's own recordings, or the examples while there are none and no proxy is running."""
    is_in_use = entries(recordings.parent) or (recordings.is_dir() and any(recordings_under(recordings)))
    return recordings if is_in_use else bundled("transcripts")


def trace_of(recording: Recording) -> Trace:
    trace = Trace(recording, policy_of(recording))
    if not trace.turns:
        raise RecordingError(f"{recording.name} holds no request, so there is nothing to step through")
    return trace


class Library:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.is_one_file = root.is_file()
        self._index = Index(root)
        self._dropped: OrderedDict[str, bytes] = OrderedDict()
        self._traces: OrderedDict[str, tuple[int, Trace]] = OrderedDict()

    def listing(self, query: str) -> tuple[list[Summary], int]:
        """The matching recordings, and how many there are in all. Raises FilterError."""
        matches = parse_filter(query, int(time.time() * 1000))
        everything = self._index.summaries() if self.root.exists() else []
        return [summary for summary in everything if matches(summary)], len(everything)

    def name_of(self, summary: Summary) -> str:
        return self.root.name if self.is_one_file else Path(summary.path).relative_to(self.root).as_posix()

    def in_flight(self, name: str | None = None) -> tuple[list[Flight], list[str]]:
        """The turns of the data folder, or of one recording, and a notice for each proxy that does not answer."""
        proxies, name = survey(self._data_dir()), self.root.name if self.is_one_file else name
        flights = [each for each in flights_of(proxies) if name is None or self.recording_of(each) == name]
        return flights, hung_notices(proxies)

    def recording_of(self, flight: Flight) -> str | None:
        path, root = Path(flight.recording or "").resolve(), self.root.resolve()
        if flight.recording is None or not path.is_relative_to(root):
            return None
        return self.root.name if self.is_one_file else path.relative_to(root).as_posix()

    def give_order(self, turn: str, order: OrderName, seen: str) -> None:
        """Raises OrderError."""
        give_order(self._data_dir(), turn, order, seen)

    def trace(self, name: str) -> Trace:
        """Raises RecordingError."""
        size, known = self._size(name), self._traces.get(name)
        if known is None or known[0] != size or (known[1].is_live and is_let_go(self._path(name))):
            dropped = self._dropped.get(name)
            recording = open_recording(self._path(name)) if dropped is None else open_bytes(name, dropped)
            known = self._traces[name] = size, trace_of(recording)
        _keep_recent(self._traces, name)
        return known[1]

    def drop(self, file_name: str, data: bytes) -> str:
        """Take a file that the browser sent. It stays in memory."""
        name = _DROPPED + file_name
        self._dropped[name] = data
        self._traces.pop(name, None)
        _keep_recent(self._dropped, name)
        return name

    def _data_dir(self) -> Path:
        """What was opened is a data folder, its folder of recordings, or one of those."""
        folder = self.root.absolute().parent if self.is_one_file else self.root.absolute()
        return folder if folder_of_entries(folder).is_dir() else folder.parent

    def _size(self, name: str) -> int:
        return len(self._dropped[name]) if name in self._dropped else self._path(name).stat().st_size

    def _path(self, name: str) -> Path:
        if self.is_one_file and name == self.root.name and self.root.is_file():
            return self.root
        try:
            path = (self.root / name).resolve()
            if not self.is_one_file and path.is_relative_to(self.root.resolve()) and path.is_file():
                return path
        except (OSError, ValueError, RuntimeError):
            pass
        raise RecordingError(f"there is no recording `{name}` here; it may have been pruned")


def _keep_recent(recent: OrderedDict[str, bytes] | OrderedDict[str, tuple[int, Trace]], name: str) -> None:
    recent.move_to_end(name)
    while len(recent) > _KEPT:
        recent.popitem(last=False)
