"""The policies that a proxy has loaded."""

import os
from collections.abc import MutableMapping, Sequence
from functools import partial

from reknit.policy.compiled import Policy
from reknit.policy.load import load_policy, profile_names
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

        self._by_source = {config.profile: watched(config.profile)}
        # Later ones take a shared name, so a file called `default` replaces the shipped profile.
        for source in [*profile_names(), *named]:
            earlier = self._by_source.pop(source, None)
            self._by_source[source] = earlier or watched(source)
        # Kept apart, so that no request can choose it and its name replaces no other.
        self._shadow = watched(config.shadow) if config.shadow else None
        self._watched = dict.fromkeys([*map(watched, named), self._shadow])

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
        for watched in filter(None, self._watched):
            watched.refresh()


def _described(policy: Policy) -> str:
    return f"the policy {policy.name} {policy.version} ({policy.digest})"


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
