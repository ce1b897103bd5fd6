"""A large recording keeps neither the terminal blank nor the proxy busy."""

import subprocess

import httpx
import pytest

from flying import REKNIT, eventually
from reknit_ui.tui.app import Debugger
from reknit_ui.tui.stepper import StepScreen
from reknit_ui.view.library import Library
from sse.kit import ANSWER
from support import play


@pytest.mark.anyio
@pytest.mark.parametrize("is_sound", [True, False])
async def test_the_terminal_opens_it_in_the_background_or_shows_the_cause(tmp_path, is_sound):
    data = play(ANSWER, turns=[{"say": "word " * 500_000}]).simulation.transcript()
    (path := tmp_path / "large.jsonl").write_bytes(data if is_sound else b"no recording\n" * 200_000)
    app = Debugger(Library(path))
    async with app.run_test() as pilot:
        while not isinstance(app.screen, StepScreen) and "is not a" not in str(app.screen.query_one("Static").content):
            await pilot.pause(0.05)
        assert isinstance(app.screen, StepScreen) is is_sound


def children_of(pid):
    return subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True, check=False).stdout.split()


def is_gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True, check=False).stdout
    return state.strip()[:1] in ("", "Z")


def test_the_proxys_web_view_has_a_process_of_its_own_which_goes_with_the_proxy(tmp_path):
    (tmp_path / "fastapi.py").write_text("raise SystemExit('a file in the working folder was imported')")
    command = [REKNIT[0], "-P", *REKNIT[1:], "serve", "--upstream", "http://127.0.0.1:9", "--port", "0"]
    with subprocess.Popen([*command, "--data-dir", "d"], stderr=subprocess.PIPE, text=True, cwd=tmp_path) as proxy:
        try:
            url = next(line.split()[-1] for line in proxy.stderr if "token=" in line)
            assert (httpx.get(url.partition("?")[0], trust_env=False).status_code, children_of(proxy.pid)) == (401, [])
            assert "<title>Reknit" in httpx.get(url, trust_env=False, timeout=60).text
            (first,) = children_of(proxy.pid)
            subprocess.run(["kill", "-9", first], check=True)
            eventually(lambda: is_gone(first))
            assert httpx.get(url, trust_env=False, timeout=60).status_code == 200
            (second,) = children_of(proxy.pid)
        finally:
            proxy.kill()
    eventually(lambda: is_gone(second))
