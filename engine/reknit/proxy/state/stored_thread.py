"""One thread's state in the store, which other proxies may write too.

Each write carries the next revision, and the store takes a revision only once. So of two proxies that serve a thread at
the same time the first to write wins, whatever their clocks say. Revisions cannot order a state that the store never
saw, so after an outage the state that changed last wins.
"""

import asyncio
import logging
from collections.abc import Mapping
from functools import partial

from reknit.basics.jsonio import Json
from reknit.proxy.state.storage import Storage
from reknit.proxy.state.stored_form import changed_at, is_done_with_blobs, is_intact, packed
from reknit.proxy.state.unsaved_states import UnsavedStates
from reknit.store.base import Store

_log = logging.getLogger("reknit")


class StoredThread:
    def __init__(self, storage: Storage, unsaved: UnsavedStates, key: str) -> None:
        self._storage = storage
        self._unsaved = unsaved
        self._key = key
        self._revision: int | None = None  # that our state builds on; None before the first read, or after a lost race
        self._had_outage = False  # a read or a write has failed since the last good read
        self._changed_at = 0  # when our state last changed
        self._asked_at = 0  # when the latest request arrived

    async def newer_state(self, now: int) -> bytes | None:
        """The state that a request should start from, if it is not ours: after a restart, or another proxy's turn."""
        self._asked_at = now
        if self._revision is not None and not self._storage.shared:
            return None  # nobody else writes to this store
        unsaved = self._unsaved.state_of(self._key)  # left by an earlier session of this thread, during an outage
        state = await self._newer_in_store()
        if unsaved and changed_at(unsaved) > self._changed_at:
            self._changed_at, state = changed_at(unsaved), unsaved
        return state

    def save(self, state: Json) -> asyncio.Future[bool | None]:
        """Its result is False if another proxy wrote first, and None if the store is out of order."""
        self._changed_at = changed_at(data := packed(state))
        # Only a state that changed during this request is a rival. An older one is some proxy's write after an outage.
        rivals_after = self._changed_at if self._had_outage else self._asked_at
        saved = self._storage.call(partial(self._write, data, rivals_after, is_done_with_blobs(state)))
        saved.add_done_callback(partial(self._keep_if_unsaved, data))
        return saved

    def save_blobs(self, blobs: Mapping[bytes, bytes]) -> None:
        self._storage.call(lambda store: store.keep_briefly(self._key, blobs))

    async def _newer_in_store(self) -> bytes | None:
        stored = await self._storage.look_up(lambda store: store.load(self._key) or (0, b""))
        ours = self._revision = self._revision or 0
        if stored is None:
            self._had_outage = True
            return None
        self._revision, state = stored
        is_ahead, self._had_outage = self._revision > ours and not self._had_outage, False
        if state and not is_intact(state):
            _log.warning("%s  the thread's stored state cannot be read, so it goes on without it", self._key[:8])
            return None
        theirs = changed_at(state)
        if not is_ahead and theirs <= self._changed_at:
            return None
        self._changed_at = theirs
        return state

    def _write(self, data: bytes, rivals_after: int, drops_blobs: bool, store: Store) -> bool:
        """Runs in the store's worker thread, so that each write knows the revision of the one before."""
        revision = (self._revision or 0) + 1
        is_saved = store.save(self._key, data, revision)
        if not is_saved:
            theirs, state = store.load(self._key) or (0, b"")
            if not store.shared or changed_at(state) <= rivals_after:
                is_saved = store.save(self._key, data, revision := theirs + 1)
        self._revision = revision if is_saved else None
        if is_saved and drops_blobs:
            store.drop_blobs(self._key)
        return is_saved

    def _keep_if_unsaved(self, data: bytes, saved: asyncio.Future[bool | None]) -> None:
        if saved.cancelled() or (not saved.exception() and saved.result() is None):
            self._had_outage = True
            self._unsaved.add(self._key, data)
