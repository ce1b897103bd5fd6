"""Prints a replay as a timeline."""

from collections.abc import Iterator

from rich.table import Table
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
        label, tone = badge(turn)
        status = (label, f"bold {STYLES[tone]}")
        out.print(Text.assemble(f"\nTurn {turn.number}  ", status, one_line(f"  {turn.host}  {turn.answered_by}")))
        meanings = (f"\n{term.word}: {term.meaning}" for term in verdict_terms(turn, policy))
        out.print(Text.assemble(inert(verdict(turn)), ("".join(meanings), "dim"), "\n"))
        table = Table.grid(padding=(0, 2))
        table.add_column(justify="right", style="dim", min_width=4, no_wrap=True)
        table.add_column(justify="right", style="dim", no_wrap=True)
        table.add_column(style="dim", no_wrap=True)
        table.add_column(overflow="fold")
        for number, line in _merged(steps, turn.first_step, end):
            if line.decision and line.decision.section in ROUTINE and not explain:
                continue
            text = Text(one_line(line.text, _TEXT_SHOWN), STYLES[line.tone])
            if steps[number].assumed:
                text.append("  (assumed)", STYLES["warn"])
            if line.decision:
                text.append(f"  {one_line(line.decision.source)}", "dim")
                text.append(
                    "".join(f"\n  {inert(reason)}" for reason in _reasons(line.decision, explain)), "default dim"
                )
            table.add_row(str(number), f"{(steps[number].at - steps[turn.first_step].at) / 1000:.2f}s", line.kind, text)
        out.print(table)


def _merged(steps: list[Step], start: int, end: int) -> Iterator[tuple[int, Line]]:
    """A run of tokens becomes one line."""
    first, text = start, list[str]()
    for number in range(start, end):
        for line in lines_of(steps[number]):
            if line.kind == "text":
                first = first if text else number
                text.append(line.text)
                continue
            if text:
                yield first, Line("text", "".join(text))
                text = []
            yield number, line
    if text:
        yield first, Line("text", "".join(text))


def _reasons(decision: Decision, explain: bool) -> Iterator[str]:
    if decision.why and (explain or decision.section == "recover"):
        yield decision.why
    for skipped in decision.skipped:
        if skipped.vetoed:
            yield f"vetoed {skipped.rule}: {skipped.reason}"
        elif explain:
            yield f"not {skipped.rule}: wants {one_line(skipped.clause or '', 70)}; {one_line(skipped.reason, 90)}"
