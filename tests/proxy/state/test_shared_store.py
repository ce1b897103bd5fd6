import contextlib
import itertools
import logging
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import redis

from proxy.kit import ask
from reknit.proxy.app import Proxy
from reknit.proxy.config.options import Config, Route, Target, Upstream
from reknit.proxy.housekeeping import tidy
from reknit.proxy.server import serving
from reknit.standin.agent import Agent
from reknit.standin.live import send_request, stand_in_for
from reknit.store.redis import RedisStore
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from support import NO_WAITING, proxied, scenario

pytestmark = pytest.mark.anyio
ANSWER, CUT = [{"text": "Done."}, "finish"], [{"text": "Half"}, "eof"]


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
        request = next(asks)
        while True:
            request = asks.send(await send_request(next(turns), request, "stand-in-key"))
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


def test_of_many_writers_of_one_revision_exactly_one_wins(server):
    stores = [RedisStore(server.url) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda number: stores[number].save("thread", b"%d" % number, 1), range(8)))
    assert won.count(True) == 1
    assert stores[0].load("thread") == (1, b"%d" % won.index(True))


def test_blobs_are_shared_within_their_scope_only(server):
    RedisStore(server.url).save_blobs("thread", {b"\x00id": b"data"})
    assert [RedisStore(server.url).blob(scope, b"\x00id") for scope in ("thread", "other")] == [b"data", None]


@pytest.mark.parametrize("then", ["tidying", "a read"])
async def test_only_a_write_shows_that_a_full_store_is_back(then, server, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "reknit")
    async with proxied(scenario(ANSWER), tmp_path, store=server.url) as rig:
        storage = rig.proxy.services.storage
        monkeypatch.setattr(storage, "_rest", 0)
        with redis.from_url(server.url) as admin:
            admin.config_set("maxmemory", 1)
        await ask(rig.url)
        if then == "tidying":
            await tidy(rig.proxy.services, rig.proxy.registry)
        else:
            await ask(rig.url, "responses", previous_response_id="resp_1")
        assert (storage.healthy, caplog.text.count("the store is back")) == (False, 0)
