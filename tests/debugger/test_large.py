"""A large recording keeps neither the terminal blank nor the proxy busy."""

import socket
import subprocess
import threading

import httpx
import pytest

from flying import REKNIT, eventually
from proxy.kit import until
from reknit_ui.tui import opening
from reknit_ui.tui.app import Debugger
from reknit_ui.tui.listing import ListScreen
from reknit_ui.tui.stepper import StepScreen
from reknit_ui.view import library
from reknit_ui.view.library import Library
from sse.kit import ANSWER
from support import play

pytestmark = pytest.mark.slow


def shows(app, words):
    return any(words in str(each.content) for each in app.screen.query("Static"))


@pytest.mark.anyio
@pytest.mark.parametrize("is_sound", [True, False])
async def test_the_terminal_opens_it_in_the_background_or_shows_the_cause(tmp_path, is_sound):
    data = play(ANSWER, turns=[{"say": "word " * 500_000}]).simulation.transcript()
    (path := tmp_path / "large.jsonl").write_bytes(data if is_sound else b"no recording\n" * 200_000)
    app = Debugger(Library(path))
    async with app.run_test():
        await until(lambda: shows(app, "completed" if is_sound else "is not a"))
        assert isinstance(app.screen, StepScreen) is is_sound


@pytest.fixture
def large(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "OPENS_AT_ONCE", 0)
    (path := tmp_path / "large.jsonl").write_bytes(play(ANSWER).simulation.transcript())
    return path


def after_each_replay(monkeypatch, act):
    trace_of = library.trace_of

    def tracing(*arguments):
        trace = trace_of(*arguments)
        act()
        return trace

    monkeypatch.setattr(library, "trace_of", tracing)


@pytest.mark.anyio
async def test_one_that_grows_is_never_replayed_on_the_screens_thread(large, monkeypatch):
    threads = []

    def grow():
        threads.append(threading.current_thread())
        large.write_bytes(large.read_bytes() + b"\n")

    after_each_replay(monkeypatch, grow)
    async with Debugger(Library(large)).run_test():
        await until(lambda: len(threads) > 2)
    assert threading.main_thread() not in threads


@pytest.mark.anyio
async def test_one_that_is_pruned_while_it_is_read_still_opens(large, monkeypatch):
    after_each_replay(monkeypatch, large.unlink)
    app = Debugger(Library(large))
    async with app.run_test():
        await until(lambda: shows(app, "completed"))
        assert isinstance(app.screen, StepScreen)


@pytest.mark.anyio
async def test_escape_just_before_it_has_opened_leaves_the_list_in_place(large, monkeypatch):
    is_read, may_return = threading.Event(), threading.Event()
    after_each_replay(monkeypatch, lambda: is_read.set() or may_return.wait(60))
    app = Debugger(shown := Library(large.parent))
    async with app.run_test() as pilot:
        await pilot.press("enter")
        await until(is_read.is_set)
        await pilot.press("escape")
        may_return.set()
        await until(lambda: shown._traces)
        await pilot.pause()
        assert isinstance(app.screen, ListScreen)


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


def test_its_relay_keeps_redirects_and_takes_a_broken_upload_quietly(tmp_path):
    command = [*REKNIT, "serve", "--upstream", "http://127.0.0.1:9", "--port", "0", "--data-dir", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as proxy:
        try:
            url = httpx.URL(next(line.split()[-1] for line in proxy.stderr if "token=" in line))
            with httpx.Client(base_url=url.copy_with(query=None), trust_env=False, timeout=60) as browser:
                browser.get(url)
                with socket.create_connection((url.host, url.port)) as upload:
                    start = f"POST {url.path}api/drop?name=a&{url.query.decode()} HTTP/1.1\r\nhost: {url.host}\r\n"
                    upload.sendall(f"{start}content-length: 100\r\n\r\nonly this".encode())
                    browser.get("api/setup")
                assert "keys" in browser.get("api/setup/", follow_redirects=True).json()
        finally:
            proxy.terminate()
        assert "Traceback" not in proxy.stderr.read()
