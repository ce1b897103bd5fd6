"""Threads, accounts, hosts that leave or lag, and what is left afterwards."""

import asyncio
import itertools
import json
import socket

import pytest

from proxy.kit import STREAM, ask, body, client, metric, path, until
from reknit.proxy.app import Proxy
from reknit.proxy.config.options import Config, Route, Target, Upstream
from reknit.proxy.server import serving
from reknit.standin.sockets import StandIn
from reknit.wire.attempt import SseAttempt
from sse.kit import ANSWER, CUT, chunk, error, frame
from support import NO_WAITING, proxied, scenario

pytestmark = pytest.mark.anyio

THREAD = {"x-session-id": "one"}


async def at_rest(rig):
    """Only the task that tidies the data folder may be left."""
    await until(lambda: len(rig.proxy.services.tasks) == 1 and metric(rig, "reknit_active_requests") == 0)


@pytest.mark.parametrize("name", ["authorization", "x-api-key", "api-key", "x-goog-api-key"])
async def test_one_accounts_verdict_is_never_given_to_another(name, tmp_path):
    settings = ["budgets.server=0", "identity.verdict_window=10m"]
    async with proxied(scenario([error(500)], ANSWER), tmp_path, settings=settings) as rig:
        statuses = [(await ask(rig.url, headers=THREAD | {name: key})).status_code for key in ("ann", "ann", "bob")]
        assert (statuses, len(rig.upstream.visits)) == ([500, 500, 200], 2)


async def test_requests_that_overlap_on_one_thread_each_get_their_own_answer(tmp_path):
    async with proxied(scenario([{"text": "First"}, "silence"], ANSWER), tmp_path) as rig, client(rig.url) as http:
        async with http.stream("POST", path(), json=body(), headers=THREAD) as first:
            others = await asyncio.gather(*(ask(rig.url, headers=THREAD) for _ in range(4)))
            assert all("world." in each.text and "First" not in each.text for each in others)
            assert (first.status_code, rig.upstream.visits[0].hung_up.is_set()) == (200, False)
        await at_rest(rig)


async def test_a_helper_request_between_retries_does_not_refill_the_budget(tmp_path):
    headers, tools = THREAD | {"user-agent": "opencode/1"}, [{"function": {"name": "run"}}]
    async with proxied(scenario(CUT, ANSWER, CUT), tmp_path, settings=[*NO_WAITING, "budgets.transport=1"]) as rig:
        await ask(rig.url, headers=headers, tools=tools)
        assert "world." in (await ask(rig.url, headers=headers, say="Write a title")).text
        assert "gave up after 2 attempts" in (await ask(rig.url, headers=headers, tools=tools)).text


@pytest.mark.parametrize("script", [["silence"], [{"text": "Hi"}, "pings"]], ids=["before headers", "in the text"])
async def test_the_upstream_is_let_go_when_the_host_leaves(script, tmp_path):
    async with proxied(scenario(script), tmp_path) as rig:
        asking = asyncio.create_task(ask(rig.url))
        await until(lambda: rig.upstream.visits and rig.upstream.visits[0].body)
        asking.cancel()
        await rig.upstream.visits[0].hung_up.wait()
        await at_rest(rig)
        assert (len(rig.upstream.visits), metric(rig, 'reknit_endings_total{outcome="host_left"')) == (1, 1)


async def test_a_back_off_ends_when_the_host_leaves(tmp_path):
    async with proxied(scenario([error(503)]), tmp_path, settings=["backoff.initial=9m", "backoff.max=9m"]) as rig:
        asking = asyncio.create_task(ask(rig.url))
        await until(lambda: metric(rig, "reknit_recoveries_total"))
        asking.cancel()
        await at_rest(rig)
        assert (len(rig.upstream.visits), metric(rig, 'reknit_endings_total{outcome="host_left"')) == (1, 1)


async def test_a_host_that_does_not_read_holds_the_upstream_back_and_is_given_up_on(tmp_path):
    event, written = frame(chunk({"content": "x" * 50_000})).encode(), itertools.count()
    upstream = StandIn(lambda _: itertools.chain([STREAM], (event for _ in itertools.islice(written, 2000))))
    async with (
        proxied(upstream, tmp_path, settings=["timeouts.host_read=200ms"], record="off") as rig,
        client(rig.url) as http,
        http.stream("POST", path(), json=body()),
    ):
        await upstream.visits[0].hung_up.wait()
        await at_rest(rig)
        assert next(written) < 1000  # socket buffers take some; the proxy must not take the rest
        assert metric(rig, 'reknit_endings_total{outcome="host_left"') == 1


async def test_a_host_that_falls_behind_and_catches_up_gets_everything(tmp_path):
    texts = [{"text": f"{number:04}" * 12_500} for number in range(300)]
    async with proxied(scenario([*texts, "finish"]), tmp_path, record="off") as rig, client(rig.url) as http:
        async with http.stream("POST", path(), json=body()) as response:
            (session,) = rig.proxy.registry._all.values()
            await until(lambda: not session.readable.is_set())
            lines = (await response.aread()).split(b"\n\n")
        got = [json.loads(line[6:])["choices"][0]["delta"].get("content") for line in lines[1:-3]]
        assert (got == [each["text"] for each in texts], lines[-2]) == (True, b"data: [DONE]")


async def test_no_task_outlives_the_proxy(tmp_path):
    before = asyncio.all_tasks()
    async with proxied(
        scenario(["reset"], [error(500)], ["opening", error(), "silence"], CUT, ANSWER), tmp_path
    ) as rig:
        assert ["world." in (await ask(rig.url)).text for _ in range(2)] == [False, True]
        await at_rest(rig)
    assert asyncio.all_tasks() <= before


async def test_an_upstream_that_is_not_listening_gets_a_clear_error(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        route = Route((Target(Upstream.parse(f"http://127.0.0.1:{unused.getsockname()[1]}")),))
        config = Config(routes=(route,), data_dir=tmp_path, settings=(*NO_WAITING, "budgets.transport=1"))
        async with serving(Proxy(config)) as url:
            response = await ask(url)
    assert response.status_code == 502
    assert response.json()["error"]["message"].startswith("Cannot connect to 127.0.0.1")


async def test_a_request_still_ends_when_a_retry_cannot_be_built(tmp_path, monkeypatch):
    built = itertools.count()

    def body_once(_):
        if next(built):
            raise RuntimeError("a bug")
        return b"{}"

    monkeypatch.setattr(SseAttempt, "request_body", body_once)
    async with proxied(scenario([error(500)]), tmp_path, settings=[*NO_WAITING, "budgets.transport=0"]) as rig:
        response = await ask(rig.url)
        assert (response.status_code, "internal error (RuntimeError)" in response.text) == (500, True)
        await at_rest(rig)
