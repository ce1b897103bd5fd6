"""What is stored or held does not grow with use."""

import gc

import pytest

from proxy.kit import ask, until
from reknit.basics import jsonio
from reknit.core.interface.events import Item
from reknit.store.sqlite import SqliteStore
from reknit.wire.effects import SaveState
from sse.kit import ANSWER, CUT
from support import play, proxied, scenario


@pytest.mark.slow
@pytest.mark.parametrize("upstream", ["sse", "cursor"])
def test_a_threads_state_stops_growing(upstream):
    def largest_state(turns):
        attempts = [CUT, ["call", "results", "finish"] if upstream == "cursor" else ["call", "finish"]]
        attempts += [] if upstream == "cursor" else [[{"text": "Done."}, "finish"]]
        played = play(*attempts * turns, upstream=upstream, turns=[{"say": f"Task {each}"} for each in range(turns)])
        assert [turn.status for turn in played.turns] == ["completed"] * turns
        return max(len(jsonio.dumps(saved.state)) for saved in played.effects(SaveState))

    assert largest_state(120) < 1.1 * largest_state(60)


def test_the_state_file_stops_growing_as_threads_come_and_go(tmp_path):
    store, sizes = SqliteStore(tmp_path / "state", max_bytes=100_000), []
    for day in range(12):
        for number in range(50):
            store.save(thread := f"{day}-{number}", bytes(2000), 1)
            store.save_blobs(thread, {b"id": bytes(2000)})
        store.prune()
        store.close()
        sizes.append(sum(file.stat().st_size for file in tmp_path.iterdir()))
    assert sizes[-1] < 1.1 * sizes[3]


@pytest.mark.anyio
@pytest.mark.parametrize("upstream", ["sse", "cursor"])
@pytest.mark.slow
async def test_a_thread_at_rest_keeps_none_of_its_history_in_memory(upstream, tmp_path):
    def is_kept():
        gc.collect()
        return any(type(each) is Item and each.text == "A long history" for each in gc.get_objects())

    async with proxied(scenario(ANSWER, upstream=upstream), tmp_path) as rig:
        assert "world." in (await ask(rig.url, say="A long history")).text
        await until(lambda: len(rig.proxy.services.tasks) == 1)
        assert not is_kept()


@pytest.mark.anyio
@pytest.mark.parametrize("shadow", [None, "seamless"])
@pytest.mark.slow
async def test_a_healthy_turn_that_will_not_be_recorded_is_let_go(shadow, tmp_path):
    def is_kept():
        gc.collect()
        lists = (each for each in gc.get_objects() if type(each) is list)
        return any(type(line) is bytes and b'"content":"Not worth keeping"' in line for each in lists for line in each)

    async with proxied(scenario(ANSWER), tmp_path, record="faults", shadow=shadow) as rig:
        assert "world." in (await ask(rig.url, say="Not worth keeping")).text
        await until(lambda: len(rig.proxy.services.tasks) == 1)
        assert not is_kept()
