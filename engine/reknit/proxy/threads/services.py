"""What all of a proxy's sessions share."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any
from urllib.parse import urlsplit

from reknit.proxy.clock import RunningTime
from reknit.proxy.config.options import Config, ConfigError, split_address
from reknit.proxy.config.profiles import Profiles
from reknit.proxy.config.reloading import Watched
from reknit.proxy.config.setup import Setup, watch_setup
from reknit.proxy.state.storage import Storage
from reknit.proxy.state.stored_responses import StoredResponses
from reknit.proxy.state.unsaved_states import UnsavedStates
from reknit.proxy.telemetry.metrics import Metrics
from reknit.proxy.telemetry.notify_command import NotifyCommand
from reknit.proxy.threads.recent_requests import RecentRequests
from reknit.proxy.upstream.cursor.account import CursorAccounts
from reknit.proxy.upstream.network import Network
from reknit.store.base import Store
from reknit.store.sqlite import SqliteStore
from reknit.transcript.pruning import Pruner
from reknit.wire.health import HealthBook

_log = logging.getLogger("reknit")


class Services:
    def __init__(self, config: Config, setup: Watched[Setup] | None = None) -> None:
        self.setup = setup or watch_setup(config)
        self.running_time = RunningTime()
        self.metrics = Metrics()
        self.metrics.tasks.set_function(lambda: len(asyncio.all_tasks()))
        # An observer never waits or gives up; it only says that it would.
        self.notify = NotifyCommand(config.notify) if config.notify and not config.observe else None
        self.network = Network(config.ca_file)
        self.accounts = CursorAccounts(self.network)
        self.storage = Storage(_store_for(config), self.metrics.store_failures.inc)
        self.unsaved = UnsavedStates(self.storage)
        self.responses = StoredResponses(self.storage)
        self.health = HealthBook()
        self.recent = RecentRequests()
        self.pruner = Pruner()
        self.tasks: set[asyncio.Task[None]] = set()
        self.serving: set[str] = set()  # the threads with a request under way
        self.retrying: set[str] = set()  # those among them whose request has met a fault

    @property
    def config(self) -> Config:
        return self.setup.current.config

    @property
    def profiles(self) -> Profiles:
        return self.setup.current.profiles

    def refresh(self) -> None:
        """It reads files, so call it off the loop."""
        self.setup.refresh()
        self.profiles.refresh()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._reap)

    async def close(self) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        await self.network.close()
        await self.unsaved.close()
        await self.storage.close()
        if self.notify:
            await self.notify.close()

    def _reap(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            _log.error("a background task failed", exc_info=error)


def _store_for(config: Config) -> Store:
    if config.store is None:
        return SqliteStore(config.data_dir / "state.db")
    from reknit.store.redis import RedisStore  # most people never need it, and it is slow to import

    try:
        if urlsplit(config.store).hostname:  # with none, it is a Unix socket or this machine
            split_address(config.store, ("redis", "rediss"))
        return RedisStore(config.store)
    except ValueError:
        raise ConfigError("--store takes a URL such as redis://host:6379/0, rediss://… or unix://…") from None
