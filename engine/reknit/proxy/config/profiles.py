"""The policies that a proxy has loaded."""

import os
from collections.abc import MutableMapping, Sequence
from functools import lru_cache, partial

from reknit.policy.compiled import Policy
from reknit.policy.load import is_shipped, load_policy, profile_names
from reknit.proxy.config.options import Config
from reknit.proxy.config.reloading import Watched


class Profiles:
    """The shipped profiles and the files that flags or routes name. A request picks among them by name, not by path."""

    def __init__(self, config: Config, loaded: MutableMapping[str, Watched[Policy]]) -> None:
        """What is already `loaded` stays as it is, with its last good version."""
        self._config = config
        routed = [route.profile for route in config.routes if route.profile]
        named = [*config.more_profiles, *routed, config.profile]

        def watched(source: str) -> Watched[Policy]:
            load = partial(_load if source == config.profile else _load_another, source, config.settings)
            return loaded.get(source) or loaded.setdefault(source, Watched(load, _described))

        self._by_source = {source: watched(source) for source in reversed(named)}
        # Loaded when a request first names one, since all of them would slow the start.
        self._shipped = lru_cache(32)(partial(_load_another, settings=config.settings))
        # Kept apart, so that no request can choose it and its name replaces no other.
        self._shadow = watched(config.shadow) if config.shadow else None
        self._watched = [*self._by_source.values(), self._shadow]

    def from_source(self, source: str | None) -> Policy:
        return self._by_source[source or self._config.profile].current

    def named(self, name: str) -> Policy | None:
        """A file that calls itself `default` replaces the shipped profile."""
        own = next((each.current for each in self._by_source.values() if each.current.name == name), None)
        return own or (self._shipped(name) if is_shipped(name) else None)

    @property
    def names(self) -> list[str]:
        return sorted({*profile_names(), *(each.current.name for each in self._by_source.values())})

    @property
    def shadow(self) -> Policy | None:
        return self._shadow.current if self._shadow else None

    def refresh(self) -> None:
        """Take up the edits that have not changed since the last call. It reads files, so call it off the loop."""
        for watched in filter(None, self._watched):
            watched.refresh()


def _described(policy: Policy) -> str:
    return f"the policy {policy.title} ({policy.digest})"


def _load(source: str, settings: Sequence[str]) -> Policy:
    return load_policy(source, settings=settings, environment=os.environ)


def _load_another(source: str, settings: Sequence[str]) -> Policy:
    """`--set` may name a budget that only the main policy has."""
    if not any(setting.strip().startswith("budgets.") for setting in settings):
        return _load(source, settings)
    budgets = load_policy(source).document.budgets.names
    fitting = [
        setting
        for setting in settings
        if not (key := setting.partition("=")[0].strip()).startswith("budgets.")
        or key.removeprefix("budgets.") in ("scope", *budgets)
    ]
    return _load(source, fitting)
