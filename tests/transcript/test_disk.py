"""What recordings take up: when a thread moves to a new file, and which files pruning removes."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from proxy.kit import STREAM, WHOLE, ask, body, client, until
from reknit.proxy.threads import registry
from reknit.standin.beats import End
from reknit.standin.sockets import StandIn
from reknit.transcript import pruning, recorder
from reknit.transcript.index import Index
from support import play, proxied, scenario

pytestmark = pytest.mark.anyio

DAY = 86_400_000
NOW = 100 * DAY
ANSWER = [{"text": "Hello"}, "finish"]
LONG = 500_000


async def converse(data_dir, sayings, *, keeps_history=True):
    messages = []
    async with proxied(StandIn(lambda _: [STREAM, WHOLE.encode(), End("eof")]), data_dir) as rig:
        for said in sayings:
            messages = [*(messages if keeps_history else ()), {"role": "user", "content": said}]
            assert (await ask(rig.url, messages=messages, headers={"x-session-id": "one"})).status_code == 200
            messages.append({"role": "assistant", "content": "Hi"})
    return list(data_dir.glob("transcripts/*.jsonl"))


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(recorder, "_ROLL_AT_TURN", LONG // 5)
    monkeypatch.setattr(registry, "_LONG_HISTORY", LONG // 5)


@pytest.mark.parametrize("before", [[], ["Hello"]], ids=["from the start", "later"])
async def test_a_history_longer_than_a_file_should_be_is_written_once(small_files, replay, tmp_path, before):
    sayings = [*before, "x" * LONG, "Two", "Three", "Four"]
    (path,) = await converse(tmp_path, sayings)
    assert path.stat().st_size < 1.5 * LONG
    assert [turn.text for turn in replay(path.read_bytes())] == ["Hi"] * len(sayings)


async def test_a_file_that_is_mostly_past_gives_way_to_one_that_stands_alone(small_files, replay, tmp_path):
    paths = await converse(tmp_path, [letter * LONG for letter in "abcd"], keeps_history=False)
    assert [[turn.text for turn in replay(path.read_bytes())] for path in paths] == [["Hi", "Hi"]] * 2


@pytest.mark.parametrize(("opening", "most", "files"), [(LONG, 1, 1), (LONG, 0, 2), (10, 1, 2)])
async def test_a_long_thread_keeps_its_file_through_a_pause(small_files, monkeypatch, tmp_path, opening, most, files):
    monkeypatch.setattr(registry, "_IDLE_SECONDS", -1)
    monkeypatch.setattr(registry, "_MAX_LONG", most)
    assert len(await converse(tmp_path, ["x" * opening, "Two"])) == files


def aged(folder, contents):
    """A recording for each day, from today backwards."""
    paths = [folder / f"20260101-000000-0000000{age}.jsonl" for age in range(len(contents))]
    for age, (path, content) in enumerate(zip(paths, contents, strict=True)):
        path.write_bytes(content)
        os.utime(path, (0, (NOW - age * DAY) / 1000))
    return paths


def prune(folder, max_size, days=9, in_use=(), pruner=None):
    return (pruner or pruning.Pruner()).prune(
        folder, max_size=max_size, max_age=days * DAY, now=NOW, in_use=set(in_use)
    )


@pytest.mark.parametrize(
    ("max_size", "days", "in_use", "kept"),
    [(400, 9, [], [0, 1, 2, 3]), (250, 9, [], [0, 1]), (400, 2.5, [], [0, 1, 2]), (100, 0.5, [3], [0, 3])],
)
def test_pruning_removes_the_oldest_and_spares_other_files(tmp_path, max_size, days, in_use, kept):
    ours = aged(tmp_path, [b"x" * 100] * 4)
    others = [tmp_path / "demo-silence.jsonl", tmp_path / "2026-01-keep-this.jsonl"]
    for path in others:
        path.write_bytes(b"x" * 100)
        os.utime(path, (0, 0))
    assert prune(tmp_path, max_size, days, [ours[age] for age in in_use]) == 4 - len(kept)
    assert set(tmp_path.iterdir()) == {*others, *(ours[age] for age in kept)}


@pytest.mark.parametrize(("room", "days", "kept"), [(3, 9, [0, 1, 3]), (2, 9, [1, 3]), (1, 9, [1]), (4, 1.5, [0, 1])])
def test_healthy_recordings_go_before_those_with_faults(tmp_path, monkeypatch, room, days, kept):
    monkeypatch.setattr(pruning, "_BLOCK", 7)
    healthy = play([{"text": '\n{"type":"fault"}'}, "finish"]).simulation.transcript()
    faulty = play(["eof"], ANSWER).simulation.transcript()
    ours = aged(tmp_path, [healthy.ljust(len(faulty)), faulty] * 2)
    prune(tmp_path, room * len(faulty), days)
    assert sorted(tmp_path.iterdir()) == [ours[age] for age in kept]


def test_a_recording_that_could_never_fit_takes_no_other_with_it(tmp_path):
    ours = aged(tmp_path, [b"x" * 1000, b"x" * 100, b"x" * 100])
    assert prune(tmp_path, 500, in_use=ours[:1]) == 0
    assert (prune(tmp_path, 500), sorted(tmp_path.iterdir())) == (1, ours[1:])


def test_no_recording_is_read_twice_or_before_its_turn(tmp_path, monkeypatch):
    read, has_fault, pruner = [], pruning._has_fault, pruning.Pruner()
    monkeypatch.setattr(pruning, "_has_fault", lambda path: read.append(path) or has_fault(path))
    ours = aged(tmp_path, [b"x" * 100] * 3 + [b'\n{"type":"fault"}'.ljust(100)])
    assert [prune(tmp_path, max_size, pruner=pruner) for max_size in (400, 300, 300, 200)] == [0, 1, 0, 1]
    assert read == [ours[3], ours[2], ours[1]]


async def test_a_recording_that_another_proxy_is_writing_is_spared_until_its_turn_ends(tmp_path):
    folder = tmp_path / "transcripts"
    async with (
        proxied(scenario([{"text": "Hm"}, "silence"]), tmp_path) as rig,
        client(rig.url) as http,
        http.stream("POST", "/v1/chat/completions", json=body()),
    ):
        await until(lambda: any(b"Hm" in each.read_bytes() for each in folder.glob("*")))
        assert prune(folder, 1) == 0
    assert prune(folder, 1) == 1


@pytest.fixture
def cached(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return lambda: b"".join(file.read_bytes() for file in tmp_path.glob("cache/reknit/*"))


def listed(folder, *prompts):
    folder.mkdir()
    paths = aged(folder, [play(ANSWER, turns=[{"say": prompt}]).simulation.transcript() for prompt in prompts])
    Index(folder).turns()
    return paths


def test_a_pruned_recordings_prompt_leaves_the_cache_with_it(tmp_path, cached):
    listed(tmp_path / "ours", "walrus", "zebra")
    assert b"zebra" in cached()
    prune(tmp_path / "ours", 1 << 30, days=0.5)
    assert (b"walrus" in cached(), b"zebra" in cached()) == (True, False)


@pytest.mark.parametrize("chore", [lambda folder: prune(folder, 1), lambda folder: Index(folder).turns()])
def test_what_the_user_deleted_leaves_the_cache_at_a_chore_in_any_folder(tmp_path, cached, monkeypatch, chore):
    monkeypatch.chdir(tmp_path)
    listed(tmp_path / "whole", "quartz")
    _, deleted = listed((tmp_path / "relative").relative_to(tmp_path), "walrus", "zebra")
    deleted.unlink()
    shutil.rmtree(tmp_path / "whole")
    monkeypatch.chdir(tmp_path / "cache")
    chore(tmp_path / "elsewhere")
    assert [word for word in (b"quartz", b"walrus", b"zebra") if word in cached()] == [b"walrus"]


def test_the_cache_of_an_earlier_release_is_erased(tmp_path, cached):
    (tmp_path / "cache" / "reknit").mkdir(parents=True)
    with closing(sqlite3.connect(tmp_path / "cache" / "reknit" / "summary-0.sqlite")) as old:
        old.executescript("CREATE TABLE results (files, made_by, entry); INSERT INTO results VALUES ('', '', 'zebra')")
    prune(tmp_path, 1)
    assert cached() == b""
