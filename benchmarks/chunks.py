"""CPU per chunk in each protocol, beside a bare relay in the same run. Linux only. Run with `make bench`."""

import asyncio
import contextlib
import itertools
import json
import shutil
import ssl
import statistics
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable

import aiohttp
import httpx
import trustme
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from rig import HEADERS, REKNIT, Server, behind_run, started

from reknit.basics.jsonio import Json
from reknit.core.interface.events import Item
from reknit.standin.live import stand_in_for
from reknit.standin.script import Scenario
from reknit.wire.dialect import Dialect
from reknit.wire.dialects import DIALECTS

STREAMS, CHUNKS, RUNS = 30, 200, 3
Ask = Callable[[aiohttp.ClientSession, Server, Dialect], Awaitable[str]]
_threads = itertools.count()


def paced_answer(upstream: str) -> Scenario:
    steps = [step for number in range(CHUNKS) for step in ({"text": f"wordy{number} "}, {"wait": "10ms"})]
    return Scenario.model_validate({"name": "benchmark", "upstream": upstream, "attempts": [[*steps, "finish"]]})


def new_thread(dialect: Dialect) -> Json:
    history = dialect.extended([], [Item("user", f"Thread {next(_threads)}")])
    return {"model": "m", "stream": True, dialect.history_field: history} | dialect.host_fields([])


async def by_post(http: aiohttp.ClientSession, server: Server, dialect: Dialect) -> str:
    body = new_thread(dialect)
    url = f"{server.url}/v1{dialect.urls.write(body)}"
    async with http.post(url, data=json.dumps(dialect.body_of(body)), headers=HEADERS, **server.via) as response:
        return await response.text()


async def by_socket(http: aiohttp.ClientSession, server: Server, dialect: Dialect) -> str:
    async with http.ws_connect(f"{server.url}/v1/responses", headers=HEADERS) as socket:
        await socket.send_json({"type": "response.create"} | new_thread(dialect))
        while "response.completed" not in (message := await socket.receive_str()):
            pass
        return message


async def cpu_per_chunk(http: aiohttp.ClientSession, server: Server, dialect: Dialect, ask: Ask) -> float:
    before = server.cpu()
    for received in await asyncio.gather(*(ask(http, server, dialect) for _ in range(STREAMS))):
        if f"wordy{CHUNKS - 1}" not in received:
            sys.exit(f"{server.url} did not relay the answer: {received[-300:]!r}")
    return (server.cpu() - before) / (STREAMS * CHUNKS)


async def compare(
    http: aiohttp.ClientSession, name: str, server: Server, relay: Server, dialect: Dialect, ask: Ask = by_post
) -> None:
    sides = (server, ask), (relay, by_post)
    for each, how in sides:
        await how(http, each, dialect)
    runs = [[await cpu_per_chunk(http, each, dialect, how) for each, how in sides] for _ in range(RUNS)]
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
            await compare(http, "WebSocket", reknit, relay, DIALECTS["responses"], by_socket)
        authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        authority.cert_pem.write_to_path(ca_file := f"{folder}/ca.pem")
        secure = await enter(stand_in_for(paced_answer("sse")).serving(tls=tls))
        async with behind_run(secure, "--data-dir", folder, "--ca-file", ca_file, "--intercept", secure) as reknit:
            await compare(http, "chat, under run", reknit, relay, DIALECTS["chat"])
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

    uvicorn.run(app, port=port, log_level="warning", timeout_keep_alive=600)


if __name__ == "__main__":
    if sys.argv[1:]:
        bare_relay(sys.argv[1], int(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(asyncio.wait_for(main(scratch), 600))
