"""The facts about a recording, and each of its turns, that a list shows and a filter reads."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reknit.core.events import Died
from reknit.jsonio import Json, as_object, as_text
from reknit.plaintext import one_line
from reknit.policy.facts import TURN_STATUSES
from reknit.transcript.conversation import Conversation
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.records import Asked, Noted, Opened, Recording, RecordingError
from reknit.transcript.report import report
from reknit.wire.dialect import BadRequestError
from reknit.wire.dialects import DIALECTS
from reknit.wire.inputs import HostRequest

_SUFFIXES = (".jsonl", ".ndjson", ".sse", ".har", ".yaml", ".yml", ".json", ".txt")


@dataclass(slots=True)
class TurnSummary:
    """As much of a turn as one recording holds."""

    position: int = 1  # in the recording
    number: int = 0  # in the thread
    started: int = 0
    ended: int = 0
    status: str = "running"
    began_earlier: bool = False  # than the recording did
    is_helper: bool = False
    said: list[str] = field(default_factory=list)  # the parts of the user's message
    project: str = ""
    host: str = ""
    models: list[str] = field(default_factory=list)  # the host's first, then any that stood in for it
    upstreams: list[str] = field(default_factory=list)  # the kind first, then the names
    answered_by: str = ""  # the model that was last asked, with its upstream if that is a fallback
    attempts: int = 0
    faults: list[str] = field(default_factory=list)  # the class of each
    rules: list[str] = field(default_factory=list)  # those that decided a recovery

    @property
    def prompt(self) -> str:
        return "\n".join(self.said)

    @property
    def classes(self) -> list[str]:
        """The one that ended the turn comes first."""
        return distinct(self.faults if self.status == "completed" else self.faults[-1:] + self.faults)

    def as_json(self) -> Json:
        return {
            "position": self.position,
            "turn": self.number,
            "started": self.started,
            "duration": self.ended - self.started,
            "status": self.status,
            "classes": self.classes,
            "rules": self.rules,
            "attempts": self.attempts,
            "host": self.host,
            "model": next(iter(self.models), ""),
            "answered_by": self.answered_by,
            "upstream": next(iter(self.upstreams), ""),
            "upstream_names": self.upstreams[1:],
            "project": self.project,
            "prompt": self.prompt,
            "is_helper": self.is_helper,
        }


@dataclass(slots=True)
class Summary:
    path: str
    started: int = 0
    duration: int = 0
    profile: str = ""
    error: str = ""
    thread: str = ""  # the same in every file of a conversation, its helpers' included
    state_key: str = ""  # the same in files that go on from each other's state, which a helper does not
    goes_on: bool = False  # from a turn that an earlier file left unanswered
    turns: list[TurnSummary] = field(default_factory=list)

    @property
    def status(self) -> str:
        """Of the last turn that did not complete, if there is one: that is what people look for."""
        if self.error:
            return "unreadable"
        if not self.turns:
            return "unknown"
        return next((turn.status for turn in reversed(self.turns) if turn.status != "completed"), "completed")

    def as_json(self) -> Json:
        turns = self.turns
        first, last = (turns[0], turns[-1]) if turns else (TurnSummary(), TurnSummary())
        return {
            "path": self.path,
            "started": self.started,
            "duration": self.duration,
            "statuses": [turn.status for turn in turns],
            "classes": distinct(name for turn in turns for name in turn.faults),
            "rules": distinct(rule for turn in turns for rule in turn.rules),
            "attempts": sum(turn.attempts for turn in turns),
            "host": first.host,
            "model": next(iter(first.models), ""),
            "answered_by": last.answered_by,
            "upstream": next(iter(first.upstreams), ""),
            "profile": self.profile,
            "prompt": one_line(first.prompt, 160),
            "error": self.error,
            "project": next((turn.project for turn in turns if turn.project), ""),
            "status": self.status,
            "thread": self.thread,
        }


def distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))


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
    """A file that cannot be read gets an `error`."""
    changed = 0
    try:
        changed = int(path.stat().st_mtime * 1000)
        return summary_of(open_recording(path), changed)
    except (RecordingError, BadRequestError) as error:
        return Summary(str(path), changed, error=str(error))
    except OSError as error:
        return Summary(str(path), changed, error=f"cannot read {path}: {error.strerror}")


def summary_of(recording: Recording, saved_at: int) -> Summary:
    """`saved_at` stands for the start of a recording that has no times."""
    reader = _Reader(recording, recording.started or saved_at)
    if recording.kind == "reknit":
        reader.read_notes()
    else:
        reader.replay()
    return reader.summary


class _Reader:
    def __init__(self, recording: Recording, started: int) -> None:
        self.summary = Summary(recording.name, started, profile=as_text(as_object(recording.policy).get("name")))
        earlier = as_object(as_object(recording.state).get("turn"))
        self.summary.goes_on = bool(earlier) and earlier.get("outcome") != "answered"
        self._recording = recording
        self._conversation: Conversation | None = None

    def read_notes(self) -> None:
        """Our own transcripts hold their decisions, so they need no replay."""
        summary, turns = self.summary, self.summary.turns
        for time, entry in self._recording.records():
            summary.duration = time - self._recording.started
            now = summary.started + summary.duration
            if isinstance(entry, Asked):
                self._ask(now, entry)
            elif not turns:
                continue
            elif isinstance(entry, Opened):
                turns[-1].attempts += 1
                _note_destination(turns[-1], entry.model, entry.upstream, entry.target)
            elif isinstance(entry, Died):
                turns[-1].status = "interrupted"
            elif isinstance(entry, Noted):
                self._note(entry)
            turns[-1].ended = now

    def replay(self) -> None:
        steps = list(Player(self._recording, policy_of(self._recording)).steps())
        for each in report(steps):
            request = steps[each.first_step].given
            assert isinstance(request, HostRequest)
            turn = self._ask(self.summary.started, Asked(request, "new", host=each.host, turn=each.number))
            turn.status, turn.attempts = each.status, each.attempts
            turn.faults = [fault.fault_class for _, fault in each.faults]
            turn.rules = distinct(made.rule or "" for _, made in each.decisions if made.section == "recover")

    def _ask(self, now: int, asked: Asked) -> TurnSummary:
        request, summary, turns = asked.request, self.summary, self.summary.turns
        if (conversation := self._conversation) is None:
            conversation = self._conversation = Conversation(self._recording, request)
            summary.thread, summary.state_key = conversation.thread, self._recording.thread or conversation.thread
        if asked.kind == "new" or not turns:
            turns.append(TurnSummary(len(turns) + 1, asked.turn, now, now, began_earlier=asked.kind != "new"))
            turns[-1].host, turns[-1].said = asked.host, conversation.typed_in(request)
        elif asked.kind == "follow_up":
            turns[-1].said += conversation.typed_in(request)
        turn = turns[-1]
        turn.status, turn.project = "running", turn.project or request.project or conversation.project
        turn.models = distinct([*turn.models, as_text(request.body.get(DIALECTS[request.dialect].model_field))])
        turn.upstreams = distinct([*turn.upstreams, request.upstream, request.upstream_name])
        return turn

    def _note(self, noted: Noted) -> None:
        note, turns = noted.fields, self.summary.turns
        turn = turns[-1]
        if noted.ends_request:
            turn.status = _status(note)
        elif note["type"] == "status" and len(turns) > 1:
            turns[-2].status = _status(note)
        elif note["type"] == "fault":
            turn.faults.append(str(note.get("class")))
        elif note["type"] == "decision" and note.get("section") in ("recover", "remint"):
            turn.rules = distinct([*turn.rules, as_text(note.get("rule"))])
        elif note["type"] == "decision" and note.get("section") == "identity.isolated":
            turn.is_helper = True


def _note_destination(turn: TurnSummary, model: str, upstream: str, target: int) -> None:
    turn.answered_by = model and model + (f" at {upstream}" if target and upstream else "")
    turn.models, turn.upstreams = distinct([*turn.models, model]), distinct([*turn.upstreams, upstream])


def _status(note: Json) -> str:
    return str(note["status"]) if note.get("status") in TURN_STATUSES else "unknown"
