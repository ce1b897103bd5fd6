"""Google's own client accepts what the proxy sends, at Google's API and at Vertex."""

import pytest
from google import genai
from google.genai import errors

from sse.kit import ANSWER, CUT, error
from support import NO_WAITING, proxied, scenario

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("vertex", [False, True], ids=["google", "vertex"])]

ASKED = {"model": "gemini-2.5-pro", "contents": "Hello"}
CALL = {"call": {"name": "run_command", "arguments": {"command": "ls"}}}


def client(url, vertex):
    options = {"base_url": url, "async_client_args": {"trust_env": False}}
    return genai.Client(vertexai=vertex, api_key="stand-in-key", http_options=options).aio


async def test_a_recovered_stream_holds_its_call_once(vertex, tmp_path):
    played = scenario([error(503)], [CALL, "reset"], [{"text": "Look."}, CALL, "finish"])
    async with proxied(played, tmp_path) as rig, client(rig.url, vertex) as google:
        chunks = [each async for each in await google.models.generate_content_stream(**ASKED)]
    assert [call.args for each in chunks for call in each.function_calls or ()] == [{"command": "ls"}]
    assert (chunks[0].text, chunks[-1].candidates[0].finish_reason) == ("Look.", "STOP")


async def test_a_recovered_answer_comes_whole(vertex, tmp_path):
    async with proxied(scenario(["reset"], ANSWER), tmp_path) as rig, client(rig.url, vertex) as google:
        assert (await google.models.generate_content(**ASKED)).text == "Hello, world."


async def test_keep_alives_leave_a_chats_history_whole(vertex, tmp_path):
    played, settings = scenario([{"wait": "100ms"}, *ANSWER]), (*NO_WAITING, "hold.headers=10ms")
    async with proxied(played, tmp_path, settings=settings) as rig, client(rig.url, vertex) as google:
        chat = google.chats.create(model=ASKED["model"])
        texts = [each.text async for each in await chat.send_message_stream("Hello")]
    assert texts[:2] == ["", "Hello, "]
    assert "".join(each.parts[0].text for each in chat.get_history(curated=True)) == "HelloHello, world."


async def test_a_cut_stream_raises(vertex, tmp_path):
    async with proxied(scenario(CUT), tmp_path) as rig, client(rig.url, vertex) as google:
        with pytest.raises(errors.ServerError):
            _ = [each async for each in await google.models.generate_content_stream(**ASKED)]
