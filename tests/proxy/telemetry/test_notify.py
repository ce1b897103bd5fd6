"""`--notify`: which events are raised, and what becomes of the command."""

import asyncio
import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from proxy.kit import KEY, ask, until
from proxy.test_process import served
from reknit.proxy.telemetry import notify_command
from reknit.proxy.telemetry.notify_command import NotifyCommand
from reknit.proxy.telemetry.story import Story
from reknit.proxy.telemetry.thread_notices import ThreadNotices
from reknit.standin.live import stand_in_for
from reknit.transcript.secrets import Secrets
from sse.kit import ANSWER, CUT
from support import play, proxied, scenario

DOWN, REFUSED = [{"error": {"status": 503}}], [{"error": {"status": 401}}]
EVENT = {"event": "gave_up"}


def spent(seconds):
    return [{"error": {"status": 429, "code": "usage_limit_reached", "headers": {"retry-after": str(seconds)}}}]


def events_of(*attempts, **fields):
    events = []
    story = Story("thread", Secrets())
    notices = ThreadNotices(story, 60_000, events.append)
    for step in play(*attempts, **{"host": "codex", **fields}).simulation.steps:
        story.now = step.at
        for effect in step.effects:
            story.note(effect)
            notices.note(effect, None)
    return events


@pytest.mark.parametrize(
    ("attempts", "fields", "expected"),
    [
        ([DOWN, DOWN, ANSWER], {}, []),
        ([["finish"]], {}, []),
        ([DOWN], {}, ["waiting", "gave_up"]),
        ([CUT], {}, ["waiting", "gave_up"]),
        ([REFUSED], {}, ["gave_up"]),
        ([REFUSED], {"turns": [{"say": "One"}, {"say": "Two"}]}, ["gave_up", "gave_up"]),
        ([spent(3600), spent(3600), ANSWER], {"profile": "patient"}, ["waiting"]),
        ([spent(90), spent(3600), ANSWER], {"profile": "patient"}, ["waiting", "waiting"]),
        ([spent(90), ["call", "finish"], spent(90), ANSWER], {"profile": "patient"}, ["waiting", "waiting"]),
    ],
    ids=[
        "blip",
        "passed on",
        "outage",
        "host retries",
        "401 again",
        "two turns",
        "one wait",
        "far longer",
        "two steps",
    ],
)
def test_one_event_for_each_wait_or_verdict(attempts, fields, expected):
    assert [each["event"] for each in events_of(*attempts, **fields)] == expected


def test_events_say_how_long_and_why():
    (waiting,) = events_of(spent(3600), ANSWER, profile="patient")
    assert (waiting["wait_ms"], waiting["rule"]) == (3_600_000, "wait-for-the-reset")
    assert waiting["text"].startswith("Reknit waits 60m")
    (gave_up,) = events_of(DOWN, settings=["budgets.server=1"])
    assert (gave_up["why"], gave_up["faults"]) == ("the `server` budget of 1 is spent", 2)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return state.strip()[:1] not in ("", "Z")


async def line_in(file):
    await until(lambda: file.exists() and file.read_text().endswith("\n"))
    return file.read_text()


@pytest.mark.slow
@pytest.mark.anyio
async def test_an_event_just_before_a_stop_arrives_without_credentials_or_noise(tmp_path):
    said = f"Bad key {KEY}; $(touch {tmp_path}/ran)"
    upstream = stand_in_for(scenario([{"error": {"status": 401, "message": said}}]))
    command = f"yes NOISE | head -n 200000; echo NOISE >&2; sleep 0.5; cat > {shlex.quote(str(tmp_path))}/event"
    async with served(upstream, tmp_path, "--notify", command) as proxy:
        assert (await ask(proxy.url)).status_code == 401
        proxy.process.terminate()
        await proxy.process.wait()
    event = json.loads(text := (tmp_path / "event").read_text())
    assert (event["event"], event["class"], "$(touch" in event["cause"]) == ("gave_up", "auth", True)
    assert await asyncio.to_thread(Path(event["recording"]).is_file)
    assert (KEY in text, (tmp_path / "ran").exists(), "NOISE" in proxy.log) == (False, False, False)


@pytest.mark.slow
@pytest.mark.anyio
async def test_a_command_that_hangs_holds_up_no_turn_and_is_gone_after_a_stop(tmp_path):
    command = f"trap '' TERM; sleep 600 & echo $! > {shlex.quote(str(tmp_path))}/pid; wait"
    flags = "--notify", command, "--notify-after", "1ms", "--set", "backoff.initial=5ms"
    async with served(stand_in_for(scenario(DOWN, ANSWER)), tmp_path, *flags) as proxy:
        assert "world." in (await ask(proxy.url)).text
        child = int(await line_in(tmp_path / "pid"))
        assert (is_alive(child), os.getsid(child) == os.getsid(0)) == (True, False)
        proxy.process.terminate()
        await proxy.process.wait()
    await until(lambda: not is_alive(child))
    assert "the command for a `waiting` event took too long, and was killed" in proxy.log


@pytest.mark.anyio
@pytest.mark.parametrize(("command", "said"), [("exit 3", "exited with 3"), ("/no/such/command", "was not found")])
async def test_a_failure_is_logged(command, said, logged, tmp_path):
    async with proxied(scenario(REFUSED), tmp_path, notify=command) as rig:
        assert (await ask(rig.url)).status_code == 401
    assert len(logged(said)) == 1


@pytest.mark.anyio
async def test_an_observer_raises_nothing(logged, tmp_path):
    async with proxied(scenario(REFUSED), tmp_path, notify="exit 3", observe=True) as rig:
        await ask(rig.url)
    assert (len(logged("would fail")), logged("--notify")) == (1, [])


@pytest.mark.anyio
async def test_what_a_command_leaves_running_gets_its_time_and_no_more(tmp_path, monkeypatch):
    monkeypatch.setattr(notify_command, "_RUN_SECONDS", 1)
    monkeypatch.chdir(tmp_path)
    command = NotifyCommand("(sleep 0.1; sleep 600 & echo $! > pid) &")
    command.send(EVENT)
    child = int(await line_in(tmp_path / "pid"))
    await until(lambda: not is_alive(child))
    await command.close()


@pytest.mark.anyio
async def test_a_flood_of_events_is_bounded(logged, monkeypatch):
    monkeypatch.setattr(notify_command, "_STOP_SECONDS", 0.3)
    command = NotifyCommand("sleep 600")
    for _ in range(70):
        command.send(EVENT)
    await command.close()
    assert [len(logged(word)) for word in ("was killed", "was not run", "dropped")] == [4, 60, 6]
