"""With nothing wrong, an SDK gets through the proxy what it gets from the server, at the first attempt."""

import anthropic
import openai
import pytest

from .apis import user
from .llama import CONTEXT_SIZE

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])]

LIMIT = 40


async def test_plain_text(direct, through_proxy, server, tap, stream):
    question = user("Say hello.")
    expected = await direct.ask(question, limit=LIMIT, stream=stream)
    assert 0 < server.count_tokens(expected.text) < LIMIT
    assert await through_proxy.ask(question, limit=LIMIT, stream=stream) == expected
    assert tap.attempts == 1


async def test_an_answer_that_meets_the_token_limit(direct, through_proxy, server, tap, stream):
    question = user("Explain how rain forms.")
    expected = await direct.ask(question, limit=8, stream=stream)
    assert server.count_tokens(expected.text) == 8
    assert await through_proxy.ask(question, limit=8, stream=stream) == expected
    assert tap.attempts == 1


async def test_a_tool_call_and_the_round_after_its_result(direct, through_proxy, tap, stream):
    async def converse(client):
        question, options = user("Weather in Paris?"), {"limit": LIMIT, "stream": stream, "tools": True}
        first = await client.ask(question, **options)
        [call] = first.calls
        return first, await client.ask(question, *client.tool_round(call, "Sunny, 21 degrees."), **options)

    assert await converse(through_proxy) == await converse(direct)
    assert tap.attempts == 2


async def test_a_refusal_of_a_prompt_that_is_too_long(direct, through_proxy, tap, stream):
    async def refusal_to(client):
        with pytest.raises((openai.BadRequestError, anthropic.BadRequestError)) as raised:
            await client.ask(user("word " * CONTEXT_SIZE), limit=LIMIT, stream=stream)
        return raised.value.body

    assert await refusal_to(through_proxy) == await refusal_to(direct)
    assert tap.attempts == 1
