"""Whatever is damaged in one thread's entry, the thread goes on, and the store stays in order."""

import contextlib
import json
import sqlite3

import pytest
import redis

from proxy.kit import ask
from reknit.store.base import MAX_REVISION
from reknit.store.redis import RedisStore
from reknit.store.sqlite import SqliteStore
from sse.kit import ANSWER, CUT
from support import NO_WAITING, proxied, scenario

VALUES = ["'x'", "''", "-5", "1.5", "9e999", str(2**63 - 1), str(MAX_REVISION + 1), "x'ff'", "CAST(x'ff' AS TEXT)"]
THREAD = {"x-session-id": "t", "user-agent": "codex"}


def damage(folder, statement, *values):
    with contextlib.closing(sqlite3.connect(folder / "state.db")) as db, db:
        assert db.execute(statement, values).rowcount == 1


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(SqliteStore(tmp_path / "state.db")) as store:
        store.save("t", b"old", 7)
        store.keep_briefly("t", {b"id": b"data"})
        yield store


@pytest.mark.parametrize("value", VALUES)
def test_a_row_with_a_damaged_revision_is_missing_and_is_written_over(store, tmp_path, value):
    damage(tmp_path, f"UPDATE threads SET revision = {value}")
    assert (store.load("t"), store.save("t", b"new", 1), store.load("t")) == (None, True, (1, b"new"))


@pytest.mark.parametrize("value", [each for each in VALUES if each != "x'ff'"])
def test_a_blob_that_is_not_bytes_is_missing(store, tmp_path, value):
    damage(tmp_path, f"UPDATE blobs SET data = {value}")
    assert store.blob("t", b"id") is None


@pytest.mark.parametrize("table", ["threads", "brief"])
@pytest.mark.parametrize("value", VALUES)
def test_a_damaged_time_does_not_keep_a_row_for_ever(store, tmp_path, table, value):
    damage(tmp_path, f"UPDATE {table} SET used = {value}")
    store.prune()
    assert store.load("t") is None


def test_damaged_keys_in_redis_are_missing_and_are_written_over(server):
    with contextlib.closing(RedisStore(server.url)) as store, redis.from_url(server.url) as admin:
        for revision in ("x", "", "-5", "1.5", "1e3", "9" * 5000, 2**63 - 1, MAX_REVISION + 1):
            admin.hset("reknit:v1:thread:t:", mapping={"revision": revision, "state": "old"})
            assert (store.load("t"), store.save("t", b"new", 1), store.load("t")) == (None, True, (1, b"new"))
        admin.rpush("reknit:v1:blobs:t:", "a list")
        admin.rpush("reknit:v1:blob:t:id", "a list")
        assert store.blob("t", b"id") is None
        store.keep_briefly("t", {b"id": b"data"})
        assert store.blob("t", b"id") == b"data"


@pytest.mark.anyio
async def test_a_thread_goes_on_after_its_revision_is_damaged(tmp_path):
    async with proxied(scenario(ANSWER), tmp_path) as rig:
        await ask(rig.url, headers=THREAD)
    damage(tmp_path, "UPDATE threads SET revision = 'x'")
    async with proxied(scenario(ANSWER), tmp_path) as rig:
        assert "world." in (await ask(rig.url, headers=THREAD)).text
        assert rig.proxy.services.storage.healthy


@pytest.mark.anyio
@pytest.mark.parametrize("change", [{"not_before": 10**15}, {"target": -9}, {"spent": {"transport": 10**9}}], ids=str)
async def test_a_value_of_the_right_type_is_known_to_be_damaged(tmp_path, change, caplog):
    async with proxied(scenario(CUT), tmp_path, settings=NO_WAITING) as rig:
        await ask(rig.url, headers=THREAD)
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db")) as db:
        state = json.loads(db.execute("SELECT state FROM threads").fetchone()[0])
    damage(tmp_path, "UPDATE threads SET state = ?", json.dumps(state | {"turn": state["turn"] | change}))
    async with proxied(scenario(["eof"], ANSWER), tmp_path, settings=NO_WAITING) as rig:
        assert "world." in (await ask(rig.url, headers=THREAD)).text
    assert caplog.text.count("stored state cannot be read") == 1
