"""`reknit web`."""

import os
import sys
import webbrowser
from typing import Annotated

import typer

from reknit.proxy import server
from reknit.proxy.listening import address_of, listen
from reknit_ui.cli.common import DataDir
from reknit_ui.cli.reading.finding import Where, find_recordings
from reknit_ui.web.app import web_view


def web(
    path: Where = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 0,
    data_dir: DataDir = None,
) -> None:
    view, listener = web_view(find_recordings(path, data_dir)), listen("127.0.0.1", port)
    url = f"{address_of(listener)}/?token={view.token}"
    print(f"The web view is at {url}\nPress Ctrl+C to stop it.", flush=True)
    # Without a display, the "browser" would be a text one that takes over this terminal.
    has_display = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}
    if sys.stdout.isatty() and has_display:
        webbrowser.open(url)
    server.serve(view, [listener], drain=1)
