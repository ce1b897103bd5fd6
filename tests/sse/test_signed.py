"""A request with an AWS signature is only ever sent as it came, and only while the signature holds."""

import json
import re

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from proxy.files import outcomes, recordings
from proxy.kit import client, with_routes
from reknit.standin.live import stand_in_for
from reknit.standin.sockets import StandIn
from reknit.standin.sse_beats import sse_beats
from reknit.transcript.opening import open_bytes
from reknit.transcript.player import Player
from reknit.transcript.report import report
from reknit.transcript.scrub import scrub
from reknit.wire.effects import OpenUpstream
from sse.kit import ANSWER, CUT, error, once, sent
from sse.test_clouds import AT_AN_ARN, BODY, STREAMED, content_from
from support import NO_WAITING, play, policy, proxied, scenario

pytestmark = pytest.mark.anyio

KEY_ID, TOKEN = "ASIADUMMYDUMMY012345", "dummy-session/token+0123456789"
BEDROCK = {"dialect": "messages", "envelope": "bedrock", "host": "claude-code"}
ORPHAN = [{"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "run_command", "input": {}}]}]
THROTTLED = [error(429, retry_after="55s")]


def signed(url, data, **headers):
    request = AWSRequest("POST", url, headers, data)
    SigV4Auth(Credentials(KEY_ID, "dummy", TOKEN), "bedrock", "us-east-1").add_auth(request)
    return dict(request.headers)


def verifies(target, headers, data):
    """As AWS does, from nothing but what has arrived. The headers' names are in lower case."""
    covered, signature = re.search(r"SignedHeaders=(\S+), Signature=(\w+)", headers["authorization"]).groups()
    named = {name: headers.get(name, "") for name in covered.split(";")}
    request = AWSRequest("POST", f"https://{headers['host']}{target}", named, data)
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(KEY_ID, "dummy", TOKEN), "bedrock", "us-east-1")
    return signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request) == signature


def opened_at(played):
    return [step.at for step in played.simulation.steps for each in step.effects if isinstance(each, OpenUpstream)]


@pytest.mark.parametrize("profile", ["default", "seamless"])
@pytest.mark.parametrize(
    ("attempts", "fields"),
    [
        ([ANSWER], {"turns": [{"history": ORPHAN}]}),
        ([[error(400, message="max_tokens: 1024 > 512, which is the maximum allowed")], ANSWER], {}),
        ([[error(429)], ANSWER], {"fallbacks": 1}),
        ([["cut_call", "finish"], ANSWER], {}),
        ([["cut_call", {"finish": "limit"}], ANSWER], {}),
    ],
    ids=["repair", "mend", "failover", "redo", "limit"],
)
def test_what_would_change_or_move_a_request_leaves_a_signed_one_alone(attempts, fields, profile):
    def is_as_it_came(played):
        asked = played.simulation.steps[0].given.body
        return all(each.request() == asked and not each.command.target for each in played.effects(OpenUpstream))

    assert not is_as_it_came(play(*attempts, profile=profile, **BEDROCK, **fields))
    played = play(*attempts, profile=profile, signed=True, **BEDROCK, **fields)
    assert is_as_it_came(played)
    assert "Reknit gave up" not in str(played.responses[-1].error)


def test_a_cut_is_left_to_the_host_in_place_of_a_continuation():
    played = play(CUT, ANSWER, profile="seamless", signed=True, **BEDROCK)
    assert [each.text for each in played.responses] == ["Hello, ", "Hello, world."]
    assert sent(played)[0] == sent(played)[1]


@pytest.mark.parametrize(
    ("is_signed", "settings", "resends"), [(True, (), 4), (True, ("limits.signature_age=1m",), 1), (False, (), 12)]
)
def test_only_a_signature_limits_the_time_for_resends_and_replay_knows_it(is_signed, settings, resends, tmp_path):
    played = play(THROTTLED, settings=settings, signed=is_signed, turns=once(), **BEDROCK)
    decided = [each.result for each in played.decided("recover")]
    assert decided == ["resend"] * resends + ["host_retry" if is_signed else "fail"]
    clean = open_bytes("clean", scrub(open_bytes("live", played.simulation.transcript())).data)
    (turn,) = report(Player(clean, policy("default", *settings)).steps())
    assert [each.result for _, each in turn.decisions if each.section == "recover"] == decided


def test_a_wait_that_the_turn_owes_does_not_outlast_the_new_signature():
    played = play(CUT, ANSWER, settings=("backoff.initial=9m", "backoff.max=9m"), signed=True, **BEDROCK)
    first, second = opened_at(played)
    assert second - first == 240_000


async def test_the_official_client_signs_once_and_no_credential_is_written(tmp_path, caplog):
    echo = [error(503, message=f"No room for {KEY_ID} with {TOKEN}")]
    credentials = {"aws_access_key": KEY_ID, "aws_secret_key": "dummy", "aws_session_token": TOKEN}
    async with proxied(scenario(echo, ["opening", "reset"], ANSWER), tmp_path) as rig:
        assert await content_from("bedrock", rig.url, **credentials) == ["Hello, world."]
    first, *others = [(each.path, each.headers, each.body) for each in rig.upstream.visits]
    assert others == [first] * 2
    written = caplog.text.encode() + b"".join(each.read_bytes() for each in tmp_path.rglob("*") if each.is_file())
    signature = first[1]["authorization"].rpartition("=")[2]
    assert b"No room for" in written
    assert [each for each in (KEY_ID, TOKEN, signature) if each.encode() in written] == []


async def test_each_attempt_verifies_and_a_wait_that_outlasts_the_signature_is_the_hosts(tmp_path):
    script, data = scenario([error(503)], THROTTLED, ANSWER), json.dumps(BODY).encode()

    def perform(visit):
        is_sound = verifies(visit.path, visit.headers, visit.body)
        cues = script.script_for(visit.number) if is_sound else scenario([error(403)]).script_for(1)
        return sse_beats(cues, visit.api, visit.json, visit.number)

    settings = (*NO_WAITING, "limits.signature_age=50s")
    async with proxied(StandIn(perform), tmp_path, settings=settings) as rig, client(rig.url) as http:
        told = await http.post(AT_AN_ARN, content=data, headers=signed(rig.upstream.url + AT_AN_ARN, data))
        assert (told.status_code, told.headers["retry-after"], len(rig.upstream.visits)) == (429, "55", 2)
        for_the_proxy = await http.post(
            AT_AN_ARN, content=data + b" ", headers=signed(rig.url + AT_AN_ARN, data + b" ")
        )
        assert (for_the_proxy.status_code, len(rig.upstream.visits)) == (403, 3)


async def test_a_route_neither_renames_nor_moves_it_and_a_new_signature_is_the_same_account(tmp_path):
    route = "routes: [{upstream: main, model: other, failover: [{upstream: spare}]}]"
    stand_ins = {"main": stand_in_for(scenario([error(429)], CUT, ANSWER)), "spare": stand_in_for(scenario(ANSWER))}
    data = b"\xef\xbb\xbf" + json.dumps(BODY, indent=1).encode()
    async with with_routes(route, tmp_path, stand_ins, NO_WAITING) as rig, client(rig.url) as http:
        for number in "12":
            headers = signed(rig.url + STREAMED, data, **{"x-session-id": "s", "x-attempt": number})
            await http.post(STREAMED, content=data, headers=headers)
    assert [(each.path, each.body) for each in stand_ins["main"].visits] == [(STREAMED, data)] * 3
    assert stand_ins["spare"].visits == []
    assert [outcomes(each) for each in recordings(tmp_path)] == [[("completed", 3)]]
