"""Puts the turns of many recordings together. A thread can span several files, and after a restart so can a turn."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import PurePath

from reknit.core.digests import digest
from reknit.core.judging.trail import Trail
from reknit.transcript.records import Recording
from reknit.transcript.report import TurnReport
from reknit.transcript.summary import Summary, TurnSummary, distinct

_RIVALS = 16  # the latest conversations of a thread, which a turn may go on with


@dataclass(eq=False)
class ListedTurn:
    """A file that holds no turn is listed as one, with the file's status."""

    facts: TurnSummary  # of all its parts together
    parts: list[tuple[Summary, TurnSummary]]
    thread: str = ""  # its recording's, unless that holds several conversations

    @property
    def opening(self) -> tuple[Summary, TurnSummary]:
        """The part with the first fault, or else the last."""
        return next((each for each in self.parts if each[1].faults), self.parts[-1])

    @property
    def recording(self) -> Summary:
        return self.opening[0]

    @property
    def shown(self) -> dict[str, str]:
        """The text that a list has for it, uncut, by column."""
        facts = self.facts
        return {
            "status": facts.status,
            "class": ", ".join(facts.classes),
            "host": facts.host,
            "project": last_name(facts.project),
            "model": facts.answered_by or next(iter(facts.models), ""),
            "mended": "; ".join(facts.mended or facts.mends),  # older recordings name only the paths
            "prompt": self.recording.error or facts.prompt,
        }

    @cached_property
    def text(self) -> str:
        """What a search for words looks through. No phrase spans two columns."""
        return "\n".join(map(folded, self.shown.values()))


def last_name(project: str) -> str:
    """Of a path from any system."""
    return re.split(r"[/\\]", project.rstrip("/\\"))[-1]


def folded(text: str) -> str:
    """Without the differences that a reader would not see, or would not mind."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def turns_of(summaries: Iterable[Summary]) -> list[ListedTurn]:
    """Newest first."""
    turns: list[ListedTurn] = []
    latest: dict[str, ListedTurn] = {}
    for summary in sorted(summaries, key=lambda each: (each.started, each.path)):
        if not summary.turns:
            nothing = TurnSummary(started=summary.started, ended=summary.started, status=summary.status)
            turns.append(ListedTurn(nothing, [(summary, nothing)]))
        before, left = latest.get(summary.state_key), summary.left_behind
        if before and left and left.turn == before.facts.number:
            before.facts = replace(before.facts, status=left.status)
        for part in summary.turns:
            before = latest.get(summary.state_key)
            if before and part.began_earlier and part.number == before.facts.number:
                before.facts = _joined(before.facts, part)
                before.parts.append((summary, part))
            else:
                turns.append(ListedTurn(_following(before, part) if before else part, [(summary, part)]))
                latest[summary.state_key] = turns[-1]
    turns.sort(key=lambda turn: turn.facts.started)
    _name_threads(turns)
    return turns[::-1]


def _name_threads(turns: list[ListedTurn]) -> None:
    """One file or key can hold conversations that only begin alike: in a capture, after a restart, or with Redis."""
    families = defaultdict[str, dict[str, Trail]](dict)
    for turn in turns:
        facts, turn.thread = turn.facts, turn.recording.thread or turn.recording.path
        if (trail := facts.trail) is None or facts.is_helper:
            continue
        family = families[turn.thread]
        rivals = [*islice(reversed(family), _RIVALS)][::-1]
        likeness = {name: trail.likeness(family[name]) for name in rivals if trail.may_follow(family[name])}
        if family:
            turn.thread = max(likeness, key=likeness.__getitem__, default=digest(turn.thread, len(family)))
        family[turn.thread] = trail.answered() if facts.status in ("completed", "incomplete") else trail


def chains_of(summaries: Iterable[Summary]) -> list[tuple[str, ...]]:
    """The paths, oldest first, with those together that may share a turn."""
    chains: list[list[str]] = []
    latest: dict[str, list[str]] = {}
    for summary in sorted(summaries, key=lambda each: (each.started, each.path)):
        goes_on = summary.left_behind or any(turn.began_earlier for turn in summary.turns[:1])
        if not (goes_on and summary.state_key in latest):
            chains.append([])
            latest[summary.state_key] = chains[-1]
        latest[summary.state_key].append(summary.path)
    return list(map(tuple, chains))


def tell_endings(recording: Recording, reports: list[TurnReport], listed: Iterable[ListedTurn]) -> None:
    """Gives the reports of one file's turns the ending that the list shows, where another file has a part in it."""
    file = PurePath(recording.name).name, recording.started
    for turn in listed:
        if len(turn.parts) > 1 or turn.facts.status != turn.parts[0][1].status:
            files = [(PurePath(summary.path).name, summary.started) for summary, _ in turn.parts]
            names = " and ".join(name for name, _ in files)
            for report in reports if file in files else ():
                if report.number == turn.facts.number:
                    report.status, report.attempts = turn.facts.status, turn.facts.attempts
                    report.reason = f"it is recorded in {names}" if files[1:] else "the user moved on"


def _following(before: ListedTurn, turn: TurnSummary) -> TurnSummary:
    """A host may add a message to one that got no answer, and may name its project only once."""
    left = before.parts[0][1].said
    was_added = before.facts.status != "completed" and len(turn.said) > len(left) and turn.said[: len(left)] == left
    said, project = turn.said[len(left) :] if was_added else turn.said, turn.project or before.facts.project
    return turn if (said, project) == (turn.said, turn.project) else replace(turn, said=said, project=project)


def _joined(first: TurnSummary, rest: TurnSummary) -> TurnSummary:
    return replace(
        first,
        ended=rest.ended,
        status=rest.status,
        models=distinct(first.models + rest.models),
        upstreams=distinct(first.upstreams + rest.upstreams),
        answered_by=rest.answered_by or first.answered_by,
        attempts=first.attempts + rest.attempts,
        faults=first.faults + rest.faults,
        rules=distinct(first.rules + rest.rules),
        mends=distinct(first.mends + rest.mends),
        mended=distinct(first.mended + rest.mended),
    )
