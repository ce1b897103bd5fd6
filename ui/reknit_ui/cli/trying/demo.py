"""`reknit demo`."""

import sys

import typer

from reknit_ui.cli.common import DataDir, data_folder
from reknit_ui.cli.inspecting.debuggers import web


def demo(data_dir: DataDir = None) -> None:
    """Break streams on purpose, with and without Reknit.

    Shows what a host gets each way. Needs no key or network.
    """
    import asyncio

    from reknit_ui.cli.trying.demo_turns import tour

    folder = data_folder(data_dir) / "transcripts"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    asyncio.run(tour(folder, is_default=data_dir is None))
    is_watched = sys.stdin.isatty() and sys.stdout.isatty()
    if is_watched and typer.confirm("\nOpen them in the web view now?", default=False):
        web(folder)
