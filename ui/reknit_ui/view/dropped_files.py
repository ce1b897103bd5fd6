"""Recordings that the browser sent. They stay in memory, and the oldest make room once there are too many."""

import time

from reknit.transcript.opening import MAX_IMPORT
from reknit.transcript.records import Recording
from reknit.transcript.summary import Summary, summary_of

MAX_TOTAL = 2 * MAX_IMPORT
_PREFIX = "dropped:"


def name_for(file_name: str) -> str:
    return _PREFIX + file_name


def file_name_of(name: str) -> str:
    return name.removeprefix(_PREFIX)


class DroppedFiles:
    def __init__(self) -> None:
        self._files: dict[str, tuple[bytes, Summary]] = {}  # oldest first

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def add(self, recording: Recording, data: bytes) -> None:
        """It replaces any file of the same name."""
        name, summary = recording.name, summary_of(recording, int(time.time() * 1000))
        summary.thread = summary.state_key = name  # a copy of a recording does not go on from the original
        self._files.pop(name, None)
        while self._files and len(data) + sum(len(kept) for kept, _ in self._files.values()) > MAX_TOTAL:
            del self._files[next(iter(self._files))]
        self._files[name] = data, summary

    def data(self, name: str) -> bytes:
        return self._files[name][0]

    def summaries(self) -> list[Summary]:
        return [summary for _, summary in self._files.values()]
