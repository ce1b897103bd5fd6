"""The servers that the benchmarks start, and a lean upstream. Linux only."""

import asyncio
import contextlib
import itertools
import json
import os
import re
import secrets
import socket
import ssl
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import psutil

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
    log: Path
    via: dict[str, Any] = field(default_factory=dict)  # aiohttp's options for a request that goes through `run`

    def cpu(self) -> float:
        """User and system seconds of all its threads and children."""
        process = psutil.Process(self.pid)
        return sum(sum(each.cpu_times()[:2]) for each in [process, *process.children()])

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
    with tempfile.NamedTemporaryFile() as log:
        process = await asyncio.create_subprocess_exec(*command, str(port), stdout=log, stderr=log, env=offline)
        try:
            for _ in range(1200):
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                if process.returncode is not None:
                    log.seek(0)
                    sys.exit(f"{command[0]} did not start:\n{log.read()[-3000:].decode(errors='replace')}")
                await asyncio.sleep(0.05)
            yield Server(f"http://127.0.0.1:{port}", process.pid, Path(log.name))
        finally:
            if process.returncode is None:
                process.kill()
            await process.wait()


@contextlib.asynccontextmanager
async def behind_run(url: str, *flags: str) -> AsyncIterator[Server]:
    """The server at `url`, as the command of a `reknit run` reaches it."""
    command = ["sh", "-c", 'echo "$HTTPS_PROXY $SSL_CERT_FILE"; exec cat']
    process = await asyncio.create_subprocess_exec(
        REKNIT, "run", *flags, "--", *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env={"PATH": os.defpath}
    )
    assert process.stdout is not None
    try:
        proxy, certificates = (await process.stdout.readline()).decode().split()
        via = {"proxy": proxy, "ssl": ssl.create_default_context(cafile=certificates)}
        yield Server(url, process.pid, Path(os.devnull), via)
    finally:
        await process.communicate(b"")


@contextlib.asynccontextmanager
async def upstream(
    answer: Callable[[bytes, asyncio.StreamWriter], Awaitable[None]], tls: ssl.SSLContext | None = None
) -> AsyncIterator[str]:
    """Much leaner than the stand-in, since it shares its cores with what is measured."""

    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            while length := re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")):
                await answer(await reader.readexactly(int(length[1])), writer)

    with contextlib.closing(await asyncio.start_server(accept, "127.0.0.1", 0, backlog=4096, ssl=tls)) as server:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"


def framed(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def chunk(delta: dict[str, str], finish: str | None = None) -> bytes:
    fields = {"id": "chatcmpl-benchmark", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return framed(b"data: %s\n\n" % json.dumps(fields | {"choices": [choice]}).encode())


OPENING = HEAD + chunk({"role": "assistant", "content": ""})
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


async def answer(_: bytes, writer: asyncio.StreamWriter) -> None:
    writer.write(OPENING + chunk({"content": "wordy"}) + ENDING)
