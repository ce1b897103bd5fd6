"""CPU per chunk in each protocol, beside a bare relay in the same run. Linux only. Run with `make bench`."""

import asyncio
import contextlib
import itertools
import json
import shutil
import statistics
import sys
import tempfile
from collections.abc import AsyncIterator

import aiohttp
import httpx
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from rig import HEADERS, REKNIT, Server, started

from reknit.core.interface.events import Item
from reknit.standin.live import stand_in_for
from reknit.standin.script import Scenario
from reknit.wire.dialect import Dialect
from reknit.wire.dialects import DIALECTS

STREAMS, CHUNKS, RUNS = 30, 200, 3
_threads = itertools.count()


def paced_answer(upstream: str) -> Scenario:
    steps = [step for number in range(CHUNKS) for step in ({"text": f"wordy{number} "}, {"wait": "10ms"})]
    return Scenario.model_validate({"name": "benchmark", "upstream": upstream, "attempts": [[*steps, "finish"]]})


async def stream(http: aiohttp.ClientSession, server: Server, dialect: Dialect) -> None:
    history = dialect.extended([], [Item("user", f"Thread {next(_threads)}")])
    body = {"model": "m", "stream": True, dialect.history_field: history} | dialect.host_fields([])
    url = f"{server.url}/v1{dialect.urls.write(body)}"
    async with http.post(url, data=json.dumps(dialect.body_of(body)), headers=HEADERS) as response:
        if b"wordy%d" % (CHUNKS - 1) not in (received := await response.read()):
            sys.exit(f"{server.url} did not relay the answer: {received[-300:]!r}")


async def cpu_per_chunk(http: aiohttp.ClientSession, server: Server, dialect: Dialect) -> float:
    before = server.cpu()
    await asyncio.gather(*(stream(http, server, dialect) for _ in range(STREAMS)))
    return (server.cpu() - before) / (STREAMS * CHUNKS)


async def compare(http: aiohttp.ClientSession, name: str, server: Server, relay: Server, dialect: Dialect) -> None:
    for each in (server, relay):
        await stream(http, each, dialect)
    runs = [[await cpu_per_chunk(http, each, dialect) for each in (server, relay)] for _ in range(RUNS)]
    cost, ratios = statistics.median(ours for ours, _ in runs), [ours / bare for ours, bare in runs]
    spread = f"{statistics.median(ratios):.2f} of the bare relay ({min(ratios):.2f} to {max(ratios):.2f})"
    print(f"CPU per chunk, {name:15}{cost * 1e6:9.0f} µs   {spread}", flush=True)


async def main(folder: str) -> None:
    async with contextlib.AsyncExitStack() as stack:
        enter, serve = stack.enter_async_context, [REKNIT, "serve", "--data-dir", folder, "--upstream"]
        sse, cursor = [await enter(stand_in_for(paced_answer(kind)).serving()) for kind in ("sse", "cursor")]
        http, relay = await enter(aiohttp.ClientSession()), await enter(started(sys.executable, __file__, sse))
        async with started(*serve, sse, "--port") as reknit:
            for dialect in DIALECTS.values():
                await compare(http, dialect.name, reknit, relay, dialect)
        async with started(*serve, f"cursor+{cursor}", "--port") as reknit:
            await compare(http, "cursor, as chat", reknit, relay, DIALECTS["chat"])
        if litellm := shutil.which("litellm"):
            options = ["--model", "openai/m", "--api_base", f"{sse}/v1", "--host", "127.0.0.1", "--port"]
            await compare(http, "LiteLLM, chat", await enter(started(litellm, *options)), relay, DIALECTS["chat"])


def bare_relay(upstream: str, port: int) -> None:
    """It parses each event, and passes on the bytes as they came."""
    app, client = FastAPI(), httpx.AsyncClient(base_url=upstream, timeout=60, trust_env=False)

    async def chunks(path: str, body: bytes) -> AsyncIterator[bytes]:
        pending = b""
        async with client.stream("POST", path, content=body) as response:
            async for chunk in response.aiter_raw():
                finished, _, pending = (pending + chunk).rpartition(b"\n")
                for line in finished.splitlines():
                    if line.startswith(b"data: {"):
                        json.loads(line.removeprefix(b"data: "))
                yield chunk

    @app.post("/{path:path}")
    async def relay(asked: Request) -> StreamingResponse:
        return StreamingResponse(chunks(asked.url.path, await asked.body()), media_type="text/event-stream")

    uvicorn.run(app, port=port, log_level="warning")


if __name__ == "__main__":
    if sys.argv[1:]:
        bare_relay(sys.argv[1], int(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(asyncio.wait_for(main(scratch), 600))
