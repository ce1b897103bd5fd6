"""`reknit tui`."""

import sys
from typing import Annotated

import typer

from reknit.transcript.index import Index
from reknit_ui.cli.common import WRONG_USAGE, DataDir, stop
from reknit_ui.cli.reading.finding import Where, find_recordings
from reknit_ui.cli.reading.in_parallel import in_parallel
from reknit_ui.tui.app import Debugger
from reknit_ui.tui.opening import OPENS_AT_ONCE
from reknit_ui.view.library import Library


def tui(
    path: Where = None,
    step: Annotated[int | None, typer.Option(min=0, help="Open a recording at this step.")] = None,
    data_dir: DataDir = None,
) -> None:
    library = Library(find_recordings(path, data_dir))
    if library.is_one_file and library.size(library.root.name) <= OPENS_AT_ONCE:
        library.trace(library.root.name)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        stop("`reknit tui` needs a terminal; `reknit replay FILE` prints a timeline without one", WRONG_USAGE)
    if library.root.is_dir():
        Index(library.root).turns(in_parallel("Listing"))  # so that the list finds them in the cache
    debugger = Debugger(library, step)
    debugger.run()
    if debugger.edit.path:
        print(f"Your edit is in {debugger.edit.path}")
