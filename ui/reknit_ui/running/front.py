"""Works out what stands between a command and its network."""

import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.request import getproxies

from reknit.proxy.config.options import Config, ConfigError, split_address
from reknit_ui.gate.known import KNOWN
from reknit_ui.gate.servers import Server
from reknit_ui.gate.state import Run
from reknit_ui.running.bundles import holds_certificates, write_bundle, write_bundles
from reknit_ui.running.pointing import base_urls, proxy_variables, with_settings
from reknit_ui.running.settings import PROXY_VARIABLES, agent_in, model_servers, network_settings, split_off


def intercepted(given: str) -> list[Server]:
    """What an --intercept stands for: a host on any port, a host and port, or a URL. Raises ConfigError."""
    try:
        if "://" in given:
            return [Server.at(given.strip())]
        is_pattern = given.startswith("*.")
        url = split_address(f"http://{given.strip().removeprefix('*.')}")
    except ValueError as flaw:
        raise ConfigError(f"--intercept takes a host, such as llm.example.com or localhost:8000: {flaw}") from None
    return [Server(scheme, "*." * is_pattern + (url.hostname or ""), url.port or 0) for scheme in ("https", "http")]


class Front:
    """It first gives our own process the network that the command would have had, for the gate and the engine."""

    def __init__(self, words: Sequence[str], config: Config, folder: Path) -> None:
        if config.ca_file and not holds_certificates(config.ca_file):
            raise ConfigError(f"cannot read certificates from {config.ca_file}")
        self._words, self._folder, self._agent = words, folder, agent_in(words)
        self._given = dict(os.environ)
        self._settings = self._agents_settings()
        self._take_on_proxies()
        named = [each.get(name) for each in (self._given, self._settings) for name in KNOWN.trust_variables]
        usable = [each for each in dict.fromkeys(named) if each and holds_certificates(each)]
        if os.environ.get("SSL_CERT_FILE") not in usable:  # agents go on without a bad one
            os.environ.pop("SSL_CERT_FILE", None)
        files = [*usable, str(config.ca_file)] if config.ca_file else usable
        self.config = replace(config, ca_file=write_bundle(folder / "issuers.pem", files) if files else None)

    def open(self, engine: Path, also: Sequence[Server]) -> Run:
        # Imported only now, so that the engine is already loading beside us.
        import psutil

        from reknit_ui.gate.authority import Authority

        providers = [Server("https", host, 443) for host in KNOWN.providers]
        servers = [*providers, *model_servers(self._words, self._given), *also]
        authority = Authority()
        own = self._settings if self._agent else {}
        bundles = write_bundles(self._folder, authority.certificate, {**self._given, **own})
        return Run(
            self.config, secrets.token_hex(16), engine, authority, servers, bundles, psutil.Process().create_time()
        )

    @property
    def obstacle(self) -> str | None:
        """Why the command must be left to its own network, if it must."""
        proxies = getproxies()
        for proxy in filter(None, (proxies.get(scheme) or proxies.get("all") for scheme in ("https", "http"))):
            try:
                split_address(proxy.strip() if "://" in proxy else f"http://{proxy.strip()}")
            except ValueError as flaw:
                return f"Reknit cannot go through the proxy that is set: {flaw}"
        return None

    @property
    def bypass(self) -> str | None:
        """Why the command will not use the gate, if that is known beforehand."""
        if self._agent and self._agent.overrules_proxy and "HTTPS_PROXY" in self._settings:
            return "the agent's .env file sets HTTPS_PROXY; set it in the shell instead"
        return self.obstacle if self._agent or not (self.config.routes or self.config.routes_file) else None

    def command(self, run: Run, address: str) -> tuple[Sequence[str], Mapping[str, str]]:
        """Its words, and its whole environment."""
        words, agent = self._words, self._agent
        if self.obstacle:
            spared = ",".join(filter(None, [getproxies().get("no"), Server.at(address).host]))
            pointed = base_urls(run, address, {}) | dict.fromkeys(["no_proxy", "NO_PROXY"], spared)
            return words, self._given | (pointed if run.has_routes else {})
        ours = proxy_variables(run, address, os.environ) | dict(run.bundles)
        if agent and agent.settings_flag and self._settings:
            overruled = {name: ours[name] for name in ours if name.upper() in (*PROXY_VARIABLES, *self._settings)}
            words = with_settings(words, agent.settings_flag, overruled, self._folder / "settings.json")
        usual = KNOWN.variables | ({} if self.config.observe else KNOWN.variables_for_recovery)
        return words, usual | self._given | ours | ({} if agent else base_urls(run, address, self._given))

    def _agents_settings(self) -> dict[str, str]:
        """Any other command may start any agent."""
        if (agent := self._agent) is None:
            return network_settings(each for agent in KNOWN.agents.values() for each in agent.settings)
        # A project may be a stranger's. Its proxy gets only tunnels, and its certificates are not believed.
        project = {name: value for name, value in network_settings(agent.project).items() if name == "HTTPS_PROXY"}
        return project | network_settings(agent.settings, split_off(self._words, agent.settings_flag)[1])

    def _take_on_proxies(self) -> None:
        agent = self._agent
        for name in self._settings.keys() & PROXY_VARIABLES:
            if (agent and agent.settings_flag) or not (os.environ.get(name) or os.environ.get(name.lower())):
                os.environ[name] = os.environ[name.lower()] = self._settings[name]
        if (
            agent
            and agent.falls_back_on_http_proxy
            and (proxies := getproxies()).keys() & {"https", "http"} == {"http"}
        ):
            os.environ["https_proxy"] = proxies["http"]
