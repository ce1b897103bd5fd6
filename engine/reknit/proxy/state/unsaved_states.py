"""The thread states that the store missed, kept until it takes them."""

import logging
from functools import partial

from reknit.basics.plaintext import counted
from reknit.proxy.state.storage import Storage
from reknit.proxy.state.stored_form import changed_at
from reknit.store.base import Store

_MAX_THREADS = 1000
_log = logging.getLogger("reknit")


class UnsavedStates:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._states: dict[str, bytes] = {}  # oldest first

    def add(self, key: str, state: bytes) -> None:
        self._states.pop(key, None)
        self._states[key] = state
        if len(self._states) > _MAX_THREADS:
            del self._states[next(iter(self._states))]

    def state_of(self, key: str) -> bytes | None:
        return self._states.get(key)

    async def catch_up(self) -> None:
        """Write what the store missed. With nothing to write, only find out whether it is there."""
        if not self._states and (self._storage.shared or not self._storage.healthy):
            await self._storage.call(lambda store: store.prune())
        await self._write_back()

    async def close(self) -> None:
        await self._storage.end_rest()
        await self._write_back()
        if self._states:
            lost = counted(len(self._states), "thread")
            _log.warning("the store is still out of order, so the latest state of %s is lost", lost)

    async def _write_back(self) -> None:
        for key, state in list(self._states.items()):
            if await self._storage.call(partial(_save_late, key, state)) is None:
                return
            if self._states.get(key) is state:
                del self._states[key]


def _save_late(key: str, state: bytes, store: Store) -> bool:
    """Unless the thread has moved on since, here or on another proxy."""
    revision, stored = store.load(key) or (0, b"")
    return changed_at(stored) < changed_at(state) and store.save(key, state, revision + 1)
