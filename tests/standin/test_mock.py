"""Scenarios and recordings served as upstreams."""

import asyncio
import json
import sys
from pathlib import Path

import httpx
import pytest
from typer.testing import CliRunner

from proxy.files import recordings, replay
from proxy.kit import ask
from reknit.standin.beats import Stall, Wait
from reknit.standin.live import play_host, stand_in_for
from reknit.standin.mock import open_mock
from reknit.standin.script import load_scenarios
from reknit_ui.cli.main import app
from sse.kit import ANSWER, chunk, error, frame
from support import NO_WAITING, proxied, scenario

pytestmark = pytest.mark.anyio

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "policies/scenarios/demo.yaml"


def story(*files):
    turns = [turn for file in files for turn in replay(file, "--json")["turns"]]
    return [(turn["status"], turn["attempts"], turn["classes"], turn["text"]) for turn in turns]


async def test_a_head_request_leaves_its_connection_usable():
    async with stand_in_for(scenario(ANSWER)).serving() as url, httpx.AsyncClient(trust_env=False) as http:
        responses = [await http.head(f"{url}/nothing"), await http.get(f"{url}/nothing")]
    assert [each.status_code for each in responses] == [404, 404]
    assert responses[0].extensions["network_stream"] is responses[1].extensions["network_stream"]


async def test_an_http2_client_is_hung_up_on_and_not_left_waiting():
    async with stand_in_for(scenario(ANSWER)).serving() as url:
        reader, writer = await asyncio.open_connection("127.0.0.1", httpx.URL(url).port)
        writer.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        assert await reader.read() == b""
        writer.close()


async def test_the_command_prints_its_url_and_plays_attempt_after_attempt(tmp_path):
    only = {"name": "busy", "attempts": [[error(529)], ANSWER]}
    (file := tmp_path / "busy.json").write_text(json.dumps({"schema": "reknit-scenarios/v1", "scenarios": [only]}))
    program = Path(sys.executable).with_name("reknit")
    process = await asyncio.create_subprocess_exec(program, "mock", file, "--port", "0", stdout=asyncio.subprocess.PIPE)
    try:
        url = (await process.stdout.readline()).decode().strip()
        assert url.startswith("http://127.0.0.1:")
        assert [(await ask(url, each)).status_code for each in ("chat", "messages", "responses")] == [529, 200, 200]
    finally:
        process.kill()
        await process.communicate()


@pytest.mark.parametrize("name", ["cut-answer", "cut-tool-call", "cursor-resume", "cursor-tool-loop"])
@pytest.mark.parametrize("source", ["scenario", "recording"])
@pytest.mark.slow
async def test_a_mock_makes_the_recorded_turn_happen_again(name, source, tmp_path):
    demo = next(each for each in load_scenarios(DEMO)[0].scenarios if each.name == name)
    original = ROOT / f"transcripts/demo-{name}.jsonl"
    mock = open_mock(original) if source == "recording" else open_mock(DEMO, name)
    options = {"cursor": mock.is_cursor, "profile": demo.profile or "default", "settings": (*demo.set, *NO_WAITING)}
    async with proxied(mock.stand_in(), tmp_path, **options) as rig:
        await play_host(demo, rig.url)
    assert story(*recordings(tmp_path)) == story(original)


async def test_a_recording_keeps_its_errors_cuts_and_waits(tmp_path):
    attempts = [error(429, headers={"x-left": "0"})], ["reset"], [{"wait": "50ms"}, *ANSWER]
    async with proxied(scenario(*attempts), tmp_path) as rig:
        answer = (await ask(rig.url)).text
    mock = open_mock(recordings(tmp_path)[0])
    assert any(isinstance(beat, Wait) for beat in mock.beats(None, 3))
    async with mock.stand_in().serving() as url:
        assert "only POST /v1/chat/completions" in (await ask(url, "messages")).text
        refused = await ask(url)
        assert (refused.status_code, refused.headers["x-left"]) == (429, "0")
        with pytest.raises(httpx.TransportError):
            await ask(url)
        assert (await ask(url)).text == answer


def test_a_silence_that_timed_out_has_no_end():
    assert list(open_mock(ROOT / "transcripts/demo-silence.jsonl").beats(None, 1))[-1] == Stall()


async def test_a_raw_capture_is_served_as_it_is(tmp_path):
    (file := tmp_path / "capture.sse").write_text(text := frame(chunk({"content": "Hi"})))
    async with open_mock(file).stand_in().serving() as url:
        response = await ask(url)
    assert (response.text, response.headers["content-type"]) == (text, "text/event-stream")


async def test_a_t3code_transcript_is_served_as_a_run(tmp_path):
    frames = [
        {"type": "run.start", "message": "Hello"},
        {"type": "interaction.update", "update": {"type": "text-delta", "text": "From the SDK"}},
        {"type": "run.completed", "result": {"status": "finished"}},
    ]
    lines = [{"type": "transcript_start", "provider": "cursor"}, *({"frame": each} for each in frames)]
    (file := tmp_path / "run.ndjson").write_text("\n".join(map(json.dumps, lines)))
    async with proxied(open_mock(file).stand_in(), tmp_path, cursor=True) as rig:
        assert (await ask(rig.url, stream=False)).json()["choices"][0]["message"]["content"] == "From the SDK"


@pytest.mark.parametrize(
    ("content", "flags", "code", "said"),
    [
        (None, [], 1, "No such file"),
        ("", [], 1, "is empty"),
        ("schema: reknit/v1\nextends: default", [], 1, "is not a recording"),
        ("schema: reknit-scenarios/v1\nscenarios: [{name: a, attempts: [[explode]]}]", [], 1, "given:2"),
        ('{"type": "reknit-transcript", "version": 1}', [], 1, "no upstream attempt"),
        ('data: {"choices": []}\n\n', ["--scenario", "a"], 2, "is a recording"),
        (DEMO, [], 2, "--scenario: overloaded"),
        (DEMO, ["--scenario", "overlaoded"], 2, "did you mean `overloaded`"),
    ],
    ids=range(8),
)
def test_a_bad_file_or_choice_gets_a_message(content, flags, code, said, tmp_path):
    file = content if isinstance(content, Path) else tmp_path / "given"
    if isinstance(content, str):
        file.write_text(content)
    result = CliRunner().invoke(app, ["mock", str(file), "--port", "0", *flags])
    assert (result.exit_code, said in result.output) == (code, True), result.output
