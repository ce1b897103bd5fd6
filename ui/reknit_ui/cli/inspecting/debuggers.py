"""`reknit tui` and `reknit web`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from reknit_ui.cli.common import WRONG_USAGE, DataDir, stop
from reknit_ui.cli.reading.finding import find_recordings, recordings_folder

Where = Annotated[
    Path | None, typer.Argument(help="A recording or a folder. Default: your recordings, or else the examples.")
]


def tui(
    path: Where = None,
    step: Annotated[int | None, typer.Option(min=0, help="Open a recording at this step.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Step through recordings in the terminal."""
    from reknit.transcript.index import Index
    from reknit_ui.cli.reading.in_parallel import in_parallel
    from reknit_ui.tui.app import Debugger
    from reknit_ui.tui.opening import OPENS_AT_ONCE
    from reknit_ui.view.library import Library

    library = Library(_root(path, data_dir))
    if library.is_one_file and library.size(library.root.name) <= OPENS_AT_ONCE:
        library.trace(library.root.name)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        stop("`reknit tui` needs a terminal; `reknit replay FILE` prints a timeline without one", WRONG_USAGE)
    if library.root.is_dir():
        Index(library.root).turns(in_parallel("Listing"))  # so that the list finds them in the cache
    Debugger(library, step).run()


def web(
    path: Where = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 0,
    data_dir: DataDir = None,
) -> None:
    """Step through recordings in the browser."""
    import webbrowser

    from reknit.proxy import server
    from reknit.proxy.listening import address_of, listen
    from reknit_ui.web.app import web_view

    view, listener = web_view(_root(path, data_dir)), listen("127.0.0.1", port)
    url = f"{address_of(listener)}/?token={view.token}"
    print(f"The web view is at {url}\nPress Ctrl+C to stop it.", flush=True)
    # Without a display, the "browser" would be a text one that takes over this terminal.
    has_display = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}
    if sys.stdout.isatty() and has_display:
        webbrowser.open(url)
    server.serve(view, [listener], drain=1)


def _root(path: Path | None, data_dir: Path | None) -> Path:
    return find_recordings(path, data_dir) if path else recordings_folder(data_dir)
