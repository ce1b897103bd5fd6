"""What an error repeats from the request is no evidence, and what the provider says itself still is."""

import html
import json

import pytest

from planting import outcome, readable
from reknit.core.judging.quotations import Quotations
from reknit.policy.load import load_policy
from reknit.transcript.opening import open_bytes
from reknit.transcript.scrub import scrub
from reknit.wire.effects import OpenUpstream
from sse.kit import ANSWER, every_dialect
from support import play

READING = load_policy().document.reading
TYPED = 'Don\'t "fix" <café>\\n 😀,\n\thandle insufficient credits in billing, and then say what is left to do'
OVERFLOW = "prompt is too long: 210000 tokens > 200000 maximum"


def judged(error, *texts):
    request = {"messages": [{"role": "user", "content": text} for text in texts]}
    return Quotations(request, error, READING).rest_of_error()


@pytest.mark.parametrize(
    "quoted",
    [
        repr([{"role": "user", "content": TYPED}]),
        ascii(TYPED),
        repr(TYPED.encode()),
        json.dumps(TYPED),
        json.dumps(json.dumps({"content": TYPED}, ensure_ascii=False)),
        html.escape(json.dumps(TYPED)),
        f"`{repr([{'content': TYPED}])[:80]}`",
        f"'{TYPED[:62]}... (truncated)",
        f"input_value='{TYPED[:8]}...{TYPED[25:]}'",
        'near "insufficient credits" in the prompt',
        "“insufficient credits in billing”",
        TYPED,
        TYPED[:64],
    ],
)
def test_a_quotation_goes_however_it_is_written(quoted):
    left = judged({"error": {"message": f"Lost the backend. Request: {quoted}"}}, "Hello there", TYPED)
    assert left.startswith("Lost the backend. Request: ")
    assert "credits" not in left


@pytest.mark.parametrize("typed", ["insufficient credits", "余额不足怎么办"])
@pytest.mark.parametrize("form", ["Failed on: {}", "Failed on: {}. Sorry", "Failed on '{}'", "'{}' failed"])
def test_a_short_text_goes_if_it_is_set_apart(typed, form):
    assert judged({"message": form.format(typed)}, typed) == form.format("…")


def test_a_field_that_is_a_text_of_the_request_goes():
    assert judged({"message": "Busy now", "last_turn": "no credits"}, "no credits") == "Busy now\n…"


@pytest.mark.parametrize(
    "said",
    [
        OVERFLOW,
        f"gateway.BadRequestError: {OVERFLOW}",
        f"Provider said {json.dumps({'error': {'message': OVERFLOW}})}",
        f'Backend raised Refused("{OVERFLOW}")',
        "Your prompt is too long for this model",
        "messages.1.content.0: Invalid `signature` in `thinking` block",
    ],
)
@pytest.mark.parametrize("typed", ["prompt is too long", "Why 'prompt is too long'?", "{}", "I got this:\n{}\nWhy?"])
def test_the_providers_words_stay_though_the_user_has_typed_them_too(said, typed):
    assert judged({"message": said}, typed.format(said), "thinking") == said


def test_the_same_words_go_where_they_are_quoted_and_stay_where_they_are_said():
    assert judged({"message": f"{OVERFLOW}. Got {OVERFLOW!r}"}, OVERFLOW) == f"{OVERFLOW}. Got '…'"


def test_a_quotation_goes_though_the_history_holds_the_error_that_made_it():
    said = "Lost the backend on 'no credits'"
    assert judged({"message": said}, "no credits", f"The tool failed: {said}") == "Lost the backend on '…'"


def outage(words, status=503):
    return [{"error": {"status": status, "message": f"Lost the backend. Request: {[{'content': words}]}"}}]


@every_dialect
@pytest.mark.parametrize("words", ["handle insufficient credits", "prompt is too long", "please wait 3 hours for it"])
def test_an_outage_that_quotes_the_user_is_ridden_out(dialect, words):
    played = play(outage(words), ANSWER, dialect=dialect, turns=[{"say": words}])
    assert [(each.result, each.wait < 2000) for each in played.decided("recover")] == [("resend", True)]


def test_an_error_inside_a_stream_may_quote_a_tools_description():
    words = "Reports insufficient credits. Try again in 5 hours."
    tools = [{"type": "function", "function": {"name": "pay", "description": words}}]
    played = play(outage(words, None), ANSWER, turns=[{"fields": {"tools": tools}, "retries": 0}])
    assert [(each.result, each.wait < 2000) for each in played.decided("recover")] == [("resend", True)]


def test_the_host_gets_the_whole_message():
    played = play(outage("my own words", 400), turns=[{"say": "my own words", "retries": 0}])
    assert played.responses[0].error.message == outage("my own words")[0]["error"]["message"]


def test_scrubbing_keeps_no_quoted_word_for_a_rule_that_would_match_it():
    words = "handle insufficient funds"
    original = open_bytes("test", play(outage(words), ANSWER, turns=[{"say": words}]).simulation.transcript())
    clean = scrub(original).data
    assert b"insufficient funds" not in readable(clean)
    assert outcome(open_bytes("clean", clean)) == outcome(original)


def test_a_pasted_overflow_does_not_hide_a_real_one():
    played = play([{"error": {"status": 500, "message": OVERFLOW}}], turns=[{"say": OVERFLOW, "retries": 0}])
    assert played.decided("classify")[0].result == "context_overflow"


@pytest.mark.parametrize(
    ("status", "faults", "kept"),
    [(500, 1, [True] * 2), (None, 1, [True] * 2), (429, 3, [True] * 4), (500, 2, [True, True, False])],
)
def test_a_passing_fault_is_retried_before_anything_is_removed(status, faults, kept):
    shown = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "shot"}}]}
    fault = [{"error": {"status": status, "message": "Could not process image"}}]
    played = play(*[fault] * faults, ANSWER, host="opencode", turns=[{"history": [shown]}])
    assert [b"shot" in each.body() for each in played.effects(OpenUpstream)] == kept
