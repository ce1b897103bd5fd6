"""`reknit serve`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from reknit_ui.cli.common import WRONG_USAGE, DataDir, Settings, data_folder, plain_errors, stop

_SHORTEST_TOKEN = 16


class Record(StrEnum):
    all = "all"
    faults = "faults"
    off = "off"


def serve(
    upstream: Annotated[
        str | None, typer.Option(help="openai, anthropic, chatgpt, cursor, a base URL, or cursor+URL.")
    ] = None,
    exact_url: Annotated[
        bool, typer.Option("--exact-url", help="Use the base URL as given: add no /v1, and keep its query.")
    ] = False,
    routes_file: Annotated[
        Path | None, typer.Option("--config", help="A file of upstreams and routes, in place of --upstream.")
    ] = None,
    profile: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="The policy to use. Edits are reloaded.")
    ] = "default",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8787,
    data_dir: DataDir = None,
    settings: Settings = None,
    load: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A further policy that x-reknit-profile may name.")
    ] = None,
    shadow: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Also evaluate this policy, and note where it differs.")
    ] = None,
    observe: Annotated[
        bool, typer.Option("--observe", help="Relay an SSE upstream untouched; only record and evaluate.")
    ] = False,
    key_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="Send this variable's key upstream, not the host's.")
    ] = None,
    record: Annotated[Record, typer.Option(help="Which turns to record.")] = Record.all,
    keep_size: Annotated[str, typer.Option(metavar="SIZE", help="Prune recordings beyond this total.")] = "1GB",
    keep_for: Annotated[str, typer.Option(metavar="DURATION", help="Prune recordings older than this.")] = "14d",
    max_request: Annotated[str, typer.Option(metavar="SIZE", help="Refuse larger requests.")] = "64MB",
    max_held_runs: Annotated[int, typer.Option(min=1, help="Cursor Runs kept while hosts run tools.")] = 24,
    drain: Annotated[str, typer.Option(metavar="DURATION", help="Time for requests to finish at a stop.")] = "30s",
    http2: Annotated[bool, typer.Option("--http2", help="Speak HTTP/2 to an SSE upstream.")] = False,
    ca_file: Annotated[Path | None, typer.Option(help="Also trust the certificates in this PEM file.")] = None,
    store: Annotated[
        str | None, typer.Option(metavar="URL", envvar="REKNIT_STORE", help="Keep state in Valkey or Redis.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback, a token is needed.")
    ] = "127.0.0.1",
    token_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="Callers must present this variable's token.")
    ] = None,
    json_logs: Annotated[bool, typer.Option("--json-logs", help="Log one JSON object to a line.")] = False,
) -> None:
    """Run the proxy."""
    from reknit.policy.units import parse_duration, parse_size
    from reknit.proxy import server
    from reknit.proxy.app import VIEWER_PATH, Proxy
    from reknit.proxy.config.options import Config, Route, Target, Upstream
    from reknit.proxy.inbound.guard import LOOPBACK_NAMES
    from reknit_ui.cli.logs import start_logging
    from reknit_ui.web.app import web_view

    limits = {}
    for flag, given, parse in (
        ("--keep-size", keep_size, parse_size),
        ("--keep-for", keep_for, parse_duration),
        ("--max-request", max_request, parse_size),
        ("--drain", drain, parse_duration),
    ):
        try:
            limits[flag] = parse(given)
        except ValueError as error:
            stop(f"{flag} {given}: {error}", WRONG_USAGE)
    if (upstream is None) == (routes_file is None) or (routes_file and (key_env or http2 or exact_url)):
        stop(
            "give either --upstream, or a --config that holds each upstream's key_env, http2 and exact_url", WRONG_USAGE
        )
    key, token = _secret("--key-env", key_env), _secret("--token-env", token_env)
    if host not in LOOPBACK_NAMES and token is None:
        stop(f"listening on {host} needs an access token: name its variable with --token-env", WRONG_USAGE)
    if token is not None and len(token) < _SHORTEST_TOKEN:
        stop(f"the token of --token-env needs at least {_SHORTEST_TOKEN} characters", WRONG_USAGE)

    log = start_logging(as_json=json_logs)
    with plain_errors():
        only = None if upstream is None else Upstream.parse(upstream, key=key, http2=http2, exact=exact_url)
        config = Config(
            routes=(Route((Target(only),)),) if only else (),
            routes_file=routes_file,
            data_dir=data_folder(data_dir),
            profile=profile,
            more_profiles=tuple(load or ()),
            shadow=shadow,
            observe=observe,
            settings=tuple(settings or ()),
            record=record.value,
            keep_size=limits["--keep-size"],
            keep_for=limits["--keep-for"],
            max_request=limits["--max-request"],
            max_held_runs=max_held_runs,
            ca_file=ca_file,
            store=store,
            access_token=token,
        )
        view = web_view(config.transcripts)
        proxy = Proxy(config, view)
        listener = server.listen(host, port)
    policy, address = proxy.services.profiles.from_source(None), server.address_of(listener)
    bases = ", ".join(dict.fromkeys(each.base for each in proxy.services.config.upstreams))
    log.info("Reknit is at %s, in front of %s, with the policy %s %s", address, bases, policy.name, policy.version)
    log.info("Use OPENAI_BASE_URL=%s/v1 or ANTHROPIC_BASE_URL=%s", address, address)
    if observe:
        log.info("Observing only: traffic is relayed untouched, and the log says what the policy would do")
    if second := proxy.services.profiles.shadow:
        log.info("The shadow policy is %s %s", second.name, second.version)
    if record is not Record.off:
        log.info("Recording %s to %s", "every turn" if record is Record.all else "faults", config.transcripts)
    log.info("The web view is at %s%s/?token=%s", address, VIEWER_PATH, view.token)
    server.serve(proxy, listener, limits["--drain"] / 1000, proxy.registry.end_requests)


def _secret(flag: str, variable: str | None) -> str | None:
    from reknit.proxy.config.options import secret_in

    if variable is None:
        return None
    return secret_in(os.environ, variable) or stop(
        f"{flag} takes the name of an environment variable that is set", WRONG_USAGE
    )
