"""What a request costs in `reknit serve`. Linux only. Run with `make bench`."""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time

import aiohttp
from rig import HEADERS, PATH, REKNIT, Server, answer, request, started, upstream


async def first_token(http: aiohttp.ClientSession, url: str, body: bytes) -> float:
    """Reads the whole answer, and returns the seconds that its first token took."""
    asked, waited, received = time.perf_counter(), 0.0, b""
    async with http.post(url + PATH, data=aiohttp.BytesPayload(body), headers=HEADERS) as response:
        async for data in response.content.iter_any():
            received += data
            if not waited and b"wordy" in received:
                waited = time.perf_counter() - asked
    if not waited:
        sys.exit(f"{url} did not relay the answer: {received[-300:]!r}")
    return waited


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
    async with (
        upstream(answer) as base,
        started(REKNIT, "serve", "--upstream", base, "--data-dir", folder, "--port") as reknit,
        aiohttp.ClientSession() as http,
    ):
        await first_token(http, reknit.url, request("warm up"))
        print(f"idle memory                   {reknit.megabytes():9.0f} MB")
        await requests(http, reknit, base.removesuffix("/v1"))
    print(f"reknit --help                 {statistics.median(help_seconds() for _ in range(5)):9.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(asyncio.wait_for(main(scratch), 600))
