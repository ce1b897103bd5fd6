"""The policies that a proxy has loaded."""

import os
from functools import partial

from reknit.policy.compiled import Policy
from reknit.policy.load import load_policy, profile_names
from reknit.proxy.config.options import Config
from reknit.proxy.config.reloading import WatchedPolicy


class Profiles:
    """The shipped profiles and the files named at start-up. A request picks among them by name, never by path."""

    def __init__(self, config: Config) -> None:
        self._config = config
        routed = [route.profile for route in config.routes if route.profile]
        named = [*config.more_profiles, *routed, config.profile]
        self._by_source = {config.profile: WatchedPolicy(partial(self._load, config.profile))}
        # Later ones take a shared name, so a file called `default` replaces the shipped profile.
        for source in [*profile_names(), *named]:
            watched = self._by_source.pop(source, None) or WatchedPolicy(partial(self._load_another, source))
            self._by_source[source] = watched
        # Kept apart, so that no request can choose it and its name replaces no other.
        self._shadow = WatchedPolicy(partial(self._load_another, config.shadow)) if config.shadow else None
        self._watched = [self._by_source[source] for source in dict.fromkeys(named)]

    def from_source(self, source: str | None) -> Policy:
        return self._by_source[source or self._config.profile].current

    @property
    def by_name(self) -> dict[str, Policy]:
        return {watched.current.name: watched.current for watched in self._by_source.values()}

    @property
    def shadow(self) -> Policy | None:
        return self._shadow.current if self._shadow else None

    def refresh(self) -> None:
        """Take up the edits that have not changed since the last call. It reads files, so call it off the loop."""
        for watched in filter(None, [*self._watched, self._shadow]):
            watched.refresh()

    def _load(self, source: str) -> Policy:
        return load_policy(source, settings=self._config.settings, environment=os.environ)

    def _load_another(self, source: str) -> Policy:
        """`--set` may name a budget that only the main policy has."""
        if not any(setting.strip().startswith("budgets.") for setting in self._config.settings):
            return self._load(source)
        budgets = load_policy(source).document.budgets.names
        settings = [
            setting
            for setting in self._config.settings
            if not (key := setting.partition("=")[0].strip()).startswith("budgets.")
            or key.removeprefix("budgets.") in ("scope", *budgets)
        ]
        return load_policy(source, settings=settings, environment=os.environ)
