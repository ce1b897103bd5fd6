"""Scenarios, `mock` and imports, for Responses over WebSocket."""

import base64
import json
from pathlib import Path

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from websockets.exceptions import ConnectionClosed, InvalidStatus

from proxy.kit import KEY, before
from proxy.socket_kit import answer, create, error, said, socket_to, talk, user
from reknit.standin.live import stand_in_for
from reknit.standin.mock import open_mock
from reknit.transcript.opening import open_bytes
from reknit.transcript.player import Player
from reknit.transcript.records import Asked
from reknit.transcript.report import report
from support import play, policy, scenario

pytestmark = pytest.mark.anyio

SHIPPED = Path(__file__).parents[2] / "policies/scenarios/websocket.yaml"
DONE = [{"text": "Done"}, "finish"]


def text_of(events):
    return "".join(each["delta"] for each in events if each["type"] == "response.output_text.delta")


async def test_the_mock_drops_and_closes_sockets_as_scripted():
    async with open_mock(SHIPPED, "socket-drops").stand_in().serving() as url:
        for code in (1006, 1011):
            async with socket_to(url) as socket:
                with pytest.raises(ConnectionClosed):
                    await talk(socket, create("a"))
            assert socket.close_code == code
        async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=KEY).responses.connect() as connection:
            await connection.response.create(model="m", input="a")
            while (event := await connection.recv()).type != "response.completed":
                pass
    assert event.response.output_text == "Done"


async def test_the_mock_refuses_an_upgrade_and_the_proxy_goes_on_by_post(tmp_path):
    async with open_mock(SHIPPED, "socket-is-refused").stand_in().serving() as address:
        with pytest.raises(InvalidStatus, match="426"):
            await socket_to(address)
        async with before(address, tmp_path) as url, socket_to(url) as socket:
            assert text_of(await talk(socket, create("a"))) == "Done"


async def test_a_stand_in_holds_only_the_last_response_of_a_socket():
    async with (stand_in := stand_in_for(scenario(DONE))).serving() as url, socket_to(url) as socket:
        warm = (await talk(socket, create("rules", generate=False)))[-1]["response"]["id"]
        step = create("a", previous_response_id=warm)
        assert text_of(await talk(socket, iter([step[:9], step[9:]]))) == "Done"
        assert (await talk(socket, step))[0]["error"]["code"] == "previous_response_not_found"
        assert (await talk(socket, "{"))[0]["status"] == 400
    assert [each.json["input"] for each in stand_in.visits if each.number] == [[user("rules"), user("a")]]


def test_only_streamed_responses_have_a_socket():
    with pytest.raises(ValidationError, match="`socket` needs"):
        scenario(DONE, socket=True, dialect="chat")


OUTPUT = st.sampled_from([{"text": "Hi "}, {"reasoning": "Hm"}, "call", "ping", {"wait": "70s"}])
ENDINGS = st.sampled_from(["finish", {"finish": "limit"}, "reset", "silence"])
REFUSALS = st.sampled_from([[{"error": {"status": status, "message": "No"}}] for status in (400, 401, 429, 503)])
SCRIPTS = st.builds(lambda output, ending: ["opening", *output, ending], st.lists(OUTPUT, max_size=3), ENDINGS)


@given(st.lists(SCRIPTS | REFUSALS, max_size=3), st.sampled_from(["codex", "sdk"]))
def test_a_turn_on_a_socket_ends_as_the_post_would(attempts, host):
    def story(**fields):
        played = play(*attempts, DONE, host=host, dialect="responses", **fields)
        return [(turn.status, turn.attempts, turn.text, [tool.status for tool in turn.tools]) for turn in played.turns]

    assert story(socket=True) == story()


def har(*conversation, url="wss://api.example/v1/responses"):
    messages = [
        {"type": "send" if isinstance(each, str) else "receive", "time": 1.5, "opcode": 1}
        | {"data": each if isinstance(each, str) else json.dumps(each)}
        for each in conversation
    ]
    messages[-1] |= {"opcode": 2, "data": base64.b64encode(messages[-1]["data"].encode()).decode()}
    request = {"method": "GET", "url": url, "headers": [{"name": "Authorization", "value": f"Bearer {KEY}"}]}
    return {"request": request, "response": {"status": 101, "content": {"size": 0}}, "_webSocketMessages": messages}


def opened(*entries):
    return open_bytes("capture.har", json.dumps({"log": {"entries": entries}}).encode())


def test_a_har_gives_a_request_for_each_message_with_its_whole_history():
    warm = [create("rules", generate=False), answer("warm")[-1]]
    first = [create("a", "warm"), {"type": "codex.rate_limits"}, *answer("one")]
    second = [create("b", "one"), *error(503), create("b", "one"), *answer("two")]
    recording = opened(har(*warm, *first, *second), har('{"chat": 1}', url="wss://chat.example/feed"))
    requests = [each.request for _, each in recording.records() if isinstance(each, Asked)]
    assert requests[-1].body["input"] == [user("rules"), user("a"), said("one"), user("b")]
    assert (KEY in str(requests), recording.warnings) == (False, ["skipped 1 of 4 requests, which are not model calls"])
    turns = report(Player(recording, policy()).steps())
    assert [(turn.status, turn.text, len(turn.faults)) for turn in turns] == [
        ("completed", "one", 0),
        ("completed", "two", 1),
    ]


def test_a_har_keeps_lanes_apart_and_shows_a_cut():
    lanes = [[event | {"stream_id": name} for event in answer(name)] for name in ("one", "two")]
    mixed = [event for pair in zip(*lanes, strict=True) for event in pair]
    recording = opened(har(create("a", stream_id="one"), create("b", stream_id="two"), *mixed[:-1]))
    turns = report(Player(recording, policy()).steps())
    assert [(turn.text, len(turn.faults)) for turn in turns] == [("one", 0), ("two", 1)]
