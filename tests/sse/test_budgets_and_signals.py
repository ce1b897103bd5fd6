"""How long recovery goes on, and how each host is told to retry or to stop."""

import json
import re

import pytest

from sse.kit import ANSWER, CUT, classes, error, events, every_dialect, once, raw, types, waits
from support import NO_WAITING, play

every_host = pytest.mark.parametrize("host", ["sdk", "codex", "opencode", "claude-code"])
NOTICE = "The previous response was interrupted. Continue from where you left off without repeating completed content."
NO_RETRIES = ("budgets.transport=0", "budgets.server=0")


@every_host
@pytest.mark.parametrize(
    "attempts", [[["reset"]], [CUT], [["reset"], CUT, ["reset"], CUT]], ids=["ours", "the host's", "both"]
)
def test_one_budget_covers_our_retries_and_the_hosts(host, attempts):
    played = play(*attempts, host=host, settings=("budgets.transport=4",))
    assert (len(played.turns), played.turn.attempts, played.turn.status) == (1, 5, "failed")
    assert not played.simulation.agent.host.retries(played.responses[-1])


def test_a_retry_that_adds_partial_text_and_a_notice_spends_the_same_budget():
    played = play(CUT, host="opencode", settings=("budgets.transport=2",), turns=[{"notice": [NOTICE]}])
    assert (len(played.turns), played.turn.attempts, played.turn.status) == (1, 3, "failed")


@pytest.mark.parametrize(("scope", "status"), [("step", "completed"), ("turn", "failed")])
def test_a_budget_refills_with_each_step_unless_it_covers_the_turn(scope, status):
    settings = ("budgets.transport=1", f"budgets.scope={scope}")
    assert play(["reset"], ["call", "finish"], ["reset"], ANSWER, settings=settings).turn.status == status


@every_host
@pytest.mark.parametrize("fault", [["reset"], [error(503)], [error(429)]], ids=str)
def test_a_three_minute_outage_is_ridden_out(host, fault):
    played = play(*[fault] * 11, ANSWER, host=host)
    assert sum(waits(played)) > 180_000
    assert [(seen.succeeded, seen.text) for seen in played.responses] == [(True, "Hello, world.")]


@every_dialect
@pytest.mark.parametrize(
    "refusal",
    [
        error(429, code="insufficient_quota"),
        error(429, code="organization_spend_limit_exceeded"),
        error(402, type="billing_error"),
        error(429, body='{"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}'),
    ],
    ids=["quota", "spend limit", "billing", "spend cap"],
)
def test_a_spent_quota_gets_one_attempt_and_is_final(dialect, refusal):
    played = play([refusal], dialect=dialect)
    (seen,) = played.responses
    assert (classes(played), played.turn.status, seen.headers["x-should-retry"]) == (["quota"], "failed", "false")


@every_dialect
@pytest.mark.parametrize("status", [400, 401, 403, 404, 413, 422])
def test_an_upstreams_own_refusal_passes_through_unchanged(dialect, status):
    body = '{ "error": {"message": "no", "novel": 1} }'
    played = play([error(status, body=body, headers={"x-request-id": "r1"})], dialect=dialect, turns=once())
    (seen,) = played.responses
    assert (seen.status, seen.raw.decode(), seen.headers["x-request-id"]) == (status, body, "r1")
    assert played.turn.attempts == 1


@every_dialect
@pytest.mark.parametrize(
    "overflow",
    [
        error(code="context_length_exceeded", message="prompt is too long"),
        {"raw": "event: error\ndata: prompt is too long\n\n"},
    ],
    ids=["JSON", "plain text"],
)
def test_a_context_overflow_inside_the_stream_reaches_the_host_as_an_error(dialect, overflow):
    if dialect == "gemini" and "raw" in overflow:
        pytest.skip("its events have no names")
    (seen,) = play([overflow], dialect=dialect, turns=once()).responses
    assert seen.error.message == "prompt is too long"


@pytest.mark.parametrize(
    ("fields", "wait"),
    [
        ({"headers": {"retry-after": "7"}}, 7000),
        ({"headers": {"retry-after": "2.5"}}, 2500),
        ({"headers": {"retry-after-ms": "1500", "retry-after": "9"}}, 1500),
        (
            {"headers": {"retry-after": "Fri, 25 Dec 2026 07:00:20 GMT", "date": "Fri, 25 Dec 2026 07:00:00 GMT"}},
            20_000,
        ),
        ({"headers": {"retry-after": "Fri, 25 Dec 2026 06:00:00 GMT", "date": "Fri, 25 Dec 2026 07:00:00 GMT"}}, 1000),
        ({"headers": {"retry-after": "-5"}}, 1000),
        ({"headers": {"retry-after": "soon"}}, 1000),
        ({"message": "Please try again in 3.2s."}, 3200),
        ({"body": '[{"error": {"code": 429, "details": [{"retryDelay": "12s"}]}}]'}, 12_000),
    ],
    ids=str,
)
def test_a_stated_delay_is_obeyed_and_an_unreadable_one_falls_back_to_back_off(fields, wait):
    assert waits(play([error(429, **fields)], ANSWER, settings=("backoff.jitter=0",))) == [wait]


@every_host
def test_a_long_retry_after_is_left_to_the_host(host):
    (seen,) = play([error(429, retry_after="5m")], host=host, turns=once()).responses
    assert (seen.status, seen.headers["retry-after"]) == (429, "300")


def test_an_upstream_that_forbids_a_retry_is_obeyed():
    played = play([error(500, retryable=False)], ANSWER)
    assert (played.turn.attempts, played.turn.status) == (1, "failed")


@pytest.mark.parametrize(("host", "status"), [("sdk", 503), ("codex", 400), ("opencode", 400), ("claude-code", 502)])
def test_final_before_headers_is_the_status_that_the_host_does_not_retry(host, status):
    (seen,) = play([error(503, message="overloaded")], host=host, settings=NO_RETRIES).responses
    assert (seen.status, seen.headers["x-should-retry"]) == (status, "false")


@every_host
def test_retry_before_headers_is_a_503(host):
    first, second = play([error(503, retry_after="90s")], ANSWER, host=host).responses
    assert (first.status, first.headers["retry-after"], second.succeeded) == (503, "90", True)


@pytest.mark.parametrize(("settings", "code"), [((), "server_error"), (NO_RETRIES, "invalid_prompt")])
def test_codex_is_told_by_the_code_of_a_failed_response(settings, code):
    nested, failed = events(play(CUT, host="codex", settings=settings, turns=once()).responses[0])[-2:]
    assert (nested["type"], nested["error"]["code"]) == ("error", code)
    assert (failed["type"], failed["response"]["error"]["code"]) == ("response.failed", code)


@pytest.mark.parametrize(("settings", "kind"), [((), "server_error"), (NO_RETRIES, "invalid_request_error")])
def test_opencode_is_told_by_the_type_of_an_error_chunk(settings, kind):
    assert events(play(CUT, host="opencode", settings=settings, turns=once()).responses[0])[-1]["error"]["type"] == kind


@every_dialect
@pytest.mark.parametrize("deltas", [0, 1, 497])
def test_a_final_error_for_opencode_holds_nothing_that_it_would_retry_on(dialect, deltas):
    script = [*[{"text": "x"}] * deltas, error(code="req_a5031f", message="upstream 503, overloaded")]
    (seen,) = play(script, host="opencode", dialect=dialect, settings=NO_RETRIES).responses
    told = [each for each in events(seen) if "error" in each or each.get("type") == "response.failed"]
    assert not re.search("429|50[0234]|524|overloaded", json.dumps(told or json.loads(seen.raw.splitlines()[-1])))


def test_claude_code_is_asked_to_retry_by_a_cut_connection():
    (seen,) = play(CUT, host="claude-code", turns=once()).responses
    assert (seen.aborted, seen.error) == (True, None)


@pytest.mark.parametrize(
    "script", [CUT, [{"reasoning": "Hm"}, "eof"], [{"wait": "2m"}, "eof"]], ids=["text", "thinking", "keep-alives"]
)
def test_claude_code_gets_a_closed_text_block_before_a_final_error(script):
    (seen,) = play(script, host="claude-code", settings=NO_RETRIES).responses
    *earlier, stop, failure = events(seen)
    blocks = {each["index"]: each["content_block"]["type"] for each in earlier if "content_block" in each}
    assert (stop["type"], blocks[stop["index"]]) == ("content_block_stop", "text")
    assert (types(seen).count("content_block_stop"), failure["error"]["type"]) == (1, "invalid_request_error")


@pytest.mark.parametrize(
    ("dialect", "field", "name"),
    [
        ("chat", "type", "invalid_request_error"),
        ("responses", "code", "invalid_prompt"),
        ("messages", "type", "invalid_request_error"),
    ],
)
def test_an_unknown_host_gets_a_final_error_in_the_stream(dialect, field, name):
    (seen,) = play(CUT, dialect=dialect, settings=NO_RETRIES).responses
    assert getattr(seen.error, field) == name


def test_codex_is_kept_alive_by_real_events_numbered_in_order():
    (seen,) = play([{"wait": "2m"}, *ANSWER], host="codex").responses
    assert types(seen)[:3] == ["response.created", "response.in_progress", "response.in_progress"]
    assert [event["sequence_number"] for event in events(seen)] == list(range(len(events(seen))))
    assert (types(seen).count("response.created"), seen.text) == (1, "Hello, world.")
    assert len({event["response"]["id"] for event in events(seen) if "response" in event}) == 1


def test_the_upstreams_comments_do_not_stand_in_for_codexs_keep_alives():
    pinging = [{"wait": "5s"}, "ping"] * 12
    (seen,) = play([{"text": "Hi"}, *pinging, "finish"], host="codex").responses
    assert types(seen).count("response.in_progress") >= 5


@pytest.mark.parametrize("host", ["sdk", "opencode", "claude-code"])
def test_other_hosts_are_kept_alive_by_comments(host):
    (seen,) = play([{"wait": "85s"}, *ANSWER], host=host).responses
    assert seen.raw.startswith(b": keep-alive\n\n" * 3)


@pytest.mark.parametrize(("after", "attempts", "succeeded"), [("1s", 1, False), ("30s", 2, True)])
def test_a_final_verdict_is_repeated_at_once_but_a_later_request_is_a_new_try(after, attempts, succeeded):
    # A reminder is all that differs, so the request counts as the same one.
    played = play_twice(after)
    assert sum(turn.attempts for turn in played.turns) == attempts
    assert played.responses[-1].succeeded is succeeded


def play_twice(after):
    again = {"say": "<system-reminder>noon</system-reminder>", "after": after}
    return play([error(500)], ANSWER, settings=NO_RETRIES, turns=[{}, again])


@pytest.mark.parametrize(
    "failure",
    [
        [{"type": "error", "code": "server_error", "message": "boom"}],
        [{"type": "response.error", "error": {"code": "server_error", "message": "boom"}}],
        [{"type": "response.failed", "response": {"error": {"code": "server_error", "message": "boom"}}}],
        [{"type": "error", "error": {"code": "server_error", "message": "boom"}}, {"type": "response.failed"}],
    ],
    ids=["flat", "response.error", "failed", "both"],
)
def test_every_form_of_a_responses_error_counts_as_one_failure(failure):
    played = play(["opening", raw(*failure)], ANSWER, dialect="responses")
    assert [fault.cause for _, fault in played.turn.faults] == ["server_error: boom"]


def test_codex_has_five_true_refusals_to_act_on_whatever_came_before():
    attempts = *[[error(503)]] * 6, [error(401, message="The key is wrong")]
    played = play(*attempts, settings=NO_WAITING, host="codex", turns=[{"retries": 100}])
    assert ([seen.status for seen in played.responses], len(played.turns)) == ([401] * 5 + [400], 1)
    assert all("The key is wrong" in seen.error.message for seen in played.responses)


@pytest.mark.parametrize(("settings", "turns"), [((), 1), (("identity.refusal_window=0s",), 3)])
def test_an_agents_repeats_of_a_refusal_are_one_turn(settings, turns):
    assert len(play([error(404)], settings=settings, host="codex", turns=[{"retries": 2}]).turns) == turns
