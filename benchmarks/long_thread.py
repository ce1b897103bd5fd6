"""What a long thread costs: the CPU of one more step, the disk, and the delay to other streams. Linux only."""

import asyncio
import contextlib
import itertools
import json
import re
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

import aiohttp
from rig import ENDING, HEAD, HEADERS, OPENING, PATH, REKNIT, Server, chunk, framed, request, started, upstream

from reknit.basics.jsonio import Json
from reknit.core.interface.events import Item, Usage
from reknit.core.state import Tool
from reknit.wire.dialect import Dialect, ToolSpec
from reknit.wire.dialects import DIALECTS

STEPS, RUNS, PAUSE = 30, 5, 0.005
TOOLS = [ToolSpec("shell", "Runs a command", {"type": "object"})]
ARGUMENTS = '{"command":"cat"}'
_threads = itertools.count()


class Thread:
    """An agent's history, which grows by a call and its result."""

    def __init__(self, dialect: Dialect, rounds: int, lines: int = 110) -> None:
        self.dialect, self.rounds, self.name = dialect, 0, f"thread-{next(_threads)}"
        self._entries = dialect.extended([], [Item("user", f"Look into {self.name}")])
        for _ in range(rounds):
            self.grow(lines)

    def grow(self, lines: int = 110) -> None:
        number, extended = self.rounds, self.dialect.extended
        said = [Item("assistant", "Reading."), Item("call", ARGUMENTS, f"call_{number}", "shell")]
        output = "".join(f'    line_{number}_{line} = load("part")\n' for line in range(lines))
        self._entries = extended(extended(self._entries, said), [Item("result", output, f"call_{number}")])
        self.rounds += 1

    def body(self) -> bytes:
        fields: Json = {"model": "m", "stream": True, self.dialect.history_field: self._entries}
        return json.dumps(fields | self.dialect.host_fields(TOOLS)).encode()

    def next_call(self) -> bytes:
        writer = self.dialect.writer({"model": "m"}, TOOLS, "benchmark", 1)
        call = Tool(key="0", serial=0, id=f"call_{self.rounds}", name="shell", arguments=ARGUMENTS, stage="ready")
        return HEAD + framed(writer.opening() + writer.call(call) + writer.ending("tool_calls", Usage())) + framed(b"")


class Rig:
    """A proxy, with an upstream that either calls the next tool or talks until it is told to stop."""

    def __init__(self, http: aiohttp.ClientSession, folder: Path) -> None:
        self.http, self.folder, self.server = http, folder, Server("", 0, folder)
        self.reply, self.is_talking = b"", False

    async def answer(self, body: bytes, writer: asyncio.StreamWriter) -> None:
        if b"at length" not in body[-200:]:
            writer.write(self.reply)
            return
        writer.write(OPENING)
        for number in itertools.takewhile(lambda _: self.is_talking, itertools.count()):
            writer.write(chunk({"content": f"wordy{number} "}))
            await asyncio.sleep(PAUSE)
        writer.write(ENDING)

    async def step(self, thread: Thread, body: bytes) -> None:
        async def pieces() -> AsyncIterator[bytes]:  # or this process would itself stall the other stream
            for at in range(0, len(body), 1 << 20):
                yield body[at : at + (1 << 20)]

        self.reply = thread.next_call()
        headers = HEADERS | {"x-session-id": thread.name, "content-length": str(len(body))}
        async with self.http.post(
            f"{self.server.url}/v1{thread.dialect.urls.write({'model': 'm', 'stream': True})}",
            data=pieces(),
            headers=headers,
        ) as got:
            if b"call_%d" % thread.rounds not in (received := await got.read()):
                sys.exit(f"the call was not relayed: {received[-300:]!r}")

    async def steps(self, thread: Thread, count: int) -> None:
        for _ in range(count):
            await self.step(thread, thread.body())
            thread.grow()

    async def gaps(self) -> list[float]:
        async with self.http.post(self.server.url + PATH, data=request("at length"), headers=HEADERS) as response:
            arrivals = [time.perf_counter() async for _ in response.content.iter_any()]
        return [later - earlier for earlier, later in itertools.pairwise(arrivals)]


@contextlib.asynccontextmanager
async def rigged(reknit: str) -> AsyncIterator[Rig]:
    with tempfile.TemporaryDirectory() as folder:
        async with aiohttp.ClientSession() as http:
            rig = Rig(http, Path(folder))
            async with (
                upstream(rig.answer) as base,
                started(reknit, "serve", "--upstream", base, "--data-dir", folder, "--port") as rig.server,
            ):
                yield rig


def cpu_of(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


async def one_more_step(rig: Rig, dialect: Dialect) -> None:
    costs, ratios, size = [], [], 0
    for _ in range(RUNS):
        await rig.steps(thread := Thread(dialect, 480), 2)
        before = rig.server.cpu()
        await rig.steps(thread, STEPS)
        costs.append((rig.server.cpu() - before) / STEPS)
        size = len(body := thread.body())
        ratios.append(costs[-1] / statistics.mean(cpu_of(lambda: json.loads(body)) for _ in range(STEPS)))
    spread = f"{statistics.median(ratios):.2f} of json.loads ({min(ratios):.2f} to {max(ratios):.2f})"
    print(f"one more step, {size / 1e6:.1f} MB, {dialect.name:10}{statistics.median(costs) * 1000:7.1f} ms   {spread}")


async def disk(rig: Rig) -> None:
    await rig.steps(thread := Thread(DIALECTS["chat"], 90, 10_500), STEPS + 1)
    size, used = len(thread.body()), sum(path.stat().st_size for path in rig.folder.glob("transcripts/*"))
    print(f"disk, {STEPS + 1} steps on {size / 1e6:.0f} MB {used / 1e6:16.0f} MB   {used / size:.2f} of the thread")


async def longest_gap(rig: Rig, beside: Awaitable[object]) -> float:
    """In another stream, in milliseconds."""
    rig.is_talking, listening = True, asyncio.create_task(rig.gaps())
    await asyncio.sleep(0.2)
    await beside
    await asyncio.sleep(0.2)
    rig.is_talking = False
    return max(await listening) * 1000


async def beside_a_request(rig: Rig, rounds: int, lines: int) -> None:
    longest, size = [], 0
    for _ in range(RUNS):
        size = len(body := (thread := Thread(DIALECTS["chat"], rounds, lines)).body())
        longest.append(await longest_gap(rig, rig.step(thread, body)))
    spread = f"({min(longest):.0f} to {max(longest):.0f})"
    print(f"gap, {size / 1e6:.0f} MB in {rounds:5} results      {statistics.median(longest):7.0f} ms   {spread}")


async def beside_the_web_view(rig: Rig) -> None:
    words = (" ".join(map(str, range(at, at + 80))) for at in range(10**8, 10**8 + 8_000_000, 80))
    rig.reply = OPENING + b"".join(chunk({"content": each}) for each in words) + ENDING
    async with rig.http.post(rig.server.url + PATH, data=request("Count"), headers=HEADERS) as response:
        await response.read()
    (recording,) = rig.folder.glob("transcripts/*")
    query = {"name": recording.name, "token": re.findall(r"token=(\S+)", rig.server.log.read_text())[0]}

    async def open_it() -> None:
        async with rig.http.get(f"{rig.server.url}/reknit/api/trace", params=query) as response:
            if b'"version"' not in (received := await response.read())[:20]:
                sys.exit(f"the recording did not open: {received[:300]!r}")

    idle, busy = await longest_gap(rig, asyncio.sleep(5)), await longest_gap(rig, open_it())
    print(f"gap, web view opens {recording.stat().st_size / 1e6:.0f} MB {busy:12.0f} ms   and {idle:.0f} ms when idle")


async def main(reknit: str) -> None:
    async with rigged(reknit) as rig:
        for dialect in DIALECTS.values():
            await one_more_step(rig, dialect)
    async with rigged(reknit) as rig:
        await disk(rig)
    async with rigged(reknit) as rig:
        for rounds, lines in ((10_000, 105), (40, 26_000), (1, 1_050_000)):
            await beside_a_request(rig, rounds, lines)
    async with rigged(reknit) as rig:
        await beside_the_web_view(rig)


if __name__ == "__main__":
    asyncio.run(asyncio.wait_for(main(sys.argv[1] if sys.argv[1:] else REKNIT), 900))
