"""`reknit list`."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reknit.plaintext import counted, inert, one_line
from reknit_ui.cli.common import AsJson, DataDir, console, plain_errors, print_json
from reknit_ui.cli.finding import NONE_MATCHES, NONE_YET, Terms, path_and_filter, recordings_folder

if TYPE_CHECKING:
    from reknit.transcript.summary import Summary

_SPARE_COLUMNS = ("attempts", "host", "model", "class")  # in the order in which a narrow terminal loses them


def list_recordings(
    terms: Terms = None,
    data_dir: DataDir = None,
    limit: Annotated[int, typer.Option(min=0, help="The most rows to show; 0 shows all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List recordings, newest first."""
    from reknit.transcript.filters import parse_filter
    from reknit.transcript.index import Index

    path, words = path_and_filter(terms, data_dir)
    folder = path or recordings_folder(data_dir)
    with plain_errors():
        matches = parse_filter(" ".join(words), int(time.time() * 1000))
        everything = Index(folder).summaries() if folder.exists() else []
    found = [summary for summary in everything if matches(summary)]
    shown = found[: limit or None]
    if as_json:
        print_json({"recordings": [vars(each) | {"status": each.status} for each in shown], "matching": len(found)})
    elif not everything:
        print(inert(NONE_YET.format(folder)))
    elif not found:
        print(NONE_MATCHES.format(counted(len(everything), "recording")))
    else:
        _print_rows(shown, folder)
        print(inert(f"\n{len(shown)} of {counted(len(everything), 'recording')} in {folder}"))
        for summary in shown:
            if summary.error:
                print(inert(f"warning: {summary.error}"), file=sys.stderr)


def _print_rows(summaries: list["Summary"], folder: Path) -> None:
    """A name is there to be copied, so it is never cut or folded."""
    from rich.text import Text

    from reknit_ui.view.rows import COLUMNS, row_of
    from reknit_ui.view.tones import STATUS_TONES, STYLES

    rows, out = [{name: Text(name, "dim") for name in (*COLUMNS[:-1], "file")}], console()
    for summary in summaries:
        name = Path(summary.path).relative_to(folder) if folder.is_dir() else folder.name
        rows.append(dict(zip(rows[0], map(Text, (*row_of(summary)[:-1], one_line(str(name), 4096))), strict=True)))
        rows[-1]["status"].stylize(STYLES[STATUS_TONES[summary.status]])
    widths = {name: max(row[name].cell_len for row in rows) + 2 for name in rows[0]}
    for spare in _SPARE_COLUMNS:
        if out.is_terminal and sum(widths.values()) - 2 > out.width:
            del widths[spare]
    del widths["file"]
    for row in rows:
        cells = (row[name] + " " * (width - row[name].cell_len) for name, width in widths.items())
        out.print(Text.assemble(*cells, row["file"]), soft_wrap=True)
