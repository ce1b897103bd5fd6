"""What a store keeps, and for how long."""

from collections.abc import Mapping
from typing import Protocol

KEEP_SECONDS = 7 * 24 * 3600


class StoreError(Exception):
    """The store cannot be reached, read or written just now."""


class Store(Protocol):
    """Calls block, and come one at a time."""

    shared: bool
    """Whether another proxy may write to it."""

    def load(self, thread: str) -> tuple[int, bytes] | None:
        """The thread's revision and state."""

    def save(self, thread: str, state: bytes, revision: int) -> bool:
        """Store this revision, unless an equal or later one is there. Returns whether it was stored."""

    def blob(self, scope: str, blob_id: bytes) -> bytes | None: ...

    def save_blobs(self, scope: str, blobs: Mapping[bytes, bytes]) -> None: ...

    def prune(self) -> None: ...

    def close(self) -> None: ...
