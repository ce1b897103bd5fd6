"""A request that names a stored response goes to the upstream that holds it."""

import json

import pytest

from proxy.files import outcomes, recordings
from proxy.kit import KEY, ask, client, with_routes
from reknit.proxy.app import Proxy
from reknit.proxy.config.options import Config, Upstream
from reknit.proxy.server import serving
from reknit.proxy.state.stored_responses import Holder
from reknit.standin.beats import End, Respond
from reknit.standin.sockets import StandIn
from support import NO_WAITING

pytestmark = pytest.mark.anyio

ROUTE = "routes: [{upstream: main, failover: [{upstream: spare, model: small}]}]"
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Fine."}]}


def provider(name, *statuses):
    """It answers with these statuses, and then well."""
    coming = list(statuses)

    def perform(_):
        status = coming.pop(0) if coming else 200
        answer = {"id": f"resp_{name}", "status": "completed", "output": [SAID]}
        yield Respond(status, {})
        yield json.dumps(answer if status == 200 else {"error": {"message": "down"}}).encode()
        yield End("eof")

    return StandIn(perform)


def failing_over():
    return {"main": provider("main", 503, 503), "spare": provider("spare")}


async def answer_to(url, previous=None):
    named = {"previous_response_id": previous} if previous else {}
    return (await ask(url, "responses", say=f"After {previous}", stream=False, **named)).json().get("id")


async def test_it_follows_a_failover_without_the_hosts_key_and_replay_agrees(tmp_path):
    async with with_routes(ROUTE, tmp_path, failing_over()) as rig:
        assert [await answer_to(rig.url, each) for each in (None, "resp_spare", None)] == [
            "resp_spare",
            "resp_spare",
            "resp_main",
        ]
    visit = rig.stand_ins["spare"].visits[-1]
    assert (visit.json["model"], KEY in str(visit.headers)) == ("small", False)
    replayed = sorted(each for file in recordings(tmp_path) for each in outcomes(file))
    assert replayed == [("completed", 1), ("completed", 1), ("completed", 3)]


@pytest.mark.parametrize("previous", ["resp_main", "resp_never_seen"])
async def test_it_waits_for_its_upstream_and_is_never_failed_over(previous, tmp_path):
    stand_ins = {"main": provider("main", 200, *[503] * 4), "spare": provider("spare")}
    async with with_routes(ROUTE, tmp_path, stand_ins) as rig:
        assert [await answer_to(rig.url), await answer_to(rig.url, previous)] == ["resp_main"] * 2
    assert not stand_ins["spare"].visits


async def test_nor_is_one_that_names_a_conversation(tmp_path):
    async with with_routes(ROUTE, tmp_path, failing_over()) as rig:
        assert (await ask(rig.url, "responses", stream=False, conversation="conv_1")).json()["id"] == "resp_main"


async def test_that_holds_across_an_edit_of_the_routes_and_a_restart(tmp_path):
    async with with_routes(ROUTE, tmp_path, failing_over() | {"new": provider("new")}) as rig:
        await answer_to(rig.url)
        await rig.edit(
            "routes: [{upstream: main, failover: [{upstream: spare}, {upstream: renamed}]}]\n"
            "upstreams: {main: {url: $main}, spare: {url: $new}, renamed: {url: $spare}}"
        )
        assert await answer_to(rig.url, "resp_spare") == "resp_spare"
        async with serving(Proxy(Config(routes_file=rig.file, data_dir=tmp_path, settings=NO_WAITING))) as url:
            assert await answer_to(url, "resp_spare") == "resp_spare"


async def test_a_prompt_does_not_follow_it_to_an_upstream_that_has_left_the_route(tmp_path):
    async with with_routes(ROUTE, tmp_path, failing_over()) as rig:
        await answer_to(rig.url)
        await rig.edit("routes: [{upstream: main}]")
        assert await answer_to(rig.url, "resp_spare") == "resp_main"


@pytest.mark.parametrize(("method", "rest"), [("GET", ""), ("DELETE", ""), ("POST", "/cancel")])
async def test_it_is_fetched_or_cancelled_where_it_is_held(method, rest, tmp_path):
    async with with_routes(ROUTE, tmp_path, failing_over()) as rig, client(rig.url) as http:
        made = [await answer_to(rig.url), await answer_to(rig.url, "resp_never_seen")]
        found = [(await http.request(method, f"/v1/responses/{each}{rest}")).json()["id"] for each in made]
    assert found == ["resp_spare", "resp_main"]
    assert [KEY in str(rig.stand_ins[name].visits[-1].headers) for name in ("spare", "main")] == [False, True]


def test_of_two_accounts_at_one_address_the_one_with_its_key_or_else_its_name_holds_it():
    def account(name, key):
        return Upstream.parse("http://127.0.0.1:1", name=name, key=key)

    holder = Holder.of(account("b", "two"))
    assert holder.among([account("b", "one"), account("a", "two")]).name == "a"
    assert holder.among([account("a", "one"), account("b", "rotated")]).name == "b"


async def test_its_history_goes_in_its_place_once_its_upstream_has_left_the_route(tmp_path):
    stand_ins = {"main": provider("main"), "spare": provider("spare")}
    async with with_routes("routes: [{upstream: main}]", tmp_path, stand_ins, record="off") as rig:
        await answer_to(rig.url)
        await rig.edit("routes: [{upstream: spare}]")
        await answer_to(rig.url, await answer_to(rig.url, "resp_main"))
    moved, next_one = (visit.json for visit in stand_ins["spare"].visits)
    asked = [{"role": "user", "content": f"After {each}"} for each in (None, "resp_main")]
    assert (moved["input"], "previous_response_id" in moved) == ([asked[0], SAID, asked[1]], False)
    assert (len(next_one["input"]), next_one["previous_response_id"]) == (1, "resp_spare")
    assert not any(b"After" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
