import json
import re
import shutil
import signal
import socket
import stat
import subprocess
import sys
from dataclasses import replace

import httpx
import pytest
from typer.testing import CliRunner

from flying import REKNIT, eventually, flying
from reknit.core.interface.events import Item, Request
from reknit.core.judging.identity import Caller
from reknit.status import Flight, OrderError, entries, give_order
from reknit_ui.cli.main import app
from reknit_ui.view.flights import doing
from support import policy


@pytest.fixture
def data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("REKNIT_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def proxy(data_dir):
    with flying(data_dir) as started:
        yield started


def run(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def replayed(flight):
    return json.loads(run("replay", flight.recording, "--json"))["turns"][0]


def test_with_no_proxy_it_says_so_and_makes_nothing(data_dir):
    assert "No proxy is running" in run("status")
    assert json.loads(run("status", "--json")) == {"proxies": [], "turns": []}
    assert run("status", "--line") == ""
    assert "no turn is in flight" in run("retry", code=1)
    assert not data_dir.exists()


def test_the_one_line_form_loads_nothing_heavy(data_dir):
    command = [sys.executable, "-X", "importtime", *REKNIT[1:], "status", "--line"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "reknit.status" in loaded
    assert not re.findall(r"\| +(pydantic|fastapi|httpx|rich|asyncio)$", loaded, re.MULTILINE)


@pytest.mark.slow
def test_a_wait_is_shown_and_retry_now_ends_it(proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    assert run("status", "--line") == ""
    flight, answer = proxy.stick("busy", "waiting")
    waiting = r"attempt 2 in \d+ s, HTTP 503: Overloaded, server 1/12"
    assert re.search(rf"{flight.id} +codex +shop +m +\d+ s +{waiting}", run("status"))
    assert re.fullmatch(rf"codex in shop: {waiting}\n", run("status", "--line"))
    shown = json.loads(run("status", "--json"))
    assert shown["proxies"] == [{"pid": proxy.process.pid, "addresses": [proxy.url], "answers": True}]
    assert (shown["turns"][0]["project"], shown["turns"][0]["fault"]) == ("/home/me/shop", "server_error")
    assert flight.id in run("retry")
    assert "Hi" in answer.result().text
    assert (replayed(flight)["status"], replayed(flight)["attempts"]) == ("completed", 2)
    assert "said to retry now" in run("replay", flight.recording)
    assert "is in flight" in run("give-up", flight.id, code=1)

    assert "/home/me/shop" in run("list", "--json")
    assert "shop" not in run("export", flight.recording, "--scrub", "-o", "-")


@pytest.mark.slow
def test_each_proxy_of_a_folder_is_found_and_orders_reach_the_right_turn(proxy, data_dir):
    with flying(data_dir, "--record", "off") as other:
        (silent, resumed), (waiting, refused) = other.stick("hang", "silent"), proxy.stick("busy", "waiting")
        assert re.search(r"silent for \d+ s", run("status"))
        assert run("status", "--line").endswith("server 1/12 (+1 more)\n")
        assert silent.id in run("give-up", code=2)
        run("give-up", waiting.id)
        assert (refused.result().status_code, replayed(waiting)["classes"]) == (400, ["server_error", "given_up"])
        assert not resumed.done()
        run("retry", silent.id)
        assert "Hi" in resumed.result().text


@pytest.mark.slow
def test_an_order_for_what_a_turn_was_doing_earlier_is_refused(proxy, data_dir):
    flight, answer = proxy.stick("hang", "silent")
    with pytest.raises(OrderError, match="moved on"):
        give_order(data_dir, flight.id, "retry", flight.orders["retry"].replace("silent", "waiting"))
    assert not answer.done()
    assert [each.attempt for each in proxy.flights()] == [1]


@pytest.mark.slow
def test_a_turn_whose_proxy_was_killed_is_no_longer_running(proxy, data_dir):
    flights = [proxy.stick("busy", "waiting")[0], proxy.stick("hang", "silent")[0]]
    for _ in range(2):  # the second time from the list's cache
        assert run("list").count("running") == 2
    assert [replayed(each)["status"] for each in flights] == ["running", "running"]
    proxy.process.kill()
    proxy.process.wait()
    assert "No proxy is running" in run("status")
    assert run("list").count("interrupted") == 2
    assert [replayed(each)["status"] for each in flights] == ["interrupted", "interrupted"]
    assert '"type":"died"' in run("export", flights[0].recording, "--scrub", "-o", "-")
    with flying(data_dir) as fresh:
        assert len(list((data_dir / "proxies").iterdir())) == 1
        fresh.process.terminate()
        fresh.process.wait()
    assert list((data_dir / "proxies").iterdir()) == []


@pytest.mark.slow
def test_a_stopped_proxy_is_named_and_not_waited_for(proxy):
    flight, _ = proxy.stick("busy", "waiting")
    proxy.process.send_signal(signal.SIGSTOP)
    assert f"pid {proxy.process.pid} does not answer" in run("status")
    assert "does not answer" in run("give-up", flight.id, code=1)
    assert replayed(flight)["status"] == "running"


@pytest.mark.slow
def test_it_is_found_again_after_its_folder_is_deleted_and_while_it_drains(proxy, data_dir):
    flight, answer = proxy.stick("busy", "waiting")
    shutil.rmtree(data_dir)
    eventually(proxy.flights)
    proxy.process.terminate()
    next(line for line in proxy.process.stderr if b"Stopping" in line)
    run("retry", flight.id)
    assert "Hi" in answer.result().text


@pytest.mark.slow
def test_only_the_owner_of_the_data_folder_is_answered(proxy, data_dir):
    proxy.stick("busy", "waiting")
    (entry,), (file,) = entries(data_dir), (data_dir / "proxies").iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (file, file.parent)] == [0o600, 0o700]
    for line in (b"{}", b'{"token": "wrong-\xc3\xa9"}', b"[1]", b"\xff"):
        with socket.create_connection(("127.0.0.1", entry.port)) as link:
            link.sendall(line + b"\n")
            assert link.recv(100) == b""
    with pytest.raises(httpx.TransportError):
        httpx.post(f"http://127.0.0.1:{entry.port}", json={"token": entry.token}, trust_env=False)
    assert entry.token not in run("status") + run("status", "--json")


@pytest.mark.slow
def test_an_observing_proxy_with_an_access_token_is_shown_and_takes_no_orders(data_dir, monkeypatch):
    monkeypatch.setenv("ACCESS", token := "a-long-enough-access-token")
    with flying(data_dir, "--observe", "--token-env", "ACCESS") as proxy:
        flight, _ = proxy.stick("hang", "silent", project="/x/\x1b[2J[bold]", headers={"x-reknit-token": token})
        assert r"\x1b[2J[bold]" in run("status")
        assert "only observes" in run("give-up", flight.id, code=1)


@pytest.mark.slow
def test_watch_follows_the_countdown(proxy):
    proxy.stick("busy", "waiting")
    with subprocess.Popen([*REKNIT, "status", "--watch", "--line"], stdout=subprocess.PIPE, text=True) as watch:
        first, second = (int(re.search(r"in (\d+) s", watch.stdout.readline())[1]) for _ in range(2))
        watch.send_signal(signal.SIGINT)
        assert (watch.wait(), second < first) == (0, True)


def test_long_times_are_said_as_people_say_them():
    flight = Flight(
        id="", agent="", project="", model="", is_helper=False, state="silent", attempt=1, started=0, since=0
    )
    assert [doing(flight, now) for now in (150_000, 3_900_000)] == ["silent for 2 min", "silent for 1 h 5 min"]
    assert re.fullmatch(r"waiting until \d\d:\d\d", doing(replace(flight, state="waiting", until=3_600_000), 0))


@pytest.mark.parametrize(
    ("kind", "text", "project"),
    [
        ("user", "<environment_context>\n  <cwd>/a/my app</cwd>", "/a/my app"),
        ("system", "# Environment\n - Primary working directory: /a/b\r\n - Platform: linux", "/a/b"),
        ("system", "<env>\n  Working directory: C:\\a\n</env>", "C:\\a"),
        ("result", "Working directory: /a", ""),
    ],
)
def test_the_project_is_read_from_each_agents_wording(kind, text, project):
    assert Caller(policy(), Request(history=[Item(kind, text)], seed="")).project == project
