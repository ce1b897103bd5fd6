"""What a proxy does by the clock, with or without traffic."""

import asyncio
import logging

from reknit.proxy.clock import Clock
from reknit.proxy.memory import give_back
from reknit.proxy.state.storage import REST_SECONDS
from reknit.proxy.threads.registry import Registry
from reknit.proxy.threads.services import Services
from reknit.transcript.recorder import prune

_TIDY_SECONDS = 60
_QUIET = 30  # requests under way; the pause to give memory back grows with their number
_RELOAD_SECONDS = 0.4  # an edit is taken up at the second look
_log = logging.getLogger("reknit")


async def keep_house(services: Services, registry: Registry) -> None:
    await asyncio.gather(
        services.running_time.keep_beating(),
        _keep_tidy(services, registry),
        _keep_policies_fresh(services),
        _keep_store_current(services),
    )


async def tidy(services: Services, registry: Registry) -> None:
    config = services.config
    registry.forget_idle()
    await services.storage.call(lambda store: store.prune(), shows_health=False)
    in_use = registry.recordings_in_use()
    try:
        await asyncio.to_thread(
            prune, config.transcripts, max_size=config.keep_size, max_age=config.keep_for, now=Clock()(), in_use=in_use
        )
    except OSError as error:
        _log.warning("cannot prune %s: %s", config.transcripts, error.strerror)


async def _keep_tidy(services: Services, registry: Registry) -> None:
    while True:
        await asyncio.sleep(_TIDY_SECONDS)
        await tidy(services, registry)
        if len(services.serving) <= _QUIET:
            give_back()


async def _keep_policies_fresh(services: Services) -> None:
    while True:
        await asyncio.sleep(_RELOAD_SECONDS)
        await asyncio.to_thread(services.profiles.refresh)


async def _keep_store_current(services: Services) -> None:
    while True:
        await asyncio.sleep(REST_SECONDS)
        await services.unsaved.catch_up()
