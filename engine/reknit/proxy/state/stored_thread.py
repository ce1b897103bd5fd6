"""One thread's state in the store, and which revision of it this proxy has."""

import asyncio
from functools import partial

from reknit import jsonio
from reknit.jsonio import Json
from reknit.proxy.state.storage import Storage
from reknit.proxy.state.unsaved_states import UnsavedStates, changed_at
from reknit.store.base import Store


class StoredThread:
    """Revisions say whose state is newer. An outage puts them out of step, and then the turns' own times do."""

    def __init__(self, storage: Storage, missed: UnsavedStates, key: str) -> None:
        self._storage = storage
        self._missed = missed
        self._key = key
        self._revision: int | None = None  # None until the store has been asked, and once it is ahead of us
        self._out_of_step = False
        self._changed_at = 0
        self._asked_at = 0

    async def newer_state(self, now: int) -> bytes | None:
        """For a request: a state that is ahead of ours, as after a restart or another proxy's turn."""
        self._asked_at = now
        if self._revision is not None and not self._storage.shared:
            return None
        missed = self._missed.state_of(self._key)  # the thread may have been forgotten during an outage
        state = await self._newer_in_store()
        if missed and changed_at(missed) > self._changed_at:
            self._changed_at, state = changed_at(missed), missed
        return state

    def save(self, state: Json) -> asyncio.Future[bool | None]:
        self._changed_at, data = changed_at(state), jsonio.dumps(state)
        # A state from before this request is an outage's late write, and no rival.
        replaces_until = self._changed_at if self._out_of_step else self._asked_at
        saved = self._storage.call(partial(self._write, data, replaces_until))
        saved.add_done_callback(partial(self._check_saved, data))
        return saved

    async def _newer_in_store(self) -> bytes | None:
        stored = await self._storage.look_up(lambda store: store.load(self._key) or (0, b""))
        ours = self._revision = self._revision or 0
        if stored is None:
            self._out_of_step = True
            return None
        self._revision, state = stored
        is_ahead, self._out_of_step = self._revision > ours and not self._out_of_step, False
        theirs = changed_at(state)
        if not is_ahead and theirs <= self._changed_at:
            return None
        self._changed_at = theirs
        return state

    def _write(self, data: bytes, replaces_until: int, store: Store) -> bool:
        """In the store's thread, so that each write knows the revision of the one before."""
        revision = (self._revision or 0) + 1
        is_saved = store.save(self._key, data, revision)
        if not is_saved:
            theirs, state = store.load(self._key) or (0, b"")
            if not store.shared or changed_at(state) <= replaces_until:
                is_saved = store.save(self._key, data, revision := theirs + 1)
        self._revision = revision if is_saved else None
        return is_saved

    def _check_saved(self, data: bytes, saved: asyncio.Future[bool | None]) -> None:
        if saved.cancelled() or saved.result() is None:
            self._out_of_step = True
            self._missed.add(self._key, data)
