"""Ways to play a scenario: on the virtual clock, or through a real proxy."""

import contextlib
from dataclasses import dataclass
from functools import cache

from reknit import load_policy
from reknit.proxy.app import Proxy
from reknit.proxy.config.options import Config, Route, Target, Upstream
from reknit.proxy.server import serving
from reknit.standin.live import stand_in_for
from reknit.standin.script import Scenario
from reknit.standin.sockets import StandIn
from reknit.standin.virtual import Simulation
from reknit.transcript.report import report

DIALECTS = ("chat", "responses", "messages", "gemini")
NO_WAITING = ("backoff.initial=1ms", "backoff.max=1ms")


def scenario(*attempts, **fields):
    return Scenario.model_validate({"name": "test", "attempts": list(attempts), **fields})


@cache
def policy(profile="default", *settings):
    return load_policy(profile, settings=settings)


@dataclass
class Played:
    simulation: Simulation
    turns: list

    @property
    def turn(self):
        return self.turns[-1]

    @property
    def responses(self):
        return [seen for turn in self.simulation.agent.responses for seen in turn]

    def effects(self, kind):
        return [effect for step in self.simulation.steps for effect in step.effects if isinstance(effect, kind)]

    def decided(self, section):
        return [each for turn in self.turns for _, each in turn.decisions if each.section == section]


def play(*attempts, profile="default", settings=(), **fields):
    """Run on the virtual clock. `profile` is a name, a path or a Policy."""
    chosen = policy(profile, *settings) if isinstance(profile, str) else profile
    simulation = Simulation(scenario(*attempts, **fields), chosen).run()
    return Played(simulation, report(simulation.steps))


@dataclass
class Rig:
    url: str
    proxy: Proxy
    upstream: StandIn


@contextlib.asynccontextmanager
async def proxied(upstream, data_dir, *, cursor=False, key=None, settings=NO_WAITING, **config):
    """A real proxy in front of a stand-in, which is given as a Scenario or a StandIn."""
    if isinstance(upstream, Scenario):
        upstream, cursor = stand_in_for(upstream), upstream.upstream == "cursor"
    async with upstream.serving() as address:
        target = Target(Upstream.parse(f"cursor+{address}" if cursor else address, key=key))
        proxy = Proxy(Config(routes=(Route((target,)),), data_dir=data_dir, settings=tuple(settings), **config))
        async with serving(proxy) as url:
            yield Rig(url, proxy, upstream)
