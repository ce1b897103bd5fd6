"""Gathers the commands. Only the one that is run is imported, so that none waits for what the others need."""

import inspect
import io
import os
import pkgutil
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from reknit.basics.errors import InputError, UsageError
from reknit_ui.cli.common import FINDINGS, WRONG_USAGE, stop

# Where each is, and what it is for. Its own help goes on with its docstring.
_COMMANDS = {
    "demo": ("trying.demo:demo", "Break streams on purpose, with and without Reknit."),
    "run": ("proxying.run:run", "Run an agent with a proxy of its own in front of it."),
    "serve": ("proxying.serve:serve", "Run the proxy."),
    "connect": ("proxying.connect:connect", "Print the settings that point an agent at `reknit serve`."),
    "status": ("proxying.status:status", "Show what each turn in flight is doing now."),
    "retry": ("proxying.status:retry", "End a turn's wait or silence, and try again now."),
    "give-up": ("proxying.status:give_up", "End a turn, and tell its agent to stop."),
    "mock": ("trying.mock:mock", "Serve a scenario or recording as an upstream."),
    "list": ("inspecting.listing:list_recordings", "List turns by thread, newest first."),
    "replay": ("inspecting.replay:replay", "Replay a recording, and show which rule decided what."),
    "draft": ("authoring.draft:draft", "Draft a rule for a recorded fault, in a short policy."),
    "tui": ("inspecting.tui:tui", "Step through recordings in the terminal."),
    "web": ("inspecting.web:web", "Step through recordings in the browser."),
    "export": ("inspecting.export:export", "Make a recording fit to attach to a bug report."),
    "check": ("authoring.check:check", "Report every problem in a policy or a routes file."),
    "verify": ("authoring.verify:verify", "Find what a valid policy can still get wrong."),
    "test": ("authoring.scenarios:test", "Run scenarios on a virtual clock."),
    "diff": ("authoring.diff:diff", "Show the recorded turns on which two policies differ."),
    "stats": ("inspecting.stats:stats", "Show the turns saved and lost, and what retries cost."),
    "policy": ("authoring.policies:app", "List, show and start policies."),
}


def load_command(name: str) -> Any:
    place, purpose = _COMMANDS[name]
    alone = found = pkgutil.resolve_name(f"reknit_ui.cli.{place}")
    if not isinstance(found, typer.Typer):
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        alone.command(name, context_settings={"allow_interspersed_args": name != "run"})(found)
    command = typer.main.get_command(alone)
    command.help = inspect.cleandoc(f"{purpose}\n\n{command.help or ''}")
    return command


class _Commands(TyperGroup):
    """It holds only names and purposes, which is enough for the help and for suggesting a name."""

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        self.commands = {name: TyperCommand(name, help=purpose) for name, (_, purpose) in _COMMANDS.items()}

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, name and load_command(name), rest

    def invoke(self, ctx: Any) -> Any:
        """Bad input gets its message, and no traceback."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except OSError as error:
            stop(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except InputError as error:
            stop(str(error), WRONG_USAGE if isinstance(error, UsageError) else FINDINGS)


app = typer.Typer(
    cls=_Commands,
    help="Recovery for broken model streams, written as a YAML policy. Start with `reknit demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # boxed help takes longer to import than all the rest
    pretty_exceptions_enable=False,  # they would print local variables, and with them keys
    context_settings={"help_option_names": ["-h", "--help"]},
)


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
        # It runs at every prompt, and most of a start is Typer building the command.
        from reknit_ui.cli.proxying.status import status

        given = os.environ.get("REKNIT_DATA_DIR")
        status(Path(given) if given else None, line=True)
    else:
        app()
