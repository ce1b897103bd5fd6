"""`reknit list`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.cells import cell_len
from rich.text import Text

from reknit.basics.plaintext import counted, inert, one_line
from reknit.lab.ledger import Ledger
from reknit.transcript.filters import Found
from reknit.transcript.index import Index
from reknit.transcript.threads import ListedTurn
from reknit_ui.cli.common import AsJson, DataDir, console, print_json, warn
from reknit_ui.cli.reading.finding import NONE_YET, Terms, none_matches, path_and_filter, recordings_folder
from reknit_ui.cli.reading.in_parallel import in_parallel
from reknit_ui.view.columns import fitted, styled
from reknit_ui.view.rows import name_in, rows_of


def list_recordings(
    terms: Terms = None,
    data_dir: DataDir = None,
    limit: Annotated[int, typer.Option(min=0, help="The most rows to show; 0 shows all.")] = 50,
    as_json: AsJson = False,
) -> None:
    path, words = path_and_filter(terms, data_dir)
    folder = path or recordings_folder(data_dir)
    index = Index(folder)
    everything, ledger = index.turns(in_parallel("Listing")), Ledger(index, mapper=in_parallel("Replaying"))
    found = ledger.find(" ".join(words), everything)
    recordings = counted(len(_paths(everything)), "recording")
    if as_json:
        print_json(_as_json(everything, found, limit))
    elif not everything:
        print(inert(NONE_YET.format(folder)))
    elif not found.turns:
        print(none_matches(recordings, found.hints))
    else:
        shown = found.turns[: limit or None]
        _print_rows(shown, folder, found.words)
        turns = f"{len(shown):,} of {counted(found.total, 'turn')}"
        print(inert(f"\n{turns}, from {len(_paths(shown)):,} of {recordings} in {folder}"), *found.hints, sep="\n")
        for turn in shown:
            if turn.recording.error:
                warn(turn.recording.error)


def _paths(turns: list[ListedTurn]) -> set[str]:
    return {recording.path for turn in turns for recording, _ in turn.parts}


def _as_json(everything: list[ListedTurn], found: Found, limit: int) -> dict[str, Any]:
    """The recordings that hold a matching turn, each with all of its turns."""
    matching = {recording.path: recording for turn in found.turns for recording, _ in turn.parts}
    whole = {(recording.path, part.position): turn for turn in everything for recording, part in turn.parts}
    matches, shown = set(found.turns), []
    for recording in sorted(matching.values(), key=lambda each: (-each.started, each.path))[: limit or None]:
        parts = ((part, whole[recording.path, part.position]) for part in recording.turns)
        turns = [
            part.as_json() | {"prompt": turn.facts.prompt, "thread": turn.thread, "matches": turn in matches}
            for part, turn in parts
        ]
        shown.append(recording.as_json() | {"turns": turns})
    return {"recordings": shown, "matching": len(matching), "matching_turns": len(matches), "hints": found.hints}


def _print_rows(turns: list[ListedTurn], folder: Path, words: list[str]) -> None:
    """A name is there to be copied, so it is never cut or folded."""
    rows, out = rows_of(turns, lambda file: (one_line(name_in(folder, file), 4096), ""), words), console()
    room = out.width - max(cell_len(row.name) for row in rows) - 2
    widths = fitted(rows, room, is_piped=not out.is_terminal)
    heading = [Text(name.ljust(width), "dim") for name, width in widths.items()]
    out.print(Text("  ").join([*heading, Text("file", "dim")]), soft_wrap=True)
    for row in rows:
        out.print(Text("  ").join([*styled(row.cells, row.tone, widths), Text(row.name)]), soft_wrap=True)
