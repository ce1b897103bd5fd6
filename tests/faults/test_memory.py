"""The memory of a peak goes back to the system. benchmarks/load.py shows it with 1,000 streams."""

import asyncio
import os
import platform
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from proxy.kit import until
from reknit.proxy import housekeeping
from sse.kit import ANSWER
from support import proxied, scenario

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is chosen")

REKNIT = str(Path(sys.executable).with_name("reknit"))
CALLER = "from reknit_ui.cli.main import main; main()"
PEAK = """
from reknit.proxy.memory import give_back

def resident():
    return int(open("/proc/self/statm").read().split()[1])

before = resident()
peak = [{"number": number} for number in range(300_000)]
survivors, highest = peak[::2000], resident()
del peak
give_back()
print((resident() - before) / (highest - before))
"""


def environment_of_proxy(launcher, data_dir, **variables):
    upstream = socket.create_server(("127.0.0.1", 0))
    flags = ["--upstream", f"http://127.0.0.1:{upstream.getsockname()[1]}", "--port", "0", "--data-dir", data_dir]
    command = [*launcher, "serve", *flags]
    with upstream, subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Reknit is at" in process.stderr.readline()
            return dict(re.findall(r"([^\0=]+)=([^\0]*)", Path(f"/proc/{process.pid}/environ").read_text()))
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("launcher", "given", "used"),
    [
        ([REKNIT], "", "malloc"),
        ([sys.executable, "-X", "utf8", REKNIT], "", "malloc"),
        ([REKNIT], "pymalloc", "pymalloc"),
        ([sys.executable, "-c", CALLER], "", ""),
    ],
    ids=["plain", "with Python's options", "the user's choice", "within another program"],
)
def test_the_proxy_runs_on_malloc_unless_that_is_not_its_to_choose(launcher, given, used, tmp_path):
    found = environment_of_proxy(launcher, tmp_path, PYTHONMALLOC=given, OTHER="kept")
    assert (found["PYTHONMALLOC"], found["OTHER"]) == (used, "kept")


def test_a_launcher_that_ignores_pythons_variables_still_ignores_the_others(tmp_path):
    (tmp_path / "typer.py").write_text("raise SystemExit('PYTHONPATH was used')")
    found = environment_of_proxy([sys.executable, "-E", REKNIT], tmp_path, PYTHONPATH=str(tmp_path))
    assert (found["PYTHONMALLOC"], "PYTHONPATH" in found) == ("malloc", False)


def test_a_few_survivors_do_not_keep_the_memory_of_a_peak():
    kept = subprocess.check_output([sys.executable, "-c", PEAK], env=os.environ | {"PYTHONMALLOC": "malloc"})
    assert float(kept) < 0.1


@pytest.mark.anyio
@pytest.mark.parametrize(("under_way", "is_given_back"), [(0, True), (3, True), (500, False)])
async def test_memory_is_given_back_unless_the_proxy_is_busy(under_way, is_given_back, tmp_path, monkeypatch):
    happened = []
    async with proxied(scenario(ANSWER), tmp_path) as rig:
        monkeypatch.setattr(housekeeping, "_TIDY_SECONDS", 0)
        monkeypatch.setattr(housekeeping, "give_back", lambda: happened.append("given back"))
        monkeypatch.setattr(housekeeping, "prune", lambda *_, **__: happened.append("tidied"))
        rig.proxy.services.serving.update(map(str, range(under_way)))
        keeping = asyncio.create_task(housekeeping.keep_house(rig.proxy.services, rig.proxy.sessions))
        await until(lambda: happened.count("tidied") >= 2)
        keeping.cancel()
    assert ("given back" in happened) is is_given_back
