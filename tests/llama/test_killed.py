"""The server is killed in mid-answer, and started again."""

import asyncio

import anthropic
import httpx2
import openai
import pytest

from .apis import Chat, user

pytestmark = pytest.mark.anyio

QUESTION = user("Explain how rain forms.")
LIMIT = 40
TOKENS_BEFORE_KILL = 10
SDK_ERRORS = (openai.APIError, anthropic.APIError, httpx2.TransportError)


class Reader:
    """Asks in the background, and watches the text arrive."""

    def __init__(self, client, tap):
        tap.stall_next_answer(after_tokens=TOKENS_BEFORE_KILL)
        self.text = ""
        self._grew = asyncio.Event()
        self.answer = asyncio.create_task(client.ask(QUESTION, limit=LIMIT, on_text=self._show))

    async def sees(self, text):
        while self.text != text:
            assert text.startswith(self.text)
            self._grew.clear()
            await self.until(self._grew)

    async def until(self, event):
        """Fails, and does not hang, if the request ends first."""
        happened = asyncio.create_task(event.wait())
        await asyncio.wait([happened, self.answer], return_when=asyncio.FIRST_COMPLETED)
        happened.cancel()
        assert event.is_set(), f"the request ended too soon, with {self.answer.result()}"

    def _show(self, text):
        self.text += text
        self._grew.set()


@pytest.fixture
async def uncut(direct):
    return await direct.ask(QUESTION, limit=LIMIT)


@pytest.fixture
def opening(uncut):
    return "".join(uncut.deltas[:TOKENS_BEFORE_KILL])


async def test_default_raises_and_asking_again_gives_the_whole_answer(through_proxy, server, tap, uncut, opening):
    reader = Reader(through_proxy, tap)
    await reader.sees(opening)
    server.kill()
    with pytest.raises(SDK_ERRORS):
        await reader.answer
    assert reader.text == opening

    await asyncio.to_thread(server.start)
    assert await through_proxy.ask(QUESTION, limit=LIMIT) == uncut
    assert tap.attempts == 2


@pytest.mark.parametrize("profile", ["buffered"])
async def test_buffered_gives_exactly_the_uncut_answer(through_proxy, server, tap, uncut):
    reader = Reader(through_proxy, tap)
    await reader.until(tap.stalled)
    server.kill()
    await reader.until(tap.found_server_down)
    assert reader.text == ""

    await asyncio.to_thread(server.start)
    assert await reader.answer == uncut


@pytest.mark.parametrize("profile", ["seamless"])
async def test_seamless_goes_on_from_the_shown_text_in_the_same_response(through_proxy, server, tap, opening):
    reader = Reader(through_proxy, tap)
    await reader.sees(opening)
    server.kill()
    await reader.until(tap.found_server_down)

    await asyncio.to_thread(server.start)
    answer = await reader.answer
    assert answer.text == reader.text
    assert answer.text.startswith(opening)
    assert TOKENS_BEFORE_KILL < server.count_tokens(answer.text) <= LIMIT
    assert (opening + await continuation_of(opening, server)).startswith(answer.text), "text was repeated or lost"


async def continuation_of(text, server):
    """It can differ from the uncut answer: a prompt is computed in batches, which round differently."""
    async with Chat(server.url) as client:
        return (await client.ask(QUESTION, {"role": "assistant", "content": text}, limit=LIMIT)).text
