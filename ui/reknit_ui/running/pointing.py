"""What makes a command use the gate: its variables, and a flag where its own settings would overrule those."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from reknit.proxy.config.options import LOOPBACK_NAMES
from reknit.proxy.config.outbound import spares
from reknit_ui.gate.known import KNOWN
from reknit_ui.gate.servers import Server
from reknit_ui.gate.state import ROUTES, Run
from reknit_ui.running.settings import split_off


def proxy_variables(run: Run, address: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Plain HTTP, and loopback, come to the gate only if a model server is there."""
    servers, ours = run.model_servers, address.replace("://", f"://{run.login}@")
    given = (environment.get("no_proxy") or environment.get("NO_PROXY") or "").replace(",", " ").split()
    spared = [
        entry
        for entry in dict.fromkeys([*given, *LOOPBACK_NAMES])
        if not any(spares(entry.lower(), each.host.replace("*", "x"), each.port) for each in servers)
    ]
    variables = {"HTTPS_PROXY": ours, "NO_PROXY": ",".join(spared)}
    has_office = any(name.lower() in ("http_proxy", "all_proxy") for name in environment)
    # The gate knows the entries that were taken out. An office's proxy would now get what they spared.
    if any(each.scheme == "http" for each in servers) or (has_office and not {*given, *LOOPBACK_NAMES} <= {*spared}):
        variables["HTTP_PROXY"] = ours
    return variables | {name.lower(): value for name, value in variables.items()}


def base_urls(run: Run, address: str, environment: Mapping[str, str]) -> dict[str, str]:
    """For a program that ignores HTTPS_PROXY. With none given, its address is not ours to guess."""
    prefix, pointed = f"{address}/{run.secret}", {}
    if run.has_routes:
        return {name: f"{prefix}/{ROUTES}{path}" for name, path in KNOWN.base_urls.items()}
    for name in KNOWN.base_urls:
        with contextlib.suppress(ValueError):
            server, url = Server.at(given := environment.get(name, "").strip()), urlsplit(given)
            if server.host not in KNOWN.never_pointed and not (url.username or url.query):
                pointed[name] = f"{prefix}/{server.scheme}/{server.name}{url.path}"
    return pointed


def with_settings(words: Sequence[str], flag: str, variables: Mapping[str, str], file: Path) -> list[str]:
    """The agent takes the flag once, so what the user gave it is kept. A file keeps the login out of `ps`."""
    rest, given = split_off(words, flag)
    try:
        settings = json.loads(given)
        variables = {**settings.get("env", {}), **variables}
    except (ValueError, AttributeError, TypeError):
        return [*words]  # it is for the agent to say what is wrong
    file.write_text(json.dumps(settings | {"env": variables}), encoding="utf-8")
    return [words[0], flag, str(file), *rest[1:]]
