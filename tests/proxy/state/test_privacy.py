"""The store keeps no content that recovery does not need, and none for longer than that."""

import contextlib
import logging
import time

import pytest
import redis

from cursor.frames import DONE, checkpoint, error, said, text, user
from cursor.server import Cursor, bridged
from proxy.kit import WHOLE, answering, ask
from reknit.proxy.housekeeping import tidy
from reknit.store.base import BRIEF_SECONDS, KEEP_SECONDS
from reknit.store.sqlite import SqliteStore
from sse.kit import chunk, frame
from support import proxied

pytestmark = pytest.mark.anyio
SECRET = "a-private-matter"
EVENTS = {"content-type": "text/event-stream"}
CALL = {"index": 0, "id": "c", "type": "function", "function": {"name": "x", "arguments": f'{{"a": "{SECRET}"}}'}}
REPLIES = {
    "an answer": (200, WHOLE.replace("Hi", SECRET), EVENTS),
    "a call": (200, frame(chunk({"tool_calls": [CALL]}, "tool_calls")) + "data: [DONE]\n\n", EVENTS),
    "a cut": (200, frame(chunk({"content": SECRET})), EVENTS),
    "an echo": (500, f'{{"error": {{"code": "boom", "message": "in {SECRET}", "input": "{SECRET}"}}}}', {}),
}


def holds_secret(folder):
    data = b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
    return SECRET.encode() in data or SECRET.encode().hex().encode() in data


@pytest.mark.parametrize("reply", REPLIES)
async def test_with_no_recording_nothing_that_was_said_is_stored_or_logged(reply, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "reknit")
    status, data, headers = REPLIES[reply]
    settings = ["budgets.transport=0", "budgets.server=0"]
    async with proxied(answering(status, data.encode(), headers), tmp_path, settings=settings, record="off") as rig:
        assert SECRET in (await ask(rig.url, say=SECRET, headers={"user-agent": "codex"})).text
        assert not holds_secret(tmp_path)
    assert SECRET not in caplog.text


async def finish_turn(host, cursor):
    reply = host.chat({"role": "system", "content": SECRET}, user("Go"))
    (await cursor.accept()).send(text("Done."), checkpoint(SECRET.encode()), DONE)
    await reply


async def test_a_checkpoint_and_its_blobs_leave_the_files_once_the_thread_is_idle(tmp_path):
    async with bridged(cursor := Cursor(), tmp_path, record="off") as host:
        await finish_turn(host, cursor)
        await tidy(host.proxy.services, host.proxy.registry)
        assert holds_secret(tmp_path)
        with contextlib.closing(SqliteStore(tmp_path / "state.db", clock=lambda: time.time() + BRIEF_SECONDS)) as later:
            later.prune()
        assert not holds_secret(tmp_path)


async def test_they_leave_the_files_with_their_conversation(tmp_path):
    async with bridged(cursor := Cursor(), tmp_path, record="off") as host:
        await finish_turn(host, cursor)
        reply = host.chat({"role": "system", "content": SECRET}, user("Go"), said("Done."), user("More"))
        (await cursor.accept()).send(error("internal", "Blob not found"))
        (await cursor.accept()).send(text("Done."), DONE)
        await reply
        await tidy(host.proxy.services, host.proxy.registry)
        assert not holds_secret(tmp_path)


async def test_in_redis_they_expire_as_soon(server, tmp_path):
    async with bridged(cursor := Cursor(), tmp_path, store=server.url) as host:
        await finish_turn(host, cursor)
    with redis.from_url(server.url) as admin:
        assert [0 < admin.ttl(key) <= BRIEF_SECONDS for key in admin.keys("*")] == [True, True]


def test_a_thread_in_use_keeps_its_oldest_blob(tmp_path):
    now = 0
    with contextlib.closing(SqliteStore(tmp_path / "state.db", clock=lambda: now)) as store:
        store.keep_briefly("t", {b"id": b"data"})
        for revision in (1, 2, 3):
            now += BRIEF_SECONDS - 1
            store.prune()
            store.save("t", b"state", revision)
        assert store.blob("t", b"id") == b"data"


@pytest.mark.parametrize(("age", "is_kept"), [(0, True), (KEEP_SECONDS + 9, False)])
def test_a_damaged_file_that_was_set_aside_is_not_kept_for_ever(tmp_path, age, is_kept):
    (tmp_path / "state.db.damaged-1").write_text(SECRET)
    with contextlib.closing(SqliteStore(tmp_path / "state.db", clock=lambda: time.time() + age)) as store:
        store.prune()
    assert holds_secret(tmp_path) is is_kept
