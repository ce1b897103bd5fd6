import os
import time

import pytest

from reknit.bundled import bundled
from reknit.standin.script import load_scenarios
from reknit.standin.virtual import Simulation
from support import play, policy

HOSTILE = "<img src=x onerror=alert(1)></script>[bold red]markup[/] \x1b[2J\x1b]0;title\x07"


@pytest.fixture
def examples(tmp_path, monkeypatch):
    """The demo's turns, recorded on the virtual clock so that every time and id is the same in every run."""
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    folder = tmp_path / "examples"
    folder.mkdir()
    for number, each in enumerate(load_scenarios(bundled("policies") / "scenarios" / "demo.yaml")[0].scenarios):
        path = folder / f"{each.name}.jsonl"
        path.write_bytes(Simulation(each, policy(each.profile or "default", *each.set)).run().transcript())
        os.utime(path, (1_700_000_000 - 60 * number,) * 2)
    return folder


@pytest.fixture
def hostile(tmp_path):
    """A recording with markup and escape sequences in every field that someone else controls."""
    error = {"error": {"status": 503, "message": HOSTILE}}
    call = {"call": {"name": HOSTILE, "arguments": {"command": HOSTILE}}}
    played = play(
        [error],
        [{"text": HOSTILE}, call, "finish"],
        [{"text": HOSTILE}, "finish"],
        model=HOSTILE,
        turns=[{"say": HOSTILE}],
    )
    path = tmp_path / "hostile" / "hostile.jsonl"
    path.parent.mkdir()
    path.write_bytes(played.simulation.transcript())
    return path


@pytest.fixture
def growing(tmp_path):
    """A recording that stops in mid-answer, and a function that lets the rest arrive."""
    data = play([{"text": "First half. "}, {"wait": "1s"}, {"text": "Second half."}, "finish"]).simulation.transcript()
    path = tmp_path / "live" / "turn.jsonl"
    path.parent.mkdir()
    cut = data.rindex(b"\n", 0, data.index(b"Second half")) + 1
    return path, lambda: path.write_bytes(data[:cut]), lambda: path.write_bytes(data)
