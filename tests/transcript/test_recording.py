"""Recordings made by a real proxy."""

import errno
import os
import stat

import pytest

from proxy.kit import body, client, until
from reknit.core.interface.notes import Fault
from reknit.proxy.telemetry.metrics import Metrics
from reknit.proxy.upstream.http_link import HttpLink
from reknit.standin.live import play_host
from reknit.transcript import recorder
from reknit.transcript.encode import Encoder
from reknit.transcript.opening import open_recording
from reknit.transcript.records import Noted
from reknit.transcript.secrets import Secrets
from support import play, policy, proxied, scenario

pytestmark = pytest.mark.anyio

ANSWER = [{"text": "Hello"}, "finish"]
OUTAGE = [{"error": {"status": 503}}]
KEY = "made-up-key-0123456789"


async def record(played, data_dir, **config):
    async with proxied(played, data_dir, **config) as rig:
        agent = await play_host(played, rig.url, key=KEY)
    return agent, sorted(data_dir.glob("transcripts/*.jsonl"))


LIVE = {
    "chat": scenario(OUTAGE, ["cut_call", "eof"], ["call", "finish"], ANSWER, host="opencode"),
    "responses": scenario([{"text": "He"}, "reset"], ANSWER, host="codex", turns=[{}, {"say": "Again"}]),
    "messages": scenario(OUTAGE, ANSWER, dialect="messages", stream=False),
    "cursor": scenario(["call", "results", {"checkpoint": "ran"}, "reset"], ANSWER, upstream="cursor", host="codex"),
}


@pytest.mark.parametrize("played", LIVE.values(), ids=LIVE)
async def test_replay_gives_the_decisions_of_the_live_run(replay, tmp_path, played):
    agent, (path,) = await record(played, tmp_path)
    fields = ("section", "rule", "source", "result", "detail")
    notes = [entry.fields for _, entry in open_recording(path).records() if isinstance(entry, Noted)]
    live = [[note[name] for name in fields] for note in notes if note["type"] == "decision"]
    turns = replay(path.read_bytes())
    assert [[getattr(each, name) for name in fields] for turn in turns for _, each in turn.decisions] == live
    assert "recover" in [section for section, *_ in live]
    assert [turn.text for turn in turns] == [responses[-1].text for responses in agent.responses]


@pytest.mark.parametrize("upstream", ["sse", "cursor"])
async def test_credentials_are_not_recorded_even_when_they_are_quoted(tmp_path, upstream):
    quoting = {"status": 401, "message": f"Bad key {KEY}", "headers": {"set-cookie": "made-up-session", "x-saw": KEY}}
    turn = {"say": f"My key is {KEY}", "headers": {"cookie": "made-up-cookie", "x-gateway-token": "made-up-token"}}
    _, (path,) = await record(scenario([{"error": quoting}], turns=[turn], upstream=upstream), tmp_path)
    assert b"My key is ***" in path.read_bytes()
    assert b"made-up" not in path.read_bytes()
    assert "made-up" not in repr(list(open_recording(path).records()))  # binary frames are stored as base64


async def test_recordings_are_for_their_owner_only(tmp_path):
    _, (path,) = await record(scenario(ANSWER), tmp_path)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]


@pytest.mark.parametrize(("mode", "attempts"), [("all", [[1, 2, 1]]), ("faults", [[2]]), ("off", [])])
async def test_the_mode_chooses_which_turns_are_kept(replay, tmp_path, mode, attempts):
    played = scenario(ANSWER, OUTAGE, ANSWER, turns=[{}, {"say": "Two"}, {"say": "Three"}])
    _, paths = await record(played, tmp_path, record=mode)
    assert [[turn.attempts for turn in replay(path.read_bytes())] for path in paths] == attempts


async def test_proxying_goes_on_when_recording_fails(tmp_path, caplog):
    (tmp_path / "transcripts").write_text("a file where the folder should be")
    agent, paths = await record(scenario(OUTAGE, ANSWER), tmp_path)
    assert (agent.responses[0][-1].text, paths) == ("Hello", [])
    assert caplog.text.count("proxying goes on") == 1


def test_tokens_may_wait_but_a_fault_or_an_ending_writes_all_before_it(tmp_path):
    simulation = play(OUTAGE, [{"text": "He"}, {"text": "l"}, {"text": "lo"}, "finish"]).simulation
    recording, written = recorder.Recorder(tmp_path, "all", Secrets(), pytest.fail), []
    recording.may_start(0, policy(), {"version": 1}, simulation.steps[0].effects, continuous=False)
    for step in simulation.steps:
        recording.record(step.at, step.given, step.effects)
        written.append(recording.path.read_bytes() if recording.path else b"")
    recording.rest()
    fault = next(at for at, step in enumerate(simulation.steps) if Fault in map(type, step.effects))
    assert b'"type":"fault"' in written[fault]
    assert written[-2] == written[-4] != written[-1]
    assert written[-1].splitlines()[1:] == simulation.transcript().splitlines()[1:]


def test_a_key_that_was_pasted_as_the_model_is_in_no_line():
    steps, encoder = play(OUTAGE, ANSWER, model=KEY).simulation.steps, Encoder(0, Secrets([KEY]))
    written = b"".join(encoder.step(step.at, step.given, step.effects) for step in steps).decode()
    assert (KEY in written, "*" * len(KEY) in written) == (False, True)


async def test_the_upstream_is_asked_before_anything_is_written_down(tmp_path, monkeypatch):
    order = []

    def noting(owner, name):
        sound = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **named: order.append(name) or sound(*given, **named))

    for place in (HttpLink, "run"), (recorder.Recorder, "may_start"), (Metrics, "count"):
        noting(*place)
    await record(scenario(ANSWER), tmp_path)
    assert order[:3] == ["run", "may_start", "count"]


async def test_the_tokens_of_a_stalled_answer_are_written_while_it_waits(tmp_path):
    async with (
        proxied(scenario([{"text": "First"}, {"text": "Second"}, "silence"]), tmp_path) as rig,
        client(rig.url) as http,
        http.stream("POST", "/v1/chat/completions", json=body()),
    ):
        await until(lambda: any(b"Second" in each.read_bytes() for each in tmp_path.glob("transcripts/*")))
        assert len(rig.proxy.services.serving) == 1


def test_a_full_disk_is_reported_once_and_leaves_no_empty_file(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    failures, steps = [], play(ANSWER).simulation.steps
    recording = recorder.Recorder(tmp_path, "all", Secrets(), lambda: failures.append("failed"))
    recording.may_start(0, policy(), {"version": 1}, steps[0].effects, continuous=False)
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", full)
        for step in steps:
            recording.record(step.at, step.given, step.effects)
    assert (failures, list(tmp_path.iterdir())) == (["failed"], [])
