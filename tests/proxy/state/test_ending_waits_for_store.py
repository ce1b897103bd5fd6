"""A host acts on an ending at once, perhaps at another proxy, so the store must have the thread's state first."""

import asyncio
import contextlib
import threading

import pytest

from proxy.kit import body, client, path
from reknit.store.sqlite import SqliteStore
from sse.kit import ANSWER, error
from support import proxied, scenario

pytestmark = pytest.mark.anyio

ENDINGS = {
    "an answer": (ANSWER, b"[DONE]"),
    "a tool call": (["call", "finish"], b"[DONE]"),
    "an error in the stream": ([{"text": "Hello, "}, error(message="Overloaded")], b"Overloaded"),
    "a refusal": ([error(400, message="No such model")], b"No such model"),
}


@contextlib.contextmanager
def holding_writes(monkeypatch):
    """Yields an event that is set once a thread's state is being written. The write ends with the block."""
    loop, save = asyncio.get_running_loop(), SqliteStore.save
    is_writing, may_write = asyncio.Event(), threading.Event()

    def held_save(*arguments):
        loop.call_soon_threadsafe(is_writing.set)
        may_write.wait()
        return save(*arguments)

    monkeypatch.setattr(SqliteStore, "save", held_save)
    try:
        yield is_writing
    finally:
        may_write.set()


async def read_to_the_end(http, received):
    async with http.stream("POST", path(), json=body()) as response:
        async for data in response.aiter_bytes():
            received += data


async def let_written_bytes_arrive(http):
    """Whatever the proxy has sent by now needs fewer turns of the event loop than these round trips do."""
    for _ in range(3):
        await http.get("/metrics")


@pytest.mark.parametrize(("script", "last_words"), ENDINGS.values(), ids=ENDINGS)
async def test_the_host_gets_no_ending_until_the_state_is_stored(script, last_words, tmp_path, monkeypatch):
    received = bytearray()
    async with proxied(scenario(script), tmp_path) as rig, client(rig.url) as http:
        with holding_writes(monkeypatch) as is_writing:
            reading = asyncio.create_task(read_to_the_end(http, received))
            await is_writing.wait()
            await let_written_bytes_arrive(http)
            assert not reading.done()
            assert last_words not in received
        await reading
    assert last_words in received
