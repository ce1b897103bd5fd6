"""Responses over WebSocket, between a real client and a stand-in provider."""

import asyncio
import contextlib
import json

import httpx
import openai
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from proxy.kit import KEY, before, until, with_routes
from proxy.socket_kit import CUT, DEAF, Provider, answer, create, error, said, socket_to, talk, user
from reknit.core.interface.notes import Began
from reknit.standin.live import stand_in_for
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from support import scenario

pytestmark = pytest.mark.anyio

CODEX = {"user_agent": "codex_exec/1", "thread_id": "t"}
WARM = [answer("warm")[0], answer("warm")[-1]]
HISTORY = [user("a"), said("one"), user("b")]
CALL = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "run", "arguments": "{}"}


@pytest.fixture
def through(tmp_path):
    @contextlib.asynccontextmanager
    async def through(provider, headers=CODEX, **config):
        config = {"settings": ["budgets.transport=8"], "record": "all"} | config
        async with provider.serving() as address, before(address, tmp_path, **config) as url:
            async with socket_to(url, **headers) as socket:
                yield socket
            await until(lambda: all(each.closed for each in provider.sockets))

    return through


def steering(name):
    return json.dumps({"type": "response.steer", "previous_response_id": f"resp_{name}", "input": "faster"})


async def heard(socket, count):
    return [json.loads(await asyncio.wait_for(socket.recv(), 20)) for _ in range(count)]


def replays(folder):
    recordings = map(open_recording, sorted(folder.glob("transcripts/*.jsonl")))
    return [list(Player(each, policy_of(each)).steps()) for each in recordings]


async def test_healthy_steps_pass_both_ways_as_they_came(through, tmp_path):
    steps = [WARM, [{"type": "codex.rate_limits"}, *answer("one")], answer("two")]
    sent = [create("rules", generate=False), create("a", "warm", stream=True), create("", "one", input="b")]
    async with through(provider := Provider(*steps)) as socket:
        assert [await talk(socket, each) for each in sent] == steps
        assert socket.response.headers["x-models-etag"] == "7"
    assert [(each.socket, each.text) for each in provider.asked] == [(1, each) for each in sent]
    assert provider.handshakes[0]["authorization"] == f"Bearer {KEY}"
    assert [turn.status for steps in replays(tmp_path) for turn in report(steps)] == ["completed"] * 2


async def test_each_message_names_its_own_turn(through, tmp_path):
    def of_turn(name):
        return {"client_metadata": {"x-codex-turn-metadata": json.dumps({"turn_id": name})}}

    provider = Provider(*(answer(name, CALL | {"call_id": name}) for name in "123"))
    async with through(provider, CODEX | {"x_codex_turn_metadata": '{"turn_id": "stale"}'}) as socket:
        await talk(socket, create("a", **of_turn("first")))
        for after, turn in (("1", "first"), ("2", "second")):
            result = {"type": "function_call_output", "call_id": after, "output": "ok"}
            await talk(socket, create("", after, input=[result], **of_turn(turn)))
    effects = [effect for steps in replays(tmp_path) for step in steps for effect in step.effects]
    assert [each.kind for each in effects if isinstance(each, Began)] == ["new", "step", "new"]
    assert len(provider.sockets) == 1


@pytest.mark.parametrize(
    "fault",
    [
        [CUT],
        [*answer("lost", CALL)[:-1], CUT],
        ["{torn"],
        [b"\xff\x00"],
        [1000],
        [1008],
        [answer("lost")[0], *error(400, code="websocket_connection_limit_reached")],
        [{"type": "error", "error": {"code": "previous_response_not_found"}}],
        error(503),
        [{"type": "codex.rate_limits"}, *error(429, headers={"retry-after-ms": "1"})],
        error(400, code="previous_response_not_found"),
        error(400, code="websocket_connection_limit_reached"),
        error(400, param="input[0].content"),
        error(400, param="previous_response_id"),
        error(400, "That `previous_response_id` is no good"),
        [{"type": "error", "status": 400, "code": "previous_response_not_found"}],
    ],
)
async def test_a_fault_is_recovered_on_a_new_socket_with_the_whole_history(through, fault):
    async with through(provider := Provider(answer("one"), fault, answer("two"), answer("three"))) as socket:
        await talk(socket, create("a"))
        assert await talk(socket, create("b", "one")) == answer("two")
        assert await talk(socket, create("c", "two")) == answer("three")
    assert provider.gists[1:] == [(1, "resp_one", [user("b")]), (2, None, HISTORY), (2, "resp_two", [user("c")])]


async def test_a_message_that_is_too_big_for_a_socket_is_posted_at_once(through):
    async with through(provider := Provider(answer("one"), [1009], answer("two"))) as socket:
        await talk(socket, create("a"))
        assert await talk(socket, create("b", "one")) == answer("two")
    assert provider.gists[2:] == [(0, None, HISTORY)]


async def test_an_idle_socket_passes_its_news_on_and_may_close(through):
    async with through(provider := Provider(answer("one"), answer("two"))) as socket:
        await talk(socket, create("a"))
        await provider.sockets[0].send_json(aside := {"type": "codex.rate_limits"})
        assert json.loads(await socket.recv()) == aside
        await provider.sockets[0].close()
        assert await talk(socket, create("b", "one")) == answer("two")
    assert provider.gists[1:] == [(2, None, HISTORY)]


async def test_a_refused_history_is_mended_for_later_steps_too(through):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"}
    bare = {"role": "assistant", "content": "zero"}
    provider = Provider(error(400, code="invalid_encrypted_content"), answer("one"), answer("two"))
    async with through(provider) as socket:
        await talk(socket, create("", input=[user("0"), thought, bare, user("a")]))
        assert await talk(socket, create("b", "one")) == answer("two")
    assert provider.gists[1:] == [(2, None, [user("0"), bare, user("a")]), (2, "resp_one", [user("b")])]


async def test_sockets_that_keep_breaking_give_way_to_post(through):
    async with through(provider := Provider(*[[CUT]] * 5, answer("one"), answer("two"))) as socket:
        assert await talk(socket, create("a")) == answer("one")
        assert await talk(socket, create("b", "one")) == answer("two")
    assert [each.socket for each in provider.asked] == [1, 2, 3, 4, 5, 0, 0]


@pytest.mark.parametrize(("status", "handshakes"), [(404, 1), (426, 1), (403, 1), (307, 1), (429, 3), (503, 3)])
async def test_an_upstream_without_sockets_is_asked_by_post(through, status, handshakes):
    provider = Provider(answer("one"), answer("two"), upgrade=status)
    async with through(provider, CODEX | {"openai_beta": "responses_websockets=2026-02-06"}) as socket:
        warm = (await talk(socket, create("rules", generate=False)))[-1]["response"]["id"]
        await talk(socket, create("a", previous_response_id=warm))
        assert await talk(socket, create("b", "one")) == answer("two")
    last = provider.asked[-1]
    assert last.json == {"model": "m", "store": False, "stream": True, "input": [user("rules"), *HISTORY]}
    assert not any("websocket" in name + value for name, value in last.headers.items())
    assert len(provider.handshakes) == handshakes


@pytest.mark.parametrize(("upstream", "scheme"), [("sse", ""), ("cursor", "cursor+")])
async def test_a_scenario_can_be_played_over_a_socket(tmp_path, upstream, scheme):
    stand_in = stand_in_for(scenario(["eof"], [{"text": "Hello"}, "finish"], upstream=upstream))
    async with stand_in.serving() as address, before(scheme + address, tmp_path) as url, socket_to(url) as socket:
        events = await talk(socket, create("a"))
    assert events[-1]["response"]["output"][0]["content"][0]["text"] == "Hello"
    assert len([each for each in stand_in.visits if each.number]) == 2


async def test_a_failed_warm_up_is_not_the_hosts_concern(through):
    async with through(provider := Provider(error(503), answer("one"))) as socket:
        warm = (await talk(socket, create("rules", generate=False)))[-1]["response"]["id"]
        assert await talk(socket, create("a", previous_response_id=warm)) == answer("one")
    assert provider.gists[1] == (2, None, [user("rules"), user("a")])


async def test_a_fallback_gets_the_whole_history_and_not_the_hosts_key(tmp_path):
    main, spare = Provider(answer("one"), *[error(503)] * 9), Provider(answer("two"), upgrade=404)
    routes = "routes: [{upstream: main, failover: [{upstream: spare, model: other}]}]"
    async with with_routes(routes, tmp_path, {"main": main, "spare": spare}) as rig, socket_to(rig.url) as socket:
        await talk(socket, create("a"))
        assert await talk(socket, create("b", "one")) == answer("two")
    assert (spare.gists, spare.asked[0].json["model"]) == ([(0, None, HISTORY)], "other")
    assert KEY not in str([spare.handshakes, spare.asked])


async def test_routes_by_model_show_a_message_to_no_other_upstream(tmp_path):
    first, second = Provider(), Provider(answer("one"))
    routes = "routes: [{models: [other], upstream: first}, {upstream: second}]"
    async with with_routes(routes, tmp_path, {"first": first, "second": second}) as rig, socket_to(rig.url) as socket:
        await talk(socket, create("rules", generate=False))
        assert (await talk(socket, create("a", stream_id="lane")))[0]["status"] == 400
        assert await talk(socket, create("a")) == answer("one")
    assert (first.handshakes, second.gists) == ([], [(1, None, [user("a")])])


async def test_after_shown_text_codex_is_told_to_retry(through):
    async with through(Provider([*answer("one")[:4], CUT])) as socket:
        last = (await talk(socket, create("a")))[-1]
    assert (last["type"], last["response"]["error"]["code"]) == ("response.failed", "server_error")


@pytest.mark.parametrize(
    ("ending", "code"),
    [(CUT, 1011), (1000, 1011), (1008, 1008), ({"type": "error", "error": {"type": "server_error"}}, 1011)],
)
async def test_a_host_is_never_left_waiting(through, ending, code):
    async with through(Provider([*answer("one")[:4], ending]), {}, settings=["timeouts.linger=50ms"]) as socket:
        with pytest.raises(ConnectionClosed):
            await talk(socket, create("a"))
    assert socket.close_code == code


async def test_an_error_with_no_status_does_not_wait_out_the_linger(through):
    stated = {"type": "error", "error": {"type": "invalid_request_error", "code": "odd", "message": "No"}}
    async with through(Provider([*answer("one")[:4], stated]), {}, settings=["timeouts.linger=5m"]) as socket:
        await socket.send(create("a"))
        assert await heard(socket, 5) == [*answer("one")[:4], stated]


async def test_the_failure_that_follows_such_an_error_is_passed_on_with_it(through):
    stated = {"type": "invalid_request_error", "code": "odd", "message": "No"}
    failed = {"id": "resp_one", "status": "failed", "output": [], "error": stated}
    events = [*answer("one")[:4], {"type": "error", "error": stated}, {"type": "response.failed", "response": failed}]
    async with through(Provider(events), {}) as socket:
        assert await talk(socket, create("a")) == events


def note_of(size):
    blank = {"type": "response.note", "pad": ""}
    return blank | {"pad": "a" * (size - len(json.dumps(blank)))}


@pytest.mark.parametrize(("shown", "ending"), [(0, "error"), (4, "response.failed")])
async def test_an_upstreams_message_passes_up_to_the_limit_and_is_not_asked_for_again_beyond_it(
    through, monkeypatch, shown, ending
):
    monkeypatch.setattr("reknit.proxy.upstream.socket.MAX_FRAME", 5000)
    near, over = ([*answer("one")[:shown], note_of(size), *answer("one")[shown:]] for size in (4999, 5001))
    async with through(provider := Provider(near, over, answer("two"))) as socket:
        assert (await talk(socket, create("a")))[-1]["type"] == "response.completed"
        last = (await talk(socket, create("b")))[-1]
        assert (last["type"], len(provider.asked)) == (ending, 2)
        assert "a frame is larger than" in last.get("response", last)["error"]["message"]
        assert await talk(socket, create("c")) == answer("two")


async def test_a_hosts_message_is_served_or_refused_by_its_size_and_only_a_vast_one_ends_the_socket(
    through, monkeypatch
):
    def of_size(size, after=None):
        return create("a" * (size - len(create("", after))), after)

    monkeypatch.setattr("reknit.proxy.server._MAX_MESSAGE", 8000)
    async with through(provider := Provider(answer("one")), max_request=2000) as socket:
        assert await talk(socket, of_size(2000)) == answer("one")
        for message in (of_size(2001), of_size(8000), of_size(300, "one")):  # the last, with the history before it
            (event,) = await talk(socket, message)
            assert (event["type"], event["status"], "--max-request" in event["error"]["message"]) == (
                "error",
                413,
                True,
            )
        with pytest.raises(ConnectionClosed):
            await talk(socket, of_size(8001))
    assert (socket.close_code, len(provider.asked)) == (1009, 1)


async def test_an_errors_status_counts_after_the_response_has_opened(through):
    async with through(provider := Provider([answer("one")[0], *error(400, code="bad")])) as socket:
        last = (await talk(socket, create("a")))[-1]
    assert (last["status"], len(provider.asked)) == (400, 1)


async def test_a_bare_word_between_events_is_no_fault(through):
    async with through(Provider(["ping", *answer("one")[:4], "keepalive", *answer("one")[4:]])) as socket:
        assert await talk(socket, create("a")) == answer("one")


async def test_a_refusal_reaches_the_host_with_its_status_and_headers(through):
    spent = error(429, type="usage_limit_reached", headers={"x-codex-primary-used-percent": "100"})
    async with through(Provider(spent)) as socket:
        (event,) = await talk(socket, create("a"))
    assert (event["status"], event["error"]) == (429, spent[0]["error"])
    assert event["headers"]["x-codex-primary-used-percent"] == "100"


async def test_a_wait_has_keep_alives_and_takes_orders(tmp_path):
    provider = Provider(error(429, headers={"retry-after": "20"}), answer("one"))
    routes, settings = "routes: [{upstream: main}]", ["hold.keep_alive=20ms", "hold.headers=20ms"]
    async with (
        with_routes(routes, tmp_path, {"main": provider}, settings) as rig,
        socket_to(rig.url, **CODEX) as socket,
    ):
        await socket.send(create("a"))
        while json.loads(await socket.recv())["type"] != "response.in_progress":
            pass
        await until(lambda: provider.sockets[0].closed)
        (flight,) = rig.proxy.registry.flights()
        assert rig.proxy.registry.flying(flight.id).take_order("retry", flight.orders["retry"]) is None
        while (event := json.loads(await socket.recv()))["type"] != "response.completed":
            assert event["type"] != "error"


async def test_the_attempt_stops_when_the_host_leaves(through):
    async with through(provider := Provider(answer("one")[:4])) as socket:
        await socket.send(create("a"))
        await socket.recv()
        socket.transport.abort()
    assert (len(provider.asked), provider.sockets[0].closed) == (1, True)


@pytest.mark.parametrize(
    ("message", "status"),
    [("{", 400), ("[]", 400), ("", 400), ("{}", 400), (create("", input=[1]), 400), (create("a" * 3000), 413)],
    ids=range(6),
)
async def test_a_bad_message_gets_an_error_and_the_socket_lives_on(through, message, status):
    async with through(provider := Provider(answer("one")), max_request=2000) as socket:
        (event,) = await talk(socket, message)
        assert (event["type"], event["status"], provider.asked) == ("error", status, [])
        assert await talk(socket, create("a")) == answer("one")


async def test_lanes_and_steering_pass_as_they_came(through, caplog):
    steer = steering("one")
    provider = Provider(answer("one")[:4], [*answer("one")[4:], *answer("two")], answer("three"))
    async with through(provider) as socket:
        await socket.send(create("a"))
        await socket.recv()
        assert await talk(socket, steer) == answer("one")[1:]
        assert [json.loads(await socket.recv()) for _ in answer("two")] == answer("two")
        assert await talk(socket, lane := create("c", stream_id="x")) == answer("three")
    assert [each.text for each in provider.asked[1:]] == [steer, lane]
    assert "no recovery" in caplog.text


async def test_a_steer_during_a_wait_is_given_back_and_recovery_goes_on(tmp_path):
    provider = Provider(error(429, headers={"retry-after": "20"}), answer("one"), [CUT], answer("two"))
    async with (
        with_routes("routes: [{upstream: main}]", tmp_path, {"main": provider}) as rig,
        socket_to(rig.url) as socket,
    ):
        await socket.send(create("a"))
        await until(lambda: provider.sockets[0].closed)
        await socket.send(steering("one"))
        (failed,) = await heard(socket, 1)
        assert (failed["type"], failed["steer"]["input"]) == ("response.steer.failed", "faster")
        (flight,) = rig.proxy.registry.flights()
        assert rig.proxy.registry.flying(flight.id).take_order("retry", flight.orders["retry"]) is None
        assert await heard(socket, 6) == answer("one")
        assert await talk(socket, create("b", "one")) == answer("two")


async def test_a_steer_leaves_a_fallbacks_socket_alone(tmp_path):
    main, spare = Provider(*[error(503)] * 9), Provider(answer("one")[:4])
    routes = "routes: [{upstream: main, failover: [{upstream: spare, model: other}]}]"
    async with with_routes(routes, tmp_path, {"main": main, "spare": spare}) as rig, socket_to(rig.url) as socket:
        await socket.send(create("a"))
        await heard(socket, 4)
        await socket.send(steering("one"))
        assert (await heard(socket, 1))[0]["type"] == "response.steer.failed"
        for event in answer("one")[4:]:
            await spare.sockets[0].send_json(event)
        assert await heard(socket, 2) == answer("one")[4:]


@pytest.mark.parametrize(("fault", "code"), [(CUT, None), (1013, 1013)])
async def test_a_steered_response_is_not_asked_for_again(through, fault, code):
    """The new socket would not have the steer, which the host takes to be in the upstream's hands."""
    provider = Provider(answer("one")[:4], [fault], answer("two"))
    async with through(provider, {}, profile="seamless") as socket:
        await socket.send(create("a"))
        await heard(socket, 4)
        with pytest.raises(ConnectionClosed) as closed:
            await talk(socket, steering("one"))
    assert (len(provider.asked), closed.value.rcvd and closed.value.rcvd.code) == (2, code)


async def test_a_steered_response_may_fail_and_its_socket_live_on(through):
    failed = {"type": "response.failed", "response": {"id": "resp_one", "error": {"code": "server_error"}}}
    events = [{"type": "response.steer.accepted"}, failed, {"type": "response.steer.failed"}]
    async with through(
        provider := Provider(answer("one")[:4], events, answer("two")), {}, profile="seamless"
    ) as socket:
        await socket.send(create("a"))
        await heard(socket, 4)
        await socket.send(steering("one"))
        assert await heard(socket, 3) == events
        assert await talk(socket, create("b")) == answer("two")
    assert len(provider.sockets) == 1


async def test_a_hosts_ping_finds_a_dead_socket(tmp_path, monkeypatch):
    monkeypatch.setattr("reknit.proxy.upstream.socket._PONG_SECONDS", 0.3)
    provider = Provider([], [DEAF], answer("two"))
    async with provider.serving() as address, before(address, tmp_path) as url, socket_to(url) as socket:
        await socket.send(create("a"))
        await until(lambda: provider.asked)
        await socket.ping()
        await asyncio.sleep(0.5)
        for event in answer("one"):  # slow, but alive
            await provider.sockets[0].send_json(event)
        assert await heard(socket, 6) == answer("one")
        await socket.send(create("b", "one"))
        await until(lambda: provider.asked[1:])
        await socket.ping()
        assert await heard(socket, 6) == answer("two")


async def test_the_policy_says_which_errors_are_the_sockets_and_when_to_give_sockets_up(through):
    provider = Provider(error(400, code="too_old"), [CUT], answer("one"))
    settings = ["budgets.transport=8", "reading.socket_errors=[too_old]", "limits.socket_failures=1"]
    async with through(provider, settings=settings) as socket:
        assert await talk(socket, create("a")) == answer("one")
    assert [each.socket for each in provider.asked] == [1, 2, 0]


async def test_a_response_that_nobody_holds_is_the_hosts_to_replace(through):
    lost = error(400, code="previous_response_not_found", param="previous_response_id")
    async with through(provider := Provider(lost, lost)) as socket:
        (event,) = await talk(socket, create("b", "long_ago"))
    assert (event["status"], event["error"], len(provider.asked)) == (400, lost[0]["error"], 2)


@pytest.mark.parametrize("history", [[], [user("rules")]])
async def test_a_warm_up_gets_the_policys_edits(through, tmp_path, history):
    (file := tmp_path / "team.yaml").write_text(
        "{schema: reknit/v1, extends: default, repairs: [{id: cheaper, when: {model: m}, edits: [{set: {model: n}}]}]}"
    )
    async with through(provider := Provider(WARM, answer("one")), profile=str(file)) as socket:
        assert await talk(socket, create("", input=history, generate=False)) == WARM
        await talk(socket, create("a", "warm"))
    assert [each.json["model"] for each in provider.asked] == ["n", "n"]
    assert provider.gists == [(1, None, history), (1, "resp_warm", [user("a")])]


async def test_an_observed_socket_is_carried_unchanged_and_its_turns_are_recorded(through, tmp_path):
    steps = [WARM, answer("one"), error(503), answer("two"), [b"\xff", "{torn", 4001]]
    sent = [create("rules", generate=False), create("a", "warm"), *[create("b", "one")] * 2, b"\xfe"]
    async with through(provider := Provider(*steps), observe=True) as socket:
        assert [await talk(socket, each) for each in sent[:-1]] == steps[:-1]
        await socket.send(sent[-1])
        assert [await socket.recv(), await socket.recv()] == [b"\xff", "{torn"]
        await socket.wait_closed()
    assert (socket.close_code, socket.close_reason) == (4001, "why")
    assert [(each.socket, each.text) for each in provider.asked] == [(1, each) for each in sent]
    turns = [turn for steps in replays(tmp_path) for turn in report(steps)]
    assert [(turn.text, len(turn.faults)) for turn in turns] == [("one", 0), ("two", 1)]


async def test_an_observed_cut_stays_a_cut(through, tmp_path):
    async with through(Provider([*answer("one")[:4], CUT]), observe=True) as socket:
        with pytest.raises(ConnectionClosed, match="no close frame"):
            await talk(socket, create("a"))
    ((turn,),) = map(report, replays(tmp_path))
    assert turn.faults[0][1].fault_class == "connection"


@pytest.mark.parametrize("status", [307, 403, 426, 429, 503])
async def test_an_observed_refusal_reaches_the_host(tmp_path, status):
    async with Provider(upgrade=status).serving() as address, before(address, tmp_path, observe=True) as url:
        handshake = {"connection": "upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
        async with httpx.AsyncClient(trust_env=False) as http:
            got = await http.get(f"{url}/v1/responses", headers=handshake | {"sec-websocket-key": "A" * 22 + "=="})
    assert (got.status_code, got.json(), got.headers["location"]) == (status, {"error": "no socket"}, "/moved")


@pytest.mark.parametrize(
    ("config", "asked", "status"),
    [
        ({}, {"origin": "https://page.test"}, 403),
        ({"access_token": "a-token-of-some-length"}, {}, 401),
        ({}, {"path": "/v1/realtime"}, 426),
    ],
)
async def test_a_handshake_is_checked_as_any_request(through, config, asked, status):
    with pytest.raises(InvalidStatus, match=str(status)):
        async with through(provider := Provider(), asked, **config):
            pass
    assert provider.handshakes == []


async def test_a_refused_login_is_told_in_the_handshake(through):
    with pytest.raises(InvalidStatus, match="401") as refused:
        async with through(Provider(upgrade=401)):
            pass
    assert json.loads(refused.value.response.body) == {"error": "no socket"}


async def test_the_official_client_accepts_a_recovered_step(tmp_path):
    provider = Provider(answer("one"), [CUT], answer("two"))

    async def step(connection, **fields):
        await connection.response.create(model="m", store=False, **fields)
        events = [await connection.recv() for _ in answer("one")]
        return events[3].delta, events[-1].response.id

    async with provider.serving() as address, before(address, tmp_path) as url, asyncio.timeout(60):
        client = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=KEY)
        async with client, client.responses.connect() as connection:
            assert await step(connection, input="a") == ("one", "resp_one")
            assert await step(connection, input="b", previous_response_id="resp_one") == ("two", "resp_two")
    assert provider.gists[-1] == (2, None, HISTORY)
    assert "stream" not in provider.asked[-1].json


async def test_giving_up_ends_the_request_and_not_the_socket(tmp_path):
    provider, routes = Provider(error(429, headers={"retry-after": "20"}), answer("one")), "routes: [{upstream: main}]"
    async with with_routes(routes, tmp_path, {"main": provider}) as rig, socket_to(rig.url, **CODEX) as socket:
        await socket.send(create("a"))
        await until(lambda: provider.sockets[0].closed)
        (flight,) = rig.proxy.registry.flights()
        assert rig.proxy.registry.flying(flight.id).take_order("give_up", flight.orders["give_up"]) is None
        assert (await heard(socket, 1))[0]["status"] == 400
        assert await talk(socket, create("b")) == answer("one")
