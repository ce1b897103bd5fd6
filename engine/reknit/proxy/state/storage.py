"""A store as the event loop uses it: in order, and never fatal to traffic."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from reknit.store.base import Store, StoreError

T = TypeVar("T")

REST_SECONDS = 5  # after a failure, so that a dead store does not cost every request a time-out
_log = logging.getLogger("reknit")


class Storage:
    def __init__(self, store: Store, on_failure: Callable[[], None], rest: float = REST_SECONDS) -> None:
        self.shared = store.shared
        self.healthy = True
        self._store = store
        self._on_failure = on_failure
        self._rest = rest
        self._resting_until = 0.0
        self._worker = ThreadPoolExecutor(1, "reknit-store")
        self._latest: Future[Any] | None = None  # once it is done, the worker is idle

    def call(self, operation: Callable[[Store], T], *, shows_health: bool = True) -> "asyncio.Future[T | None]":
        """Queue an operation at once. Its result is None if the store is out of order.

        A full or locked store can still be read and pruned, so such an operation does not show that it is back.
        """
        self._latest = self._worker.submit(self._attempt, operation, shows_health=shows_health)
        return asyncio.shield(asyncio.wrap_future(self._latest))

    async def look_up(self, operation: Callable[[Store], T]) -> T | None:
        """For a read by key. A local file answers it in less time than a thread takes to wake."""
        if self.healthy and not self.shared and self._latest and self._latest.done():
            return self._attempt(operation, shows_health=False)
        return await self.call(operation, shows_health=False)

    async def end_rest(self) -> None:
        """Wait for what is queued, and let the next operation try the store even if it has just failed."""
        await self.call(lambda _: None, shows_health=False)
        self._resting_until = 0.0

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._worker, self._store.close)
        self._worker.shutdown()

    def _attempt(self, operation: Callable[[Store], T], *, shows_health: bool) -> T | None:
        if time.monotonic() < self._resting_until:
            return None
        try:
            result = operation(self._store)
        except StoreError as error:
            if self.healthy:
                _log.warning("the store is out of order (%s); state is kept in memory until it is back", error)
            self.healthy, self._resting_until = False, time.monotonic() + self._rest
            self._on_failure()
            return None
        if not self.healthy and shows_health:
            _log.info("the store is back")
            self.healthy = True
        return result
