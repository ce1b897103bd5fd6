import contextlib
import itertools
import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import httpx
import pytest
import redis

from reknit.proxy.app import Proxy
from reknit.proxy.config import Config, Route, Target, Upstream
from reknit.proxy.server import serving
from reknit.proxy.storage import Storage
from reknit.proxy.stored_thread import StoredThread
from reknit.standin.agent import Agent
from reknit.standin.live import send_request, stand_in_for
from reknit.store.base import StoreError
from reknit.store.redis import RedisStore
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from support import NO_WAITING, scenario

pytestmark = pytest.mark.anyio
ANSWER, CUT = [{"text": "Done."}, "finish"], [{"text": "Half"}, "eof"]


@pytest.fixture
def server():
    program = shutil.which("valkey-server") or shutil.which("redis-server")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("these tests need valkey-server or redis-server")
    with tempfile.TemporaryDirectory() as folder:  # a short path, as a socket needs
        command = [program, "--port", "0", "--unixsocket", f"{folder}/socket", "--save", "", "--dir", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert any("ready to accept" in line.lower() for line in process.stdout)
            process.url = f"unix://{folder}/socket"
            yield process
            process.kill()


@contextlib.asynccontextmanager
async def two_proxies(script, server, folder):
    async with contextlib.AsyncExitStack() as stack:
        upstream = stand_in_for(script)
        address = await stack.enter_async_context(upstream.serving())
        routes = (Route((Target(Upstream.parse(f"cursor+{address}" if script.upstream == "cursor" else address)),)),)
        clients = []
        for name in "ab":
            settings = (*NO_WAITING, "budgets.transport=3")
            config = Config(routes=routes, data_dir=folder / name, store=server.url, settings=settings)
            url = await stack.enter_async_context(serving(Proxy(config)))
            clients.append(
                await stack.enter_async_context(httpx.AsyncClient(base_url=url, timeout=None, trust_env=False))
            )
        yield upstream, clients


async def alternate(script, clients):
    """Each request goes to the other proxy, as behind a load balancer."""
    agent = Agent(script)
    asks, turns = agent.play(), itertools.cycle(clients)
    with contextlib.suppress(StopIteration):
        ask = next(asks)
        while True:
            ask = asks.send(await send_request(next(turns), ask, "stand-in-key"))
    return agent.responses


def replayed(folder):
    recordings = map(open_recording, (folder / "transcripts").iterdir())
    return sorted(turn.status for each in recordings for turn in report(Player(each, policy_of(each)).steps()))


async def test_a_retry_that_lands_elsewhere_shares_the_budget_and_each_part_replays_alone(server, tmp_path):
    async with two_proxies(script := scenario(CUT, host="codex"), server, tmp_path) as (upstream, clients):
        (responses,) = await alternate(script, clients)
    assert [each.error.code for each in responses] == ["server_error"] * 3 + ["invalid_prompt"]
    assert len(upstream.visits) == 4
    assert replayed(tmp_path / "a") == ["interrupted", "interrupted"]
    assert replayed(tmp_path / "b") == ["failed", "interrupted"]


async def test_a_result_for_a_run_held_elsewhere_is_rebuilt_and_nothing_runs_twice(server, tmp_path):
    script = scenario(["call", "pings"], ["call", "pings"], ANSWER, upstream="cursor")
    async with two_proxies(script, server, tmp_path) as (upstream, clients):
        (responses,) = await alternate(script, clients)
        await upstream.visits[0].hung_up.wait()  # the first proxy lets go of the Run that it still held
    assert [[call.id for call in each.calls.values()] for each in responses] == [["call_1_1"], ["call_2_1"], []]
    assert responses[-1].text == "Done."
    assert len({visit.messages[0].run_request.conversation_id for visit in upstream.visits}) == 3
    assert [visit.writes for visit in upstream.visits] == [0, 0, 0]
    assert "completed" in replayed(tmp_path / "a")


async def test_a_remint_holds_on_the_other_proxy(server, tmp_path):
    turns = [{"say": "One"}, {"say": "Two"}, {"say": "Three"}, {"say": "Four"}]
    script = scenario(ANSWER, ["cut_call", "eof"], ANSWER, upstream="cursor", turns=turns)
    async with two_proxies(script, server, tmp_path) as (upstream, clients):
        await alternate(script, clients)
    first, poisoned, fresh, later = (visit.messages[0].run_request.conversation_id for visit in upstream.visits)
    assert first == poisoned != fresh == later


async def test_without_the_store_each_proxy_goes_on_with_its_own_budget(server, tmp_path, caplog):
    async with two_proxies(script := scenario(CUT, host="codex"), server, tmp_path) as (upstream, clients):
        server.kill()
        server.wait()
        (responses,) = await alternate(script, clients)
        health = (await clients[0].get("/healthz")).json()
    assert (responses[-1].error.code, len(upstream.visits)) == ("invalid_prompt", 7)
    assert (health["status"], health["store"]) == ("ok", "out of order")
    assert caplog.text.count("the store is out of order") == 2


@contextlib.asynccontextmanager
async def one_thread_on_two_proxies(server):
    stores = [Storage(RedisStore(server.url), lambda: None, rest=0) for _ in range(2)]
    first, second = (StoredThread(storage, "thread") for storage in stores)
    for now in range(1, 11):
        await first.newer_state()
        await first.save(active_at(now))
    yield first, second
    for storage in stores:
        await storage.close()


def active_at(now):
    return {"turn": {"outcome_at": now}}


@pytest.mark.parametrize("back_in_mid_request", [False, True])
@pytest.mark.parametrize(("other_at", "newest"), [(15, 20), (25, 25)], ids=["ours", "the other's"])
async def test_after_an_outage_the_state_that_changed_last_wins(
    server, monkeypatch, back_in_mid_request, other_at, newest
):
    async with one_thread_on_two_proxies(server) as (other, cut_off):
        with monkeypatch.context() as outage:
            for name in ("load", "save"):
                outage.setattr(RedisStore, name, Mock(side_effect=StoreError))
            assert (await cut_off.newer_state(), await cut_off.save(active_at(19))) == (None, None)
        await other.save(active_at(other_at))
        if not back_in_mid_request:
            assert (await cut_off.newer_state() is None) == (newest == 20)
        if back_in_mid_request or newest == 20:
            await cut_off.save(active_at(20))
    assert json.loads(RedisStore(server.url).load("thread")[1]) == active_at(newest)


@pytest.mark.parametrize(("other_at", "newest"), [(15, 20), (25, 25)], ids=["ours", "the other's"])
async def test_state_from_an_outage_is_written_back_without_another_request(server, monkeypatch, other_at, newest):
    storage = Storage(RedisStore(server.url), lambda: None, rest=0)
    async with one_thread_on_two_proxies(server) as (other, _):
        cut_off = StoredThread(storage, "thread")
        with monkeypatch.context() as outage:
            for name in ("load", "save", "prune"):
                outage.setattr(RedisStore, name, Mock(side_effect=StoreError))
            for now in (19, 20):
                await cut_off.save(active_at(now))
            await storage.catch_up()
            assert not storage.healthy
        await other.save(active_at(other_at))
        await storage.catch_up()
        assert storage.healthy
        assert json.loads(RedisStore(server.url).load("thread")[1]) == active_at(newest)
        assert (await other.newer_state() is not None) == (newest == 20)
    await storage.close()


async def test_a_late_write_does_not_displace_the_request_under_way(server, monkeypatch):
    storage = Storage(RedisStore(server.url), lambda: None, rest=0)
    thread = StoredThread(storage, "thread")
    with monkeypatch.context() as outage:
        outage.setattr(RedisStore, "save", Mock(side_effect=StoreError))
        await thread.save(active_at(19))
    assert await thread.newer_state() is None
    await storage.catch_up()
    assert await thread.save(active_at(20))
    assert json.loads(RedisStore(server.url).load("thread")[1]) == active_at(20)
    await storage.close()


async def test_an_idle_proxy_notices_an_outage(server):
    storage = Storage(RedisStore(server.url), lambda: None)
    server.kill()
    server.wait()
    await storage.catch_up()
    assert not storage.healthy
    await storage.close()


async def test_a_store_that_lost_its_data_is_shared_again(server):
    async with one_thread_on_two_proxies(server) as (first, second):
        with redis.from_url(server.url) as admin:
            admin.flushall()
        assert await second.newer_state() is None
        await second.save(active_at(20))
        assert json.loads(await first.newer_state()) == active_at(20)


async def test_a_store_that_lost_its_data_may_reach_the_same_revision_with_another_state(server):
    async with one_thread_on_two_proxies(server) as (first, _):
        revision, _ = RedisStore(server.url).load("thread")
        with redis.from_url(server.url) as admin:
            admin.flushall()
        RedisStore(server.url).save("thread", json.dumps(active_at(30)).encode(), revision)
        assert json.loads(await first.newer_state()) == active_at(30)
        assert await first.newer_state() is None


def test_of_many_writers_of_one_revision_exactly_one_wins(server):
    stores = [RedisStore(server.url) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda number: stores[number].save("thread", b"%d" % number, 1), range(8)))
    assert won.count(True) == 1
    assert stores[0].load("thread") == (1, b"%d" % won.index(True))


def test_blobs_are_shared_within_their_scope_only(server):
    RedisStore(server.url).save_blobs("thread", {b"\x00id": b"data"})
    assert [RedisStore(server.url).blob(scope, b"\x00id") for scope in ("thread", "other")] == [b"data", None]
