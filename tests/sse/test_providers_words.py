"""What the provider said reaches the host."""

import json

import pytest

from reknit import load_policy
from reknit.policy.load import policy_from_text
from sse.kit import ANSWER, CUT, chunk, classes, error, events, every_dialect, once, raw, types
from support import play

HEADERS = {"x-request-id": "req_77", "x-ratelimit-remaining-requests": "0"}
BODY = {"error": {"type": "busy", "message": "No backend", "region": "west"}, "request_id": "req_77"}
BUSY = error(503, headers=HEADERS, body=json.dumps(BODY))
PASS_ALL = policy_from_text("{schema: reknit/v1, extends: default, recover: [{id: hands-off, do: pass}]}", "pass")
IN_STREAM = {
    "chat": [{"error": {"code": "content_policy_violation", "message": "No", "novel": 1}}],
    "responses": [
        {"type": "error", "code": "invalid_image", "message": "No", "sequence_number": 1},
        {"type": "response.failed", "response": {"id": "r", "output": [], "error": {"code": "invalid_image"}}},
    ],
    "messages": [{"type": "error", "error": {"type": "invalid_request_error", "message": "No"}, "request_id": "r"}],
    "gemini": [{"error": {"code": 400, "message": "No", "status": "INVALID_ARGUMENT", "novel": 1}}],
}


@pytest.mark.parametrize(
    ("host", "headers", "body"),
    [
        (
            "claude-code",
            {"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": "1900000000"},
            {"type": "error", "error": {"type": "rate_limit_error", "message": "Limit"}},
        ),
        (
            "codex",
            {"x-codex-primary-used-percent": "100"},
            {"error": {"type": "usage_limit_reached", "plan_type": "pro", "resets_at": 1900000000}},
        ),
    ],
)
def test_a_subscription_limit_reaches_its_agent_at_once_and_as_it_came(host, headers, body):
    played = play([error(429, headers=headers, body=json.dumps(body))], host=host)
    (seen,) = played.responses
    assert (played.turn.attempts, seen.status, json.loads(seen.raw)) == (1, 429, body)
    assert headers.items() <= seen.headers.items()


@pytest.mark.parametrize("host", ["codex", "opencode", "claude-code"])
def test_an_error_that_reknit_words_keeps_the_providers_headers_and_fields(host):
    (seen,) = play([BUSY], host=host, settings=("budgets.server=1",)).responses
    body = json.loads(seen.raw)
    assert body["error"]["message"] == "Reknit gave up after 2 attempts: busy: No backend"
    assert (body["error"]["region"], body["request_id"]) == ("west", "req_77")
    assert HEADERS.items() <= seen.headers.items()


def test_opencode_gets_no_field_that_it_would_retry_on():
    body = json.dumps({"error": {"message": "No", "region": "west", "upstream": {"status": 503}}})
    (seen,) = play([error(500, body=body)], host="opencode", settings=("budgets.server=0",)).responses
    assert (b"west" in seen.raw, b"503" in seen.raw) == (True, False)


@every_dialect
def test_a_host_that_we_do_not_know_gets_the_last_error_as_it_came_and_marked_final(dialect):
    (seen,) = play([BUSY], dialect=dialect, settings=("budgets.server=1",)).responses
    assert (seen.status, json.loads(seen.raw), seen.headers["x-should-retry"]) == (503, BODY, "false")


@every_dialect
@pytest.mark.parametrize("before", ["opening", {"text": "Hi"}], ids=str)
def test_a_block_inside_the_stream_is_not_retried_and_arrives_as_it_came(dialect, before):
    played = play([before, raw(*IN_STREAM[dialect])], ANSWER, dialect=dialect, turns=once())
    (seen,) = played.responses
    assert (played.turn.attempts, classes(played), seen.status) == (1, ["refused"], 200)
    (first, *rest), (got, *got_rest) = IN_STREAM[dialect], events(seen)[-len(IN_STREAM[dialect]) :]
    assert (got, got_rest) == ({"error": got["error"]} | first, rest)  # a flat error gains a nested one
    assert b"standin1" in seen.raw  # the upstream's own opening


@pytest.mark.parametrize(
    "code",
    ["image_content_policy_violation", "bio_policy", "invalid_base64_image", "image_too_large", "empty_image_file"],
)
@pytest.mark.parametrize("host", ["sdk", "codex"])
def test_a_safety_block_or_a_bad_image_gets_one_attempt(code, host):
    played = play(["opening", error(code=code)], ANSWER, dialect="responses", host=host, turns=once())
    assert (played.turn.attempts, played.turn.status, code.encode() in played.responses[0].raw) == (1, "failed", True)


def test_an_error_event_that_nothing_follows_is_judged_when_the_linger_ends():
    failing = raw({"type": "error", "code": "server_error", "message": "boom"})
    played = play(["opening", failing, "silence"], ANSWER, dialect="responses")
    assert [(fault.cause, fault.silence) for _, fault in played.turn.faults] == [("server_error: boom", 0)]
    assert played.simulation.engine.now < 10_000


def test_a_relayed_error_carries_no_part_of_a_call():
    fragment = {"tool_calls": [{"index": 0, "function": {"arguments": "rm -"}}]}
    failing = raw(chunk(fragment, "error", error={"message": "lost"}))
    (seen,) = play([{"text": "Hi"}, "cut_call", failing], turns=once()).responses
    assert (seen.error.message, b"rm -" in seen.raw) == ("lost", False)


class TestPass:
    @every_dialect
    @pytest.mark.parametrize("body", [json.dumps(BODY), "<html>Closed</html>"])
    def test_gives_the_status_the_headers_and_the_body(self, dialect, body):
        played = play([error(503, headers=HEADERS, body=body)], dialect=dialect, profile=PASS_ALL, turns=once())
        (seen,) = played.responses
        assert (seen.status, seen.raw.decode(), played.turn.attempts) == (503, body, 1)
        assert (HEADERS.items() <= seen.headers.items(), "x-should-retry" in seen.headers) == (True, False)

    @every_dialect
    def test_gives_an_error_event_without_the_calls_before_it(self, dialect):
        script = [{"text": "Hi"}, "call", error(type="overloaded_error", message="Busy")]
        (seen,) = play(script, dialect=dialect, profile=PASS_ALL, turns=once()).responses
        assert (seen.text, seen.calls, seen.error.message, seen.finish) == ("Hi", {}, "Busy", None)

    def test_puts_a_late_http_error_in_the_stream_with_its_fields(self):
        (seen,) = play([{"wait": "2m"}, BUSY], host="codex", profile=PASS_ALL, turns=once()).responses
        assert types(seen)[-2:] == ["error", "response.failed"]
        assert BODY["error"].items() <= events(seen)[-2]["error"].items()

    @every_dialect
    @pytest.mark.parametrize(
        "script",
        [CUT, [CUT[0], "reset"], [CUT[0], "silence"], ["cut_call", "finish"], ["cut_call", error(type="api_error")]],
        ids=str,
    )
    def test_is_vetoed_for_a_cut_answer_or_call(self, dialect, script):
        played = play(script, ANSWER, dialect=dialect, profile=PASS_ALL)
        assert [each.rule for each in played.decided("recover")[0].skipped if each.vetoed][:1] == ["hands-off"]
        assert (played.turn.text, played.turn.attempts) == ("Hello, world.", 2)

    def test_is_vetoed_for_a_finish_reason_that_clients_would_take_for_a_success(self):
        (seen,) = play([CUT[0], raw(chunk({}, "abort"))], profile=PASS_ALL, turns=once()).responses
        assert "error" in events(seen)[-1]

    def test_is_vetoed_for_cursors_errors(self):
        played = play([error(code="unavailable")], ANSWER, upstream="cursor", profile=PASS_ALL)
        assert played.turn.status == "completed"

    def test_can_be_forbidden(self, tmp_path):
        (path := tmp_path / "p.yaml").write_text(
            "{schema: reknit/v1, extends: default, guards: [{id: g, forbids: pass}]}"
        )
        assert play(["finish"], profile=load_policy(path)).turn.status == "failed"
