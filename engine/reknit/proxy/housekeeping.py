"""What a proxy does by the clock, with or without traffic."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from reknit.proxy.clock import Clock
from reknit.proxy.inbound.control import Control
from reknit.proxy.state.data_folder import DataFolder
from reknit.proxy.state.storage import REST_SECONDS
from reknit.proxy.threads.registry import Registry
from reknit.proxy.threads.services import Services

_TIDY_SECONDS = 60
_FORGET_SECONDS = 5
_RESTORE_SECONDS = 1
_RELOAD_SECONDS = 0.4  # an edit is taken up at the second look
_log = logging.getLogger("reknit")


async def keep_house(services: Services, registry: Registry, data_folder: DataFolder, control: Control) -> None:
    await asyncio.gather(
        services.running_time.keep_beating(),
        _every(_TIDY_SECONDS, lambda: tidy(services, registry)),
        _every(_FORGET_SECONDS, services.recent.forget_old),
        _every(_RESTORE_SECONDS, data_folder.restore),
        _every(_RESTORE_SECONDS, control.stay_findable),
        _every(_RELOAD_SECONDS, lambda: asyncio.to_thread(services.refresh)),
        _every(REST_SECONDS, services.unsaved.catch_up),
    )


async def tidy(services: Services, registry: Registry) -> None:
    config = services.config
    registry.forget_idle()
    await services.storage.call(lambda store: store.prune(), shows_health=False)
    prune, in_use = services.pruner.prune, registry.recordings_in_use()
    try:
        await asyncio.to_thread(
            prune, config.transcripts, max_size=config.keep_size, max_age=config.keep_for, now=Clock()(), in_use=in_use
        )
    except OSError as error:
        _log.warning("cannot prune %s: %s", config.transcripts, error.strerror)


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        await chore()
