"""One thread's state in the store, and which revision of it this proxy has."""

import asyncio

from reknit import jsonio
from reknit.jsonio import Json
from reknit.proxy.storage import Storage
from reknit.store.base import Store


class StoredThread:
    def __init__(self, storage: Storage, key: str) -> None:
        self._storage = storage
        self._key = key
        self._revision: int | None = None  # None until the store has been asked

    async def newer_state(self) -> bytes | None:
        """The stored state if it is ahead of ours, as after a restart or another proxy's turn."""
        if self._revision is not None and not self._storage.shared:
            return None
        stored = await self._storage.look_up(lambda store: store.load(self._key))
        self._revision = self._revision or 0
        if stored is None or stored[0] <= self._revision:
            return None
        self._revision, state = stored
        return state

    def save(self, state: Json) -> asyncio.Future[bool | None]:
        revision = self._revision = (self._revision or 0) + 1
        key, data = self._key, jsonio.dumps(state)

        def save(store: Store) -> bool:
            if store.save(key, data, revision):
                return True
            # With no other writer, a later revision is one that an outage kept us from reading. Ours is newer.
            stored = None if store.shared else store.load(key)
            return stored is not None and store.save(key, data, stored[0] + 1)

        saved = self._storage.call(save)
        saved.add_done_callback(self._check_saved)
        return saved

    def _check_saved(self, saved: asyncio.Future[bool | None]) -> None:
        if not saved.cancelled() and saved.result() is False:
            self._revision = None  # the store is ahead of us, so the next request starts from it
