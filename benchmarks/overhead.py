"""What `reknit serve` costs, beside a bare relay in the same run. Linux only. Run with `make bench`."""

import asyncio
import contextlib
import itertools
import json
import os
import re
import secrets
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import httpx
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse

STREAMS, CHUNKS, GAP, RUNS = 30, 200, 0.01, 5
REKNIT = str(Path(sys.executable).with_name("reknit"))
PATH = "/v1/chat/completions"
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
KEY = f"sk-{secrets.token_hex(32)}"  # LiteLLM does not start without a strong one
HEADERS = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
_threads = itertools.count()


@dataclass
class Server:
    url: str
    pid: int

    def cpu(self) -> float:
        """User and system seconds of all threads."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))

    def megabytes(self) -> float:
        return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) * 1024 / 1e6


@contextlib.asynccontextmanager
async def started(*command: str) -> AsyncIterator[Server]:
    """Run a server whose command ends where its port goes."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    offline = {"PATH": os.defpath, "LITELLM_LOCAL_MODEL_COST_MAP": "True", "OPENAI_API_KEY": KEY}
    offline |= {"LITELLM_MASTER_KEY": KEY}
    with tempfile.TemporaryFile() as log:
        process = await asyncio.create_subprocess_exec(*command, str(port), stdout=log, stderr=log, env=offline)
        try:
            for _ in range(1200):
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                if process.returncode is not None:
                    log.seek(0)
                    sys.exit(f"{command[0]} did not start:\n{log.read()[-3000:].decode(errors='replace')}")
                await asyncio.sleep(0.05)
            yield Server(f"http://127.0.0.1:{port}", process.pid)
        finally:
            if process.returncode is None:
                process.kill()
            await process.wait()


@contextlib.asynccontextmanager
async def upstream(answer: Callable[[bytes, asyncio.StreamWriter], Awaitable[None]]) -> AsyncIterator[str]:
    """Much leaner than the stand-in, since it shares its cores with what is measured."""

    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            while length := re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")):
                await answer(await reader.readexactly(int(length[1])), writer)

    with contextlib.closing(await asyncio.start_server(accept, "127.0.0.1", 0, backlog=4096)) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"


def framed(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def chunk(delta: dict[str, str], finish: str | None = None) -> bytes:
    fields = {"id": "chatcmpl-benchmark", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return framed(b"data: %s\n\n" % json.dumps(fields | {"choices": [choice]}).encode())


OPENING = HEAD + chunk({"role": "assistant", "content": ""})
TOKENS = [chunk({"content": f"wordy{number} "}) for number in range(CHUNKS)]  # LiteLLM cuts a stream that repeats
ENDING = chunk({}, "stop") + framed(b"data: [DONE]\n\n") + framed(b"")


def request(say: str, kilobytes: int = 0) -> bytes:
    """A new thread, so that none of its history has been recorded before. Each message is 1 KB."""
    thread = next(_threads)
    history = [
        {"role": ("user", "assistant")[number % 2], "content": f"{thread} {number} ".ljust(965, "x")}
        for number in range(kilobytes)
    ]
    messages = [*history, {"role": "user", "content": f"{thread} {say}"}]
    return json.dumps({"model": "m", "stream": True, "messages": messages}).encode()


async def answer(body: bytes, writer: asyncio.StreamWriter) -> None:
    writer.write(OPENING + TOKENS[0])
    for token in TOKENS[1:] if b"at length" in body[-200:] else ():
        await asyncio.sleep(GAP)
        writer.write(token)
    writer.write(ENDING)


async def first_token(http: aiohttp.ClientSession, url: str, body: bytes, tokens: int = 1) -> float:
    """Reads the whole answer, and returns the seconds that its first token took."""
    asked, waited, received = time.perf_counter(), 0.0, b""
    async with http.post(url + PATH, data=aiohttp.BytesPayload(body), headers=HEADERS) as response:
        async for data in response.content.iter_any():
            received += data
            if not waited and b"wordy" in received:
                waited = time.perf_counter() - asked
    if received.count(b"wordy") != tokens:
        sys.exit(f"{url} did not relay the answer: {received[-300:]!r}")
    return waited


async def cpu_per_chunk(http: aiohttp.ClientSession, server: Server) -> float:
    before = server.cpu()
    await asyncio.gather(*(first_token(http, server.url, request("at length"), CHUNKS) for _ in range(STREAMS)))
    return (server.cpu() - before) / (STREAMS * CHUNKS)


async def compare(http: aiohttp.ClientSession, servers: dict[str, Server]) -> None:
    for server in servers.values():
        await first_token(http, server.url, request("warm up"))
    runs = [{name: await cpu_per_chunk(http, server) for name, server in servers.items()} for _ in range(RUNS)]
    for name in servers:
        cost, ratios = statistics.median(run[name] for run in runs), [run[name] / run["bare relay"] for run in runs]
        spread = f"{statistics.median(ratios):.2f} of the bare relay ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"CPU per chunk, {name:15}{cost * 1e6:9.0f} µs   {spread}")


async def requests(http: aiohttp.ClientSession, reknit: Server, direct: str) -> None:
    added = []
    for _ in range(100):
        body = request("briefly", 50)
        added.append(await first_token(http, reknit.url, body) - await first_token(http, direct, body))
    print(f"added to first token, 50 KB   {statistics.median(added) * 1000:9.2f} ms   least {min(added) * 1000:.2f}")
    for kilobytes, count in ((50, 100), (500, 30), (5000, 6)):
        before = reknit.cpu()
        for _ in range(count):
            await first_token(http, reknit.url, request("briefly", kilobytes))
        each = (reknit.cpu() - before) / count * 1000
        print(f"CPU per request, {kilobytes:4} KB      {each:9.1f} ms   {each / kilobytes * 1000:.0f} ms per MB")
    print(f"memory after those requests   {reknit.megabytes():9.0f} MB")


def help_seconds() -> float:
    began = time.perf_counter()
    subprocess.run([REKNIT, "--help"], check=True, capture_output=True)
    return time.perf_counter() - began


async def main(folder: str) -> None:
    async with contextlib.AsyncExitStack() as stack:
        base = await stack.enter_async_context(upstream(answer))
        commands = {
            "bare relay": [sys.executable, __file__, base],
            "Reknit": [REKNIT, "serve", "--upstream", base, "--data-dir", folder, "--port"],
        }
        if litellm := shutil.which("litellm"):
            commands["LiteLLM"] = [litellm, "--model", "openai/m", "--api_base", base, "--host", "127.0.0.1", "--port"]
        else:
            print("LiteLLM is not on the PATH, so it is left out")
        servers = {name: await stack.enter_async_context(started(*command)) for name, command in commands.items()}
        http = await stack.enter_async_context(aiohttp.ClientSession())
        await first_token(http, servers["Reknit"].url, request("warm up"))
        print(f"idle memory                   {servers['Reknit'].megabytes():9.0f} MB")
        await compare(http, servers)
        await requests(http, servers["Reknit"], base.removesuffix("/v1"))
    print(f"reknit --help                 {statistics.median(help_seconds() for _ in range(RUNS)):9.2f} s")


def bare_relay(base: str, port: int) -> None:
    app, client = FastAPI(), httpx.AsyncClient(timeout=60, trust_env=False)

    async def events(body: bytes) -> AsyncIterator[str]:
        async with client.stream("POST", f"{base}/chat/completions", content=body) as response:
            async for line in response.aiter_lines():
                if line.startswith("data: {"):
                    json.loads(line[6:])
                if line:
                    yield f"{line}\n\n"

    @app.post(PATH)
    async def relay(asked: Request) -> StreamingResponse:
        return StreamingResponse(events(await asked.body()), media_type="text/event-stream")

    uvicorn.run(app, port=port, log_level="warning")


if __name__ == "__main__":
    if sys.argv[1:]:
        bare_relay(sys.argv[1], int(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(asyncio.wait_for(main(scratch), 600))
