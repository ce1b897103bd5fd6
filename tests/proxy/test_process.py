"""What happens to a real `reknit serve` when it is stopped, killed or cannot write."""

import asyncio
import contextlib
import json
import re
import resource
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from proxy.kit import ask, body, client, path, until
from proxy.socket_kit import Provider, answer, create, socket_to
from reknit.standin.beats import AwaitWrites, End, Stall
from reknit.standin.live import stand_in_for
from reknit.standin.sockets import StandIn
from reknit.standin.sse_beats import sse_beats
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.dialects import DIALECTS
from sse.kit import ANSWER
from support import scenario

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@dataclass
class Served:
    url: str
    process: asyncio.subprocess.Process
    log: str = ""  # whole once the process is gone


@contextlib.asynccontextmanager
async def served(stand_in, data_dir, *flags, scheme="", query=""):
    async with stand_in.serving() as upstream:
        command = [
            Path(sys.executable).with_name("reknit"),
            "serve",
            "--upstream",
            scheme + upstream + query,
            "--port",
            "0",
        ]
        process = await asyncio.create_subprocess_exec(
            *command, "--data-dir", data_dir, *flags, stderr=asyncio.subprocess.PIPE
        )
        proxy = Served("", process)
        try:
            async for line in process.stderr:
                proxy.log += line.decode()
                if found := re.search(r"http://127\.0\.0\.1:\d+", line.decode()):
                    proxy.url = found[0]
                    break
            yield proxy
        finally:
            if process.returncode is None:
                process.kill()
            proxy.log += (await process.communicate())[1].decode()


def pausing():
    """Stops after its first words until it is told to `go_on`."""

    def perform(visit):
        for beat in sse_beats(scenario(ANSWER).script_for(1), DIALECTS["chat"], visit.json, visit.number):
            yield beat
            if isinstance(beat, bytes) and b"Hello, " in beat:
                yield AwaitWrites(1)

    return StandIn(perform)


def go_on(visit):
    visit.messages.append(pb.ClientMessage(exec_result={"host_tool": {}}))  # the one thing that a stand-in can wait for
    visit.changed.set()


@contextlib.asynccontextmanager
async def under_way(url):
    """Gives the lines that follow the first words."""
    async with client(url) as http, http.stream("POST", path(), json=body(say="Take your time")) as response:
        lines = response.aiter_lines()
        while "Hello, " not in await anext(lines):
            pass
        yield lines


async def until_refused(url):
    with contextlib.suppress(ConnectionError):
        while True:
            _, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
            writer.close()
            await asyncio.sleep(0.02)


def recorded(data_dir):
    recordings = map(open_recording, (data_dir / "transcripts").iterdir())
    turns = (turn for each in recordings for turn in report(Player(each, policy_of(each)).steps()))
    return sorted((turn.status, turn.text) for turn in turns)


async def test_sigterm_refuses_new_requests_and_lets_the_one_under_way_finish(tmp_path):
    upstream = pausing()
    async with served(upstream, tmp_path) as proxy:
        async with under_way(proxy.url) as lines:
            proxy.process.terminate()
            await until_refused(proxy.url)
            go_on(upstream.visits[0])
            rest = "".join([line async for line in lines])
        await proxy.process.wait()
    assert "world." in rest
    assert rest.endswith("data: [DONE]")
    assert "Stopping: waiting for 1 request, for up to 30s" in proxy.log
    assert "Traceback" not in proxy.log
    assert recorded(tmp_path) == [("completed", "Hello, world.")]


async def test_sigterm_closes_a_websocket_only_after_its_answer(tmp_path):
    provider = Provider(answer("one")[:4])
    async with served(provider, tmp_path) as proxy, socket_to(proxy.url) as socket, socket_to(proxy.url) as idle:
        await socket.send(create("a"))
        await socket.recv()
        proxy.process.terminate()
        await idle.wait_closed()
        for event in answer("one")[4:]:
            await provider.sockets[0].send_json(event)
        await socket.wait_closed()
        await proxy.process.wait()
    assert (socket.close_code, recorded(tmp_path)) == (1012, [("completed", "one")])
    assert not re.search("Traceback|Unclosed", proxy.log)


@pytest.mark.parametrize("upstream", ["sse", "cursor"])
@pytest.mark.parametrize(
    ("script", "is_ready"),
    [([{"text": "Hello, "}, "silence"], b'"frame"'), ([{"error": {"status": 503}}], b'"fault"')],
    ids=["in mid-answer", "in a back-off"],
)
async def test_a_request_that_outlasts_the_drain_is_told_to_retry(upstream, script, is_ready, tmp_path):
    stand_in, flags = (
        stand_in_for(scenario(script, upstream=upstream)),
        ("--drain", "0ms", "--set", "backoff.initial=1m"),
    )
    async with served(stand_in, tmp_path, *flags, scheme="cursor+" if upstream == "cursor" else "") as proxy:
        asking = asyncio.create_task(ask(proxy.url, "responses", headers={"user-agent": "codex"}))
        await until(lambda: any(is_ready in each.read_bytes() for each in tmp_path.glob("transcripts/*")))
        proxy.process.terminate()
        response = await asking
        await proxy.process.wait()
    assert (response.status_code, "server_error" in response.text) == (503 if is_ready == b'"fault"' else 200, True)
    assert "Reknit is shutting down → host_retry" in proxy.log
    assert "Traceback" not in proxy.log
    assert (len(stand_in.visits), [status for status, _ in recorded(tmp_path)]) == (1, ["interrupted"])


async def test_a_second_ctrl_c_skips_the_drain_but_not_the_ending(tmp_path):
    async with served(pausing(), tmp_path, "--drain", "1h") as proxy:
        async with under_way(proxy.url) as lines:
            proxy.process.send_signal(signal.SIGINT)
            await until_refused(proxy.url)
            proxy.process.send_signal(signal.SIGINT)
            rest = "".join([line async for line in lines])
        await proxy.process.wait()
    assert "Reknit is shutting down" in rest
    assert "Traceback" not in proxy.log
    assert recorded(tmp_path) == [("interrupted", "Hello, ")]


async def test_a_third_ctrl_c_waits_for_nothing_and_prints_no_traceback(tmp_path):
    upstream = pausing()
    async with served(upstream, tmp_path, "--drain", "1h") as proxy:
        _, uploading = await asyncio.open_connection("127.0.0.1", int(proxy.url.rpartition(":")[2]))
        uploading.write(b"POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n")
        async with under_way(proxy.url) as lines:
            proxy.process.send_signal(signal.SIGINT)
            await until_refused(proxy.url)
            proxy.process.send_signal(signal.SIGINT)
            assert "Reknit is shutting down" in "".join([line async for line in lines])
        proxy.process.send_signal(signal.SIGINT)
        assert await proxy.process.wait() == -signal.SIGINT
        uploading.close()
    assert "Traceback" not in proxy.log


async def test_a_request_whose_upload_outlasts_the_drain_is_told_to_retry(tmp_path):
    upstream, begun, drained = pausing(), asyncio.Event(), asyncio.Event()

    async def upload():
        yield b" "
        begun.set()
        await drained.wait()
        yield json.dumps(body(say="Late")).encode()

    async with served(upstream, tmp_path, "--drain", "0ms") as proxy, client(proxy.url) as http:
        late = asyncio.create_task(http.post(path(), content=upload()))
        await begun.wait()
        async with under_way(proxy.url) as lines:
            proxy.process.terminate()
            assert "Reknit is shutting down" in "".join([line async for line in lines])
        drained.set()
        response = await late
    assert (response.status_code, response.headers["x-should-retry"], len(upstream.visits)) == (503, "true", 1)


@pytest.mark.parametrize(("route", "flags"), [("/v1/embeddings", ()), (path(), ("--observe",))])
async def test_a_relay_that_outlasts_the_drain_is_cut_without_a_traceback(route, flags, tmp_path):
    upstream = StandIn(lambda _: [Stall()])
    async with served(upstream, tmp_path, "--drain", "0ms", *flags) as proxy, client(proxy.url) as http:
        asking = asyncio.create_task(http.post(route, json=body()))
        await until(lambda: upstream.visits)
        proxy.process.terminate()
        with pytest.raises(httpx.TransportError):
            await asking
        await proxy.process.wait()
    assert "Traceback" not in proxy.log
    assert ("Reknit is shutting down → would host_retry" in proxy.log) == bool(flags)


async def test_kill_9_keeps_finished_recordings_and_the_start_of_an_unfinished_one(tmp_path):
    async with served(stand_in_for(scenario(ANSWER, [{"text": "Hello, "}, "silence"])), tmp_path) as proxy:
        await ask(proxy.url)
        async with under_way(proxy.url):
            await until(lambda: sum(b"Hello, " in each.read_bytes() for each in tmp_path.glob("transcripts/*")) == 2)
            proxy.process.kill()
            await proxy.process.wait()
    assert recorded(tmp_path) == [("completed", "Hello, world."), ("interrupted", "Hello, ")]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs to set another process's limits")
async def test_a_full_disk_is_logged_and_spares_traffic_and_finished_recordings(tmp_path):
    async with served(stand_in_for(scenario(ANSWER)), tmp_path) as proxy:
        await ask(proxy.url)
        (finished,) = (tmp_path / "transcripts").iterdir()
        before, limits = finished.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (100, limits[1]))  # less than a header
        assert "world." in (await ask(proxy.url, say="While it is full")).text
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, limits)
        await ask(proxy.url, say="Once there is room")
    assert "cannot record" in proxy.log
    assert "the store is out of order" in proxy.log
    assert finished.read_bytes() == before
    assert recorded(tmp_path) == [("completed", "Hello, world.")] * 2


async def test_a_paused_proxy_reads_what_arrived_before_it_judges_a_silence(tmp_path):
    stand_in, deadlines = pausing(), ("--set", "timeouts.read_idle=1500ms", "--set", "timeouts.progress=1500ms")
    async with served(stand_in, tmp_path, *deadlines) as proxy, under_way(proxy.url) as lines:
        proxy.process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(2)  # the pause itself
        go_on(stand_in.visits[0])
        proxy.process.send_signal(signal.SIGCONT)
        rest = "".join([line async for line in lines])
    assert ("world." in rest, "error" in rest, len(stand_in.visits)) == (True, False, 1)


async def test_a_paused_proxy_spends_no_attempt_that_it_does_not_send(tmp_path):
    stand_in, settings = (
        StandIn(lambda _: [Stall()]),
        ("timeouts.headers=600ms", "backoff.max=1ms", "budgets.transport=2"),
    )
    async with served(stand_in, tmp_path, *(f"--set={each}" for each in settings)) as proxy:
        asking = asyncio.create_task(ask(proxy.url))
        await until(lambda: stand_in.visits)
        proxy.process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(2)  # the pause itself, which would hold all three deadlines
        proxy.process.send_signal(signal.SIGCONT)
        assert "gave up after 3 attempts" in (await asking).text
    assert len(stand_in.visits) == 3


async def test_the_key_in_an_exact_url_goes_upstream_and_nowhere_else(tmp_path):
    stand_in, flags = StandIn(lambda _: [End("reset")]), ("--exact-url", "--json-logs", "--set=budgets.transport=0")
    async with served(stand_in, tmp_path, *flags, query="?key=in-the-url") as proxy, client(proxy.url) as http:
        answers = [await ask(proxy.url), await http.get("/healthz")]
        with pytest.raises(httpx.ReadError):
            await http.get("/v1/models")
    assert stand_in.visits[0].path == "/chat/completions?key=in-the-url"
    assert "in front of" in proxy.log
    assert "in-the-url" not in proxy.log + "".join(each.text for each in answers)
