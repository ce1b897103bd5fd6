"""Continuing a cut answer, and holding an answer until it is whole."""

import pytest

from sse.kit import ANSWER, CUT, HISTORY, error, events, every_dialect, once, sent, spoken
from support import play

START = {"text": "The quick brown fox jumps "}
WHOLE = "The quick brown fox jumps over the dog."
REST = [{"text": "over the dog."}, "finish"]


@every_dialect
@pytest.mark.parametrize("fault", ["eof", "reset", "silence", error(type="overloaded_error")], ids=str)
@pytest.mark.parametrize(
    "rest", [["over the dog."], ["fox ju", "mps over the dog."], [" over the dog."], [WHOLE]], ids="|".join
)
def test_a_continuation_is_spliced_in_without_its_overlap(dialect, fault, rest):
    played = play([START, fault], [*({"text": each} for each in rest), "finish"], dialect=dialect, profile="seamless")
    (seen,) = played.responses
    assert (seen.text, seen.succeeded, played.turn.text) == (WHOLE, True, WHOLE)


@every_dialect
def test_a_second_cut_is_continued_from_all_the_delivered_text(dialect):
    attempts = [START, "eof"], [{"text": "over the "}, "eof"], [{"text": "dog."}, "finish"]
    played = play(*attempts, dialect=dialect, profile="seamless")
    _, said, asked = sent(played)[2][HISTORY[dialect]]
    delivered = {"role": "assistant", "content": "The quick brown fox jumps over the "}
    delivered |= {"type": "message"} if dialect == "responses" else {}
    assert ([said], asked["role"]) == (spoken(dialect, [delivered]), "user")
    assert played.responses[0].text == WHOLE


@pytest.mark.parametrize(
    ("dialect", "model", "marker"),
    [("messages", "claude-3-5-haiku", {}), ("chat", "mistral-large-latest", {"prefix": True})],
)
def test_a_model_that_takes_prefill_gets_it_without_trailing_space(dialect, model, marker):
    rest = [{"text": " over the dog."}, "finish"]
    played = play([START, "eof"], rest, dialect=dialect, model=model, profile="seamless", turns=once(tools=[]))
    assert sent(played)[1]["messages"][-1] == {"role": "assistant", "content": "The quick brown fox jumps", **marker}
    assert played.turn.text == WHOLE


def test_prefill_is_not_used_while_tools_are_on_offer():
    played = play([START, "eof"], REST, dialect="messages", model="claude-3-5-haiku", profile="seamless")
    assert sent(played)[1]["messages"][-1]["role"] == "user"


@every_dialect
def test_a_refused_continuation_reports_the_first_fault(dialect):
    cut, refused = [START, error(type="overloaded_error", message="Busy")], [error(400, message="no prefill")]
    (seen,) = play(cut, refused, dialect=dialect, profile="seamless", turns=once()).responses
    assert "Busy" in seen.error.message
    assert b"prefill" not in seen.raw


@every_dialect
def test_a_continuation_that_starts_over_differently_is_not_appended(dialect):
    again = [{"text": "The quick brown fox jumped, and then it slept."}, "finish"]
    longer = [{"text": "The quick brown fox jumped over the"}, "eof"]
    (seen,) = play(longer, again, dialect=dialect, profile="seamless", turns=once()).responses
    assert (seen.text, seen.succeeded) == (longer[0]["text"], False)


@every_dialect
def test_only_the_continuations_calls_are_delivered(dialect):
    played = play(
        [START, "cut_call", "eof"], [REST[0], "call", "call", "finish"], ANSWER, dialect=dialect, profile="seamless"
    )
    seen = played.responses[0]
    assert (seen.text, seen.finish) == (WHOLE, "tool_calls")
    assert [(call.id, call.arguments) for call in seen.calls.values()] == [
        (f"call_2_{n}", '{"command":"ls"}') for n in (1, 2)
    ]


def test_a_continuations_call_does_not_point_at_reasoning_that_the_host_never_got():
    played = play(
        [START, "eof"], [{"reasoning": "Hm"}, "call", "finish"], ANSWER, dialect="responses", profile="seamless"
    )
    message, call = events(played.responses[0])[-1]["response"]["output"]
    assert (message["type"], call["call_id"]) == ("message", "call_2_1")
    assert call["id"].startswith("fc_")
    assert "standin" not in call["id"]


@every_dialect
def test_cut_reasoning_is_not_continued(dialect):
    played = play([{"reasoning": "Hm"}, "eof"], REST, dialect=dialect, profile="seamless", turns=once())
    assert (played.turn.attempts, played.turn.status) == (1, "interrupted")


@every_dialect
@pytest.mark.parametrize("fault", ["eof", "reset", "silence", "pings", error(type="api_error")], ids=str)
def test_a_buffered_answer_shows_nothing_of_a_failed_attempt(dialect, fault):
    failing = [{"reasoning": "Wrong"}, {"text": "Wrong"}, "call", fault]
    (seen,) = play(failing, ANSWER, dialect=dialect, profile="buffered").responses
    assert (seen.text, seen.succeeded, seen.calls) == ("Hello, world.", True, {})
    assert b"Wrong" not in seen.raw


@every_dialect
def test_a_buffered_answer_that_never_completes_is_an_http_error(dialect):
    (seen,) = play(CUT, dialect=dialect, profile="buffered", settings=("budgets.transport=1",)).responses
    assert (seen.status, seen.text) == (502, "")


@every_dialect
@pytest.mark.parametrize(
    "fault",
    [
        ["reset"],
        ["eof"],
        ["silence"],
        ["finish"],
        [error(500)],
        [error(200, body='{"id": "cu')],
        [error(200, body='{"a": 1}')],
    ],
    ids=str,
)
def test_a_request_for_no_stream_is_retried_and_answered_as_json(dialect, fault):
    played = play(fault, ANSWER, dialect=dialect, stream=False, settings=["timeouts.progress=20m"])
    (seen,) = played.responses
    assert (seen.text, seen.headers["content-type"], played.turn.attempts) == ("Hello, world.", "application/json", 2)


@every_dialect
def test_only_the_progress_deadline_applies_to_a_request_for_no_stream(dialect):
    settings = ("timeouts.headers=5s", "timeouts.read_idle=5s")
    played = play([{"wait": "15m"}, *ANSWER], dialect=dialect, stream=False, settings=settings)
    assert (played.turn.attempts, played.responses[0].raw[:1]) == (1, b"{")
