"""The routes in force, with the policies that they name."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from reknit.core.digests import digest
from reknit.policy.compiled import Policy
from reknit.policy.yamlread import read_text
from reknit.proxy.config.options import Config, Route, Target, Upstream
from reknit.proxy.config.outbound import check_proxy
from reknit.proxy.config.profiles import Profiles
from reknit.proxy.config.reloading import Watched
from reknit.proxy.config.routes_file import parse_routes


@dataclass(frozen=True)
class Setup:
    """An edit to the routes file replaces it whole. A request keeps the one that let it in."""

    config: Config
    profiles: Profiles
    files: Mapping[str, str]

    def addressed_to(self, server: str) -> "Setup":
        """For a call that `run`'s gate has taken off its way to a server. It goes on to that server and no other."""
        return replace(self, config=replace(self.config, routes=(Route((Target(Upstream.mirror(server)),)),)))


def watch_setup(given: Config) -> Watched[Setup]:
    """Start-up and reload are one function, so that an edit passes every check that a start does."""
    policies = WeakValueDictionary[str, Watched[Policy]]()  # each lasts while some set-up names it

    def load() -> Setup:
        config, files = given, {}
        if path := given.routes_file:
            text = files[str(path)] = read_text(path, str(path))
            config = replace(given, routes=parse_routes(text, path, os.environ))
        for upstream in config.upstreams:
            check_proxy(upstream)
        return Setup(config, Profiles(config, policies), files)

    return Watched(load, lambda setup: f"the routes file {given.routes_file} ({digest(*setup.files.values())[:16]})")
