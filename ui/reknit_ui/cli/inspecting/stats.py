"""`reknit stats`."""

import shlex
from typing import Annotated

import typer

from reknit.basics.plaintext import counted, inert
from reknit.lab.counting import count
from reknit.lab.ledger import Ledger
from reknit.lab.stats import gather
from reknit.transcript.index import Index
from reknit_ui.cli.common import (
    WRONG_USAGE,
    AsJson,
    DataDir,
    Settings,
    chosen_policy,
    print_json,
    stop,
)
from reknit_ui.cli.inspecting.stats_report import print_stats, stats_as_json
from reknit_ui.cli.reading.finding import (
    NONE_YET,
    Terms,
    check_read,
    is_plain_word,
    none_matches,
    path_and_filter,
    recordings_folder,
)
from reknit_ui.cli.reading.in_parallel import in_parallel
from reknit_ui.view.rows import name_in


def stats(
    terms: Terms = None,
    profile: Annotated[str, typer.Option(metavar="NAME|FILE", help="Whose deadlines to show.")] = "default",
    settings: Settings = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Also counts faults and recoveries, and sets the longest silences beside your deadlines."""
    path, words = path_and_filter(terms, data_dir, missing=WRONG_USAGE)
    root = path or recordings_folder(data_dir)
    current = chosen_policy(profile, settings)
    if not words and root.exists() and not root.is_dir():  # it may be a pipe, which can be read only once
        found, total, hints = gather(current, [count(current, (str(root),))]), 1, list[str]()
    else:
        ledger = Ledger(Index(root), current, in_parallel("Replaying"))
        matching = ledger.find(" ".join(words), ledger.index.turns(in_parallel("Listing")))
        if not (matching.turns or path) and words and is_plain_word(words[0]):
            stop(f"there is no file or folder {words[0]}, and no recording matches `{' '.join(words)}`", WRONG_USAGE)
        found, total, hints = ledger.stats(matching.turns), len(ledger.index.summaries), matching.hints
    if found.files or found.skipped or (path and not total):
        check_read(root, found.files, found.warnings, found.skipped)

    def command_for(file: str) -> str:
        flags = ["--data-dir", str(data_dir)] if data_dir else []
        return shlex.join(["reknit", "replay", *([file] if path else [name_in(root, file), *flags])])

    if as_json:
        print_json({"files": found.files, "skipped": len(found.skipped), **stats_as_json(found, command_for)})
    elif not found.files:
        print(inert(none_matches(counted(total, "recording"), hints) if total else NONE_YET.format(root)))
    else:
        print_stats(found, command_for)
