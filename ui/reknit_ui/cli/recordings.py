"""`reknit list` and `reknit replay`."""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from reknit.plaintext import counted, inert, one_line
from reknit_ui.cli.common import (
    AsJson,
    DataDir,
    Settings,
    chosen_policy,
    console,
    data_folder,
    plain_errors,
    print_json,
    stop,
)


def list_recordings(
    terms: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH] [FILTER]...",
            help="A folder, then terms such as status:failed class:eof host:codex attempts:>1 since:2h, or words. "
            "A leading - excludes; put -- before the first such term.",
        ),
    ] = None,
    data_dir: DataDir = None,
    limit: Annotated[int, typer.Option(min=0, help="The most rows to show; 0 shows all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List recordings, newest first."""
    from rich.table import Table
    from rich.text import Text

    from reknit.transcript.filters import parse_filter
    from reknit.transcript.index import Index
    from reknit_ui.view.rows import COLUMNS, row_of
    from reknit_ui.view.tones import STATUS_TONES, STYLES

    words, folder = list(terms or ()), data_folder(data_dir) / "transcripts"
    with plain_errors():
        if words and ":" not in words[0][2:] and ("/" in words[0] or Path(words[0]).exists()):
            folder = Path(words.pop(0))
            if not folder.exists():
                stop(f"there is no file or folder {folder}")
        matches = parse_filter(" ".join(words), int(time.time() * 1000))
        everything = Index(folder).summaries() if folder.exists() else []
    found = [summary for summary in everything if matches(summary)]
    shown = found[: limit or None]
    if as_json:
        print_json({"recordings": [vars(each) | {"status": each.status} for each in shown], "matching": len(found)})
    elif not everything:
        print(inert(f"No recordings in {folder}. `reknit serve` makes them, and `reknit demo` makes a few to look at."))
    elif not found:
        print(f"None of the {counted(len(everything), 'recording')} matches. Try fewer terms.")
    else:
        table = Table(*COLUMNS[:-1], "file", box=None, pad_edge=False, header_style="dim")
        table.columns[-1].overflow, table.columns[-1].no_wrap = "fold", False
        for summary in shown:
            when, status, *rest, _ = row_of(summary)
            name = Path(summary.path).relative_to(folder) if folder.is_dir() else folder.name
            table.add_row(when, Text(status, STYLES[STATUS_TONES[summary.status]]), *rest, one_line(str(name)))
        console().print(table)
        print(inert(f"\n{len(shown)} of {counted(len(everything), 'recording')} in {folder}"))
        for summary in shown:
            if summary.error:
                print(inert(f"warning: {summary.error}"), file=sys.stderr)


def replay(
    file: Annotated[Path, typer.Argument(help="A transcript, raw SSE, JSON events, HAR or VCR cassette.")],
    profile: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Use this policy, not the recorded one.")
    ] = None,
    settings: Settings = None,
    why: Annotated[
        bool, typer.Option("--why", help="Show every decision, and why earlier rules did not match.")
    ] = False,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Replay a recording, and show which rule decided what."""
    from reknit.jsonio import Json, as_object
    from reknit.transcript.opening import open_recording
    from reknit.transcript.player import Player, policy_of
    from reknit.transcript.records import Noted, Record
    from reknit.transcript.report import report
    from reknit_ui.cli.timeline import print_timeline

    notes: list[Json] = []

    def keeping_notes() -> Iterator[Record]:
        for record in recording.records():
            if isinstance(entry := record[1], Noted) and entry.fields["type"] in ("shadow", "observed"):
                notes.append(entry.fields)
            yield record

    with plain_errors():
        among_recordings = data_folder(data_dir) / "transcripts" / file
        recording = open_recording(among_recordings if not file.exists() and among_recordings.is_file() else file)
        policy = chosen_policy(profile, settings) if profile else policy_of(recording, settings or ())
        steps = Player(replace(recording, records=keeping_notes), policy).steps()
        if as_json:
            turns = [turn.as_json() for turn in report(steps)]
            described = {"name": policy.name, "version": policy.version, "digest": policy.digest}
            about = {"policy": described, "format": recording.kind, "warnings": recording.warnings}
            print_json({"turns": turns, **about, **({"notes": notes} if notes else {})})
        else:
            print_timeline(recording, policy, list(steps), explain=why)
            for note in notes:
                by = f"{note['type']} {as_object(note.get('policy')).get('name', '')}".strip()
                print("\n" + one_line(f"Turn {note.get('turn')}, {by}: {note.get('text')}", 1000))
    for warning in recording.warnings:
        print(inert(f"warning: {file}: {warning}"), file=sys.stderr)
