"""A request that a worker reads and records, and that is sent in pieces, fares as a small one does."""

import asyncio
import errno
import json
import os
import threading

import pytest

from proxy.kit import STREAM, WHOLE, ask, before, body, client, metric, path, until, zstd
from reknit.proxy.inbound import model_endpoint
from reknit.standin.beats import End, Respond
from reknit.standin.sockets import StandIn
from reknit.transcript import recorder
from reknit.transcript.encode import Encoder
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from support import proxied, scenario

pytestmark = pytest.mark.anyio

LARGE = "é word " * 600_000
ANSWER = [STREAM, WHOLE.encode(), End("eof")]


def statuses(data_dir):
    recordings = map(open_recording, sorted(data_dir.glob("transcripts/*")))
    return [turn.status for each in recordings for turn in report(Player(each, policy_of(each)).steps())]


def pause_in(monkeypatch, owner, name):
    """Returns the events that say that it has been reached, and that it may go on."""
    work, reached, go_on = getattr(owner, name), threading.Event(), threading.Event()

    def paused(*given):
        reached.set()
        assert go_on.wait(30)
        return work(*given)

    monkeypatch.setattr(owner, name, paused)
    return reached, go_on


@pytest.mark.parametrize(
    ("config", "recorded"),
    [({}, 1), ({"record": "faults"}, 1), ({"record": "off"}, 0), ({"shadow": "buffered"}, 1)],
    ids=str,
)
async def test_a_retry_sends_the_same_bytes(tmp_path, config, recorded):
    sent = zstd(json.dumps(body(say=LARGE), indent=1).encode())
    upstream = StandIn(lambda visit: ANSWER if visit.number > 1 else [Respond(503, {}), End("eof")])
    async with proxied(upstream, tmp_path, **config) as rig, client(rig.url) as http:
        answer = await http.post(path(), content=sent, headers={"content-encoding": "zstd"})
    assert answer.text == WHOLE
    assert [visit.body == sent for visit in upstream.visits] == [True, True]
    assert statuses(tmp_path) == ["completed"] * recorded


async def test_an_observer_relays_it_while_it_is_being_recorded(tmp_path, monkeypatch):
    _, go_on = pause_in(monkeypatch, Encoder, "_request")

    def perform(_):
        go_on.set()
        return ANSWER

    async with proxied(StandIn(perform), tmp_path, observe=True) as rig:
        assert (await ask(rig.url, say=LARGE)).text == WHOLE
    assert statuses(tmp_path) == ["completed"]


async def test_it_reaches_cursor(tmp_path):
    async with proxied(scenario([{"text": "Hi"}, "finish"], upstream="cursor"), tmp_path) as rig:
        assert '"Hi"' in (await ask(rig.url, say=LARGE)).text
    assert statuses(tmp_path) == ["completed"]


@pytest.mark.parametrize("place", [(model_endpoint, "parse"), (Encoder, "_request")], ids=["read", "recorded"])
async def test_a_shutdown_meanwhile_ends_it_with_no_attempt(tmp_path, monkeypatch, place):
    reached, go_on = pause_in(monkeypatch, *place)
    async with proxied(upstream := StandIn(lambda _: ANSWER), tmp_path) as rig:
        asking = asyncio.create_task(ask(rig.url, say=LARGE))
        await until(reached.is_set)
        go_on.set()
        rig.proxy.registry.end_requests()
        assert (await asking).status_code == 503
    assert (upstream.visits, statuses(tmp_path)) == ([], ["interrupted"])


async def test_a_full_disk_does_not_reach_the_host(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(recorder, "make_private", full)
    async with proxied(StandIn(lambda _: ANSWER), tmp_path) as rig:
        assert (await ask(rig.url, say=LARGE)).text == WHOLE
        assert metric(rig, "reknit_record_failures_total") == 1


async def test_a_refusal_that_comes_before_the_body_is_read_reaches_the_host(tmp_path):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 413 Too large\r\ncontent-length: 7\r\n\r\ntoo big")
        await is_answered.wait()
        writer.close()

    is_answered = asyncio.Event()
    async with (
        await asyncio.start_server(refuse, "127.0.0.1", 0) as server,
        before(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", tmp_path) as url,
    ):
        answer = await ask(url, say=LARGE * 3)
        is_answered.set()
    assert (answer.status_code, answer.text) == (413, "too big")
