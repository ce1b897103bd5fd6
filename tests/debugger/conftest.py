import contextlib
import os
import re
import shutil
import subprocess
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from debugger.kit import CLOUDS, FINE, RESTARTING, run_apart, saved
from flying import REKNIT
from reknit.basics.bundled import bundled
from reknit.standin.live import play_host
from reknit.standin.script import load_scenarios
from reknit.standin.virtual import Simulation
from support import play, policy, proxied, scenario

HOSTILE = "<img src=x onerror=alert(1)></script>[bold red]markup[/] \x1b[2J\x1b]0;title\x07"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the browser tests need Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Every test also checks that the console stayed clean and that no script of a recording ran."""
    page, complaints = browser.new_page(viewport={"width": 1400, "height": 860}), []
    page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("dialog", lambda dialog: complaints.append(dialog.message))
    yield page
    page.close()
    assert complaints == []


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen(
                [*REKNIT, *map(str, arguments), "--port", "0"],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return next(found[0] for line in process.stdout if (found := re.search(r"http\S+token=\S+", line)))

        yield start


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
def long_thread(tmp_path):
    """A refusal names the second of its 2,001 messages."""
    history = [{"role": ("user", "assistant")[at % 2], "content": f"Message {at}."} for at in range(2000)]
    history[1]["audio_id"] = "a"
    refusal = [{"error": {"status": 400, "message": "Unknown parameter: 'messages[1].audio_id'."}}]
    return saved(tmp_path / "long.jsonl", refusal, FINE, turns=[{"history": history}])


@pytest.fixture
def growing(tmp_path):
    """A recording that stops in mid-answer, and a function that lets the rest arrive."""
    data = play([{"text": "First half. "}, {"wait": "1s"}, {"text": "Second half."}, "finish"]).simulation.transcript()
    path = tmp_path / "live" / "turn.jsonl"
    path.parent.mkdir()
    cut = data.rindex(b"\n", 0, data.index(b"Second half")) + 1
    return path, lambda: path.write_bytes(data[:cut]), lambda: path.write_bytes(data)


@pytest.fixture(scope="session")
def gateway(tmp_path_factory):
    """Turns 2 to 4 of a thread, through a restarted proxy with `--set` values. A gateway refuses turn 3."""
    folder = tmp_path_factory.mktemp("data")
    refusal = [{"error": {"status": 403, "message": RESTARTING}}]

    async def record(*attempts, said):
        script = scenario(*attempts, host="opencode", turns=[{"say": say} for say in said])
        async with proxied(script, folder, settings=["backoff.initial=7ms"]) as rig:
            await play_host(script, rig.url)

    run_apart(record(FINE, said=["Before the restart"]))
    run_apart(record(FINE, refusal, FINE, said=["Hello", "Migrate", "Again"]))
    return next(path for path in folder.rglob("*.jsonl") if b"Migrate" in path.read_bytes())


@pytest.fixture
def clouds(tmp_path):
    """A recovered turn in each API that has its model in the URL. Its prompt and its answer name it."""
    (folder := tmp_path / "clouds").mkdir()
    for name, (dialect, envelope) in CLOUDS.items():
        answer, turns = [{"text": f"Answer from {name}"}, "finish"], [{"say": f"Ask {name}"}]
        saved(folder / f"{name}.jsonl", ["call", "reset"], answer, dialect=dialect, envelope=envelope, turns=turns)
    return folder
