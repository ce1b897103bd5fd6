"""Gathers the commands."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from reknit_ui.cli.authoring import diff, draft, policies, scenarios, verify
from reknit_ui.cli.common import plain_errors
from reknit_ui.cli.inspecting import debuggers, export, listing, replay, stats
from reknit_ui.cli.proxying import connect, run, serve, status
from reknit_ui.cli.trying import demo, mock


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        with plain_errors():
            return super().invoke(ctx)


app = typer.Typer(
    cls=_Commands,
    help="Recovery for broken model streams, written as a YAML policy. Start with `reknit demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # boxed help takes longer to import than all the rest
    pretty_exceptions_enable=False,  # they would print local variables, and with them keys
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command(context_settings={"allow_interspersed_args": False})(run.run)
app.command()(serve.serve)
app.command()(connect.connect)
app.command()(status.status)
app.command()(status.retry)
app.command()(status.give_up)
app.command()(mock.mock)
app.command("list")(listing.list_recordings)
app.command()(replay.replay)
app.command()(draft.draft)
app.command()(debuggers.tui)
app.command()(debuggers.web)
app.command()(export.export)
app.command()(policies.check)
app.command()(verify.verify)
app.command()(scenarios.test)
app.command()(diff.diff)
app.command()(stats.stats)
app.add_typer(policies.app, name="policy")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"reknit {version('reknit')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # what is printed may be saved, and Reknit's files are UTF-8
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    if sys.argv[1:] == ["status", "--line"]:
        # It runs at every prompt, and most of a start is Typer building the commands.
        given = os.environ.get("REKNIT_DATA_DIR")
        status.status(Path(given) if given else None, line=True)
    else:
        app()
