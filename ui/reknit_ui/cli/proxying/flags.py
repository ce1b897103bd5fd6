"""The flags that `serve` and `run` share, and the proxy's configuration that they stand for."""

import functools
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from reknit.policy.units import parse_duration, parse_size
from reknit.proxy.config.options import LOOPBACK_NAMES, Config, Route, Target, Upstream, secret_in
from reknit_ui.cli.common import WRONG_USAGE, DataDir, Settings, data_folder, stop

_SHORTEST_TOKEN = 16


@dataclass(kw_only=True)
class ProxyFlags:
    upstream: Annotated[
        str | None, typer.Option(help="openai, anthropic, chatgpt, cursor, a base URL, or cursor+URL.")
    ] = None
    exact_url: Annotated[
        bool, typer.Option("--exact-url", help="Use the base URL as given: add no /v1, and keep its query.")
    ] = False
    routes_file: Annotated[
        Path | None, typer.Option("--config", help="A file of upstreams and routes, in place of --upstream.")
    ] = None
    profile: Annotated[str, typer.Option(metavar="NAME|FILE", help="The policy to use. Edits are reloaded.")] = (
        "default"
    )
    data_dir: DataDir = None
    settings: Settings = None
    load: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A further policy that x-reknit-profile may name.")
    ] = None
    shadow: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Also evaluate this policy, and note where it differs.")
    ] = None
    observe: Annotated[
        bool, typer.Option("--observe", help="Relay an SSE upstream untouched; only record and evaluate.")
    ] = False
    key_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="Send this variable's key upstream, not the host's.")
    ] = None
    notify: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Run this when Reknit gives up or starts a long wait.")
    ] = None
    notify_after: Annotated[str, typer.Option(metavar="DURATION", help="What counts as a long wait.")] = "1m"
    record: Annotated[Literal["all", "faults", "off"], typer.Option(help="Which turns to record.")] = "all"
    keep_size: Annotated[str, typer.Option(metavar="SIZE", help="Prune recordings beyond this total.")] = "1GB"
    keep_for: Annotated[str, typer.Option(metavar="DURATION", help="Prune recordings older than this.")] = "14d"
    max_request: Annotated[str, typer.Option(metavar="SIZE", help="Refuse larger requests.")] = "64MB"
    max_held_runs: Annotated[int, typer.Option(min=1, help="Cursor Runs kept while hosts run tools.")] = 24
    drain: Annotated[str, typer.Option(metavar="DURATION", help="Time for requests to finish at a stop.")] = "30s"
    http2: Annotated[bool, typer.Option("--http2", help="Speak HTTP/2 to an SSE upstream.")] = False
    ca_file: Annotated[Path | None, typer.Option(help="Also trust the certificates in this PEM file.")] = None
    store: Annotated[
        str | None, typer.Option(metavar="URL", envvar="REKNIT_STORE", help="Keep state in Valkey or Redis.")
    ] = None
    host: Annotated[str, typer.Option(help="The address to listen on. Beyond loopback, a token is needed.")] = (
        "127.0.0.1"
    )
    token_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="Callers must present this variable's token.")
    ] = None
    json_logs: Annotated[bool, typer.Option("--json-logs", help="Log one JSON object to a line.")] = False

    def config(self, *, needs_routes: bool = True) -> Config:
        """Wrong usage ends the command."""
        token = _secret("--token-env", self.token_env)
        if self.host not in LOOPBACK_NAMES and token is None:
            stop(f"listening on {self.host} needs an access token: name its variable with --token-env", WRONG_USAGE)
        if token is not None and len(token) < _SHORTEST_TOKEN:
            stop(f"the token of --token-env needs at least {_SHORTEST_TOKEN} characters", WRONG_USAGE)
        return Config(
            keep_size=_amount("--keep-size", self.keep_size, parse_size),
            keep_for=_amount("--keep-for", self.keep_for, parse_duration),
            max_request=_amount("--max-request", self.max_request, parse_size),
            drain=_amount("--drain", self.drain, parse_duration),
            notify_after=_amount("--notify-after", self.notify_after, parse_duration),
            routes=self._routes() if needs_routes else (),
            routes_file=self.routes_file,
            data_dir=data_folder(self.data_dir),
            profile=self.profile,
            more_profiles=tuple(self.load or ()),
            shadow=self.shadow,
            observe=self.observe,
            settings=tuple(self.settings or ()),
            notify=self.notify,
            record=self.record,
            max_held_runs=self.max_held_runs,
            ca_file=self.ca_file,
            store=self.store,
            access_token=token,
        )

    @property
    def key(self) -> str | None:
        return _secret("--key-env", self.key_env)

    def _routes(self) -> tuple[Route, ...]:
        if self.routes_file and not (self.upstream or self.key_env or self.http2 or self.exact_url):
            return ()
        if self.routes_file or self.upstream is None:
            stop(
                "give either --upstream, or a --config that holds each upstream's key_env, http2 and exact_url",
                WRONG_USAGE,
            )
        return (Route((Target(Upstream.parse(self.upstream, key=self.key, http2=self.http2, exact=self.exact_url)),)),)


def with_proxy_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Typer has no groups of options, so this shows it the fields in place of the command's first parameter."""
    shared = inspect.signature(ProxyFlags).parameters
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        command(ProxyFlags(**{name: given.pop(name) for name in shared}), **given)

    with_flags.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return with_flags


def _amount(flag: str, given: str, parse: Callable[[str], int]) -> int:
    try:
        return parse(given)
    except ValueError as error:
        stop(f"{flag} {given}: {error}", WRONG_USAGE)


def _secret(flag: str, variable: str | None) -> str | None:
    if variable is None:
        return None
    return secret_in(os.environ, variable) or stop(
        f"{flag} takes the name of an environment variable that is set", WRONG_USAGE
    )
