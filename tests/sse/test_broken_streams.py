"""Streams that end early, stall, fail or restart."""

import pytest

from reknit.core.interface.commands import Close
from sse.kit import ANSWER, CUT, chunk, classes, error, events, every_dialect, once, raw, types
from support import play

OPENINGS = {"chat": b'"role"', "responses": b"event: response.created", "messages": b"event: message_start"}
OPENINGS["gemini"] = b'"Hello, "'  # it has none, so its first event stands for one
SUCCESS = {"chat": b"[DONE]", "responses": b"response.completed", "messages": b"message_stop", "gemini": b"STOP"}
PAGE = "<!DOCTYPE html><html><body>Origin is unreachable</body></html>"
UNSEEN_FAULTS = {
    "no events": (["eof"], "eof"),
    "only an opening": (["opening", "eof"], "eof"),
    "reset before headers": (["reset"], "connection"),
    "reset after the opening": (["opening", "reset"], "connection"),
    "no headers": (["silence"], "connection"),
    "silence": (["opening", "silence"], "stall"),
    "only pings": (["opening", "pings"], "stall"),
    "half an event": (["opening", {"raw": 'data: {"cho'}, "eof"], "eof"),
    "an event that is not JSON": (["opening", {"raw": "data: {oops\n\n"}], "malformed"),
    "done with no finish": (["opening", {"raw": "data: [DONE]\n\n"}], "eof"),
    "overloaded in the stream": (["opening", error(type="overloaded_error")], "server_error"),
    "throttled in the stream": (["opening", error(code="rate_limit_exceeded")], "rate_limit"),
    "a plain-text error event": (["opening", {"raw": "event: error\ndata: it broke\n\n"}], "server_error"),
    "status 500": ([error(500)], "server_error"),
    "status 529": ([error(529, type="overloaded_error")], "server_error"),
    "status 408": ([error(408)], "server_error"),
    "status 429": ([error(429, message="slow down")], "rate_limit"),
    "an edge page": ([error(523, body=PAGE)], "server_error"),
    "an edge page with status 200": ([error(200, body=PAGE)], "malformed"),
    "an error body with status 200": ([error(200, type="api_error")], "server_error"),
    "an empty answer": (["finish"], "empty"),
    "a cut call": (["cut_call", "eof"], "eof"),
    "a whole call with no ending": (["call", "reset"], "connection"),
    "a call with broken arguments": ([{"call": {"arguments": '{"a": "b'}}, "finish"], "broken_call"),
}


@every_dialect
@pytest.mark.parametrize("fault", UNSEEN_FAULTS)
def test_a_fault_before_output_is_retried_without_the_host_knowing(dialect, fault):
    script, fault_class = UNSEEN_FAULTS[fault]
    if (dialect, fault) == ("gemini", "a plain-text error event"):
        pytest.skip("its events have no names")
    played = play(script, ANSWER, dialect=dialect)
    (seen,) = played.responses
    assert (seen.status, seen.text, seen.succeeded, seen.calls) == (200, "Hello, world.", True, {})
    assert seen.raw.count(OPENINGS[dialect]) == 1
    assert (classes(played), played.turn.attempts, played.turn.status) == ([fault_class], 2, "completed")


@every_dialect
@pytest.mark.parametrize("ending", ["eof", "reset", "silence", "pings", error(type="overloaded_error")], ids=str)
def test_a_fault_after_text_is_a_visible_error_and_no_fresh_answer_is_appended(dialect, ending):
    played = play([{"text": "Hello, "}, ending], ANSWER, dialect=dialect)
    first, second = played.responses
    assert (first.text, first.finish) == ("Hello, ", None)
    is_the_upstreams_own = isinstance(ending, dict)
    assert (first.aborted, first.error is not None) == (not is_the_upstreams_own, is_the_upstreams_own)
    assert SUCCESS[dialect] not in first.raw
    assert (second.text, len(played.turns), played.turn.status) == ("Hello, world.", 1, "completed")


@every_dialect
def test_delivered_reasoning_also_bars_a_resend(dialect):
    played = play([{"reasoning": "Let me see"}, "reset"], ANSWER, dialect=dialect, turns=once())
    assert (played.turn.attempts, played.turn.status) == (1, "interrupted")


@every_dialect
def test_an_error_after_text_keeps_its_type_and_message(dialect):
    failing = [{"text": "Hi"}, error(type="overloaded_error", message="Too busy")]
    (seen,) = play(failing, dialect=dialect, turns=once()).responses
    assert seen.error.type == "overloaded_error"
    assert "Too busy" in seen.error.message


def test_a_chat_finish_reason_without_done_is_complete():
    played = play([raw(chunk({"content": "Hi"}), chunk({}, "stop")), "eof"])
    assert (played.turn.status, played.turn.attempts) == ("completed", 1)
    assert played.responses[0].raw.endswith(b"data: [DONE]\n\n")


def test_a_stop_reason_without_message_stop_is_complete():
    stop = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}
    played = play([{"text": "Hi"}, raw(stop), "reset"], dialect="messages")
    assert types(played.responses[0])[-3:] == ["content_block_stop", "message_delta", "message_stop"]


def test_an_error_after_the_chat_finish_reason_is_still_a_failure():
    script = [raw(chunk({"content": "Hi"}), chunk({}, "stop"), {"error": {"code": 502, "message": "lost"}})]
    (seen,) = play(script, turns=once()).responses
    assert seen.finish is None
    assert "lost" in seen.error.message


@every_dialect
def test_pings_renew_the_idle_deadline_but_not_the_progress_deadline(dialect):
    settings = ("timeouts.read_idle=20s", "timeouts.progress=2m")
    played = play(["opening", "pings"], ["opening", "silence"], ANSWER, dialect=dialect, settings=settings)
    assert [(fault.end, fault.silence) for _, fault in played.turn.faults] == [
        ("progress_timeout", 120_000),
        ("idle_timeout", 20_000),
    ]


def test_empty_and_role_only_deltas_are_not_progress():
    filler = [raw(chunk({"role": "assistant"}), chunk({"content": ""})), {"wait": "10s"}] * 10
    played = play([*filler, *ANSWER], ANSWER, settings=("timeouts.progress=35s",))
    assert [fault.end for _, fault in played.turn.faults] == ["progress_timeout"]


@every_dialect
@pytest.mark.parametrize("before", [[], ["opening"], [{"reasoning": "Hm"}]], ids=["headers", "output", "text"])
def test_nine_silent_minutes_of_reasoning_are_waited_for(dialect, before):
    played = play([*before, {"wait": "9m"}, *ANSWER], dialect=dialect)
    assert (played.turn.attempts, played.turn.text) == (1, "Hello, world.")
    assert played.responses[0].raw.count(b'{"text":""}' if dialect == "gemini" else b": keep-alive") >= 48


@pytest.mark.parametrize(
    ("dialect", "restart"),
    [
        ("chat", chunk({"role": "assistant", "content": "Again"}, id="another")),
        ("responses", {"type": "response.created", "response": {"id": "another"}}),
        ("messages", {"type": "message_start", "message": {"id": "another"}}),
    ],
)
@pytest.mark.parametrize("profile", ["default", "seamless"])
def test_a_second_generation_in_one_body_is_never_merged(dialect, restart, profile):
    played = play([{"text": "One"}, raw(restart), *ANSWER], dialect=dialect, profile=profile, turns=once())
    (seen,) = played.responses
    assert (seen.text, seen.succeeded, classes(played)) == ("One", False, ["malformed"])


@pytest.mark.parametrize(
    ("dialect", "repeat"),
    [
        ("responses", {"type": "response.created", "response": {"id": "resp_standin1"}}),
        ("messages", {"type": "message_start", "message": {"id": "msg_standin1"}}),
    ],
)
def test_a_repeated_opening_with_the_same_id_is_dropped(dialect, repeat):
    played = play(["opening", raw(repeat), *ANSWER], dialect=dialect)
    assert (played.turn.attempts, types(played.responses[0]).count(repeat["type"])) == (1, 1)


def test_a_chat_backend_that_changes_id_with_every_chunk_is_not_restarting():
    chunks = [chunk({"role": "assistant", "content": word}, id=word) for word in "abc"]
    assert play([raw(*chunks, chunk({}, "stop", id="d"))]).turn.text == "abc"


@every_dialect
@pytest.mark.parametrize("finish", ["limit", "filter"])
@pytest.mark.parametrize("text", [[], [{"text": "Hello"}]], ids=["empty", "with text"])
def test_a_limit_or_filter_is_a_proper_ending(dialect, finish, text):
    played = play([*text, {"finish": finish}], dialect=dialect)
    is_refusal = (dialect, finish) == ("messages", "filter")  # Messages has no other word for a filter
    assert (played.responses[0].finish, played.turn.attempts) == ("refusal" if is_refusal else finish, 1)
    assert is_refusal or played.turn.status == "incomplete"


def test_an_incomplete_response_keeps_its_reason_and_usage():
    last = events(play([{"text": "Hi"}, {"finish": "limit"}], dialect="responses").responses[0])[-1]
    assert last["type"] == "response.incomplete"
    assert last["response"]["incomplete_details"] == {"reason": "max_output_tokens"}
    assert last["response"]["usage"]["output_tokens"] == 7


@every_dialect
@pytest.mark.parametrize("status", [200, 403, 522])
def test_an_edge_page_that_never_clears_becomes_a_short_error_in_the_dialect(dialect, status):
    settings = ("budgets.server=1", "budgets.transport=1")
    (seen,) = play([error(status, body=PAGE)], dialect=dialect, settings=settings).responses
    assert seen.status >= 400
    assert "HTML page" in seen.error.message
    assert b"<" not in seen.raw


@every_dialect
@pytest.mark.parametrize("script", [["silence"], [error(503)], [CUT[0], "silence"]], ids=str)
def test_nothing_new_starts_once_the_host_has_left(dialect, script):
    played = play(script, dialect=dialect, turns=once(leave_after="500ms"))
    assert (played.turn.status, played.turn.attempts, len(played.effects(Close))) == ("cancelled", 1, 1)
    assert played.simulation.engine.machine.wake_at is None


@every_dialect
def test_held_output_has_a_size_limit(dialect):
    large = {"call": {"arguments": {"text": "x" * 5000}}}
    played = play([large, "finish"], dialect=dialect, settings=("hold.max_size=2KB",))
    assert (classes(played), played.turn.status, played.responses[0].calls) == (["oversize"], "failed", {})
