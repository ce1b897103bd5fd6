"""One row's worth of facts about each recording in a folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reknit.core.events import Died
from reknit.jsonio import Json, as_object, as_text
from reknit.plaintext import one_line
from reknit.policy.facts import TURN_STATUSES
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.records import Asked, Noted, Opened, Recording, RecordingError
from reknit.transcript.report import report
from reknit.wire.dialect import BadRequestError
from reknit.wire.dialects import parse

_SUFFIXES = (".jsonl", ".ndjson", ".sse", ".har", ".yaml", ".yml", ".json", ".txt")


@dataclass
class Summary:
    path: str
    started: int = 0
    duration: int = 0
    statuses: list[str] = field(default_factory=list)  # one for each turn
    classes: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)  # those that decided a recovery
    attempts: int = 0
    host: str = ""
    model: str = ""
    answered_by: str = ""  # the model that was last asked, with its upstream if that is a fallback
    upstream: str = ""
    profile: str = ""
    prompt: str = ""
    error: str = ""
    project: str = ""

    @property
    def status(self) -> str:
        """Of the last turn that did not complete, if there is one: that is what people look for."""
        if self.error:
            return "unreadable"
        if not self.statuses:
            return "unknown"
        return next((status for status in reversed(self.statuses) if status != "completed"), "completed")


def recordings_under(path: Path) -> Iterator[Path]:
    """Links are not followed, so nothing outside the folder is read."""
    if not path.is_dir():
        yield path
        return
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            found = Path(folder, name)
            if name.endswith(_SUFFIXES) and not name.startswith(".") and not found.is_symlink() and found.is_file():
                yield found


def summarise(path: Path) -> Summary:
    summary = Summary(str(path))
    try:
        summary.started = int(path.stat().st_mtime * 1000)
        recording = open_recording(path)
        _read_notes(recording, summary)
        if recording.kind != "reknit":
            _replay(recording, summary)
    except (RecordingError, BadRequestError) as error:
        summary.error = str(error)
    except OSError as error:
        summary.error = f"cannot read {path}: {error.strerror}"
    summary.classes, summary.rules = list(dict.fromkeys(summary.classes)), list(dict.fromkeys(summary.rules))
    return summary


def _read_notes(recording: Recording, summary: Summary) -> None:
    """Our own transcripts hold their decisions, so they need no replay."""
    summary.started = recording.started or summary.started
    summary.profile = as_text(as_object(recording.policy).get("name"))
    for time, entry in recording.records():
        summary.duration = time - recording.started
        if isinstance(entry, Asked):
            if entry.kind == "new" or not summary.statuses:
                summary.statuses.append("running")
            summary.statuses[-1] = "running"
            summary.project = summary.project or entry.request.project
            if not summary.upstream:
                request = parse(entry.request).request
                said = next((item.text for item in reversed(request.history) if item.kind == "user"), "")
                summary.host, summary.model, summary.upstream = entry.host, request.model, request.upstream
                summary.prompt = one_line(said.strip(), 160)
        elif isinstance(entry, Opened):
            summary.attempts += 1
            where = f" at {entry.upstream}" if entry.target and entry.upstream else ""
            summary.answered_by = entry.model and entry.model + where
        elif isinstance(entry, Died) and summary.statuses:
            summary.statuses[-1] = "interrupted"
        elif isinstance(entry, Noted) and summary.statuses:
            note = entry.fields
            if entry.ends_request:
                summary.statuses[-1] = _status(note)
            elif note["type"] == "status" and len(summary.statuses) > 1:
                summary.statuses[-2] = _status(note)
            elif note["type"] == "fault":
                summary.classes.append(str(note.get("class")))
            elif note["type"] == "decision" and note.get("section") in ("recover", "remint") and note.get("rule"):
                summary.rules.append(str(note["rule"]))


def _status(note: Json) -> str:
    return str(note["status"]) if note.get("status") in TURN_STATUSES else "unknown"


def _replay(recording: Recording, summary: Summary) -> None:
    turns = report(Player(recording, policy_of(recording)).steps())
    summary.host, summary.duration = turns[0].host if turns else "", 0
    summary.statuses = [turn.status for turn in turns]
    summary.classes = [fault.fault_class for turn in turns for _, fault in turn.faults]
    summary.rules = [
        each.rule for turn in turns for _, each in turn.decisions if each.section == "recover" and each.rule
    ]
