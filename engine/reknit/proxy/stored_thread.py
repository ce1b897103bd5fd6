"""One thread's state in the store, and which revision of it this proxy has."""

import asyncio
from functools import partial

from reknit import jsonio
from reknit.jsonio import Json, as_count, as_object
from reknit.proxy.storage import Storage
from reknit.store.base import Store


class StoredThread:
    """Revisions say whose state is newer. An outage puts them out of step, and then the turns' own times do."""

    def __init__(self, storage: Storage, key: str) -> None:
        self._storage = storage
        self._key = key
        self._revision: int | None = None  # None until the store has been asked
        self._out_of_step = False
        self._active_at = 0

    async def newer_state(self) -> bytes | None:
        """The stored state if it is ahead of ours, as after a restart or another proxy's turn."""
        if self._revision is not None and not self._storage.shared:
            return None
        await self._storage.repay(self._key)  # in mid-request, it would take the revision that the request needs
        stored = await self._storage.look_up(lambda store: store.load(self._key) or (0, b""))
        ours = self._revision = self._revision or 0
        if stored is None:
            self._out_of_step = True
            return None
        self._revision, state = stored
        is_ahead, self._out_of_step = self._revision > ours and not self._out_of_step, False
        active_at = _last_active(jsonio.object_in(state))
        if not is_ahead and active_at <= self._active_at:
            return None
        self._active_at = active_at
        return state

    def save(self, state: Json) -> asyncio.Future[bool | None]:
        revision = self._revision = (self._revision or 0) + 1
        active_at = self._active_at = _last_active(state)
        key, data, in_doubt = self._key, jsonio.dumps(state), self._out_of_step

        def save(store: Store) -> bool:
            if store.save(key, data, revision):
                return True
            stored = store.load(key) if in_doubt or not store.shared else None
            if stored is None or (store.shared and _last_active(jsonio.object_in(stored[1])) > active_at):
                return False
            return store.save(key, data, stored[0] + 1)

        saved = self._storage.call(save)
        saved.add_done_callback(partial(self._check_saved, data, active_at))
        return saved

    def _check_saved(self, data: bytes, active_at: int, saved: asyncio.Future[bool | None]) -> None:
        if saved.cancelled() or saved.result() is None:
            self._out_of_step = True
            self._storage.owe(self._key, partial(_save_late, self._key, data, active_at))
        elif not saved.result():
            self._revision = None  # the store is ahead of us, so the next request starts from it


def _save_late(key: str, data: bytes, active_at: int, store: Store) -> bool:
    """Unless the thread has moved on since, here or on another proxy."""
    revision, stored = store.load(key) or (0, b"")
    return _last_active(jsonio.object_in(stored)) < active_at and store.save(key, data, revision + 1)


def _last_active(state: Json | None) -> int:
    return as_count(as_object(as_object(state).get("turn")).get("outcome_at"))
