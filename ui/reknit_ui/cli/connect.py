"""`reknit connect`."""

import json
import shlex
import sys
from enum import StrEnum
from typing import Annotated
from urllib.parse import urlsplit

import typer

from reknit_ui.cli.common import WRONG_USAGE, stop

PLACEHOLDER = "MODEL"


class Host(StrEnum):
    codex = "codex"
    opencode = "opencode"
    claude = "claude"


def connect(
    host: Annotated[Host, typer.Argument(help="The agent to set up.")],
    url: Annotated[str, typer.Option(help="Where `reknit serve` listens.")] = "http://127.0.0.1:8787",
    model: Annotated[str | None, typer.Option(help="One of the upstream's models.")] = None,
) -> None:
    """Print the settings that point an agent at the proxy."""
    root = _root_of(url)
    if model is not None and not (model.strip() and model.isprintable()):
        stop("--model needs the name of a model", WRONG_USAGE)
    settings, advice = {Host.codex: _codex, Host.opencode: _opencode, Host.claude: _claude}[host](root, model)
    if model is None and host is not Host.claude:
        advice += f"\nReplace {PLACEHOLDER} with one of the upstream's models, or pass --model."
    print(advice, file=sys.stderr)  # so that standard output can go straight into a file or to `eval`
    print(settings)


def _root_of(url: str) -> str:
    """Without `/v1`, which some hosts add themselves."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and parts.username is None
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or set(url) & set(" ?#"):
        stop("--url needs an address such as http://127.0.0.1:8787, with no login or query", WRONG_USAGE)
    return url.rstrip("/").removesuffix("/v1")


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # TOML has no surrogate escapes


def _codex(root: str, model: str | None) -> tuple[str, str]:
    lines = [
        f"model = {_toml(model or PLACEHOLDER)}",
        'model_provider = "reknit"',
        "",
        "[model_providers.reknit]",
        'name = "reknit"',
        f"base_url = {_toml(f'{root}/v1')}",
        'env_key = "OPENAI_API_KEY"',
        'wire_api = "responses"',
    ]
    return "\n".join(
        lines
    ), "Put this in ~/.codex/config.toml, the first two lines above any table. Set OPENAI_API_KEY."


def _opencode(root: str, model: str | None) -> tuple[str, str]:
    name = model or PLACEHOLDER
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{root}/v1", "apiKey": "{env:OPENAI_API_KEY}"},
        "models": {name: {"limit": {"context": 100_000, "output": 8000}}},
    }
    return (
        json.dumps({"model": f"reknit/{name}", "provider": {"reknit": provider}}, indent=2),
        "Merge this into ~/.config/opencode/opencode.json, with your model's own `limit`. Set OPENAI_API_KEY.",
    )


def _claude(root: str, model: str | None) -> tuple[str, str]:
    variables = {"ANTHROPIC_BASE_URL": root, "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1", "ANTHROPIC_MODEL": model}
    return (
        "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items() if value),
        "Run this in the shell that starts Claude Code. Set ANTHROPIC_API_KEY.",
    )
