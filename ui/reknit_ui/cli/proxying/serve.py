"""`reknit serve`, which puts a proxy and its web view together. `run` has the same behind its gate."""

import logging
import socket
from typing import Annotated

import typer

from reknit.proxy import server
from reknit.proxy.app import VIEWER_PATH, Proxy
from reknit.proxy.config.options import Config
from reknit.proxy.config.reloading import Watched
from reknit.proxy.config.setup import Setup
from reknit.proxy.listening import address_of, listen
from reknit_ui.cli.proxying.flags import ProxyFlags, with_proxy_flags
from reknit_ui.cli.proxying.logs import start_logging
from reknit_ui.web.apart import ViewApart
from reknit_ui.web.guard import Guarded

_log = logging.getLogger("reknit")


@with_proxy_flags
def serve(
    flags: ProxyFlags, port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8787
) -> None:
    config = flags.config()
    start_logging(as_json=flags.json_logs)
    serving = Serving(config)
    listener = listen(flags.host, port)
    serving.run(listener)


class Serving:
    """Raises PolicyError or ConfigError."""

    def __init__(self, config: Config, setup: Watched[Setup] | None = None) -> None:
        self._view = Guarded(ViewApart(config.transcripts))
        self.proxy = Proxy(config, self._view, setup)

    def run(self, listener: socket.socket, *, gate: str | None = None) -> None:
        """Until SIGINT or SIGTERM. `gate` is the address of the one that `run` has put in front of the listener."""
        address, proxy = gate or address_of(listener), self.proxy
        proxy.control.addresses = [address]
        self._describe(address, is_behind_gate=gate is not None)
        app = proxy.behind_gate if gate else proxy
        server.serve(app, [listener], proxy.services.config.drain / 1000, proxy.registry.end_requests)

    def _describe(self, address: str, *, is_behind_gate: bool) -> None:
        config, profiles = self.proxy.services.config, self.proxy.services.profiles
        policy = profiles.from_source(None)
        bases = ", ".join(dict.fromkeys(each.base for each in config.upstreams)) or "the command's own providers"
        _log.info("Reknit is at %s, in front of %s, with the policy %s", address, bases, policy.title)
        if not is_behind_gate:
            _log.info("Use OPENAI_BASE_URL=%s/v1 or ANTHROPIC_BASE_URL=%s", address, address)
        if config.observe:
            _log.info("Observing only: traffic is relayed untouched, and the log says what the policy would do")
        if second := profiles.shadow:
            _log.info("The shadow policy is %s", second.title)
        if config.record != "off":
            _log.info("Recording %s to %s", "every turn" if config.record == "all" else "faults", config.transcripts)
        _log.info("The web view is at %s%s/?token=%s", address, VIEWER_PATH, self._view.token)
