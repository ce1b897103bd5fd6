"""How quickly recordings are replayed, opened and stepped through. Run with `make bench`."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from reknit import load_policy
from reknit.basics import jsonio
from reknit.standin.script import Scenario
from reknit.standin.virtual import Simulation
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit_ui.view.detail import detail_of
from reknit_ui.view.library import Library
from reknit_ui.view.trace import Trace
from reknit_ui.web.payloads import overview

EVENTS, RUNS = 100_000, 3


def recording(tokens: int, dialect: str = "chat") -> bytes:
    """Two attempts of equal length, the first of them cut."""
    half = [{"text": f"t{number} "} for number in range(tokens // 2)]
    fields = {"name": "benchmark", "dialect": dialect, "attempts": [[*half, "eof"], [*half, "finish"]]}
    return Simulation(Scenario.model_validate(fields), load_policy()).run().transcript()


def seconds(work: Callable[[], object], runs: int = RUNS) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def replay(path: Path) -> None:
    opened = open_recording(path)
    report(Player(opened, policy_of(opened)).steps())


def step(trace: Trace, at: int) -> None:
    for direction in (1, -1):
        detail_of(trace, trace.seek(at, direction) or at)


def main(folder: Path) -> None:
    long = folder / "long.jsonl"
    long.write_bytes(recording(EVENTS))
    print(f"replay                        {EVENTS / seconds(lambda: replay(long)):9,.0f} events/s")
    opening = seconds(lambda: jsonio.dumps(overview(Library(long).trace(long.name))))
    print(f"open {EVENTS:,} events           {opening:9.2f} s")
    trace = Library(long).trace(long.name)
    places = [trace.opening_step, *range(0, EVENTS, 1000)]
    slowest = max(seconds(partial(step, trace, at)) for at in places)
    print(f"slowest of {len(places)} steps          {slowest * 1000:9.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
