"""Waves of 1,000 streams with a fault in one attempt of five. Exits 1 if a check fails. Linux only."""

import asyncio
import itertools
import json
import re
import resource
import sys
import tempfile
import time
from collections import Counter

import aiohttp
from rig import ENDING, HEADERS, OPENING, PATH, REKNIT, Server, chunk, framed, request, started, upstream

STREAMS, WORDS, GAP, WAVES, SETTLING_WAVES = 1000, 20, 0.05, 5, 3
FAULTS = ("eof", "cut", "503", "error event")
# The profile that continues a cut answer itself, with room for a request that meets several faults in a row.
PROFILE, SETTINGS = "seamless", ("backoff.initial=20ms", "backoff.max=200ms", "budgets.transport=10")
POOL_SECONDS = 32  # idle upstream connections are kept for 15 s, and swept as often
SPARE_MEGABYTES = 5  # peaks differ with how the streams happen to overlap
_OVERLOADED = b'{"error": {"type": "server_error", "message": "The server is overloaded"}}'


def words(stream: int) -> list[str]:
    return [f"s{stream}w{number} " for number in range(WORDS)]


class Wave:
    """The upstream's side. No first attempt gets past its opening until all the streams are open."""

    def __init__(self, streams: int) -> None:
        self._streams = streams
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
        if len(self._waiting) == self._streams:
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
    async with aiohttp.ClientSession() as http, http.get(f"{server.url}/metrics") as response:
        tasks = re.findall(r"(?m)^reknit_tasks (\d+)", await response.text())[0]
        return {"tasks": int(tasks), "descriptors": server.descriptors(), "MB": round(server.megabytes())}


async def verdicts_of(server: Server, streams: int) -> Counter[str]:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        return Counter(await asyncio.gather(*(verdict(http, server.url, each) for each in range(streams))))


async def main(folder: str) -> list[str]:
    problems, megabytes = [], []
    wave = Wave(1)
    flags = ["--data-dir", folder, "--profile", PROFILE, *(f"--set={each}" for each in SETTINGS)]
    async with (
        upstream(lambda body, writer: wave.answer(body, writer)) as base,
        started(REKNIT, "serve", "--upstream", base, *flags, "--port") as server,
    ):
        await verdicts_of(server, 1)
        print(f"before     {(before := await levels(server))}")
        for number in range(1, WAVES + 1):
            wave, began = Wave(STREAMS), time.perf_counter()
            verdicts = await verdicts_of(server, STREAMS)
            problems += [f"wave {number}: {count} {name}" for name, count in verdicts.items() if name != "whole"]
            megabytes.append(server.megabytes())
            print(
                f"wave {number}     {verdicts['whole']} of {STREAMS} whole in {time.perf_counter() - began:.1f} s;"
                f" {wave.faults.total()} faults in {wave.attempts} attempts; {await levels(server)}"
            )
        await asyncio.sleep(POOL_SECONDS)
        print(f"at rest    {(rested := await levels(server))}")
    problems += [f"{name} are left over" for name in ("tasks", "descriptors") if rested[name] > before[name]]
    if (growth := megabytes[-1] - max(megabytes[:SETTLING_WAVES])) > SPARE_MEGABYTES:
        problems.append(f"memory grew by {growth:.0f} MB in the later waves")
    return problems


if __name__ == "__main__":
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # each stream takes two of this process's sockets
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit("\n".join(asyncio.run(asyncio.wait_for(main(scratch), 240))) or None)
