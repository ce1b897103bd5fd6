"""`reknit draft`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from reknit.basics.plaintext import inert
from reknit.lab.baseline import DRAFT_FILE
from reknit.lab.drafting import draft_rule
from reknit.policy.load import policy_from_text
from reknit_ui.cli.common import (
    WRONG_USAGE,
    AsJson,
    DataDir,
    print_json,
    refuse_to_overwrite,
    stop,
    warn,
    write_text,
)
from reknit_ui.cli.reading.finding import find_recording, replaying
from reknit_ui.view.consequences import pin
from reknit_ui.view.library import trace_of
from reknit_ui.view.trace import Trace


def draft(
    file: Annotated[Path, typer.Argument(metavar="RECORDING", help="A recording that holds a fault.")],
    turn: Annotated[
        int | None, typer.Option(min=1, help="Take the first fault of this turn, as the list numbers it.")
    ] = None,
    step: Annotated[int | None, typer.Option(min=0, help="Take the fault nearest to this step.")] = None,
    action: Annotated[str, typer.Option("--do", metavar="ACTION", help="What the rule does, or `repair`.")] = "",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the policy to this file.")] = None,
    scenario: Annotated[Path | None, typer.Option(help="Write the scenario that pins the rule to this file.")] = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    if scenario and (not output or scenario.absolute() == output.absolute()):
        stop("a scenario names its policy's file, so --scenario needs -o with another name", WRONG_USAGE)
    refuse_to_overwrite(output, scenario)
    with replaying(find_recording(file, data_dir)) as recording:
        trace = trace_of(recording)
    drafted = draft_rule(trace.recording, trace.baseline, trace.turns, _step(trace, turn, step), action)
    files, warning = {output: drafted.text} if output else {}, ""
    if scenario and output:
        named = os.path.relpath(output, scenario.parent)
        files[scenario], warning = pin(trace, policy_from_text(drafted.text, DRAFT_FILE), drafted.step, named)
    for target, text in files.items():
        write_text(target, text)
    if as_json:
        print_json(vars(drafted))
    else:
        print(inert(f"Wrote {' and '.join(map(str, files))}." if files else drafted.text.rstrip()))
    if warning:
        warn(warning)


def _step(trace: Trace, turn: int | None, step: int | None) -> int:
    if turn is not None and step is not None:
        stop("give --turn or --step, not both", WRONG_USAGE)
    if step is not None:
        if step >= len(trace.steps):
            stop(f"there is no step {step}; the recording ends at step {len(trace.steps) - 1}", WRONG_USAGE)
        return step
    if turn is not None:
        numbers = [each.number for each in trace.turns]
        if turn not in numbers:
            held = f"turns {numbers[0]} to {numbers[-1]}" if len(numbers) > 1 else f"only turn {numbers[0]}"
            stop(f"there is no turn {turn}; the recording holds {held}", WRONG_USAGE)
        return trace.opening_step_of(numbers.index(turn) + 1)
    if not any(each.faults for each in trace.turns):
        stop("the recording has no fault to draft a rule from")
    return trace.opening_step
