"""Relaying untouched, with the policy only looking on."""

import gzip

import httpx
import pytest
from typer.testing import CliRunner

from proxy.files import outcomes, recordings, replay
from proxy.kit import KEY, STREAM, answering, ask, body, client, metric, path, until
from reknit.standin.beats import End, Stall, Wait
from reknit.standin.sockets import StandIn
from reknit_ui.cli.main import app
from sse.kit import ANSWER, CUT, chunk, error, every_dialect, frame
from support import proxied, scenario

pytestmark = pytest.mark.anyio

START = frame(chunk({"content": "Hi"})).encode()
REST = frame(chunk({}, "stop")).encode() + b"data: [DONE]\n\n"


async def at_rest(rig):
    await until(lambda: not metric(rig, "reknit_active_requests"))


@pytest.mark.parametrize("compress", [False, True])
async def test_both_directions_go_byte_for_byte(compress, tmp_path):
    orphan = b'{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"f"}}]},{"role":"user","content":"x"}'
    sent, answer = b'{ "stream": true,\n"messages": [%s]}' % orphan, b": ping\r\n\r\n" + START + REST + b"trailing"
    encoding = {"content-encoding": "gzip"} if compress else {}
    sent, wire = (gzip.compress(sent), gzip.compress(answer)) if compress else (sent, answer)
    headers = {"content-type": "text/x-odd", "set-cookie": "a=b", "x-request-id": "7"} | encoding
    async with proxied(answering(201, wire, headers), tmp_path, observe=True) as rig, client(rig.url) as http:
        response = await http.post(path(), content=sent, headers=encoding)
        await at_rest(rig)
    assert (response.status_code, response.content) == (201, answer)
    assert headers.items() <= response.headers.items()
    assert [visit.body for visit in rig.upstream.visits] == [sent]
    assert outcomes(recordings(tmp_path)[0]) == [("completed", 1)]


@every_dialect
async def test_an_error_is_not_retried_and_the_hosts_retry_replays_as_the_policys(dialect, logged, tmp_path):
    busy = error(503, type="server_error", message=f"Busy {KEY}")
    async with proxied(scenario([busy], ANSWER), tmp_path, observe=True, settings=()) as rig:
        assert (await ask(rig.url, dialect)).status_code == 503
        await at_rest(rig)
        [file] = recordings(tmp_path)
        assert outcomes(file) == [("unknown", 1)]
        assert "world." in (await ask(rig.url, dialect)).text
        await at_rest(rig)
    [line] = logged("would resend")
    assert line.count("server_error") == 1
    assert outcomes(file) == [("completed", 2)]
    assert "observed: the policy did not act" in replay(file)
    assert KEY not in line + file.read_text()


@pytest.mark.parametrize("beats", [[], [STREAM, START]], ids=["before headers", "after text"])
async def test_a_cut_stays_a_cut(beats, logged, tmp_path):
    async with proxied(StandIn(lambda _: [*beats, End("reset")]), tmp_path, observe=True) as rig:
        with pytest.raises(httpx.TransportError):
            await ask(rig.url)
        await at_rest(rig)
    assert (len(rig.upstream.visits), len(logged("→ would")), logged("ASGI")) == (1, 1, [])


async def test_a_retry_that_comes_at_once_stays_in_its_turn(tmp_path):
    async with proxied(scenario(["reset"], ANSWER), tmp_path, observe=True) as rig, client(rig.url) as http:
        with pytest.raises(httpx.TransportError):
            await http.post(path(), json=body())
        await http.post(path(), json=body())
        await at_rest(rig)
    assert [outcomes(file) for file in recordings(tmp_path)] == [[("completed", 2)]]


async def test_an_early_end_gets_no_error_added(tmp_path):
    async with proxied(scenario(CUT), tmp_path, observe=True) as rig:
        assert (await ask(rig.url)).text == (await ask(rig.upstream.url)).text.replace("standin2", "standin1")


async def test_no_deadline_applies_and_a_longer_one_can_be_replayed(logged, tmp_path):
    slow = StandIn(lambda _: [STREAM, Wait(200), START, REST, End("eof")])
    async with proxied(slow, tmp_path, observe=True, settings=["timeouts.progress=1ms"]) as rig:
        assert (await ask(rig.url)).content == START + REST
        await at_rest(rig)
    [file] = recordings(tmp_path)
    assert len(logged("→ would")) == 1
    assert (outcomes(file), outcomes(file, "--profile", "default")) == ([("unknown", 1)], [("completed", 1)])


async def test_nothing_is_held_and_a_host_that_leaves_ends_the_attempt(tmp_path):
    stalled = StandIn(lambda _: [STREAM, START, Stall()])
    async with proxied(stalled, tmp_path, observe=True, profile="buffered") as rig, client(rig.url) as http:
        async with http.stream("POST", path(), json=body()) as response:
            assert await anext(response.aiter_bytes()) == START
        await stalled.visits[0].hung_up.wait()
        await at_rest(rig)
    assert outcomes(recordings(tmp_path)[0]) == [("cancelled", 1)]


async def test_a_final_verdict_stops_no_request(tmp_path):
    async with proxied(scenario([error(503)], ANSWER), tmp_path, observe=True, settings=["budgets.server=0"]) as rig:
        await ask(rig.url)
        await at_rest(rig)
        assert "world." in (await ask(rig.url, headers={"x-stainless-retry-count": "1"})).text
        await at_rest(rig)
    assert outcomes(recordings(tmp_path)[0]) == [("failed", 1)]


async def test_a_request_that_cannot_be_read_is_still_relayed(tmp_path):
    async with proxied(answering(418, b"no"), tmp_path, observe=True) as rig, client(rig.url) as http:
        response = await http.post(path(), content=b"not JSON")
    assert (response.status_code, rig.upstream.visits[0].body, recordings(tmp_path)) == (418, b"not JSON", [])


async def test_a_shadow_is_compared_with_the_observing_policy(logged, tmp_path):
    async with proxied(scenario([error(503)], CUT), tmp_path, observe=True, shadow="seamless") as rig:
        await ask(rig.url)
        await at_rest(rig)
        await ask(rig.url, say="Another")
        await until(lambda: logged("shadow seamless"))
    assert ["continue" in line for line in logged("shadow seamless")] == [True]


def test_cursor_is_refused():
    result = CliRunner().invoke(app, ["serve", "--upstream", "cursor+http://127.0.0.1:1", "--observe"])
    assert (result.exit_code, "--observe needs an SSE upstream" in result.output) == (2, True)
