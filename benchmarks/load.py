"""Waves of 1,000 streams with a fault in one attempt of five. Exits 1 if a check fails. Linux only.

With --idle it also shows what is left once the threads have been forgotten, eleven minutes later.
"""

import asyncio
import gc
import itertools
import json
import re
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import aiohttp
from overhead import ENDING, HEADERS, OPENING, PATH, Server, chunk, framed, request, started, upstream
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from reknit.proxy.app import Proxy
from reknit.proxy.config import Config, Route, Target, Upstream
from reknit.proxy.server import listen, serve

STREAMS, WORDS, GAP, WAVES = 1000, 20, 0.05, 3
FAULTS = ("eof", "cut", "503", "error event")
# The profile that continues a cut answer itself, with room for a request that meets several faults in a row.
PROFILE, SETTINGS = "seamless", ("backoff.initial=20ms", "backoff.max=200ms", "budgets.transport=10")
POOL_SECONDS = 40  # idle upstream connections are kept for 15 s, and swept as often
IDLE_SECONDS = 680  # idle threads are kept for ten minutes, and swept each minute
_OVERLOADED = b'{"error": {"type": "server_error", "message": "The server is overloaded"}}'


def words(stream: int) -> list[str]:
    return [f"s{stream}w{number} " for number in range(WORDS)]


class Wave:
    """The upstream's side. No first attempt gets past its opening until all the streams are open."""

    def __init__(self) -> None:
        self.faults = Counter[str]()
        self.attempts = 0
        self._kinds = itertools.cycle(FAULTS)
        self._waiting: set[int] = set()
        self._all_open = asyncio.Event()

    async def answer(self, body: bytes, writer: asyncio.StreamWriter) -> None:
        self.attempts += 1
        fault = next(self._kinds) if self.attempts % 5 == 0 else ""
        self.faults.update([fault] if fault else [])
        if fault == "503":
            writer.write(b"HTTP/1.1 503 Busy\r\ncontent-length: %d\r\n\r\n%s" % (len(_OVERLOADED), _OVERLOADED))
            return
        stream = int(re.findall(rb"stream (\d+)", body)[0])
        said = max(map(int, re.findall(rb"s\d+w(\d+)", body)), default=-1) + 1
        rest = words(stream)[said:]
        writer.write(OPENING)
        self._waiting.add(stream)
        if len(self._waiting) == STREAMS:
            self._all_open.set()
        await self._all_open.wait()
        for word in rest[: stream % len(rest)] if fault and rest else rest:
            writer.write(chunk({"content": word}))
            await asyncio.sleep(GAP)
        if fault == "cut":
            writer.transport.abort()
        elif fault:
            writer.write((b"" if fault == "eof" else framed(b"data: %s\n\n" % _OVERLOADED)) + framed(b""))
        else:
            writer.write(ENDING)


async def verdict(http: aiohttp.ClientSession, url: str, stream: int) -> str:
    try:
        async with http.post(url + PATH, data=request(f"stream {stream}"), headers=HEADERS) as response:
            received = await response.text()
    except aiohttp.ClientError as error:
        return f"no ending ({type(error).__name__})"
    events = re.findall(r"(?m)^data: (.*)$", received)
    choices = [choice for event in events if event != "[DONE]" for choice in json.loads(event).get("choices", [])]
    if response.status != 200 or '"error"' in received:
        return f"failed: {received[-200:]}"
    finishes = [choice["finish_reason"] for choice in choices if choice.get("finish_reason")]
    if finishes != ["stop"] or events.count("[DONE]") != 1 or events[-1] != "[DONE]":
        return "not exactly one ending"
    text = "".join(choice["delta"].get("content") or "" for choice in choices)
    return "whole" if text == "".join(words(stream)) else "text lost or repeated"


async def levels(server: Server) -> dict[str, int]:
    async with aiohttp.ClientSession() as http, http.get(f"{server.url}/levels") as response:
        found: dict[str, int] = await response.json()
    return found | {"MB": round(server.megabytes())}


async def main(folder: str) -> list[str]:
    problems, after = [], []
    wave = Wave()
    async with (
        upstream(lambda body, writer: wave.answer(body, writer)) as base,
        started(sys.executable, __file__, base, folder) as server,
    ):
        print(f"before   {(before := await levels(server))}")
        for number in range(1, WAVES + 1):
            wave, began = Wave(), time.perf_counter()
            async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
                verdicts = Counter(await asyncio.gather(*(verdict(http, server.url, each) for each in range(STREAMS))))
            took = time.perf_counter() - began
            problems += [f"wave {number}: {count} {name}" for name, count in verdicts.items() if name != "whole"]
            after.append(await levels(server))
            print(
                f"wave {number}   {verdicts['whole']} of {STREAMS} whole in {took:.1f} s;"
                f" {wave.faults.total()} faults in {wave.attempts} attempts; {after[-1]}"
            )
        for _ in range(POOL_SECONDS):
            last = await levels(server)
            if not (left_over := [name for name in ("tasks", "descriptors") if last[name] > before[name]]):
                break
            await asyncio.sleep(1)
        print(f"at rest  {last}")
        if "--idle" in sys.argv:
            await asyncio.sleep(IDLE_SECONDS)
            print(f"idle     {await levels(server)}")
    # CPython keeps the pages of a peak for the next one, so the resident size is held to that of the first wave.
    limits = {"blocks": before["blocks"] * 1.05, "MB": after[0]["MB"] * 1.15}
    left_over += [name for name, limit in limits.items() if last[name] > limit]
    return problems + [f"{name} did not return to their level" for name in left_over]


def serve_with_levels(base: str, folder: Path, port: int) -> None:
    """The proxy as `reknit serve` runs it, with one more route, since tasks cannot be counted from outside."""
    routes = (Route((Target(Upstream.parse(base)),)),)
    proxy = Proxy(Config(routes=routes, data_dir=folder, profile=PROFILE, settings=SETTINGS))

    def count() -> dict[str, int]:
        gc.collect()
        descriptors = len(list(Path("/proc/self/fd").iterdir()))
        return {"tasks": len(asyncio.all_tasks()), "descriptors": descriptors, "blocks": sys.getallocatedblocks()}

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await (JSONResponse(count()) if scope.get("path") == "/levels" else proxy)(scope, receive, send)

    serve(app, listen("127.0.0.1", port), drain=1)


if __name__ == "__main__":
    if sys.argv[2:]:
        serve_with_levels(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
    else:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # a stream takes two sockets and a file
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit("\n".join(asyncio.run(asyncio.wait_for(main(scratch), 180 + IDLE_SECONDS))) or None)
