"""What `reknit run` adds to a command's start, and to the time until its first answer. Run with `make bench`."""

import asyncio
import os
import statistics
import sys
import tempfile
import time

from rig import REKNIT, answer, request, upstream

RUNS = 5
OWN_START = 0.4  # seconds, as Codex and Claude Code take; OpenCode takes several
AGENT = f"""
import os, sys, time, urllib.request
print(flush=True)
time.sleep({OWN_START})
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
assert b"wordy" in urllib.request.urlopen(url, sys.argv[1].encode()).read()
print(flush=True)
"""


async def seconds_until(prefix: list[str], environment: dict[str, str]) -> list[float]:
    """Until the command starts, has its answer, and has been waited for."""
    began, laps = time.perf_counter(), []
    command = [*prefix, sys.executable, "-c", AGENT, request("briefly").decode()]
    process = await asyncio.create_subprocess_exec(*command, env=environment, stdout=asyncio.subprocess.PIPE)
    assert process.stdout is not None
    async for _ in process.stdout:
        laps.append(time.perf_counter() - began)
    if await process.wait():
        sys.exit("the command did not get its answer")
    return [*laps, time.perf_counter() - began]


async def main(folder: str) -> None:
    async with upstream(answer) as base:
        environment = {
            "PATH": os.defpath,
            "OPENAI_BASE_URL": base,
            "PYTHONPYCACHEPREFIX": f"{folder}/bytecode",  # as an installed package has it
        }
        print(f"{'seconds added to':24}{'start':>8}{'answer':>8}{'exit':>8}")
        for profile in ("default", "patient"):
            run = [REKNIT, "run", "--data-dir", folder, "--profile", profile, "--"]
            added = []
            for _ in range(RUNS + 1):
                direct, behind = await seconds_until([], environment), await seconds_until(run, environment)
                added.append([after - before for before, after in zip(direct, behind, strict=True)])
            print(f"{profile:24}" + "".join(f"{statistics.median(each):8.2f}" for each in zip(*added[1:], strict=True)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(scratch))
