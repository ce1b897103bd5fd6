"""What a store keeps, and for how long."""

from collections.abc import Mapping
from typing import Protocol

KEEP_SECONDS = 7 * 24 * 3600
BRIEF_SECONDS = 3600  # a thread that comes back later is rebuilt from the host's history
MAX_REVISION = 10**15  # Redis counts in doubles


class StoreError(Exception):
    """The store cannot be reached, read or written just now."""


class Store(Protocol):
    """Calls block, and come one at a time."""

    shared: bool
    """Whether another proxy may write to it."""

    def load(self, thread: str) -> tuple[int, bytes] | None:
        """The thread's revision and state. With a damaged revision it counts as missing."""

    def save(self, thread: str, state: bytes, revision: int) -> bool:
        """Store this revision, unless an equal or later one is there. Returns whether it was stored."""

    def blob(self, scope: str, blob_id: bytes) -> bytes | None: ...

    def save_blobs(self, scope: str, blobs: Mapping[bytes, bytes]) -> None: ...

    def keep_briefly(self, thread: str, blobs: Mapping[bytes, bytes]) -> None:
        """Add to the thread's blobs. They and its state, checkpoints and all, now go once it has been idle briefly."""

    def drop_blobs(self, thread: str) -> None: ...

    def prune(self) -> None: ...

    def close(self) -> None: ...
