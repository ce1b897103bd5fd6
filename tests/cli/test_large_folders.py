"""Commands that read many recordings: their cache, their workers, their progress and Ctrl-C."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from flying import REKNIT, eventually
from reknit.lab import ledger
from reknit.lab.counting import count
from reknit.transcript import player
from reknit_ui.cli.main import app
from reknit_ui.cli.reading import in_parallel
from sse.kit import ANSWER
from support import play

EXAMPLES = Path(__file__).parents[2] / "transcripts"
CUT = [{"text": "Half "}, "eof"]


def answer(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def record(path, *attempts, **fields):
    path.write_bytes(play(*attempts, **fields).simulation.transcript())


@pytest.fixture
def replayed(monkeypatch):
    names = []

    def counting(policy, files):
        names.extend(Path(file).name for file in files)
        return count(policy, files)

    monkeypatch.setattr(ledger, "count", counting)
    return names


def test_stats_replays_only_what_has_changed(tmp_path, replayed):
    record(tmp_path / "a.jsonl", ANSWER)
    record(tmp_path / "b.jsonl", ANSWER)
    assert answer("stats", tmp_path) == answer("stats", tmp_path)
    assert replayed == ["a.jsonl", "b.jsonl"]
    record(tmp_path / "b.jsonl", CUT, ANSWER)
    assert answer("stats", tmp_path)["saved"] == 1
    assert replayed == ["a.jsonl", "b.jsonl", "b.jsonl"]


def test_cached_stats_are_the_same_and_follow_the_filter_and_the_deadlines(replayed):
    first = answer("stats", EXAMPLES)
    replayed.clear()
    assert answer("stats", EXAMPLES) == first
    assert answer("stats", EXAMPLES, "status:failed")["statuses"] == {"failed": first["statuses"]["failed"]}
    assert replayed == []
    changed = answer("stats", EXAMPLES, "--set", "timeouts.read_idle=77s")
    assert 77_000 in [each["deadline_ms"] for each in changed["silences"]]


def test_what_stats_kept_of_a_recording_goes_with_it(tmp_path):
    def cached():
        return b"".join(file.read_bytes() for file in Path(os.environ["XDG_CACHE_HOME"]).rglob("*.sqlite"))

    record(tmp_path / "a.jsonl", ANSWER)
    record(tmp_path / "b.jsonl", [{"error": {"status": 400, "message": "zebra"}}])
    answer("stats", tmp_path)
    assert b"zebra" in cached()
    (tmp_path / "b.jsonl").unlink()
    answer("stats", tmp_path)
    assert b"zebra" not in cached()


def test_a_policy_is_compiled_once_for_the_recordings_that_share_it(tmp_path, monkeypatch):
    compiled, compile_policy = [], player.recorded_policy
    monkeypatch.setattr(player, "recorded_policy", lambda *given: compiled.append(1) or compile_policy(*given))
    for name in "abc":
        record(tmp_path / f"{name}.jsonl", ANSWER, settings=["timeouts.read_idle=123456ms"])
    assert (answer("stats", tmp_path)["files"], len(compiled)) == (3, 1)


@pytest.mark.parametrize("command", [["stats"], ["list"], ["diff", "default", "buffered"]], ids=lambda each: each[0])
@pytest.mark.slow
def test_workers_give_what_one_process_gives(command, tmp_path, monkeypatch):
    alone, pools = answer(*command, EXAMPLES), []
    on_workers = in_parallel.on_workers
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(in_parallel, "_WORTH_A_WORKER", 1)
    monkeypatch.setattr(in_parallel.os, "cpu_count", lambda: 3)
    monkeypatch.setattr(in_parallel, "on_workers", lambda *given: pools.append(given[0]) or on_workers(*given))
    assert answer(*command, EXAMPLES) == alone
    assert set(pools) == {3}


def record_many(folder):
    folder.mkdir()
    record(folder / "0.jsonl", [*({"text": f"{number} "} for number in range(3000)), "finish"])
    for number in range(1, 400):
        (folder / f"{number}.jsonl").hardlink_to(folder / "0.jsonl")


def members_of(group):
    listed = subprocess.run(["ps", "-eo", "pgid=,stat="], capture_output=True, text=True, check=True).stdout
    return [line for line in listed.splitlines() if line.split()[0] == str(group) and "Z" not in line]


def read_until(terminal, wanted):
    seen = b""
    while wanted not in seen:
        seen += os.read(terminal, 65536)
    return seen


@pytest.mark.parametrize(
    ("command", "shown", "ending"),
    [
        ("diff default buffered many", b"of 400 files", signal.SIGINT),
        ("diff default buffered many", b"of 400 files", signal.SIGKILL),
        ("stats many", b"of 400 files", signal.SIGINT),
        # Not at once: a thread that is just starting can take the signal, which then wakes no blocked `open`.
        ("replay long.jsonl", b"0:00:01", signal.SIGINT),
        ("verify default", b"states", signal.SIGINT),
    ],
)
@pytest.mark.slow
def test_a_slow_command_shows_progress_and_leaves_nothing_behind(tmp_path, command, shown, ending):
    record_many(tmp_path / "many")
    os.mkfifo(tmp_path / "long.jsonl")
    terminal, its_end = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    options = {"cwd": tmp_path, "env": environment, "start_new_session": True}
    with subprocess.Popen([*REKNIT, *command.split()], stdout=subprocess.PIPE, stderr=its_end, **options) as process:
        try:
            seen = read_until(terminal, shown)
            os.killpg(process.pid, ending) if ending == signal.SIGINT else process.kill()
            assert process.communicate(timeout=60)[0] == b""
        finally:
            process.kill()
    eventually(lambda: not members_of(process.pid))
    os.write(its_end, b"the end")
    seen += read_until(terminal, b"the end")
    os.close(terminal), os.close(its_end)
    assert b"Traceback" not in seen
    if ending == signal.SIGINT:
        assert process.returncode == 130
        assert b"\x1b[?25h" in seen  # the cursor is back


def workers_of(process):
    command = ["pgrep", "-P", str(process.pid), "-f", "spawn_main"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()


def ignores_ctrl_c(process):
    mask = subprocess.run(["ps", "-o", "sigignore=", "-p", str(process.pid)], capture_output=True, check=True).stdout
    return int(mask, 16) & (1 << signal.SIGINT - 1)


@pytest.mark.parametrize(
    ("event", "code", "said"), [("ctrl-c", 130, ""), ("a worker dies", 2, "error: a process that was reading")]
)
@pytest.mark.slow
def test_a_command_ends_cleanly_while_its_workers_are_starting(tmp_path, event, code, said):
    record_many(tmp_path / "many")
    on_two_cores = "import os; os.cpu_count = lambda: 2; from reknit_ui.cli.main import main; main()"
    command = [sys.executable, "-c", on_two_cores, "diff", "default", "buffered", tmp_path / "many"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            eventually(lambda: len(workers_of(process)) == 2)
            if event == "ctrl-c":
                eventually(lambda: not ignores_ctrl_c(process))
                os.killpg(process.pid, signal.SIGINT)
            else:
                os.kill(int(workers_of(process)[0]), signal.SIGKILL)
            printed = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (process.returncode, printed[: len(said) or None]) == (code, said)
    eventually(lambda: not members_of(process.pid))


def test_progress_needs_no_standard_error(tmp_path):
    record(tmp_path / "a.jsonl", ANSWER)
    command = ["sh", "-c", '"$@" 2>&-', "sh", *REKNIT, "stats", tmp_path, "--json"]
    assert json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["files"] == 1


def test_a_recording_that_is_replaced_by_one_of_the_same_size_and_date_is_read_again(tmp_path):
    for name, message in (("a.jsonl", "zebra"), ("spare", "hyena")):
        record(tmp_path / name, [{"error": {"status": 400, "message": message}}])
        os.utime(tmp_path / name, (0, 0))
    assert "zebra" in str(answer("stats", tmp_path))
    (tmp_path / "spare").replace(tmp_path / "a.jsonl")
    assert "hyena" in str(answer("stats", tmp_path))
