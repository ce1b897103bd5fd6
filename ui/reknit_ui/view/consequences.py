"""What an edit would change beyond the open recording, and the scenario that holds it in place."""

from collections.abc import Iterator
from pathlib import Path

from reknit.basics.plaintext import counted, one_line
from reknit.lab.baseline import DRAFT_FILE
from reknit.lab.diff import UNFINISHED, Diff, chains_under, compare
from reknit.lab.incident import pinning_scenario
from reknit.policy.compiled import Policy
from reknit_ui.view.rows import name_in
from reknit_ui.view.trace import Trace

SCENARIO_FILE = "what-if-test.yaml"
_EXAMPLES_SHOWN = 10


def survey(trace: Trace, edited: Policy, root: Path) -> Iterator[list[str]]:
    """The findings so far, after each file. Both sides start from the same policy, so only the edit shows."""
    found = Diff()
    yield _findings(found, root)
    for chain in chains_under(root):
        found.add(compare(trace.baseline.policy, edited, chain))
        yield _findings(found, root)


def pin(trace: Trace, edited: Policy, step: int, policy_file: str = DRAFT_FILE) -> tuple[str, str]:
    """The scenario for that step's turn, and a warning if it does not do its job. Raises RecordingError."""
    return pinning_scenario(trace.recording, trace.turn_index(step), trace.baseline.policy, edited, policy_file)


def _findings(found: Diff, root: Path) -> list[str]:
    tally = "; ".join(f"{number:,} {what}" for what, number in found.tally.items() if number)
    turns, files = counted(found.tally.total(), "turn"), counted(found.files, "recording")
    lines = [f"{turns} in {files}: {tally or 'nothing to compare'}."]
    if found.skipped:
        lines.append(f"{counted(len(found.skipped), 'file')} could not be read.")
    for group in (*found.those("changed"), *found.those("unknown"), *found.those("unfinished")):
        lines.append(f"{group.rule}: {counted(group.turns, 'turn')}" if group.rule else UNFINISHED)
        examples = group.examples[:_EXAMPLES_SHOWN]
        lines += (f"  {name_in(root, each.file)}, turn {each.turn}: {each.text}" for each in examples)
        if group.turns > _EXAMPLES_SHOWN:
            lines.append(f"  and {group.turns - _EXAMPLES_SHOWN:,} more")
    return [one_line(line, 400) for line in lines]
