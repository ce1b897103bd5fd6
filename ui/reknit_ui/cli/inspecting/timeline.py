"""Prints a replay as a timeline."""

from collections.abc import Iterator
from itertools import groupby

from rich.text import Text

from reknit.basics.jsonio import as_object
from reknit.basics.plaintext import inert, one_line
from reknit.core.interface.notes import Decision
from reknit.policy.compiled import Policy
from reknit.transcript.index import look_for_endings
from reknit.transcript.player import Step
from reknit.transcript.records import Recording
from reknit.transcript.report import report
from reknit_ui.cli.common import console
from reknit_ui.view.lines import ROUTINE, Line, lines_of
from reknit_ui.view.tables import grid_of, status_text, terms_text
from reknit_ui.view.tones import STYLES
from reknit_ui.view.verdict import badge, verdict, verdict_terms

_TEXT_SHOWN = 600


def print_timeline(recording: Recording, policy: Policy, steps: list[Step], *, explain: bool) -> None:
    out, turns = console(), report(steps)
    is_recorded = as_object(recording.policy).get("digest") == policy.digest
    if is_recorded:
        look_for_endings(recording, turns)
    origin = (
        "as recorded" if is_recorded else "not the recorded one" if recording.policy else f"imported {recording.kind}"
    )
    out.print(Text.assemble((one_line(recording.name, 400), "bold"), f"  policy {policy.name} ({origin})"))
    if not turns:
        out.print("It holds no request.")
    ends = [turn.first_step for turn in turns[1:]] + [len(steps)]
    for turn, end in zip(turns, ends, strict=False):
        about = one_line(f"  {turn.host}  {turn.answered_by}")
        out.print(Text.assemble(f"\nTurn {turn.number}  ", status_text(*badge(turn)), about))
        out.print(*filter(None, [inert(verdict(turn)), terms_text(verdict_terms(turn, policy))]), "", sep="\n")
        rows = (
            _row(number, steps[number], turn.started, line, explain)
            for number, line in _merged(steps, turn.first_step, end)
            if explain or not (line.decision and line.decision.section in ROUTINE)
        )
        out.print(grid_of(rows, gap=2))


def _row(number: int, step: Step, began: int, line: Line, explain: bool) -> list[Text]:
    text = Text(one_line(line.text, _TEXT_SHOWN), STYLES[line.tone])
    if step.assumed:
        text.append("  (assumed)", STYLES["warn"])
    if line.decision:
        text.append(f"  {one_line(line.decision.source)}", "dim")
        text.append("".join(f"\n  {inert(reason)}" for reason in _reasons(line.decision, explain)), "default dim")
    figures = (Text(each, "dim", justify="right") for each in (f"{number:4}", f"{(step.at - began) / 1000:.2f}s"))
    return [*figures, Text(line.kind, "dim"), text]


def _merged(steps: list[Step], start: int, end: int) -> Iterator[tuple[int, Line]]:
    """A run of tokens becomes one line."""
    numbered = ((number, line) for number in range(start, end) for line in lines_of(steps[number]))
    for is_text, group in groupby(numbered, lambda each: each[1].kind == "text"):
        run = list(group)
        yield from [(run[0][0], Line("text", "".join(line.text for _, line in run)))] if is_text else run


def _reasons(decision: Decision, explain: bool) -> Iterator[str]:
    if decision.why and (explain or decision.section == "recover"):
        yield decision.why
    for skipped in decision.skipped:
        if skipped.vetoed:
            yield f"vetoed {skipped.rule}: {skipped.reason}"
        elif explain:
            yield f"not {skipped.rule}: wants {one_line(skipped.clause or '', 70)}; {one_line(skipped.reason, 90)}"
