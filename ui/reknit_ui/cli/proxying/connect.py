"""`reknit connect`."""

import json
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import tomli_w
import typer
from ruamel.yaml import YAML

from reknit.basics.plaintext import one_line
from reknit.proxy.config.options import split_address
from reknit_ui.cli.common import WRONG_USAGE, stop

PLACEHOLDER = "MODEL"

_BLANK = re.compile(r"\{(url|model)\}")
_FOR_SHELL = "Run this in the shell that starts the agent."
_NEEDS_ADDRESS = "--url needs an address such as http://127.0.0.1:8787"


def connect(
    host: Annotated[str, typer.Argument(help="The agent to set up: codex, claude, gemini, opencode or pi.")],
    url: Annotated[str, typer.Option(help="Where `reknit serve` listens.")] = "http://127.0.0.1:8787",
    model: Annotated[str | None, typer.Option(help="One of the upstream's models.")] = None,
    login: Annotated[bool, typer.Option("--login", help="Use the agent's subscription login, not a key.")] = False,
    stored_key: Annotated[bool, typer.Option("--stored-key", help="Use the API key of `codex login`.")] = False,
    shell: Annotated[bool, typer.Option("--shell", help="Print `export` lines, not a file's settings.")] = False,
) -> None:
    agents = YAML(typ="safe").load(Path(__file__).with_suffix(".yaml"))
    if (agent := agents.get(Path(host).name)) is None:
        stop(f"there are settings for {', '.join(sorted(agents))}, but none for `{one_line(host)}`", WRONG_USAGE)
    if login and stored_key:
        stop("give --login or --stored-key, not both", WRONG_USAGE)
    wanted = "login" if login else "stored-key" if stored_key else "key"
    way = agent["ways"].get(wanted)
    if way is None or (shell and "env" not in way["settings"]):
        lacking, name = "shell" if way else wanted, one_line(host)
        stop(f"there are no --{lacking} settings for {name}; try `reknit run -- {name}`", WRONG_USAGE)
    if model is not None and not (model.strip() and model.isprintable()):
        stop("--model needs the name of a model", WRONG_USAGE)
    lacks_model = model is None and not way.get("has_model")
    settings = _filled(way["settings"], {"url": _root_of(url), "model": PLACEHOLDER if lacks_model else model})
    # The advice goes to standard error, so that standard output can go into a file or to `eval`.
    print(_FOR_SHELL if shell else agent["advice"], way["advice"], file=sys.stderr)
    if lacks_model:
        print(f"Replace {PLACEHOLDER} with one of the upstream's models, or pass --model.", file=sys.stderr)
    if shell or agent["format"] == "env":
        print("\n".join(f"export {name}={shlex.quote(value)}" for name, value in settings["env"].items()))
    else:
        print(tomli_w.dumps(settings).rstrip() if agent["format"] == "toml" else json.dumps(settings, indent=2))


def _filled(template: Any, values: Mapping[str, str | None]) -> Any:
    """A setting whose value is None is left out."""
    if isinstance(template, dict):
        members = ((_filled(key, values), _filled(member, values)) for key, member in template.items())
        return {key: member for key, member in members if member is not None}
    if isinstance(template, list):
        return [_filled(member, values) for member in template]
    if isinstance(template, str):
        return _BLANK.sub(lambda blank: values[blank[1]] or "", template) or None
    return template


def _root_of(url: str) -> str:
    """Without `/v1`, which some hosts add themselves."""
    try:
        parts = split_address(url)
    except ValueError as flaw:
        stop(f"{_NEEDS_ADDRESS}: {flaw}", WRONG_USAGE)
    if parts.username is not None or set(url) & set("?#"):
        stop(f"{_NEEDS_ADDRESS}, with no login or query", WRONG_USAGE)
    return url.rstrip("/").removesuffix("/v1")
