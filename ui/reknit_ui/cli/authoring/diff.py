"""`reknit diff`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from reknit.lab.diff import Diff, chains_under, compare
from reknit_ui.cli.common import (
    FINDINGS,
    WRONG_USAGE,
    AsJson,
    DataDir,
    Settings,
    chosen_policy,
    print_json,
    stop,
)
from reknit_ui.cli.reading.finding import NONE_YET, check_read, find_recordings
from reknit_ui.cli.reading.in_parallel import in_parallel
from reknit_ui.view.consequences import findings, tally_of


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help="The policy in use: a profile or a file.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The policy to compare with it.")],
    path: Annotated[Path | None, typer.Argument(help="A recording or a folder. Default: your recordings.")] = None,
    settings: Settings = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    comparing = partial(compare, chosen_policy(a, settings), chosen_policy(b, settings))
    path = find_recordings(path, data_dir, missing=WRONG_USAGE)
    if not path.exists() and not path.is_symlink():
        stop(NONE_YET.format(path), WRONG_USAGE)
    found = Diff()
    for comparison in in_parallel("Replaying")(comparing, chains_under(path, in_parallel("Listing"))):
        found.add(comparison)
    check_read(path, found.files, found.warnings, found.skipped)
    tally = found.tally
    if as_json:
        counts = {"files": found.files, "skipped": len(found.skipped), "turns": tally.total()}
        unfinished = (each for group in found.those("unfinished") for each in group.examples)
        listed = {
            "by_rule": [asdict(group) for group in found.those("changed")],
            "unknown_by_rule": [asdict(group) for group in found.those("unknown")],
            "unknown_under_both": [
                {"file": each.file, "turn": each.turn, "reason": each.reason} for each in unfinished
            ],
        }
        print_json(counts | {"changed": tally["changed"], "unknown": tally["unknown"]} | listed)
    else:
        print(*findings(found), tally_of(found), sep="\n")
    raise typer.Exit(FINDINGS if found.those("changed") or found.those("unknown") else 0)
