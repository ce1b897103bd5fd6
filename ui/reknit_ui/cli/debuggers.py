"""`reknit tui`, `reknit web` and `reknit export`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from reknit.plaintext import inert
from reknit_ui.cli.common import WRONG_USAGE, DataDir, plain_errors, stop
from reknit_ui.cli.finding import find_recording, find_recordings, recordings_folder

Where = Annotated[
    Path | None, typer.Argument(help="A recording or a folder. Default: your recordings, or else the examples.")
]


def tui(
    path: Where = None,
    step: Annotated[int | None, typer.Option(min=0, help="Open a recording at this step.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Step through recordings in the terminal."""
    from reknit_ui.tui.app import Debugger
    from reknit_ui.view.library import Library

    library = Library(_root(path, data_dir))
    with plain_errors():
        if library.is_one_file:
            library.trace(library.root.name)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        stop("`reknit tui` needs a terminal; `reknit replay FILE` prints a timeline without one", WRONG_USAGE)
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

    with plain_errors():
        view, listener = web_view(_root(path, data_dir)), listen("127.0.0.1", port)
    url = f"{address_of(listener)}/?token={view.token}"
    print(f"The web view is at {url}\nPress Ctrl+C to stop it.", flush=True)
    # Without a display, the "browser" would be a text one that takes over this terminal.
    has_display = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}
    if sys.stdout.isatty() and has_display:
        webbrowser.open(url)
    server.serve(view, [listener], drain=1)


def export(
    file: Annotated[Path, typer.Argument(help="The recording.")],
    html: Annotated[bool, typer.Option("--html", help="Write the web view as one self-contained page.")] = False,
    scrub: Annotated[bool, typer.Option("--scrub", help="Replace prompts, output and tool data.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write; - for standard output.")
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Make a recording fit to attach to a bug report."""
    from reknit.transcript.opening import open_bytes, open_recording
    from reknit.transcript.scrub import scrubbed
    from reknit_ui.view.library import trace_of
    from reknit_ui.web.export import as_page

    if not html and not scrub:
        stop("say what to make: --html, --scrub or both", WRONG_USAGE)
    file = find_recording(file, data_dir)
    target = output or Path(f"{file.stem}{'.scrubbed' if scrub else ''}{'.html' if html else '.jsonl'}")
    with plain_errors():
        recording, data = open_recording(file), b""
        if scrub:
            data = scrubbed(recording)
            recording = open_bytes(file.name, data)
        if html:
            data = as_page(trace_of(recording)).encode()
        if str(target) == "-":
            sys.stdout.buffer.write(data)
            return
        if target.exists() and target.samefile(file):
            stop(f"{target} is the recording itself; choose another --output", WRONG_USAGE)
        target.touch(mode=0o600)
        target.write_bytes(data)
    kept = (
        "Model and tool names, ids and error messages remain"
        if scrub
        else "It holds prompts and output; --scrub replaces them"
    )
    print(inert(f"Wrote {target}\n{kept}."))


def _root(path: Path | None, data_dir: Path | None) -> Path:
    from reknit_ui.view.library import default_path

    return find_recordings(path, data_dir) if path else default_path(recordings_folder(data_dir))
