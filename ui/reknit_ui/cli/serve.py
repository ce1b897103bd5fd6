"""`reknit serve`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from reknit_ui.cli.common import WRONG_USAGE, DataDir, Settings, data_folder, plain_errors, stop


class Record(StrEnum):
    all = "all"
    faults = "faults"
    off = "off"


def serve(
    upstream: Annotated[str, typer.Option(help="openai, anthropic, cursor, a base URL, or cursor+URL.")],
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
    http2: Annotated[bool, typer.Option("--http2", help="Speak HTTP/2 to an SSE upstream.")] = False,
    ca_file: Annotated[Path | None, typer.Option(help="Also trust the certificates in this PEM file.")] = None,
) -> None:
    """Run the proxy."""
    import logging

    from reknit.policy.units import parse_duration, parse_size
    from reknit.proxy import server
    from reknit.proxy.app import VIEWER_PATH, Proxy
    from reknit.proxy.config import Config, Route, Target, Upstream
    from reknit_ui.web.app import web_view

    limits = {}
    for flag, given, parse in (
        ("--keep-size", keep_size, parse_size),
        ("--keep-for", keep_for, parse_duration),
        ("--max-request", max_request, parse_size),
    ):
        try:
            limits[flag] = parse(given)
        except ValueError as error:
            stop(f"{flag} {given}: {error}", WRONG_USAGE)
    key = os.environ.get(key_env, "").strip() if key_env else None
    if key is not None and not (key and key.isascii() and key.isprintable()):
        stop("--key-env takes the name of an environment variable that holds a key", WRONG_USAGE)

    logging.basicConfig(format="%(asctime)s  %(message)s", datefmt="%H:%M:%S")
    log = logging.getLogger("reknit")
    log.setLevel(logging.INFO)
    with plain_errors():
        target = Upstream.parse(upstream, key=key, http2=http2)
        config = Config(
            routes=(Route((Target(target),)),),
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
        )
        view = web_view(config.transcripts)
        proxy = Proxy(config, view)
        listener = server.listen("127.0.0.1", port)
    policy, address = proxy.services.profiles.from_source(None), server.address_of(listener)
    log.info(
        "Reknit is at %s, in front of %s, with the policy %s %s", address, target.base, policy.name, policy.version
    )
    log.info("Use OPENAI_BASE_URL=%s/v1 or ANTHROPIC_BASE_URL=%s", address, address)
    if observe:
        log.info("Observing only: traffic is relayed untouched, and the log says what the policy would do")
    if second := proxy.services.profiles.shadow:
        log.info("The shadow policy is %s %s", second.name, second.version)
    if record is not Record.off:
        log.info("Recording %s to %s", "every turn" if record is Record.all else "faults", config.transcripts)
    log.info("The web view is at %s%s/?token=%s", address, VIEWER_PATH, view.token)
    server.serve(proxy, listener)
