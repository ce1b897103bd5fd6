"""Puts a proxy and its web view together, and runs them, for `serve` and for `run`."""

import logging
import socket
from collections.abc import Sequence

from reknit.proxy import server
from reknit.proxy.app import VIEWER_PATH, Proxy
from reknit.proxy.config.options import Config
from reknit.proxy.config.reloading import Watched
from reknit.proxy.config.setup import Setup
from reknit.proxy.listening import address_of
from reknit_ui.web.apart import ViewApart
from reknit_ui.web.guard import Guarded

_log = logging.getLogger("reknit")


class Serving:
    """Raises PolicyError or ConfigError."""

    def __init__(self, config: Config, setup: Watched[Setup] | None = None) -> None:
        self._view = Guarded(ViewApart(config.transcripts))
        self.proxy = Proxy(config, self._view, setup)

    def run(self, listeners: Sequence[socket.socket]) -> None:
        """Until SIGINT or SIGTERM."""
        self.proxy.control.addresses = [address_of(each) for each in listeners]
        self._describe(address_of(listeners[0]))
        server.serve(self.proxy, listeners, self.proxy.services.config.drain / 1000, self.proxy.registry.end_requests)

    def _describe(self, address: str) -> None:
        config, profiles = self.proxy.services.config, self.proxy.services.profiles
        policy, bases = profiles.from_source(None), ", ".join(dict.fromkeys(each.base for each in config.upstreams))
        _log.info("Reknit is at %s, in front of %s, with the policy %s %s", address, bases, policy.name, policy.version)
        if not any(route.port for route in config.routes):
            _log.info("Use OPENAI_BASE_URL=%s/v1 or ANTHROPIC_BASE_URL=%s", address, address)
        if config.observe:
            _log.info("Observing only: traffic is relayed untouched, and the log says what the policy would do")
        if second := profiles.shadow:
            _log.info("The shadow policy is %s %s", second.name, second.version)
        if config.record != "off":
            _log.info("Recording %s to %s", "every turn" if config.record == "all" else "faults", config.transcripts)
        _log.info("The web view is at %s%s/?token=%s", address, VIEWER_PATH, self._view.token)
