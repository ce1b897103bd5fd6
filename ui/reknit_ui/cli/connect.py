"""`reknit connect`."""

import json
import shlex
import sys
from typing import Annotated

import typer

from reknit.plaintext import one_line
from reknit.proxy.config.options import split_address
from reknit_ui.cli.common import WRONG_USAGE, stop

PLACEHOLDER = "MODEL"

_NEEDS_ADDRESS = "--url needs an address such as http://127.0.0.1:8787"


def connect(
    host: Annotated[str, typer.Argument(help="The agent to set up: codex, claude, opencode or pi.")],
    url: Annotated[str, typer.Option(help="Where `reknit serve` listens.")] = "http://127.0.0.1:8787",
    model: Annotated[str | None, typer.Option(help="One of the upstream's models.")] = None,
    login: Annotated[bool, typer.Option("--login", help="Use the agent's subscription login, not a key.")] = False,
) -> None:
    """Print the settings that point an agent at `reknit serve`."""
    import tomli_w

    from reknit_ui.agents.pointing import Pointing
    from reknit_ui.agents.providers import scope_for
    from reknit_ui.agents.scope import Scope
    from reknit_ui.agents.table import agent_for, known_names

    agent = agent_for(host)
    if (recipe := agent.connect) is None:
        stop(f"there are settings for {', '.join(known_names())}, but none for `{one_line(host)}`", WRONG_USAGE)
    if (way := recipe.get("login" if login else "key")) is None:
        stop(f"there are no --login settings for {host}; try `reknit run -- {host}`", WRONG_USAGE)
    if model is not None and not (model.strip() and model.isprintable()):
        stop("--model needs the name of a model", WRONG_USAGE)
    given = Scope(env={}, flag={"model": model}, model=model or PLACEHOLDER, policy={"recovers": True})
    scope = scope_for(agent, given, "reknit")
    scope["base"] = recipe.get("base")
    scope["url"] = _root_of(url) + way.get("path", "" if scope.value(agent.adds_v1) else "/v1")
    pointing = Pointing()
    pointing.add([way, *agent.sets], scope)
    settings = {
        "toml": tomli_w.dumps(pointing.config).rstrip(),
        "json": json.dumps(pointing.config, indent=2),
        "exports": "\n".join(f"export {name}={shlex.quote(value)}" for name, value in pointing.env.items()),
    }[recipe["format"]]
    print(recipe["advice"], way["advice"], file=sys.stderr)  # so that standard output can go into a file or to `eval`
    if model is None and f'"{PLACEHOLDER}"' in settings:
        print(f"Replace {PLACEHOLDER} with one of the upstream's models, or pass --model.", file=sys.stderr)
    print(settings)


def _root_of(url: str) -> str:
    """Without `/v1`, which some hosts add themselves."""
    try:
        parts = split_address(url)
    except ValueError as flaw:
        stop(f"{_NEEDS_ADDRESS}: {flaw}", WRONG_USAGE)
    if parts.username is not None or set(url) & set("?#"):
        stop(f"{_NEEDS_ADDRESS}, with no login or query", WRONG_USAGE)
    return url.rstrip("/").removesuffix("/v1")
