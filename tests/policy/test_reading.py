"""How providers spell things, and what the model reads, is in YAML; and rules can see the raw words."""

import json

import pytest

from reknit import PolicyError, load_policy
from reknit.lab.incident import scenario_from
from reknit.transcript.opening import open_recording
from reknit.transcript.scrub import scrub
from reknit.wire.effects import OpenUpstream, SaveBlobs
from sse.kit import ANSWER, chunk, classes, error, once, raw, sent, waits
from support import play

BODY = {"error": {"param": "top_k", "Limit": {"left": 2.5, "hard": True}, "details": [{"a": 1}, {"why": "odd"}]}}
ODD = error(403, headers={"X-Maintenance": "1"}, body=json.dumps(BODY))


def classifying(write, when):
    return load_policy(write(f"classify: [{{id: mine, when: {when}, class: server_error}}]"))


@pytest.mark.parametrize(
    ("when", "matches"),
    [
        ("{response.header.X-Maintenance: '1'}", True),
        ("{response.header.x-maintenance: {at_least: 1}}", True),
        ("{response.header.x-other: {exists: true}}", False),
        ("{error.body.error.param: top_k}", True),
        ("{error.body.error.param: {above: 0}}", False),
        ("{error.body.error.Limit.left: {below: 2.6}, error.body.error.Limit.hard: true}", True),
        ("{error.body.error.limit: {exists: true}}", False),
        ("{error.body.error.details.why: odd, error.body.error.details.0.a: 1}", True),
        ("{error.body.error.details.7.a: {exists: true}}", False),
        ("{error.body.error.Limit: {pattern: hard}}", True),
        ("{http.status: 403, request.field.reasoning.effort: high}", True),
    ],
)
def test_a_rule_sees_headers_and_fields(write, when, matches):
    played = play([ODD], ANSWER, profile=classifying(write, when), turns=once(fields={"reasoning": {"effort": "high"}}))
    assert played.turn.status == ("completed" if matches else "failed")


def test_what_such_a_rule_read_survives_scrubbing_and_becomes_a_scenario(write, tmp_path):
    policy = classifying(write, "{response.header.x-maintenance: 1, error.body.error.param: top_k}")
    (path := tmp_path / "a.jsonl").write_bytes(play([ODD], ANSWER, profile=policy).simulation.transcript())
    assert b"x-maintenance" in scrub(open_recording(path)).data.partition(b"\n")[2]
    assert scenario_from(open_recording(path))[1] == []


@pytest.mark.parametrize(
    "policy",
    [
        "classify: [{id: mine, when: {finish.raw: gpu_lost}, class: server_error}]",
        "reading: {finish_reasons: {chat: {gpu_lost: error}}}",
    ],
)
def test_one_servers_finish_reason_can_be_made_a_fault(write, policy):
    script = [raw(chunk({"content": "Hi"}), chunk({}, "gpu_lost"))]
    assert classes(play(script, ANSWER)) == []
    assert classes(play(script, ANSWER, profile=load_policy(write(policy)))) == ["server_error"]


def test_an_errors_parts_and_its_wait_can_be_sought_elsewhere(write):
    tables = """
    reading:
      errors: {object: [body.fault], message: [body.error.text], code: [header.x-code]}
      waits: {mine: {at: message, pattern: 'back in (\\d+)', unit: ms}}
    """
    fault = error(500, headers={"x-code": "slow_down"}, body='{"fault": {"text": "back in 7000"}}')
    played = play([fault], ANSWER, profile=load_policy(write(tables)))
    assert (played.turn.faults[0][1].cause, classes(played), waits(played)) == (
        "slow_down: back in 7000",
        ["rate_limit"],
        [7000],
    )


def test_the_words_that_the_model_reads_can_be_changed(write):
    policy = load_policy(write("wording: {stray_result: 'Earlier: {text}', result: '{id} gave {text}'}"))
    turns = [{"history": [{"role": "tool", "tool_call_id": "a", "content": "{id}"}]}]
    assert sent(play(ANSWER, profile=policy, turns=turns))[0]["messages"][0]["content"] == "Earlier: {id}"
    on_cursor = play([{"checkpoint": "one"}, *ANSWER], profile=policy, turns=turns, upstream="cursor")
    on_cursor.effects(OpenUpstream)[0].body()
    assert any(b"a gave {id}" in blob for blob in on_cursor.effects(SaveBlobs)[0].blobs.values())


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("reading: {finish_reasons: {caht: {eos: stop}}}", "did you mean `chat`"),
        ("reading: {finish_reasons: {chat: {eos: stopp}}}", "did you mean `stop`"),
        ("reading: {errors: {code: [error.code]}}", "expected `header.NAME`, `body.PATH`"),
        ("reading: {waits: {mine: {at: message, pattern: '('}}}", "does not compile"),
        ("wording: {result: '{txt}'}", "there is no field {txt}"),
        ("classify: [{id: a, when: {error.body.a: {above: x}}, class: eof}]", "`above` takes a number"),
        ("overrides: [{id: a, when: {error.body.a: 1}, set: {}}]", "is not known when `overrides` rules run"),
    ],
)
def test_a_mistake_is_reported(write, body, complaint):
    with pytest.raises(PolicyError, match=complaint):
        load_policy(write(body))
