"""`reknit diff` and `reknit stats`, which read whole folders of recordings."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reknit.plaintext import counted, inert, one_line
from reknit_ui.cli.common import (
    FINDINGS,
    WRONG_USAGE,
    AsJson,
    Settings,
    chosen_policy,
    console,
    plain_errors,
    print_json,
    stop,
)

if TYPE_CHECKING:
    from reknit.lab.diff import Change, Group
    from reknit.lab.stats import Tally

Recordings = Annotated[Path, typer.Argument(help="A recording, or a folder of them.")]
_EXAMPLES_SHOWN = 5


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help="The policy in use: a profile or a file.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The policy to compare with it.")],
    path: Recordings,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Show the recorded turns on which two policies differ."""
    from reknit.lab.diff import Diff

    with plain_errors():
        found = Diff(chosen_policy(a, settings), chosen_policy(b, settings))
    files, skipped = _read_all(path, found.add)
    changed, unanswered = (
        sorted(each.values(), key=lambda group: -group.turns) for each in (found.changed, found.unanswered)
    )
    differing = [sum(group.turns for group in groups) for groups in (changed, unanswered)]
    unknown = differing[1] + found.beyond_both
    counts = {"files": files, "skipped": skipped, "turns": found.turns, "changed": differing[0], "unknown": unknown}
    if as_json:
        print_json(counts | {"by_rule": list(map(asdict, changed)), "unknown_by_rule": list(map(asdict, unanswered))})
    else:
        _print_groups("Changed", changed)
        _print_groups("Unknown: the policies part, and the recording cannot say what would have followed", unanswered)
        same = found.turns - differing[0] - unknown
        print(
            f"{counted(found.turns, 'turn')} in {counted(files, 'file')}: "
            f"{same} the same, {differing[0]} changed, {unknown} unknown"
        )
    raise typer.Exit(FINDINGS if any(differing) else 0)


def stats(
    path: Recordings,
    profile: Annotated[str, typer.Option(metavar="NAME|FILE", help="Whose deadlines to show.")] = "default",
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Count the faults and recoveries in recordings.

    Also sets the longest silences beside your deadlines.
    """
    from reknit.lab.stats import Stats
    from reknit.policy.units import show_duration

    with plain_errors():
        found = Stats(chosen_policy(profile, settings))
    files, skipped = _read_all(path, found.add)
    faults, silences = found.faults.most_common(), sorted(found.silences.items())
    rules, retries = sorted(found.by_rule.items(), key=lambda each: -each[1].retries), sorted(found.by_retry.items())
    if as_json:
        print_json(
            {
                "files": files,
                "skipped": skipped,
                "statuses": found.statuses,
                "faults": [
                    {"class": key[0], "model": key[1], "upstream": key[2], "count": count} for key, count in faults
                ],
                "rules": [{"rule": rule, **asdict(tally)} for rule, tally in rules],
                "retries": [{"retry": number, **asdict(tally)} for number, tally in retries],
                "silences": [
                    {"model": key[0], "upstream": key[1], "deadline": key[2], **asdict(each)} for key, each in silences
                ],
            }
        )
        return
    statuses = ", ".join(f"{count} {status}" for status, count in found.statuses.most_common())
    print(f"{counted(found.statuses.total(), 'turn')} in {counted(files, 'file')}: {statuses}")
    _print_table("Faults", ("class", "model", "upstream", "count"), ((*key, count) for key, count in faults))
    _print_table("Retries by rule", ("rule", "retries", "recovered"), (_tallied(*each) for each in rules))
    _print_table("Retries by place in a row", ("retry", "retries", "recovered"), (_tallied(*each) for each in retries))
    _print_table(
        "The longest silences in attempts that ended well",
        ("model", "upstream", "deadline", "longest", f"set in {found.current.name}"),
        ((*key, show_duration(each.longest_ms), show_duration(each.deadline_ms)) for key, each in silences),
    )


def _read_all(path: Path, read: Callable[[Path], list[str]]) -> tuple[int, int]:
    """How many files were read, and how many were reported and skipped."""
    from rich.console import Console
    from rich.progress import track

    from reknit.transcript.records import RecordingError
    from reknit.transcript.summary import recordings_under

    if not path.exists():
        stop(f"there is no file or folder {path}", WRONG_USAGE)
    total, skipped = sum(1 for _ in recordings_under(path)), 0
    bar = Console(stderr=True)
    for file in track(
        recordings_under(path), "Replaying", total, console=bar, transient=True, disable=not bar.is_terminal
    ):
        try:
            complaints = [f"{file}: {warning}" for warning in read(file)]
        except RecordingError as error:
            complaints, skipped = [f"skipped: {error}"], skipped + 1
        for complaint in complaints:
            print(inert(f"warning: {complaint}"), file=sys.stderr)
    if total == skipped:
        stop(f"{path} holds no recording that can be read", WRONG_USAGE)
    return total - skipped, skipped


def _print_groups(title: str, groups: list["Group"]) -> None:
    if groups:
        print(title)
    for group in groups:
        print(inert(f"  {group.rule}  {group.source}  {counted(group.turns, 'turn')}"))
        for change in group.examples[:_EXAMPLES_SHOWN]:
            print(one_line(f"    {change.file}, turn {change.turn}: {_described(change)}", 600))
        print(f"    and {group.turns - _EXAMPLES_SHOWN:,} more\n" if group.turns > _EXAMPLES_SHOWN else "")


def _described(change: "Change") -> str:
    from reknit.policy.units import show_duration

    a, b = change.a, change.b
    paths = dict.fromkeys(each.path for each in (*a.edits, *b.edits) if each not in a.edits or each not in b.edits)
    edits = [f"edits differ at {', '.join(paths)}"] if paths else []
    if change.reason:
        return "; ".join([f"{a.status} → {b.status}", change.reason, *edits])
    pairs = {
        "": (a.status, b.status),
        "attempts ": (a.attempts, b.attempts),
        "waiting ": (show_duration(a.waited_ms), show_duration(b.waited_ms)),
        "tools ": (", ".join(a.tools) or "none", ", ".join(b.tools) or "none"),
    }
    said = [f"{label}{before} → {after}" for label, (before, after) in pairs.items() if before != after]
    return "; ".join([*said, *edits]) or f"waiting {a.waited_ms}ms → {b.waited_ms}ms"


def _tallied(label: object, tally: "Tally") -> tuple[object, ...]:
    return label, tally.retries, f"{tally.recovered} ({tally.recovered / tally.retries:.0%})"


def _print_table(title: str, columns: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> None:
    from rich.table import Table

    table = Table(*columns, box=None, header_style="dim", padding=(0, 0, 0, 2))
    for row in rows:
        table.add_row(*(one_line(str(cell), 60) for cell in row))
    if table.row_count:
        console().print(f"\n{title}", style="bold")
        console().print(table)
