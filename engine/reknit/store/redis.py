"""A store that several proxies share: Valkey or Redis."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from reknit.store.base import KEEP_SECONDS, StoreError

_PREFIX = b"reknit:v1:"
_PATIENCE_SECONDS = 1
# One script, so that no other proxy can write between the comparison and the write.
_SAVE_IF_NEWER = """
local kind = redis.call('TYPE', KEYS[1]).ok
if kind ~= 'hash' and kind ~= 'none' then redis.call('DEL', KEYS[1]) end
local stored = string.match(redis.call('HGET', KEYS[1], 'revision') or '', '^%d+$')
if tonumber(stored or '0') >= tonumber(ARGV[1]) then return 0 end
redis.call('HSET', KEYS[1], 'revision', ARGV[1], 'state', ARGV[2])
redis.call('EXPIRE', KEYS[1], ARGV[3])
return 1
"""


class RedisStore:
    shared = True

    def __init__(self, url: str) -> None:
        """Raises ValueError if the URL is not one of Redis. Nothing is connected until it is needed."""
        self._client: Any = redis.Redis.from_url(
            url,
            protocol=2,
            socket_timeout=_PATIENCE_SECONDS,
            socket_connect_timeout=_PATIENCE_SECONDS,
            retry=Retry(NoBackoff(), 0),
        )

    def load(self, thread: str) -> tuple[int, bytes] | None:
        """A damaged key counts as missing, so that one thread cannot put the store out of order for all."""
        with _as_store_error():
            try:
                revision, state = self._client.hmget(_key("thread", thread), ["revision", "state"])
            except redis.ResponseError as error:
                if str(error).startswith("WRONGTYPE"):
                    return None
                raise
        return (int(revision), state or b"") if revision and revision.isdigit() else None

    def save(self, thread: str, state: bytes, revision: int) -> bool:
        with _as_store_error():
            return bool(self._client.eval(_SAVE_IF_NEWER, 1, _key("thread", thread), revision, state, KEEP_SECONDS))

    def blob(self, scope: str, blob_id: bytes) -> bytes | None:
        with _as_store_error():
            data: bytes | None = self._client.getex(_key("blob", scope, blob_id), ex=KEEP_SECONDS)
            return data

    def save_blobs(self, scope: str, blobs: Mapping[bytes, bytes]) -> None:
        with _as_store_error(), self._client.pipeline() as batch:
            for blob_id, data in blobs.items():
                batch.set(_key("blob", scope, blob_id), data, ex=KEEP_SECONDS)
            batch.execute()

    def prune(self) -> None:
        """Keys expire by themselves. This only shows whether the server is there."""
        with _as_store_error():
            self._client.ping()

    def close(self) -> None:
        self._client.close()


def _key(kind: str, scope: str, name: bytes = b"") -> bytes:
    return _PREFIX + f"{kind}:{scope}:".encode() + name


@contextmanager
def _as_store_error() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OSError, ValueError, TypeError) as error:
        raise StoreError(str(error)) from None
