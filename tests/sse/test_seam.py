"""An API that only the tests know gets all that the shipped ones have."""

import json

import pytest

from proxy.files import outcomes, recordings
from proxy.kit import KEY, answering, client, with_routes
from reknit.lab.verify import verifier
from reknit.lab.verify.matchup import Matchup
from reknit.lab.verify.search import Bounds
from reknit.standin.live import stand_in_for
from reknit.transcript.opening import open_recording
from reknit.transcript.scrub import scrub
from reknit.wire.dialects import DIALECTS
from sse.toy_dialect import TOY, LengthCutter, invoke, outcome, said
from support import NO_WAITING, policy, scenario

pytestmark = pytest.mark.anyio

STREAMED, WHOLE = "/v2/toys/big:chatter?as=frames", "/v2/toys/big:say"
ASKED = {"turns": [said("user", "Count the zebras")], "knobs": {"most": 900}, "tools": [{"name": "run_command"}]}
ANSWER = [{"text": "Eleven quaggas"}, {"finish": "stop"}]
DOWN = [{"error": {"status": 503, "message": "down"}}]
ALONE = "routes: [{upstream: main}]"


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    monkeypatch.setitem(DIALECTS, "toy", TOY)


async def through(data_dir, url, *, route=ALONE, body=ASKED, **scripts):
    stand_ins = {name: stand_in_for(scenario(*attempts)) for name, attempts in scripts.items()}
    async with with_routes(route, data_dir, stand_ins) as rig, client(rig.url) as http:
        return await http.post(url, json=body), *(each.visits for each in stand_ins.values())


def events(response):
    return [json.loads(each.removeprefix(b"data: ")) for each in LengthCutter().feed(response.content)]


async def test_a_cut_call_is_hidden_and_the_recording_replays_even_when_scrubbed(tmp_path):
    call = {"call": {"id": "c1", "name": "run_command", "arguments": {"command": "feed okapis"}}}
    response, visits = await through(tmp_path, STREAMED, main=[[call, {"end": "reset"}], [ANSWER[0], call, ANSWER[1]]])
    assert response.headers["content-type"] == "application/x-toy"
    made = invoke("c1", "run_command", '{"command": "feed okapis"}')
    assert events(response) == [{"bits": [{"text": "Eleven quaggas"}]}, {"bits": [made]}, {"why": "stop"}]
    assert [(each.path, each.body) for each in visits] == [(STREAMED, response.request.content)] * 2
    (file,) = recordings(tmp_path)
    (clean := tmp_path / "clean.jsonl").write_bytes(scrub(open_recording(file)).data)
    assert outcomes(file) == outcomes(clean) != []
    assert [word for word in ("zebras", "quaggas", "okapis", "bits") if word in clean.read_text()] == ["bits"]


async def test_an_envelope_has_its_own_url_body_and_framing(tmp_path):
    route = "routes: [{upstream: main, failover: [{upstream: spare, model: small}]}]"
    asked = {"boxed": ASKED}
    response, _, (visit,) = await through(
        tmp_path, "/v2/boxes/big:chatter", route=route, body=asked, main=[DOWN], spare=[ANSWER]
    )
    assert response.json() == [{"bits": [{"text": "Eleven quaggas"}]}, {"why": "stop"}]
    assert (visit.path, json.loads(visit.body)) == ("/v1/boxes/small:chatter", asked)
    assert outcomes(*recordings(tmp_path)) != []


async def test_its_other_verb_gets_one_body(tmp_path):
    response, visits = await through(tmp_path, WHOLE, main=[DOWN, ANSWER])
    assert response.json() == {"bits": [{"text": "Eleven quaggas"}], "why": "stop"}
    assert [each.path for each in visits] == [WHOLE] * 2


@pytest.mark.parametrize("url", ["/v2/toys/big:count", "/v2/toys/big:chatter"])
async def test_a_verb_or_a_framing_that_it_does_not_name_passes_through(url, tmp_path):
    async with with_routes(ALONE, tmp_path, {"main": answering(503, b"down")}) as rig, client(rig.url) as http:
        response = await http.post(url, json=ASKED)
    assert (response.content, len(rig.stand_ins["main"].visits), recordings(tmp_path)) == (b"down", 1, [])


async def test_a_failover_has_its_model_in_the_url_and_not_the_hosts_key(tmp_path):
    route = "routes: [{upstream: main, failover: [{upstream: spare, model: small}]}]"
    response, _, (visit,) = await through(tmp_path, f"{STREAMED}&key={KEY}", route=route, main=[DOWN], spare=[ANSWER])
    assert events(response)[-1] == {"why": "stop"}
    assert (visit.path, json.loads(visit.body)) == ("/v1/toys/small:chatter?as=frames", ASKED)
    assert KEY not in str(visit)


async def test_a_continuation_gets_what_is_left_of_the_nested_limit(tmp_path):
    route = "routes: [{upstream: main, profile: seamless}]"
    cut = [{"text": "There are many kinds of zebra, and I have counted them all. "}, {"end": "reset"}]
    _, (_, second) = await through(tmp_path, STREAMED, route=route, main=[cut, ANSWER])
    assert 800 < second.json["knobs"]["most"] < 900
    assert second.json["turns"][1] == said("model", cut[0]["text"])


async def test_an_edit_changes_its_url_and_writes_parts_in_its_shape(tmp_path):
    (file := tmp_path / "mine.yaml").write_text(
        "schema: reknit/v1\nextends: default\nrecover:\n"
        "  - {id: other, when: {error.status: 418}, do: amend, edits: [{set: {model: tiny}}]}\n"
    )
    orphan = [said("user", "Go"), said("model", invoke("c1", "run_command", "{}")), said("user", "Stop")]
    refused = [{"error": {"status": 418, "message": "no"}}]
    route = f"routes: [{{upstream: main, profile: '{file}'}}]"
    response, visits = await through(tmp_path, STREAMED, route=route, body={"turns": orphan}, main=[refused, ANSWER])
    assert [each.path for each in visits] == [STREAMED, STREAMED.replace("big", "tiny")]
    supplied, *rest = json.loads(visits[1].body)["turns"][2]["bits"]
    assert (supplied, rest) == (outcome("c1", supplied["outcome"]["text"]), [{"text": "Stop"}])
    assert events(response) == [{"bits": [{"text": "Eleven quaggas"}]}, {"why": "stop"}]


@pytest.mark.parametrize(
    ("url", "stream", "rewritten"),
    [
        (f"{STREAMED}&key=k", False, f"{WHOLE}?key=k"),
        (f"{WHOLE}?key=k", True, f"{STREAMED}&key=k"),
        ("/toys/b%69g:say", False, "/toys/b%69g:say"),
    ],
)
def test_the_url_follows_the_request(url, stream, rewritten):
    assert TOY.urls.rewrite(url, {"model": "big", "stream": stream}) == rewritten


async def test_bytes_of_another_framing_are_a_fault(tmp_path):
    stand_ins = {"main": answering(200, b"data: {}\n\n")}
    async with with_routes(ALONE, tmp_path, stand_ins, NO_WAITING) as rig, client(rig.url) as http:
        response = await http.post(STREAMED, json=ASKED)
    assert (response.is_error, "not a toy stream" in response.text) == (True, True)


@pytest.mark.slow
def test_the_verifier_plays_it(monkeypatch):

    mine = [each for each in verifier._matchups(policy()) if each.dialect == "toy"]
    monkeypatch.setattr(verifier, "_matchups", lambda _: mine)
    result = verifier.verify(policy(), Bounds(repeats=3))
    assert [(str(each.matchup), each.states > 10, each.found) for each in result.searches] == [
        (str(Matchup(upstream, "sdk", "toy")), True, []) for upstream in ("sse", "cursor")
    ] + [("sse, sdk, toy in box", True, [])]
