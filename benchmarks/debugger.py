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
from reknit_ui.view.blocks import WINDOW
from reknit_ui.view.conversation import Conversation
from reknit_ui.view.detail import detail_of
from reknit_ui.view.library import Library
from reknit_ui.view.trace import Trace
from reknit_ui.web.payloads import overview
from reknit_ui.web.reading import whole, window

EVENTS, MESSAGES, RUNS = 100_000, 2_000, 3


def recording(tokens: int, dialect: str = "chat") -> bytes:
    """Two attempts of equal length, the first of them cut."""
    half = [{"text": f"t{number} "} for number in range(tokens // 2)]
    fields = {"name": "benchmark", "dialect": dialect, "attempts": [[*half, "eof"], [*half, "finish"]]}
    return Simulation(Scenario.model_validate(fields), load_policy()).run().transcript()


def thread(messages: int) -> bytes:
    """It grows by a question and an answer in each request."""
    turns = [{"say": f"Question {number}. " + "word " * 100} for number in range(messages // 2)]
    fields = {"name": "benchmark", "turns": turns, "attempts": [[{"text": "word " * 100}, "finish"]]}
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
    long.write_bytes(thread(MESSAGES))
    trace = Library(long).trace(long.name)
    reading = seconds(lambda: Conversation(Player(trace.recording, trace.policy), is_live=False))
    print(f"read {MESSAGES:,} messages           {reading:9.2f} s")
    blocks = trace.conversation.blocks
    sending = seconds(lambda: jsonio.dumps(window(blocks, MESSAGES, MESSAGES + 2 * WINDOW)))
    print(f"a window of them              {sending * 1000:9.2f} ms")
    print(f"in an exported page           {len(jsonio.dumps(whole(trace))) / 1e6:9.2f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
