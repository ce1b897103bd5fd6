"""`reknit list`, `stats` and `diff` on a large folder, as whole commands. Run with `make bench`."""

import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from rig import REKNIT

from reknit import load_policy
from reknit.standin.script import Scenario
from reknit.standin.virtual import Simulation

RECORDINGS, FAULTY_EVERY = 10_000, 5


def recording(*, is_faulty: bool) -> bytes:
    text = [{"text": f"t{number} "} for number in range(20)]
    attempts = [[*text[:10], "eof"], [*text, "finish"]] if is_faulty else [[*text, "finish"]]
    scenario = Scenario.model_validate({"name": "benchmark", "attempts": attempts})
    return Simulation(scenario, load_policy()).run().transcript()


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(label: str, *arguments: str | Path) -> None:
    started, cpu = time.perf_counter(), cpu_of_children()
    done = subprocess.run([REKNIT, *arguments], capture_output=True, text=True, check=False)
    assert f"{RECORDINGS:,}" in done.stdout, done.stderr
    print(f"{label:24} {time.perf_counter() - started:5.1f} s, {cpu_of_children() - cpu:5.1f} s of CPU", flush=True)


def main(scratch: Path) -> None:
    os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
    folder, faulty, healthy = scratch / "recordings", recording(is_faulty=True), recording(is_faulty=False)
    folder.mkdir()
    for number in range(RECORDINGS):
        (folder / f"{number}.jsonl").write_bytes(healthy if number % FAULTY_EVERY else faulty)
    print(f"{RECORDINGS:,} recordings, {os.cpu_count()} cores")
    measure("stats, the first time", "stats", folder)
    measure("stats again", "stats", folder)
    measure("list, with a filter", "list", folder, "class:eof")
    measure("list, of a figure", "list", folder, "counted:saved")
    measure("diff", "diff", "default", "buffered", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
