"""The SQLite store, and a proxy whose store is out of order."""

import asyncio
import contextlib
import sqlite3
import stat
import threading
from unittest.mock import Mock

import pytest

from proxy.kit import ask, client
from reknit.proxy.state.storage import Storage
from reknit.proxy.threads import registry
from reknit.store.base import KEEP_SECONDS, StoreError
from reknit.store.sqlite import SqliteStore
from sse.kit import ANSWER, CUT
from support import NO_WAITING, proxied, scenario

ONE_RETRY = [*NO_WAITING, "budgets.transport=1"]
AGENT = {"user-agent": "codex"}  # which is told of a cut in words


def opened(tmp_path, **options):
    return contextlib.closing(SqliteStore(tmp_path / "state.db", **options))


def test_only_a_later_revision_replaces_a_threads_state(tmp_path):
    with opened(tmp_path) as store:
        assert [store.save("t", state, revision) for state, revision in ((b"a", 2), (b"b", 2), (b"c", 1))] == [
            True,
            False,
            False,
        ]
    with opened(tmp_path) as store:
        assert (store.load("t"), store.load("other")) == ((2, b"a"), None)


def test_blobs_are_kept_apart_by_scope_and_readable_by_their_owner_only(tmp_path):
    with opened(tmp_path) as store:
        store.save_blobs("ann", {b"id": b"data"})
        assert (store.blob("ann", b"id"), store.blob("bob", b"id")) == (b"data", None)
        assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()} == {0o600}


def test_pruning_drops_the_old_and_then_the_least_recently_used(tmp_path):
    now = 0
    with opened(tmp_path, clock=lambda: now, max_bytes=8) as store:
        store.save("old", b"x", 1)
        for name in (b"a", b"b", b"c"):
            now += KEEP_SECONDS / 2 if name == b"a" else 1
            store.save_blobs("s", {name: b"four"})
        now += KEEP_SECONDS / 2
        store.blob("s", b"a")
        store.prune()
        assert store.load("old") is None
        assert [store.blob("s", name) for name in (b"a", b"b", b"c")] == [b"four", None, b"four"]


def test_a_store_from_a_newer_release_is_left_untouched(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db")) as db:
        db.execute("PRAGMA user_version = 99")
    before = (tmp_path / "state.db").read_bytes()
    with opened(tmp_path) as store, pytest.raises(StoreError, match="newer"):
        store.save("t", b"a", 1)
    assert (tmp_path / "state.db").read_bytes() == before


@pytest.mark.anyio
async def test_a_damaged_store_is_set_aside_and_a_new_one_started(tmp_path):
    (tmp_path / "state.db").write_bytes(b"not a database" * 100)
    failures = []
    storage = Storage(SqliteStore(tmp_path / "state.db"), lambda: failures.append(1), rest=0)
    saved = [await storage.call(lambda store: store.save("t", b"a", 1)) for _ in range(2)]
    await storage.close()
    assert (saved, failures, storage.healthy) == ([None, True], [1], True)
    assert [file.read_bytes()[:14] for file in tmp_path.glob("state.db.damaged-*")] == [b"not a database"]


@pytest.mark.anyio
@pytest.mark.parametrize("trouble", ["locked", "damaged", "a folder"])
async def test_traffic_and_budgets_go_on_without_the_store(trouble, tmp_path):
    file = tmp_path / "state.db"
    with contextlib.ExitStack() as stack:
        if trouble == "locked":
            stack.enter_context(contextlib.closing(sqlite3.connect(file))).execute("BEGIN EXCLUSIVE")
        elif trouble == "damaged":
            file.write_bytes(b"not a database" * 100)
        else:
            file.mkdir()
        async with proxied(scenario(CUT), tmp_path, settings=ONE_RETRY) as rig, client(rig.url) as http:
            assert ["gave up" in (await ask(rig.url, headers=AGENT)).text for _ in range(2)] == [False, True]
            assert "reknit_store_failures_total 0.0" not in (await http.get("/metrics")).text


@pytest.mark.anyio
@pytest.mark.parametrize("state", [b"{", b'{"version": 99}', b'{"turn": 7}', 7])
async def test_a_thread_whose_stored_state_is_unreadable_starts_afresh(state, tmp_path):
    async with proxied(scenario(CUT), tmp_path) as rig:
        await ask(rig.url, headers=AGENT)
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db")) as db, db:
        assert db.execute("UPDATE threads SET state = ?", (state,)).rowcount == 1
    async with proxied(scenario(ANSWER), tmp_path) as rig:
        assert "world." in (await ask(rig.url, headers=AGENT)).text


@pytest.mark.anyio
async def test_state_from_before_an_outage_of_the_store_does_not_replace_newer_state(tmp_path, monkeypatch):
    def out_of_order(*_):
        raise StoreError("locked")

    async with proxied(scenario(ANSWER), tmp_path) as rig:
        for say in ("One", "Two", "Three"):
            await ask(rig.url, headers=AGENT | {"x-session-id": "t"}, say=say)
    async with proxied(scenario(CUT), tmp_path, settings=ONE_RETRY) as rig:
        monkeypatch.setattr(rig.proxy.services.storage, "_rest", 0)
        with monkeypatch.context() as outage:
            outage.setattr(SqliteStore, "load", out_of_order)
            await ask(rig.url, headers=AGENT | {"x-session-id": "t"})
        assert "gave up" in (await ask(rig.url, headers=AGENT | {"x-session-id": "t"})).text


@pytest.mark.anyio
async def test_a_look_up_waits_for_the_writes_before_it(tmp_path):
    storage, may_write = Storage(SqliteStore(tmp_path / "state.db"), pytest.fail), threading.Event()
    await storage.call(lambda store: store.save("t", b"old", 1))
    storage.call(lambda store: may_write.wait() and store.save("t", b"new", 2))
    asyncio.get_running_loop().call_soon(may_write.set)
    assert [await storage.look_up(lambda store: store.load("t")) for _ in range(2)] == [(2, b"new")] * 2
    await storage.close()


@pytest.mark.anyio
async def test_a_store_that_can_only_be_read_is_not_called_healthy(tmp_path):
    storage = Storage(SqliteStore(tmp_path / "state.db", patience=0), lambda: None, rest=0)
    await storage.call(lambda store: store.save("t", b"one", 1))
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert await storage.call(lambda store: store.save("t", b"two", 2)) is None
        assert (await storage.look_up(lambda store: store.load("t")), storage.healthy) == ((1, b"one"), False)
    assert (await storage.call(lambda store: store.save("t", b"two", 2)), storage.healthy) == (True, True)
    await storage.close()


@pytest.fixture
def unwritable():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SqliteStore, "save", Mock(side_effect=StoreError("full")))
        yield patch


@pytest.mark.anyio
async def test_a_thread_that_is_forgotten_during_an_outage_keeps_its_budget(unwritable, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_MAX_IDLE", 0)
    async with proxied(scenario(CUT), tmp_path, settings=ONE_RETRY) as rig:
        assert ["gave up" in (await ask(rig.url, headers=AGENT)).text for _ in range(2)] == [False, True]


@pytest.mark.anyio
@pytest.mark.parametrize("is_back", [True, False])
async def test_a_stop_writes_what_the_store_missed_or_says_what_is_lost(is_back, unwritable, tmp_path, caplog):
    async with proxied(scenario(CUT), tmp_path, settings=ONE_RETRY) as rig:
        await ask(rig.url, headers=AGENT)
        if is_back:
            unwritable.undo()
    assert ("the latest state of 1 thread is lost" in caplog.text) is not is_back
    async with proxied(scenario(CUT), tmp_path, settings=ONE_RETRY) as rig:
        assert ("gave up" in (await ask(rig.url, headers=AGENT)).text) is is_back
