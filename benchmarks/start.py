"""What `reknit run` adds to a command's start, and to the time until its first answer. Run with `make bench`."""

import asyncio
import os
import ssl
import statistics
import sys
import tempfile
import time

import trustme
from rig import REKNIT, answer, request, upstream

RUNS = 5
OWN_START = 0.4  # seconds, as Codex and Claude Code take; OpenCode takes several
AGENT = """
import ssl, sys, time, urllib.request
base, ca_file, own_start, body = sys.argv[1:]
print(flush=True)
tls = ssl.create_default_context()
tls.load_verify_locations(ca_file)
time.sleep(float(own_start))
assert b"wordy" in urllib.request.urlopen(base + "/chat/completions", body.encode(), context=tls).read()
print(flush=True)
"""


async def seconds_until(command: list[str], environment: dict[str, str]) -> list[float]:
    """Until the command starts, has its answer, and has been waited for."""
    began, laps = time.perf_counter(), []
    body = request("briefly").decode()
    process = await asyncio.create_subprocess_exec(*command, body, env=environment, stdout=asyncio.subprocess.PIPE)
    assert process.stdout is not None
    async for _ in process.stdout:
        laps.append(time.perf_counter() - began)
    if await process.wait():
        sys.exit("the command did not get its answer")
    return [*laps, time.perf_counter() - began]


async def main(folder: str) -> None:
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(ca_file := f"{folder}/ca.pem")
    environment = {"PATH": os.defpath, "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}  # as an installed package has it
    async with upstream(answer, tls) as base:
        run = [REKNIT, "run", "--data-dir", folder, "--ca-file", ca_file, "--intercept", base]
        print(f"{'seconds added to':32}{'start':>8}{'answer':>8}{'exit':>8}")
        for profile, own_start in (("default", OWN_START), ("patient", OWN_START), ("default", 0), ("default", 2)):
            agent, added = [sys.executable, "-c", AGENT, base, ca_file, str(own_start)], []
            for _ in range(RUNS + 1):
                direct = await seconds_until(agent, environment)
                behind = await seconds_until([*run, "--profile", profile, "--", *agent], environment)
                added.append([after - before for before, after in zip(direct, behind, strict=True)])
            medians = "".join(f"{statistics.median(each):8.2f}" for each in zip(*added[1:], strict=True))
            print(f"{f'{profile}, asking after {own_start} s':32}{medians}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(scratch))
