"""`reknit mock`."""

import asyncio
import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from reknit.basics.plaintext import counted, inert
from reknit.proxy.listening import address_of, listen
from reknit.standin.mock import open_mock
from reknit_ui.cli.common import DataDir, warn
from reknit_ui.cli.reading.finding import find_recording


def mock(
    file: Annotated[Path, typer.Argument(help="A scenario file, or any recording that `reknit replay` opens.")],
    scenario: Annotated[str | None, typer.Option(metavar="NAME", help="Which of the file's scenarios.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8788,
    data_dir: DataDir = None,
) -> None:
    """It keeps the timing and the faults."""
    file = find_recording(file, data_dir)
    opened = open_mock(file, scenario)
    listener = listen("127.0.0.1", port)
    total = len(opened.dialects)

    def announce(number: int) -> None:
        print(f"request {number}: attempt {min(number, total)} of {total}", file=sys.stderr)

    async def run() -> None:
        async with opened.stand_in(announce).serving(listener):
            await asyncio.Event().wait()

    print(("cursor+" if opened.is_cursor else "") + address_of(listener), flush=True)
    print(inert(f"Serving {counted(total, 'attempt')} from {file}; the last repeats. Ctrl-C stops."), file=sys.stderr)
    for warning in opened.warnings:
        warn(f"{file}: {warning}")
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(run())
