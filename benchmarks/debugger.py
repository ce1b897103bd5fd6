"""How quickly recordings are replayed, opened and stepped through, and in what memory. Run with `make bench`."""

import os
import pty
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rig import REKNIT

from reknit import load_policy
from reknit.basics import jsonio
from reknit.standin.script import Scenario
from reknit.standin.virtual import MAX_ATTEMPTS, Simulation
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit_ui.view.blocks import WINDOW
from reknit_ui.view.conversation import Reader
from reknit_ui.view.detail import detail_of
from reknit_ui.view.lanes import timeline_of
from reknit_ui.view.library import Library
from reknit_ui.view.trace import Trace
from reknit_ui.web.payloads import overview
from reknit_ui.web.reading import whole, window

EVENTS, MESSAGES, RUNS = 100_000, 2_000, 3
LARGE_EVENTS, LARGE_TURNS, LARGE_QUESTION = 362_000, 300, b"word " * 54_000  # each shape comes to 93 MB


def recording(tokens: int, dialect: str = "chat") -> bytes:
    """Two attempts of equal length, the first of them cut."""
    half = [{"text": f"t{number} "} for number in range(tokens // 2)]
    fields = {"name": "benchmark", "dialect": dialect, "attempts": [[*half, "eof"], [*half, "finish"]]}
    return Simulation(Scenario.model_validate(fields), load_policy()).run().transcript()


def thread(messages: int) -> bytes:
    """It grows by a question and an answer in each request. What a simulation has no room for is there at the start."""
    asked = min(messages // 2, MAX_ATTEMPTS - 1)
    turns: list[dict[str, object]] = [{"say": f"Question {number}. " + "word " * 100} for number in range(asked)]
    roles = ("user", "assistant") * (messages // 2 - asked)
    turns[0]["history"] = [{"role": role, "content": f"{at}. " + "word " * 100} for at, role in enumerate(roles)]
    fields = {"name": "benchmark", "turns": turns, "attempts": [[{"text": "word " * 100}, "finish"]]}
    return Simulation(Scenario.model_validate(fields), load_policy()).run().transcript()


def large_thread() -> bytes:
    """Its questions are lengthened in the file, since simulating requests of that size would take minutes."""
    turns = [{"say": f"Question {number}. LENGTHEN"} for number in range(LARGE_TURNS)]
    answer = [{"text": f"t{number} "} for number in range(150)]
    fields = {"name": "benchmark", "turns": turns, "attempts": [[*answer, "finish"]]}
    short = Simulation(Scenario.model_validate(fields), load_policy()).run().transcript()
    return short.replace(b"LENGTHEN", LARGE_QUESTION)


def peak_of_terminal(path: Path) -> float:
    """In megabytes, once the recording is open and its last and first steps have been shown."""
    screen, terminal = pty.openpty()
    env = {"TERM": "xterm-256color", "COLUMNS": "120", "LINES": "40", "HOME": str(path.parent)}
    with subprocess.Popen([REKNIT, "tui", path], stdin=terminal, stdout=terminal, stderr=terminal, env=env) as tui:
        os.close(terminal)
        try:
            for key, awaited in ((b"", rb"step \d+ of"), (b"G", rb"step (\d+) of \1\b"), (b"g", rb"step 0 of")):
                os.write(screen, key)
                drawn = b""
                while not re.search(awaited, drawn):
                    drawn += os.read(screen, 1 << 16)
            return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{tui.pid}/status").read_text())[0]) * 1024 / 1e6
        finally:
            tui.kill()
            os.close(screen)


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


def growth(path: Path) -> float:
    """The seconds that a poll takes to find 100 more events, and lay out their turn."""
    lines, library = path.read_bytes().splitlines(keepends=True), Library(path)
    parts = [b"".join(lines[at : at + 100]) for at in range(len(lines) - 100 * RUNS, len(lines), 100)]
    path.write_bytes(b"".join(lines[: -100 * RUNS]))
    library.trace(path.name)

    def poll() -> None:
        with path.open("ab") as file:
            file.write(parts.pop(0))
        trace = library.trace(path.name)
        timeline_of(trace, trace.turns[-1])

    return seconds(poll)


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
    print(f"follow it as it grows         {growth(long) * 1000:9.2f} ms")
    long.write_bytes(thread(MESSAGES))
    trace = Library(long).trace(long.name)
    reading = seconds(lambda: Reader(trace.policy).conversation(trace.steps, is_live=False))
    print(f"read {MESSAGES:,} messages           {reading:9.2f} s")
    blocks = trace.conversation.blocks
    sending = seconds(lambda: jsonio.dumps(window(blocks, MESSAGES, MESSAGES + 2 * WINDOW)))
    print(f"a window of them              {sending * 1000:9.2f} ms")
    print(f"in an exported page           {len(jsonio.dumps(whole(trace))) / 1e6:9.2f} MB")
    for shape, make in (("tokens", partial(recording, LARGE_EVENTS)), ("a long thread", large_thread)):
        size = long.write_bytes(make())
        print(f"{f'TUI, {size / 1e6:.0f} MB of {shape}':30}{peak_of_terminal(long):9.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
