"""Works out which upstreams an agent would use."""

import re
from dataclasses import dataclass

from reknit.proxy.config.options import ConfigError, Upstream
from reknit_ui.agents.scope import Scope, SetupError
from reknit_ui.agents.table import Agent


@dataclass(frozen=True)
class Provider:
    name: str
    upstream: Upstream | None
    trouble: str = ""  # why it has none


def scope_for(agent: Agent, setup: Scope, provider: str) -> Scope:
    scope = Scope(setup, provider=provider)
    for name, wanted in agent.let.items():
        scope[name] = scope.value(wanted)
    return scope


def providers_of(agent: Agent, setup: Scope, *, is_overridden: bool) -> list[Provider]:
    """Those to stand in for. Where a flag names the upstream or its key, one provider's key must not go to another's.

    Raises SetupError.
    """
    if obstacle := setup.value(agent.obstacle):
        raise SetupError(obstacle)
    chosen = str(setup.value(agent.chosen) or "").partition("/")[0]
    listed = [name for path in agent.providers if isinstance(found := setup.at(path), dict) for name in found]
    everyone = [_provider(agent, setup, name) for name in dict.fromkeys(filter(None, [chosen, *listed]))]
    needed = everyone[:1] if chosen else [] if agent.chosen else everyone
    if is_overridden and needed:
        return needed
    if lacking := next((each for each in needed if each.upstream is None), None):
        raise SetupError(lacking.trouble)
    usable = [each for each in everyone if each.upstream]
    if not usable:
        raise SetupError("none of its providers has a key and an address that Reknit can find")
    if is_overridden and len(usable) > 1:
        raise SetupError("it has several providers. Say which is meant with its own --model PROVIDER/MODEL")
    return usable


def _provider(agent: Agent, setup: Scope, name: str) -> Provider:
    scope = scope_for(agent, setup, name)
    try:
        if not (base := str(scope.value(agent.base) or "").strip()):
            return Provider(name, None, f"its settings give no address for the provider `{name}`")
        if agent.expands:
            base = re.sub(agent.expands, lambda found: setup["env"].get(found[1]) or found[0], base)
        return Provider(name, Upstream.mirror(base, with_host=agent.reads_host))
    except SetupError as error:
        return Provider(name, None, str(error))
    except ConfigError as error:
        return Provider(name, None, f"its address for `{name}` cannot be used: {error}")
