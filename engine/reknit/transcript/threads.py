"""Puts the turns of many recordings together. A thread can span several files, and after a restart so can a turn."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath

from reknit.transcript.records import Recording
from reknit.transcript.report import TurnReport
from reknit.transcript.summary import Summary, TurnSummary, distinct


@dataclass(eq=False)
class ListedTurn:
    """A file that holds no turn is listed as one, with the file's status."""

    facts: TurnSummary  # of all its parts together
    parts: list[tuple[Summary, TurnSummary]]

    @property
    def opening(self) -> tuple[Summary, TurnSummary]:
        """The part with the first fault, or else the last."""
        return next((each for each in self.parts if each[1].faults), self.parts[-1])

    @property
    def recording(self) -> Summary:
        return self.opening[0]

    @cached_property
    def text(self) -> str:
        """What a search for words looks through."""
        facts, names = self.facts, (PurePath(recording.path).name for recording, _ in self.parts)
        fields = (facts.status, facts.host, facts.project, self.recording.profile)
        return folded(
            " ".join([*facts.said, *names, *fields, *facts.classes, *facts.rules, *facts.models, *facts.upstreams])
        )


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
    return sorted(turns, key=lambda turn: turn.facts.started)[::-1]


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
