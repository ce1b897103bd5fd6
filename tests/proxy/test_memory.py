"""The memory of a peak goes back to the system. benchmarks/load.py shows it with 1,000 streams."""

import asyncio
import contextlib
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


@contextlib.contextmanager
def running(launcher, data_dir, *more, **variables):
    """Gives the proxy's folder in /proc."""
    upstream = socket.create_server(("127.0.0.1", 0))
    flags = ["--upstream", f"http://127.0.0.1:{upstream.getsockname()[1]}", "--port", "0", "--data-dir", data_dir]
    command = [*launcher, "serve", *flags, *more]
    with upstream, subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Reknit is at" in process.stderr.readline()
            yield Path(f"/proc/{process.pid}")
        finally:
            process.kill()


def allocator_of(process):
    return re.search(r"(?:^|\0)PYTHONMALLOC=(\w*)", (process / "environ").read_text())[1]


@pytest.mark.parametrize(
    ("launcher", "given", "used"),
    [
        ([REKNIT], "", "malloc"),
        ([sys.executable, "-X", "utf8", REKNIT], "", "malloc"),
        ([REKNIT], "pymalloc", "pymalloc"),
        ([sys.executable, "-I", REKNIT], "", ""),
        ([sys.executable, "-c", CALLER], "", ""),
    ],
    ids=["plain", "with Python's options", "the user's choice", "isolated", "within another program"],
)
def test_the_proxy_runs_on_malloc_unless_that_is_not_its_to_choose(launcher, given, used, tmp_path):
    with running(launcher, tmp_path, PYTHONMALLOC=given) as process:
        assert allocator_of(process) == used


def test_the_process_keeps_the_name_that_it_was_started_by(tmp_path):
    (link := tmp_path / "rk").symlink_to(REKNIT)
    with running([link], tmp_path) as process:
        assert (allocator_of(process), (process / "comm").read_text()) == ("malloc", "rk\n")


@pytest.mark.parametrize(("given", "left"), [("-E", []), ("-sE", ["-s"])])
def test_variables_that_the_launcher_ignores_reach_reknit_and_not_python(given, left, tmp_path):
    (tmp_path / "typer.py").write_text("raise SystemExit('PYTHONPATH was used')")
    variables = {"PYTHONPATH": str(tmp_path), "PYTHON_KEY": "a key"}
    with running([sys.executable, given, REKNIT], tmp_path, "--key-env", "PYTHON_KEY", **variables) as process:
        command = (process / "cmdline").read_text().split("\0")
        assert (allocator_of(process), command[1 : command.index(REKNIT)]) == ("malloc", left)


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
        keeping = asyncio.create_task(housekeeping.keep_house(rig.proxy.services, rig.proxy.registry))
        await until(lambda: happened.count("tidied") >= 2)
        keeping.cancel()
    assert ("given back" in happened) is is_given_back
