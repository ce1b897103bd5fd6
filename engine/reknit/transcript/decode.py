"""Reads Reknit's own transcripts, as far as they go."""

import base64
import binascii
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pydantic import TypeAdapter

from reknit import jsonio
from reknit.core.events import HostBlocked, HostLeft, Load, Stopping
from reknit.jsonio import Json, as_count, as_object
from reknit.plaintext import one_line
from reknit.transcript.records import VERSION, Asked, Entry, HungUp, Noted, Opened, Record, Recording, RecordingError
from reknit.wire.dialects import DIALECTS
from reknit.wire.inputs import Closed, Frame, Head, HostRequest, Pulse, Wrote

_PLAIN: dict[str, TypeAdapter[Any]] = {
    "attempt": TypeAdapter(Opened),
    "hangup": TypeAdapter(HungUp),
    "head": TypeAdapter(Head),
    "pulse": TypeAdapter(Pulse),
    "wrote": TypeAdapter(Wrote),
    "closed": TypeAdapter(Closed),
    "host_left": TypeAdapter(HostLeft),
    "host_blocked": TypeAdapter(HostBlocked),
    "load": TypeAdapter(Load),
    "stopping": TypeAdapter(Stopping),
}
_NOTES = ("fault", "decision", "status", "edit", "shadow", "observed")
_MAX_UNKNOWN = 5  # types to warn about
_REQUEST = TypeAdapter(HostRequest)


def open_transcript(name: str, header: Json, lines: Callable[[], Iterable[bytes]]) -> Recording:
    version = header.get("version")
    if type(version) is int and version > VERSION:
        raise RecordingError(f"{name} has format version {version}, and this Reknit reads up to {VERSION}; upgrade it")
    if version != VERSION:
        raise RecordingError(f"{name}, line 1: the header has no valid `version`")

    def records() -> Iterator[Record]:
        recording.warnings.clear()
        return _records(recording, lines())

    started, policy = as_count(header.get("started")), as_object(header.get("policy"))
    recording = Recording(name, "reknit", records, started, policy or None, as_object(header.get("state")) or None)
    return recording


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
        request = _REQUEST.validate_python(record | {"body": {}, "raw": None})
        request.body = {key: _restored(stored, content) for key, stored in record["body"].items()}
        if request.dialect not in DIALECTS or not request.models:
            raise ValueError("no such dialect or route")
        return Asked(request, record["kind"], tuple(record["writes"]), str(record["host"]))
    if kind in _PLAIN:
        entry: Entry = _PLAIN[kind].validate_python(record)
        return entry
    return Noted(record)


def _restored(stored: Json, content: dict[int, Any]) -> Any:
    if "items" in stored:
        return [content[number] for first, last in stored["items"] for number in range(first, last + 1)]
    return content[stored["content"]] if "content" in stored else stored["value"]
