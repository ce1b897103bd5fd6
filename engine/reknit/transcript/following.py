"""Plays a recording's file as it grows, so that each line is read once."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from reknit.transcript.decode import Decoder
from reknit.transcript.opening import MAX_IMPORT, open_recording
from reknit.transcript.player import Player, Step, policy_of
from reknit.transcript.records import Record, RecordingError, reading, watching


class Follower:
    """Raises RecordingError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._opened_as = self._identity()  # first, so that a file which is replaced meanwhile is found out
        self.recording = open_recording(path)
        self.player = Player(self.recording, policy_of(self.recording))
        self._decoder = Decoder(self.recording)
        # An import, or a transcript in another encoding, can only be read whole.
        is_plain = self._opened_as is not None and self._opened_as[1].startswith(b"{")
        self._is_followed = is_plain and self.recording.kind == "reknit" and self.player.is_as_recorded
        self._has_ended = False

    def can_go_on(self) -> bool:
        """Whether it is the same file, still has its last line, and nothing was concluded from where it stopped."""
        decoder = self._decoder
        if not self._is_followed or self._has_ended or decoder.has_died or not decoder.last_line.endswith(b"\n"):
            return False
        try:
            last_line = next(self._lines(decoder.size - len(decoder.last_line)), b"")
        except RecordingError:
            return False
        return last_line == decoder.last_line and self._identity() == self._opened_as

    def steps(self, on_record: Callable[[Record], object]) -> Iterator[Step]:
        """Those that have not been given yet. `on_record` may raise to stop, after which this is of no more use."""
        decoder = self._decoder
        records = decoder.records(self._lines(decoder.size)) if self._is_followed else self.recording.records()
        yield from self.player.play(watching(records, on_record))
        for step in self.player.finish():
            self._has_ended = True
            yield step

    def _lines(self, offset: int) -> Iterator[bytes]:
        with reading(self.path), self.path.open("rb") as file:
            file.seek(offset)
            yield from iter(partial(file.readline, MAX_IMPORT + 1), b"")

    def _identity(self) -> tuple[int, bytes] | None:
        """The file's number and its first line, if that is whole."""
        try:
            with self.path.open("rb") as file:
                header = file.readline(MAX_IMPORT + 1)
                return (os.fstat(file.fileno()).st_ino, header) if header.endswith(b"\n") else None
        except OSError:
            return None  # opening the recording will name the cause
