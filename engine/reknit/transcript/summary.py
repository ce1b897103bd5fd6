"""The facts about a recording, and each of its turns, that a list shows and a filter reads."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reknit.basics.jsonio import Json, as_object, as_text
from reknit.basics.plaintext import one_line
from reknit.core.interface.notes import Settled
from reknit.core.judging.trail import Trail
from reknit.transcript.conversation import Conversation
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.records import Asked, Recording, RecordingError, reading
from reknit.transcript.report import Reporter, TurnReport
from reknit.wire.dialect import BadRequestError
from reknit.wire.inputs import HostRequest

_SUFFIXES = (".jsonl", ".ndjson", ".sse", ".har", ".yaml", ".yml", ".json", ".txt")


@dataclass(slots=True)
class TurnSummary:
    """What a list keeps of a turn's report, with what the user asked."""

    position: int = 1  # in the recording
    number: int = 0  # in the thread
    started: int = 0
    ended: int = 0
    status: str = "running"
    began_earlier: bool = False  # than the recording did
    is_helper: bool = False
    said: list[str] = field(default_factory=list)  # the parts of the user's message
    trail: Trail | None = None  # of its first request
    project: str = ""
    host: str = ""
    models: list[str] = field(default_factory=list)  # the host's first, then any that stood in for it
    upstreams: list[str] = field(default_factory=list)  # the kind first, then the names
    answered_by: str = ""  # the model that was last asked, with its upstream if that is a fallback
    attempts: int = 0
    faults: list[str] = field(default_factory=list)  # the class of each
    rules: list[str] = field(default_factory=list)  # those that decided a recovery
    mends: list[str] = field(default_factory=list)  # the paths in its requests that were changed
    mended: list[str] = field(default_factory=list)  # the same by rule, with what each loses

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
            "mends": self.mends,
            "mended": self.mended,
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
    left_behind: Settled | None = None  # what became of a turn that an earlier file left open, if the user moved on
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
        with reading(path):
            changed = int(path.stat().st_mtime * 1000)
        return summary_of(open_recording(path), changed)
    except (RecordingError, BadRequestError) as error:
        return Summary(str(path), changed, error=str(error))


def summary_of(recording: Recording, saved_at: int) -> Summary:
    """`saved_at` stands for the start of a recording that has no times."""
    summary = Summary(recording.name, recording.started or saved_at)
    summary.profile = as_text(as_object(recording.policy).get("name"))
    reporter, conversation = Reporter(), None
    for request, is_follow_up in _requests(recording, reporter):
        conversation = conversation or Conversation(recording, request)
        summary.thread, summary.state_key = conversation.thread, recording.thread or conversation.thread
        if len(summary.turns) < len(reporter.turns):
            summary.turns.append(TurnSummary(len(reporter.turns), said=conversation.typed_in(request)))
            summary.turns[-1].trail = conversation.trail_of(request)
        elif is_follow_up:
            summary.turns[-1].said += conversation.typed_in(request)
        summary.turns[-1].project = summary.turns[-1].project or request.project or conversation.project
    for turn, report in zip(summary.turns, reporter.turns, strict=True):
        fill_in(turn, report)
        times = (report.started, report.ended) if recording.kind == "reknit" else (0, 0)  # an import's are made up
        turn.started, turn.ended = (summary.started + time - recording.started for time in times)
        summary.duration = turn.ended - summary.started
    summary.left_behind = reporter.left_behind
    return summary


def _requests(recording: Recording, reporter: Reporter) -> Iterator[tuple[HostRequest, bool]]:
    """Each once the reporter has it, and whether it adds a message. Only an imported file needs a replay."""
    if recording.kind == "reknit":
        for time, entry in recording.records():
            reporter.recall(time, entry)
            if type(entry) is Asked:
                yield entry.request, entry.kind == "follow_up"
    else:
        for step in Player(recording, policy_of(recording)).steps():
            reporter.add(step)
            if isinstance(step.given, HostRequest):
                yield step.given, False


def fill_in(turn: TurnSummary, report: TurnReport) -> None:
    turn.number, turn.began_earlier, turn.host = report.number, report.began_earlier, report.host
    turn.status, turn.attempts, turn.answered_by = report.status, report.attempts, report.answered_by
    turn.is_helper = any(each.section == "identity.isolated" for _, each in report.decisions)
    turn.models = distinct(each.model for each in report.asked)
    turn.upstreams = distinct([report.protocol, *(each.upstream for each in report.asked)])
    turn.faults = [fault.fault_class for _, fault in report.faults]
    turn.rules = distinct(each.rule or "" for _, each in report.decisions if each.section in ("recover", "remint"))
    turn.mends = distinct(change.path for change in report.mends)
    turn.mended = list(map(str, report.mended))
