"""A data folder that is deleted under a running proxy."""

import contextlib
import shutil
import sqlite3
import stat

import pytest

from proxy.files import outcomes, recordings
from proxy.kit import ask, client, until
from reknit.proxy import housekeeping
from reknit.store.sqlite import SqliteStore
from sse.kit import ANSWER
from support import proxied, scenario

pytestmark = pytest.mark.anyio


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def stored_threads(folder):
    with contextlib.closing(sqlite3.connect(folder / "state.db")) as db:
        return db.execute("SELECT count(*) FROM threads").fetchone()[0]


async def health(rig):
    async with client(rig.url) as http:
        found = (await http.get("/healthz")).json()
    return found["status"], found["store"], found["data_folder"]


async def test_it_is_made_again_without_any_traffic(logged, tmp_path, monkeypatch):
    monkeypatch.setattr(housekeeping, "_RESTORE_SECONDS", 0.01)
    folder = tmp_path / "share" / "data"
    async with proxied(scenario(ANSWER), folder) as rig:
        assert (await health(rig), logged("data folder")) == (("ok", "ok", "ok"), [])
        folder.parent.rename(tmp_path / "old")
        await until((folder / "state.db").exists)
    assert (mode(folder), len(logged("has been made again"))) == (0o700, 1)


async def test_a_request_that_comes_first_is_stored_and_recorded_in_private(logged, tmp_path, monkeypatch):
    monkeypatch.setattr(housekeeping, "_RESTORE_SECONDS", 3600)
    folder = tmp_path / "data"
    async with proxied(scenario(ANSWER), folder) as rig:
        await ask(rig.url, headers={"x-session-id": "t"})
        shutil.rmtree(folder)
        await ask(rig.url, headers={"x-session-id": "t"}, say="Again")
        assert (mode(folder), mode(folder / "transcripts"), stored_threads(folder)) == (0o700, 0o700, 1)
        assert await health(rig) == ("ok", "ok", "ok")
    assert [outcomes(file) for file in recordings(folder)] == [[("completed", 1)]]
    assert len(logged("has been made again")) == 1


async def test_health_says_when_it_cannot_be_made(logged, tmp_path):
    folder = tmp_path / "data"
    async with proxied(scenario(ANSWER), folder) as rig:
        await health(rig)
        folder.rename(tmp_path / "old")
        folder.touch()
        assert await health(rig) == ("degraded", "out of order", "cannot be made: a file is in its way")
        assert "world." in (await ask(rig.url)).text
        folder.unlink()
        assert await health(rig) == ("ok", "ok", "ok")
    assert (len(logged("cannot be made")), len(logged("has been made again"))) == (1, 1)


def test_two_stores_meet_again_in_the_new_file(tmp_path):
    file = tmp_path / "data" / "state.db"
    with contextlib.closing(SqliteStore(file)) as one, contextlib.closing(SqliteStore(file)) as other:
        assert (one.save("a", b"old", 1), other.save("b", b"old", 1)) == (True, True)
        shutil.rmtree(file.parent)
        assert (one.save("a", b"new", 2), other.save("b", b"new", 2)) == (True, True)
        assert (other.load("a"), one.load("b"), stored_threads(file.parent)) == ((2, b"new"), (2, b"new"), 2)
