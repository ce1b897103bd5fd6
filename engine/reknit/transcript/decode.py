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
_NOTES = ("fault", "decision", "status", "edit", "shadow", "observed")
_MAX_UNKNOWN = 5  # types to warn about
_REQUEST = TypeAdapter(HostRequest)


def open_transcript(name: str, header: Json, lines: Callable[[], Iterable[bytes]]) -> Recording:
    version = header.get("version")
    if type(version) is int and version > VERSION:
        raise RecordingError(f"{name} has format version {version}, and this Reknit reads up to {VERSION}; upgrade it")
    if type(version) is not int or version < 1:
        raise RecordingError(f"{name}, line 1: the header has no valid `version`")

    def records() -> Iterator[Record]:
        recording.warnings.clear()
        read = _records(recording, lines())
        return _until_death(recording, read) if header.get("locked") else read

    started, policy = as_count(header.get("started")), upgraded_policy(as_object(header.get("policy")))
    recording = Recording(name, "reknit", records, started, policy or None, as_object(header.get("state")) or None)
    recording.thread = as_text(header.get("thread"))
    return recording


def _until_death(recording: Recording, records: Iterator[Record]) -> Iterator[Record]:
    """A proxy holds the file's lock while a turn runs, so a running turn with no lock has lost its proxy."""
    file, is_running, time = Path(recording.name), False, 0
    size = _size(file)
    for time, entry in records:
        yield time, entry
        if type(entry) is Asked:
            is_running = True
        elif type(entry) is Noted and entry.ends_request:
            is_running = entry.fields.get("status") == "running"
    # If the file has grown, the turn may have ended while we were reading.
    recording.is_live = is_running and size > 0 and not (is_let_go(file) and _size(file) == size)
    if is_running and size and not recording.is_live:
        yield time, Died()


def _size(file: Path) -> int:
    """0 for a pipe, or for a recording that is only in memory."""
    try:
        return file.stat().st_size if file.is_file() else 0
    except OSError:
        return 0


def _records(recording: Recording, lines: Iterable[bytes]) -> Iterator[Record]:
    content: dict[int, Any] = {}
    started, unknown = recording.started, set[str]()
    numbered = ((number, line) for number, line in enumerate(lines, 1) if not line.isspace())
    next(numbered, None)  # the header
    for number, line in numbered:
        try:
            record = jsonio.loads(line)
            if record["type"] == "frame" and "text" in record:  # nearly every line
                yield started + int(record["t"]), Frame(int(record["attempt"]), record["kind"], record["text"].encode())
            elif record["type"] == "content":
                content[record["id"]] = record["value"]
            else:
                entry = _entry(record, content)
                if isinstance(entry, Noted) and record["type"] not in _NOTES and record["type"] not in unknown:
                    unknown.add(record["type"])
                    if len(unknown) <= _MAX_UNKNOWN:
                        kind = one_line(str(record["type"]), 40)
                        recording.warnings.append(
                            f"line {number} has the unknown type `{kind}`; such records are skipped"
                        )
                yield started + int(record["t"]), entry
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, binascii.Error):
            # What follows a damaged line would be replayed out of context, so reading stops there.
            if next(numbered, None):
                cause = "is damaged, and the lines after it were not read"
            else:
                cause = "is damaged" if line.endswith((b"}\n", b"}\r\n")) else "is cut off"
            recording.warnings.append(f"line {number} {cause}")
            return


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
