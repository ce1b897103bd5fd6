"""A pause of the process, or the machine's sleep, counts towards a wait and never towards a silence."""

import asyncio
import json
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from proxy.files import outcomes, recordings
from proxy.kit import ask, until
from reknit.proxy import clock
from sse.kit import ANSWER, error
from support import proxied, scenario

pytestmark = pytest.mark.anyio

HOUR = 3600
PATIENT = {"profile": "patient"}


@pytest.fixture(params=["sleep", "stop"])
def pause(request, monkeypatch):
    """Skips so many seconds. In sleep, only the system's clock goes on."""
    skipped = []
    times = SimpleNamespace(
        time=lambda: time.time() + sum(skipped),
        monotonic=lambda: time.monotonic() + sum(skipped) * (request.param == "stop"),
    )
    monkeypatch.setattr(clock, "time", times)
    return skipped.append


def is_waiting(rig):
    return any(each.state == "waiting" for each in rig.proxy.registry.flights())


@pytest.mark.parametrize("pauses", [[HOUR], [HOUR / 2] * 2, [9 * HOUR]], ids=str)
@pytest.mark.slow
async def test_a_stated_wait_ends_on_time_and_replay_agrees(pause, pauses, tmp_path):
    played = scenario([error(429, headers={"retry-after": str(HOUR)})], ANSWER)
    async with proxied(played, tmp_path, **PATIENT) as rig, asyncio.timeout(30):
        asking = asyncio.create_task(ask(rig.url))
        for seconds in pauses:
            await until(lambda: is_waiting(rig))
            assert len(rig.upstream.visits) == 1
            pause(seconds)
        assert "world." in (await asking).text
    assert outcomes(*recordings(tmp_path)) == [("completed", 2)]


@pytest.mark.slow
async def test_a_pause_in_an_attempt_is_no_silence_and_does_not_put_off_a_stated_time(pause, tmp_path):
    reset = datetime.fromtimestamp(time.time() + HOUR + 2, UTC).strftime("%a, %d %b %Y %H:%M:%S GMT")
    played = scenario([{"wait": "300ms"}, error(429, headers={"retry-after": reset})], ANSWER)
    async with proxied(played, tmp_path, **PATIENT) as rig, asyncio.timeout(30):
        asking = asyncio.create_task(ask(rig.url))
        await until(lambda: rig.upstream.visits)
        pause(HOUR)
        assert "world." in (await asking).text
    (file,) = recordings(tmp_path)
    records = map(json.loads, file.read_text().splitlines())
    assert [each["class"] for each in records if each["type"] == "fault"] == ["rate_limit"]
    assert outcomes(file) == [("completed", 2)]
