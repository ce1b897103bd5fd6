"""What another policy would change in many recordings, and the scenario that holds an edit in place."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from reknit.basics.plaintext import counted, one_line
from reknit.lab.baseline import DRAFT_FILE
from reknit.lab.diff import Diff, Verdict, chains_under, compare
from reknit.lab.incident import pinning_scenario
from reknit.policy.compiled import Policy
from reknit_ui.view.rows import name_in
from reknit_ui.view.trace import Trace

SCENARIO_FILE = "what-if-test.yaml"
_EXAMPLES_SHOWN = 10
_TITLES: dict[Verdict, str] = {
    "changed": "Changed",
    "unknown": "Unknown: the policies part, and the recording cannot say what would have followed",
    "unfinished": "Unknown under both policies: they act alike, but the recording cannot say how the turn would end",
}


def survey(trace: Trace, edited: Policy, root: Path) -> Iterator[list[str]]:
    """The findings so far, after each file. Both sides start from the same policy, so only the edit shows."""
    found = Diff()
    yield [tally_of(found)]
    for chain in chains_under(root):
        found.add(compare(trace.baseline.policy, edited, chain))
        yield [tally_of(found), *findings(found, partial(name_in, root))]


def pin(trace: Trace, edited: Policy, step: int, policy_file: str = DRAFT_FILE) -> tuple[str, str]:
    """The scenario for that step's turn, and a warning if it does not do its job. Raises RecordingError."""
    return pinning_scenario(trace.recording, trace.turn_index(step), trace.baseline.policy, edited, policy_file)


def tally_of(found: Diff) -> str:
    tally = ", ".join(f"{number:,} {what}" for what, number in found.tally.items())
    unread = f"; {counted(len(found.skipped), 'file')} could not be read" if found.skipped else ""
    return f"{counted(found.tally.total(), 'turn')} in {counted(found.files, 'file')}: {tally}{unread}"


def findings(found: Diff, name_of: Callable[[str], str] = str) -> Iterator[str]:
    """The turns that are not the same, by verdict and then by rule."""
    for verdict, title in _TITLES.items():
        if groups := found.those(verdict):
            yield title
        for group in groups:
            if group.rule:
                yield one_line(f"  {group.rule}  {group.source}  {counted(group.turns, 'turn')}", 600)
            for each in group.examples[:_EXAMPLES_SHOWN]:
                yield one_line(f"    {name_of(each.file)}, turn {each.turn}: {each.text}", 600)
            if group.turns > _EXAMPLES_SHOWN:
                yield f"    and {group.turns - _EXAMPLES_SHOWN:,} more"
