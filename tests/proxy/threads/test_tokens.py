"""Tokens that go straight to the host, over real sockets."""

import asyncio
import contextlib

import pytest

from proxy.kit import KEY, before, body, client, path, until
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit.wire.inputs import Frame
from reknit.wire.lane import Lane
from sse.kit import chunk, frame

pytestmark = pytest.mark.anyio

ENDING = frame(chunk({}, "stop")) + "data: [DONE]\n\n"


@pytest.fixture
def taken(monkeypatch):
    answers, take = [], Lane.take
    monkeypatch.setattr(Lane, "take", lambda *given: answers.append(take(*given)) or answers[-1])
    return answers


@contextlib.asynccontextmanager
async def in_step(data_dir, **config):
    """Gives a function that has the upstream write something, and returns once the host has just that."""
    writers = asyncio.Queue()

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + token("So").encode())
        writers.put_nowait(writer)

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with (
            before(address, data_dir, **config) as url,
            client(url) as http,
            http.stream("POST", path(), json=body()) as response,
        ):
            upstream, received = await writers.get(), response.aiter_text()
            await anext(received)

            async def relay(text):
                upstream.write(text.encode())
                got = ""
                while len(got) < len(text):
                    got += await anext(received)
                assert got == text

            yield relay
            upstream.close()


def token(text):
    return frame(chunk({"content": text}))


def frames_in(data_dir):
    files = data_dir.glob("transcripts/*")
    return [each.data for file in files for _, each in open_recording(file).records() if isinstance(each, Frame)]


async def test_no_token_waits_for_a_batch_and_all_are_recorded_while_the_answer_goes_on(tmp_path, taken):
    async with in_step(tmp_path) as relay:
        for count in (21, 41):
            for number in range(20):
                await relay(token(f" {number}"))
            await until(lambda count=count: len(frames_in(tmp_path)) == count)
        await relay(ENDING)
    (recording,) = tmp_path.glob("transcripts/*")
    said = "So" + "".join(f" {number}" for number in range(20)) * 2
    opened = open_recording(recording)
    assert [(turn.status, turn.text) for turn in report(Player(opened, policy_of(opened)).steps())] == [
        ("completed", said)
    ]
    assert sum(map(bool, taken)) > 30


@pytest.mark.parametrize("size", [1, 3, 100])
async def test_a_key_that_passes_is_not_recorded(tmp_path, taken, size):
    async with in_step(tmp_path) as relay:
        for text in [" the", " key:", *(KEY[at : at + size] for at in range(0, len(KEY), size)), "."]:
            await relay(token(text))
        await relay(ENDING)
    assert sum(map(bool, taken)) > len(KEY) // size
    assert b"".join(frames_in(tmp_path)).count(b"*") == len(KEY)
