"""The official SDKs, with their `.stream()` helpers, through a real proxy."""

import anthropic
import openai
import pytest
from google.genai import errors as google

from proxy.test_google_sdk import client as googles_client
from sse.kit import error, every_dialect
from support import NO_WAITING, proxied, scenario

pytestmark = pytest.mark.anyio

START, REST = {"text": "The quick brown fox "}, {"text": "jumps."}
WHOLE = [START, REST, "call", "finish"]
HISTORY = [{"role": "user", "content": "Hello"}]
STREAMS = {
    "healthy": ("default", [WHOLE]),
    "with reasoning": ("default", [[{"reasoning": "Hm"}, *WHOLE]]),
    "resent": ("default", [[error(529)], ["opening", "cut_call", "eof"], WHOLE]),
    "continued": ("seamless", [[START, "eof"], [{"text": "brown fox jumps."}, "call", "finish"]]),
    "continued after a cut call": ("seamless", [[START, REST, "cut_call", "eof"], ["call", "finish"]]),
    "buffered": ("buffered", [[{"text": "Wrong"}, "reset"], WHOLE]),
}


async def read(url, dialect):
    """The final text, and the arguments of each call."""
    if dialect == "gemini":
        async with googles_client(url, vertex=False) as sdk:
            chunks = [each async for each in await sdk.models.generate_content_stream(model="m", contents="Hello")]
        parts = [part for each in chunks for part in each.parts]
        calls = [f'{{"command":"{part.function_call.args["command"]}"}}' for part in parts if part.function_call]
        return "".join(part.text or "" for part in parts if not part.thought), calls
    if dialect == "messages":
        async with (
            anthropic.AsyncAnthropic(base_url=url, api_key="key") as sdk,
            sdk.messages.stream(model="m", max_tokens=9, messages=HISTORY) as stream,
        ):
            blocks = (await stream.get_final_message()).content
        text = "".join(block.text for block in blocks if block.type == "text")
        return text, [f'{{"command":"{block.input["command"]}"}}' for block in blocks if block.type == "tool_use"]
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="key") as sdk:
        if dialect == "chat":
            async with sdk.chat.completions.stream(model="m", messages=HISTORY) as stream:
                message = (await stream.get_final_completion()).choices[0].message
            return message.content, [call.function.arguments for call in message.tool_calls or []]
        async with sdk.responses.stream(model="m", input=HISTORY) as stream:
            response = await stream.get_final_response()
        return response.output_text, [item.arguments for item in response.output if item.type == "function_call"]


@every_dialect
@pytest.mark.parametrize("case", STREAMS)
async def test_an_sdk_reads_one_whole_answer(dialect, case, tmp_path):
    profile, attempts = STREAMS[case]
    async with proxied(scenario(*attempts), tmp_path, profile=profile) as rig:
        assert await read(rig.url, dialect) == ("The quick brown fox jumps.", ['{"command":"ls"}'])
        assert len(rig.upstream.visits) == len(attempts)


@every_dialect
async def test_an_sdk_reads_an_answer_that_was_resent_after_keep_alives(dialect, tmp_path):
    settings = ("hold.headers=1ms", "hold.keep_alive=5ms", "backoff.initial=20ms")
    async with proxied(scenario(["opening", "eof"], WHOLE), tmp_path, settings=settings) as rig:
        assert await read(rig.url, dialect) == ("The quick brown fox jumps.", ['{"command":"ls"}'])


@every_dialect
@pytest.mark.parametrize("budget", [0, 3], ids=["final", "retryable"])
async def test_an_sdk_raises_on_a_cut_stream(dialect, budget, tmp_path):
    async with proxied(scenario([START, "eof"]), tmp_path, settings=[f"budgets.transport={budget}"]) as rig:
        with pytest.raises((openai.APIError, anthropic.APIError, google.APIError)):
            await read(rig.url, dialect)


@every_dialect
async def test_an_sdk_adds_no_retries_to_a_spent_budget(dialect, tmp_path):
    async with proxied(scenario([error(500)]), tmp_path, settings=[*NO_WAITING, "budgets.server=2"]) as rig:
        with pytest.raises(
            (openai.InternalServerError, anthropic.InternalServerError, google.ServerError), match="500"
        ):
            await read(rig.url, dialect)
        assert len(rig.upstream.visits) == 3


@pytest.mark.parametrize(
    ("attempts", "whole"), [([WHOLE], 1), ([[START, "eof"], [REST, "finish"]], 2)], ids=["healthy", "continued"]
)
async def test_the_next_request_goes_on_from_the_response_that_holds_the_whole_answer(attempts, whole, tmp_path):
    async with (
        proxied(scenario(*attempts), tmp_path, profile="seamless") as rig,
        openai.AsyncOpenAI(base_url=f"{rig.url}/v1", api_key="key") as sdk,
    ):
        async with sdk.responses.stream(model="m", input="Hello") as stream:
            first = await stream.get_final_response()
        await sdk.responses.create(model="m", input="More", previous_response_id=first.id)
        assert first.id == "resp_standin1"
        assert rig.upstream.visits[-1].json["previous_response_id"] == f"resp_standin{whole}"


@pytest.mark.parametrize("dialect", ["chat", "responses"])
async def test_an_sdk_reads_an_answer_behind_keep_alive_events(dialect, tmp_path):
    file = tmp_path / "events.yaml"
    hosts = "identity: {hosts: [{id: all, host: any, keep_alive: event}]}"
    file.write_text(f"schema: reknit/v1\nname: events\nversion: 1.0.0\nextends: default\n{hosts}\n")
    settings = ("hold.headers=1ms", "hold.keep_alive=5ms", "backoff.initial=20ms")
    async with proxied(scenario(["eof"], WHOLE), tmp_path, profile=str(file), settings=settings) as rig:
        assert await read(rig.url, dialect) == ("The quick brown fox jumps.", ['{"command":"ls"}'])
