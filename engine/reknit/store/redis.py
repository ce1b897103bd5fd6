"""A store that several proxies share: Valkey or Redis."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from reknit.store.base import BRIEF_SECONDS, KEEP_SECONDS, MAX_REVISION, StoreError

_PREFIX = b"reknit:v1:"
_PATIENCE_SECONDS = 1
# One script, so that no other proxy can write between the comparison and the write.
_SAVE_IF_NEWER = f"""
local kind = redis.call('TYPE', KEYS[1]).ok
if kind ~= 'hash' and kind ~= 'none' then redis.call('DEL', KEYS[1]) end
local stored = tonumber(string.match(redis.call('HGET', KEYS[1], 'revision') or '', '^%d+$') or '0')
if stored >= tonumber(ARGV[1]) and stored <= {MAX_REVISION} then return 0 end
redis.call('HSET', KEYS[1], 'revision', ARGV[1], 'state', ARGV[2])
local is_brief = redis.call('EXPIRE', KEYS[2], {BRIEF_SECONDS}) == 1
redis.call('EXPIRE', KEYS[1], is_brief and {BRIEF_SECONDS} or {KEEP_SECONDS})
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
        revision, state = self._read("HMGET", _key("thread", thread), "revision", "state") or (b"", b"")
        is_sound = revision and revision.isdigit() and float(revision) <= MAX_REVISION
        return (int(float(revision)), state or b"") if is_sound else None

    def save(self, thread: str, state: bytes, revision: int) -> bool:
        keys = _key("thread", thread), _key("blobs", thread)
        with _as_store_error():
            return bool(self._client.eval(_SAVE_IF_NEWER, len(keys), *keys, revision, state))

    def blob(self, scope: str, blob_id: bytes) -> bytes | None:
        data: bytes | None = self._read("HGET", _key("blobs", scope), blob_id)
        return self._read("GETEX", _key("blob", scope, blob_id), "EX", KEEP_SECONDS) if data is None else data

    def save_blobs(self, scope: str, blobs: Mapping[bytes, bytes]) -> None:
        with _as_store_error(), self._client.pipeline() as batch:
            for blob_id, data in blobs.items():
                batch.set(_key("blob", scope, blob_id), data, ex=KEEP_SECONDS)
            batch.execute()

    def keep_briefly(self, thread: str, blobs: Mapping[bytes, bytes]) -> None:
        """One hash holds them all, so that they expire together. Its empty field keeps it there while it has none."""
        key = _key("blobs", thread)
        with _as_store_error(), self._client.pipeline() as batch:
            if self._read("HLEN", key) is None:
                batch.delete(key)
            batch.hset(key, mapping={b"": b"", **blobs})
            batch.expire(key, BRIEF_SECONDS).expire(_key("thread", thread), BRIEF_SECONDS).execute()

    def drop_blobs(self, thread: str) -> None:
        with _as_store_error():
            self._client.delete(_key("blobs", thread))

    def prune(self) -> None:
        """Keys expire by themselves. This only shows whether the server is there."""
        with _as_store_error():
            self._client.ping()

    def close(self) -> None:
        self._client.close()

    def _read(self, *command: object) -> Any:
        """A key of the wrong type counts as missing, so that one thread cannot put the store out of order for all."""
        with _as_store_error():
            try:
                return self._client.execute_command(*command)
            except redis.ResponseError as error:
                if str(error).startswith("WRONGTYPE"):
                    return None
                raise


def _key(kind: str, scope: str, name: bytes = b"") -> bytes:
    return _PREFIX + f"{kind}:{scope}:".encode() + name


@contextmanager
def _as_store_error() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OSError, ValueError, TypeError) as error:
        raise StoreError(str(error)) from None
