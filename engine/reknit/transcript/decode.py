"""Reads Reknit's own transcripts, as far as they go."""

import base64
import binascii
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_count, as_object, as_text
from reknit.basics.locks import is_let_go
from reknit.basics.plaintext import one_line
from reknit.core.interface.events import Died
from reknit.migrations.recordings import upgraded_policy
from reknit.transcript.records import PLAIN_TYPES, VERSION, Asked, Entry, Noted, Record, Recording, RecordingError
from reknit.wire.dialects import dialect_named
from reknit.wire.inputs import Frame, HostRequest

_PLAIN = {name: TypeAdapter[Entry](kind) for kind, name in PLAIN_TYPES.items()}
_ASIDES = ("shadow", "observed")  # no replay can work these out again
_NOTES = ("fault", "decision", "status", "edit", *_ASIDES)
_MAX_UNKNOWN = 5  # types to warn about
_REQUEST = TypeAdapter(HostRequest)


def open_transcript(name: str, header: Json, lines: Callable[[], Iterable[bytes]]) -> Recording:
    version = header.get("version")
    if type(version) is int and version > VERSION:
        raise RecordingError(f"{name} has format version {version}, and this Reknit reads up to {VERSION}; upgrade it")
    if type(version) is not int or version < 1:
        raise RecordingError(f"{name}, line 1: the header has no valid `version`")

    def records() -> Iterator[Record]:
        return Decoder(recording).records(lines())

    started, policy = as_count(header.get("started")), upgraded_policy(as_object(header.get("policy")))
    recording = Recording(name, "reknit", records, started, policy or None, as_object(header.get("state")) or None)
    recording.thread, recording.is_locked = as_text(header.get("thread")), bool(header.get("locked"))
    return recording


class Decoder:
    """One reading of a transcript. It can go on later with the lines from `size` on."""

    def __init__(self, recording: Recording) -> None:
        self.size = 0  # of the lines that were taken; one that is cut off or damaged is not
        self.last_line = b""
        self.has_died = False
        self._recording = recording
        recording.notes = []
        self._lines = 0
        self._has_header = False
        self._content: dict[int, Any] = {}
        self._unknown: dict[str, str] = {}  # a warning for each such type
        self._is_running, self._time = False, 0

    def records(self, lines: Iterable[bytes]) -> Iterator[Record]:
        self._recording.warnings[:] = self._unknown.values()
        read = self._read(iter(lines))
        return self._until_death(read) if self._recording.is_locked else read

    def _until_death(self, records: Iterator[Record]) -> Iterator[Record]:
        """A proxy holds the file's lock while a turn runs, so a running turn with no lock has lost its proxy."""
        recording, file = self._recording, Path(self._recording.name)
        size = _size(file)
        for time, entry in records:
            yield time, entry
            self._time = time
            if type(entry) is Asked:
                self._is_running = True
            elif type(entry) is Noted and entry.ends_request:
                self._is_running = entry.fields.get("status") == "running"
        # If the file has grown, the turn may have ended while we were reading.
        recording.is_live = is_live = self._is_running and size > 0 and not (is_let_go(file) and _size(file) == size)
        if self._is_running and size and not is_live:
            self.has_died = True
            yield self._time, Died()

    def _read(self, lines: Iterator[bytes]) -> Iterator[Record]:
        for line in lines:
            try:
                record = self._record_in(line)
            except (ValueError, KeyError, TypeError, AttributeError, OverflowError, binascii.Error):
                # What follows a damaged line would be replayed out of context, so reading stops there.
                if not all(map(bytes.isspace, lines)):
                    cause = "is damaged, and the lines after it were not read"
                else:
                    cause = "is damaged" if line.endswith((b"}\n", b"}\r\n")) else "is cut off"
                self._recording.warnings.append(f"line {self._lines + 1} {cause}")
                return
            self._lines, self.size, self.last_line = self._lines + 1, self.size + len(line), line
            if record:
                yield record

    def _record_in(self, line: bytes) -> Record | None:
        if line.isspace():
            return None
        if not self._has_header:
            self._has_header = True
            return None
        record, started = jsonio.loads(line), self._recording.started
        if (kind := record["type"]) == "frame" and "text" in record:  # nearly every line
            return started + int(record["t"]), Frame(int(record["attempt"]), record["kind"], record["text"].encode())
        if kind == "content":
            self._content[record["id"]] = record["value"]
            return None
        time, entry = started + int(record["t"]), _entry(record, self._content)
        if kind in _ASIDES:
            self._recording.notes.append(record)
        elif isinstance(entry, Noted) and kind not in (*_NOTES, *self._unknown) and len(self._unknown) < _MAX_UNKNOWN:
            warning = (
                f"line {self._lines + 1} has the unknown type `{one_line(str(kind), 40)}`; such records are skipped"
            )
            self._unknown[kind] = warning
            self._recording.warnings.append(warning)
        return time, entry


def _size(file: Path) -> int:
    """0 for a pipe, or for a recording that is only in memory."""
    try:
        return file.stat().st_size if file.is_file() else 0
    except OSError:
        return 0


def _entry(record: Json, content: dict[int, Any]) -> Entry:
    kind = record["type"]
    if kind == "frame":
        return Frame(int(record["attempt"]), record["kind"], base64.b64decode(record["base64"]))
    if kind == "request":
        request = _REQUEST.validate_python(record | {"body": {}, "raw": None, "entries": None})
        request.body = {key: _restored(stored, content) for key, stored in record["body"].items()}
        dialect_named(request.dialect, request.envelope)  # raises for one that is unknown
        if not request.models:
            raise ValueError("no route")
        turn, model = as_count(record.get("turn")), as_text(record.get("model"))
        return Asked(request, record["kind"], tuple(record["writes"]), str(record["host"]), turn, model)
    return _PLAIN[kind].validate_python(record) if kind in _PLAIN else Noted(record)


def _restored(stored: Json, content: dict[int, Any]) -> Any:
    if "items" in stored:
        return [content[number] for first, last in stored["items"] for number in range(first, last + 1)]
    return content[stored["content"]] if "content" in stored else stored["value"]
