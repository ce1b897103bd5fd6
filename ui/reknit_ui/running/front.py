"""The ports that stand in for an agent's providers, and the routes behind them."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reknit.proxy.config.options import Config, Route, Target
from reknit.proxy.listening import address_of, listen
from reknit_ui.agents.pointing import Pointing
from reknit_ui.agents.providers import Provider, scope_for
from reknit_ui.agents.scope import Scope, SetupError
from reknit_ui.agents.table import Agent
from reknit_ui.cli.proxy_flags import ProxyFlags


@dataclass(frozen=True)
class Front:
    config: Config
    listeners: list[socket.socket]
    providers: Sequence[Provider]

    @staticmethod
    def open(providers: Sequence[Provider], flags: ProxyFlags, port: int) -> "Front":
        """Each upstream gets a port of its own, so that no request can take a key to the wrong one."""
        listeners = [listen(flags.host, port)]
        if flags.upstream or flags.routes_file:
            return Front(flags.config(), listeners, providers)
        if flags.key_env and len(providers) > 1:
            raise SetupError("--key-env would go to several upstreams. Name one with --upstream")
        listeners += [listen(flags.host, 0) for _ in providers[1:]]
        routes = tuple(
            Route((Target(replace(each.upstream, key=flags.key, http2=flags.http2)),), port=listener.getsockname()[1])
            for each, listener in zip(providers, listeners, strict=True)
            if each.upstream
        )
        return Front(flags.config(routes), listeners, providers)

    def pointing(self, agent: Agent, setup: Scope, *, is_endless: bool) -> Pointing:
        pointing, recovers = Pointing(), not self.config.observe
        is_on_cursor = any(upstream.kind == "cursor" for upstream in self.config.upstreams)
        policy = {"recovers": recovers, "is_endless": recovers and is_endless, "is_on_cursor": is_on_cursor}
        for at, provider in enumerate(self.providers):
            scope = scope_for(agent, Scope(setup, policy=policy), provider.name)
            scope["base"] = provider.upstream and provider.upstream.base
            scope["url"] = self._url(at, adds_v1=bool(scope.value(agent.adds_v1)))
            pointing.add(agent.sets, scope)
        return pointing

    def _url(self, at: int, *, adds_v1: bool) -> str:
        """With the upstream's own path where there is one, since agents pick their features by it."""
        upstreams = self.config.upstreams
        if upstreams and upstreams[0].mount is not None:
            return f"{address_of(self.listeners[at])}{upstreams[at].mount}{upstreams[at].base_path}"
        path = upstreams[0].base_path if upstreams and upstreams[0].kind == "sse" and not adds_v1 else ""
        return address_of(self.listeners[0]) + (path or ("" if adds_v1 else "/v1"))
