"""`reknit run`."""

import os
import shutil
from pathlib import Path
from typing import Annotated

import typer

from reknit.basics.plaintext import one_line
from reknit_ui.cli.common import WRONG_USAGE, stop
from reknit_ui.cli.proxying.flags import ProxyFlags, with_proxy_flags

_CANNOT_RUN, _NOT_FOUND = 126, 127  # as a shell has them


@with_proxy_flags
def run(
    flags: ProxyFlags,
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="codex, claude, gemini, opencode, pi, or any other.")
    ],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 0,
    intercept: Annotated[
        list[str] | None, typer.Option(metavar="HOST", help="Also open and protect model calls to this host.")
    ] = None,
) -> None:
    """Its model calls go where it sends them, unless --upstream or --config says otherwise."""
    if os.name != "posix":
        stop("`run` needs Linux or macOS; use `reknit serve` and `reknit connect`", WRONG_USAGE)
    from reknit_ui.running.command import exit_like
    from reknit_ui.running.supervisor import supervise

    program = one_line(command[0])
    if not shutil.which(command[0]):
        if "/" in command[0] and Path(command[0]).exists():
            stop(f"`{program}` is not a program that can be run", _CANNOT_RUN)
        stop(f"there is no command `{program}`" + ("" if "/" in program else " on the PATH"), _NOT_FOUND)
    if flags.token_env:
        stop("`run` serves only its own command, on loopback, so it takes no --token-env", WRONG_USAGE)
    code = supervise(command, flags, port, intercept or ())
    exit_like(code)
