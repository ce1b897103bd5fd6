"""Options and habits that the commands share."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from reknit.basics.plaintext import inert

if TYPE_CHECKING:
    from rich.console import Console

    from reknit.policy.compiled import Policy

FINDINGS, WRONG_USAGE = 1, 2

Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as timeouts.read_idle=30s."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DataDir = Annotated[
    Path | None, typer.Option(envvar="REKNIT_DATA_DIR", help="For recordings and state. Default: your data folder.")
]


def data_folder(given: Path | None) -> Path:
    from platformdirs import user_data_path

    return given or user_data_path("reknit")


def console() -> "Console":
    """Markup is off, since much of what we print was written by someone else."""
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 132)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def warn(message: str) -> None:
    print(inert(f"warning: {message}"), file=sys.stderr)


def stop(message: str, code: int = FINDINGS) -> NoReturn:
    print(inert(message if message.startswith("error") else f"error: {message}"), file=sys.stderr)
    raise typer.Exit(code)


def refuse_to_overwrite(*targets: Path | None) -> None:
    for target in filter(None, targets):
        if os.path.lexists(target):
            stop(f"{target} already exists, and was left as it is", WRONG_USAGE)


def write_text(target: Path, text: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(text, encoding="utf-8")


def chosen_policy(source: str, settings: list[str] | None = None) -> "Policy":
    from reknit.policy.load import load_policy

    return load_policy(source, settings=settings or (), environment=os.environ)
