"""An exception anywhere in the driver ends its request, and leaves the thread usable."""

import asyncio
import json

import httpx
import pytest

from proxy.files import outcomes, recordings
from proxy.kit import ask, body, client, metric, path, until
from reknit.proxy.telemetry.thread_log import ThreadLog
from reknit.proxy.threads.session import Session
from reknit.proxy.threads.telemetry import ThreadTelemetry
from reknit.proxy.upstream.http_link import HttpLink
from reknit.standin.live import play_host
from reknit.store.sqlite import SqliteStore
from reknit.transcript.encode import Encoder
from reknit.wire.engine import Engine
from reknit.wire.inputs import Frame
from sse.kit import ANSWER, error, every_dialect
from support import NO_WAITING, proxied, scenario

pytestmark = pytest.mark.anyio

THREAD = {"x-session-id": "one"}
TOLD = "Reknit failed with an internal error (ZeroDivisionError); its log has the details"


def plant(patch, owner, name, when=lambda *_: True):
    sound = getattr(owner, name)

    def faulty(self, *args, **named):
        if when(*args):
            raise ZeroDivisionError("a private detail")
        return sound(self, *args, **named)

    patch.setattr(owner, name, faulty)


async def at_rest(rig):
    await until(lambda: len(rig.proxy.services.tasks) == 1 and metric(rig, "reknit_active_requests") == 0)
    assert not rig.proxy.services.serving


PLACES = {
    "arrival": (Engine, "feed"),
    "a frame": (Engine, "feed", lambda _, given: isinstance(given, Frame)),
    "a timer": (Engine, "feed", lambda _, given: type(given).__name__ == "Tick"),
    "the link": (HttpLink, "run"),
    "the log": (ThreadLog, "note", lambda effect, _: type(effect).__name__ == "Fault"),
    "the recorder": (Encoder, "step"),
    "the recorder's timer": (ThreadTelemetry, "catch_up"),
    "reading the store": (SqliteStore, "load"),
    "writing the store": (SqliteStore, "save"),
}


@pytest.mark.parametrize("place", PLACES)
async def test_the_request_ends_and_the_next_is_served(place, tmp_path, monkeypatch, caplog):
    slow = [{"wait": "50ms"}, *ANSWER]
    async with proxied(scenario([error(500)], slow), tmp_path, settings=NO_WAITING) as rig:
        with monkeypatch.context() as patch:
            plant(patch, *PLACES[place])
            response = await ask(rig.url, headers=THREAD)
            assert (response.status_code, response.json()["error"]["message"]) == (500, TOLD)
            await at_rest(rig)
        assert "a private detail" in caplog.text
        assert "world." in (await ask(rig.url, headers=THREAD)).text


async def test_output_that_has_begun_is_cut_and_its_recording_is_not_left_running(tmp_path, monkeypatch):
    plant(monkeypatch, Engine, "feed", lambda _, given: b"world." in getattr(given, "data", b""))
    script = [{"text": "Hello, "}, {"wait": "50ms"}, {"text": "world."}, "silence"]
    async with proxied(scenario(script), tmp_path) as rig:
        with pytest.raises(httpx.RemoteProtocolError):
            await ask(rig.url)
        await at_rest(rig)
        assert outcomes(*recordings(tmp_path)) == [("interrupted", 1)]


async def test_an_order_that_fails_says_so_and_ends_the_request(tmp_path, monkeypatch):
    settings = ["backoff.initial=100s", "backoff.max=100s"]
    async with proxied(scenario([error(500)], ANSWER), tmp_path, settings=settings) as rig:
        asking, registry = asyncio.create_task(ask(rig.url)), rig.proxy.registry
        await until(lambda: any(each.state == "waiting" for each in registry.flights()))
        (flight,) = registry.flights()
        plant(monkeypatch, Engine, "feed")
        assert registry.flying(flight.id).take_order("retry", flight.orders["retry"]) == TOLD
        assert (await asking).status_code == 500
        await at_rest(rig)


async def test_a_held_run_that_fails_is_let_go(tmp_path, monkeypatch):
    played = scenario([{"call": {"id": "c"}}, "silence"], upstream="cursor", turns=[{"rounds": [{"stop": True}]}])
    async with proxied(played, tmp_path) as rig:
        await play_host(played, rig.url)
        assert metric(rig, "reknit_held_runs") == 1
        plant(monkeypatch, Session, "_feed")
        rig.proxy.registry.drop_held_runs()
        await at_rest(rig)
        assert metric(rig, "reknit_held_runs") == 0


@every_dialect
@pytest.mark.parametrize("levels", [300, 520, 1000, 5000])
async def test_a_deeply_nested_error_is_an_error_like_any_other(dialect, levels, tmp_path):
    said = '{"error": {"message": "boom", "details": %s}}' % ("[" * levels + "]" * levels)
    played = scenario([error(500, body=said)], ANSWER, dialect=dialect)
    async with proxied(played, tmp_path, settings=["budgets.server=0"]) as rig, client(rig.url) as http:
        response = await http.post(path(dialect), content=json.dumps(body(dialect)))
        assert (response.status_code, "boom" in response.text) == (500, True)
        await at_rest(rig)
