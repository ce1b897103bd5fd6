"""Remembers how upstreams have fared, from one request to the next. The policy decides what that means."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from reknit.core.interface.events import Health
from reknit.core.interface.notes import HealthChanged
from reknit.wire.effects import Effect, OpenUpstream

_MOST_KEPT = 10_000


class HealthBook:
    """A route is given as one key for each of its upstreams. Only those that are not well take up room."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, Health] = {}

    def of(self, route: Sequence[Hashable]) -> tuple[Health, ...]:
        is_known = any(key in self._entries for key in route)
        return tuple(self._entries.get(key, Health()) for key in route) if is_known else ()

    def note(self, route: Sequence[Hashable], effect: Effect, now: int) -> None:
        if isinstance(effect, HealthChanged):
            self._entries.pop(route[effect.target], None)
            if effect.health != Health():
                self._entries[route[effect.target]] = effect.health
            if len(self._entries) > _MOST_KEPT:
                del self._entries[next(iter(self._entries))]
        elif isinstance(effect, OpenUpstream):
            health = self._entries.get(key := route[effect.command.target])
            if health and 0 < health.rests_until <= now:  # this attempt is the probe, so others wait for its outcome
                self._entries[key] = replace(health, rests_until=now + health.probe_for)
