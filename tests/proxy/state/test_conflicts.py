"""Whose state the shared store keeps, after an outage or a race."""

import contextlib
import json
from unittest.mock import Mock

import pytest
import redis

from reknit.proxy.state.storage import Storage
from reknit.proxy.state.stored_thread import StoredThread
from reknit.proxy.state.unsaved_states import UnsavedStates
from reknit.store.base import StoreError
from reknit.store.redis import RedisStore

pytestmark = pytest.mark.anyio


class Side:
    """One proxy's view of the thread."""

    def __init__(self, server):
        self.storage = Storage(RedisStore(server.url), lambda: None, rest=0)
        self.missed = UnsavedStates(self.storage)
        self.thread = StoredThread(self.storage, self.missed, "thread")

    async def ask(self, now):
        state = await self.thread.newer_state(now)
        return state and time_of(state)

    async def save(self, now):
        return await self.thread.save({"turn": {"outcome_at": now}})


def time_of(state):
    return json.loads(state)["turn"]["outcome_at"]


def stored(server):
    return time_of(RedisStore(server.url).load("thread")[1])


@pytest.fixture
async def sides(server):
    first, second = Side(server), Side(server)
    for now in range(1, 11):
        await first.ask(now)
        await first.save(now)
    yield first, second
    for side in (first, second):
        await side.storage.close()


@pytest.fixture
def admin(server):
    with redis.from_url(server.url) as client:
        yield client


@contextlib.contextmanager
def outage():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("load", "save", "prune"):
            patch.setattr(RedisStore, name, Mock(side_effect=StoreError))
        yield


async def test_of_two_requests_at_once_the_first_to_write_wins(server, sides):
    first, second = sides
    await first.ask(11)
    await second.ask(12)
    assert [await first.save(13), await second.save(14), await second.save(15)] == [True, False, False]
    assert (stored(server), await second.ask(16)) == (13, 13)


@pytest.mark.parametrize("back_in_mid_request", [False, True])
@pytest.mark.parametrize(("other_at", "newest"), [(15, 20), (25, 25)], ids=["ours", "the other's"])
async def test_after_an_outage_the_state_that_changed_last_wins(server, sides, back_in_mid_request, other_at, newest):
    other, cut_off = sides
    with outage():
        assert (await cut_off.ask(12), await cut_off.save(19)) == (None, None)
    await other.save(other_at)
    if not back_in_mid_request:
        assert await cut_off.ask(19) == (None if newest == 20 else 25)
    if back_in_mid_request or newest == 20:
        await cut_off.save(20)
    assert stored(server) == newest


@pytest.mark.parametrize(("other_at", "newest"), [(15, 20), (25, 25)], ids=["ours", "the other's"])
async def test_state_from_an_outage_is_written_back_without_another_request(server, sides, other_at, newest):
    other, cut_off = sides
    with outage():
        for now in (19, 20):
            await cut_off.save(now)
        await cut_off.missed.catch_up()
        assert not cut_off.storage.healthy
    await other.save(other_at)
    await cut_off.missed.catch_up()
    assert (cut_off.storage.healthy, stored(server), cut_off.missed.state_of("thread")) == (True, newest, None)
    assert await other.ask(30) == (20 if newest == 20 else None)


@pytest.mark.parametrize("retry_lands", ["on the same proxy", "elsewhere"])
async def test_a_late_write_does_not_displace_the_request_under_way(server, sides, retry_lands):
    cut_off, other = sides
    serving = other if retry_lands == "elsewhere" else cut_off
    with outage():
        await cut_off.save(19)
    await serving.ask(20)
    await cut_off.missed.catch_up()
    assert stored(server) == 19
    saves = [serving.thread.save({"turn": {"outcome_at": now}}) for now in (21, 22)]
    assert [await each for each in saves] == [True, True]
    assert (stored(server), await serving.ask(23)) == (22, None)


async def test_an_idle_proxy_notices_an_outage(server, sides):
    server.kill()
    server.wait()
    await sides[0].missed.catch_up()
    assert not sides[0].storage.healthy


async def test_a_full_store_is_out_of_order_until_it_takes_a_write(server, sides, admin, caplog):
    side = sides[0]
    admin.config_set("maxmemory", 1)
    await side.save(20)
    for _ in range(3):
        await side.missed.catch_up()
    assert (side.storage.healthy, caplog.text.count("out of order")) == (False, 1)
    admin.config_set("maxmemory", 0)
    await side.missed.catch_up()
    assert (side.storage.healthy, stored(server)) == (True, 20)


@pytest.mark.parametrize("damage", [("SET", "text"), ("HSET", "revision", "many"), ("HDEL", "state")], ids=str)
async def test_a_damaged_key_is_replaced_and_the_store_stays_in_order(server, sides, admin, damage):
    (key,) = admin.keys()
    admin.execute_command(damage[0], key, *damage[1:])
    side = sides[1]
    assert (await side.ask(19) or None, await side.save(20)) == (None, True)
    assert (side.storage.healthy, stored(server)) == (True, 20)


async def test_a_store_that_lost_its_data_is_shared_again(sides, admin):
    first, second = sides
    admin.flushall()
    assert await second.ask(19) is None
    await second.save(20)
    assert await first.ask(21) == 20


async def test_a_store_that_lost_its_data_may_reach_the_same_revision_with_another_state(server, sides, admin):
    revision, _ = RedisStore(server.url).load("thread")
    admin.flushall()
    RedisStore(server.url).save("thread", b'{"turn": {"outcome_at": 30}}', revision)
    assert [await sides[0].ask(31), await sides[0].ask(32)] == [30, None]


def test_a_new_thread_does_not_get_past_the_servers_memory_limit(server, admin):
    admin.config_set("maxmemory", 1)
    with pytest.raises(StoreError, match="maxmemory"):
        RedisStore(server.url).save("thread", b"{}", 1)
