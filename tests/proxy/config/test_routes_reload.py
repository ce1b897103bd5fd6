"""Edits to the routes file while the proxy runs."""

import asyncio
import json

import pytest

from proxy.files import outcomes, recordings, write_policy
from proxy.kit import KEY, ask, body, client, path, until, with_routes
from reknit.proxy.config.options import Config
from reknit.proxy.config.setup import watch_setup
from reknit.proxy.threads import registry
from reknit.standin.live import stand_in_for
from sse.kit import ANSWER, error
from support import scenario

pytestmark = pytest.mark.anyio

DOWN, CALLS = [error(503)], [{"call": {"id": "c"}}, "finish"]
TO_A, TO_B = "routes: [{upstream: a}]", "routes: [{upstream: b}]"
THREAD = {"session-id": "one"}
TOKEN = "a-token-of-enough-length"
CURSORS = "\nupstreams: {a: {url: 'cursor+$a'}, b: {url: 'cursor+$b'}}"
TOOLS = [{"type": "function", "function": {"name": "run_command"}}]


def upstreams(**attempts):
    return {name: stand_in_for(scenario(*each)) for name, each in attempts.items()}


def visits(rig):
    return {name: len(each.visits) for name, each in rig.stand_ins.items()}


async def first_step(rig):
    """Returns the history that goes on from it."""
    message = (await ask(rig.url, headers=THREAD, stream=False, tools=TOOLS)).json()["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "ok"}
    return [*body()["messages"], message, result]


async def test_a_new_route_comes_into_force_and_its_policy_is_loaded_and_watched(logged, tmp_path):
    team = write_policy(tmp_path / "team.yaml", "budgets: {server: 0}")
    async with with_routes(TO_A, tmp_path, upstreams(a=[ANSWER], b=[DOWN, DOWN, ANSWER])) as rig:
        await rig.edit("routes: [{upstream: b, profile: team.yaml}]")
        assert (await ask(rig.url)).status_code == 503
        write_policy(tmp_path / "team.yaml", "budgets: {server: 1}")
        await until(lambda: rig.proxy.services.profiles.from_source(team).document.budgets.limit("server"))
        assert (await ask(rig.url, say="Again")).status_code == 200
        await rig.edit(TO_B)
        assert (await ask(rig.url, headers={"x-reknit-profile": "team"})).status_code == 400
        async with client(rig.url) as http:
            await http.get("/v1/models")
    assert (visits(rig), len(logged("reloaded the routes file"))) == ({"a": 0, "b": 4}, 2)


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ("routes: [{upstream: c}]", "routes.yaml:3: `upstreams` has no `c`"),
        ("routes: [{upstream: a, profile: broken.yaml}]", "broken.yaml:3"),
        ("routes: [{upstream: a, models: [m]}, {upstream: a}]", "--observe relays to one upstream"),
        ("routes: [{upstream: far}]", "socks5:// proxy"),
    ],
)
def test_an_edit_that_would_not_start_is_reported_once_and_the_routes_stay(edit, named, logged, tmp_path, monkeypatch):
    monkeypatch.setenv("https_proxy", "socks5://127.0.0.1:1")
    write_policy(tmp_path / "broken.yaml", "timeouts: {headers: soon}")
    head = "schema: reknit-routes/v1\nupstreams: {a: {url: 'http://localhost:1'}, far: {url: 'https://far.example'}}\n"
    (file := tmp_path / "routes.yaml").write_text(head + TO_A)
    watched = watch_setup(Config(routes_file=file, data_dir=tmp_path, observe=True))
    good = watched.current
    file.write_text(head + edit)
    for _ in range(5):
        watched.refresh()
    assert watched.current is good
    assert [named in line for line in logged("invalid edit")] == [True]


async def test_a_request_under_way_keeps_its_route_so_the_token_is_never_passed_on(tmp_path, monkeypatch):
    monkeypatch.setenv("OWN", "configured-key")
    keyed = TO_A + "\nupstreams: {a: {url: '$a', key_env: OWN}}"
    stand_ins = upstreams(a=[DOWN, ANSWER], b=[ANSWER])
    async with with_routes(keyed, tmp_path, stand_ins, access_token=TOKEN) as rig, client(rig.url, TOKEN) as http:

        async def slowly():
            yield b" "
            await ask(rig.url, key="wrong")  # by its answer, the proxy has read the headers that were sent before
            await rig.edit(TO_B)
            yield json.dumps(body()).encode()

        assert (await http.post(path(), content=slowly())).status_code == 200
        assert (await ask(rig.url, key=TOKEN)).status_code == 401
    assert visits(rig) == {"a": 2, "b": 0}


@pytest.mark.parametrize("evicted", [False, True])
@pytest.mark.parametrize(("fallbacks", "goes_to"), [("c", "a"), ("b, c", "b")], ids=["replaced", "kept"])
@pytest.mark.slow
async def test_a_turn_stays_at_its_fallback_only_if_that_is_still_there(
    fallbacks, goes_to, evicted, tmp_path, monkeypatch
):
    if evicted:
        monkeypatch.setattr(registry, "_MAX_IDLE", 0)

    def route(names):
        return f"routes: [{{upstream: a, failover: {[{'upstream': name} for name in names.split(', ')]}}}]"

    stand_ins = upstreams(a=[DOWN, DOWN, ANSWER], b=[CALLS, ANSWER], c=[ANSWER])
    async with with_routes(route("b"), tmp_path, stand_ins) as rig:
        history = await first_step(rig)
        await rig.edit(route(fallbacks))
        assert "world." in (await ask(rig.url, headers=THREAD, messages=history)).text
    assert visits(rig) == {"a": 2 + (goes_to == "a"), "b": 1 + (goes_to == "b"), "c": 0}
    assert [KEY in str(each.headers) for each in stand_ins["b"].visits] == [False] * visits(rig)["b"]
    assert "completed" in [status for file in recordings(tmp_path) for status, _ in outcomes(file)]


async def test_a_mend_is_not_made_for_the_upstream_that_takes_the_place_of_the_one_that_needed_it(tmp_path):
    history = [{"role": "user", "content": "One"}, {"role": "assistant", "content": "First"}, *body()["messages"]]
    refusal = [error(400, message="reasoning_content is missing")]
    async with with_routes(TO_A, tmp_path, upstreams(a=[refusal, ANSWER], b=[ANSWER])) as rig:
        await ask(rig.url, headers=THREAD, messages=history)
        await rig.edit(TO_B)
        await ask(rig.url, headers=THREAD, messages=history)
    assert [b"reasoning_content" in each.visits[-1].body for each in rig.stand_ins.values()] == [True, False]


async def test_a_held_run_gets_no_more_once_its_upstream_has_left_the_route(tmp_path):
    a, b = (stand_in_for(scenario(each, upstream="cursor")) for each in (["call", "results", *ANSWER], ANSWER))
    async with with_routes(TO_A + CURSORS, tmp_path, {"a": a, "b": b}) as rig:
        history = await first_step(rig)
        await rig.edit(TO_B + CURSORS)
        assert "world." in (await ask(rig.url, headers=THREAD, messages=history, tools=TOOLS)).text
        await asyncio.wait_for(a.visits[0].hung_up.wait(), 60)
    assert (a.visits[0].writes, visits(rig)) == (0, {"a": 1, "b": 1})


async def test_a_conversation_and_its_checkpoint_are_not_shown_to_another_upstream(tmp_path):
    a, b = (stand_in_for(scenario([{"text": "Hi"}, {"checkpoint": "one"}, "finish"], upstream="cursor")) for _ in "ab")
    async with with_routes(TO_A + CURSORS, tmp_path, {"a": a, "b": b}) as rig:
        history = body()["messages"]
        for edit in (None, None, TO_B + CURSORS):
            if edit:
                await rig.edit(edit)
            await ask(rig.url, headers=THREAD, messages=history)
            history += [{"role": "assistant", "content": "Hi"}, {"role": "user", "content": "More"}]
    first, second, moved = (each.messages[0].run_request for each in (*a.visits, *b.visits))
    assert first.conversation_id == second.conversation_id != moved.conversation_id
    assert (b"one" in second.state, b"one" in moved.state) == (True, False)
