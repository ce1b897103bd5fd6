"""The openai SDK raises only on a nested `error`, so a relayed error that ends a cut answer has one."""

import pytest

from sse.kit import events, frame, once
from support import play

FAULT = {"code": "server_error", "message": "boom"}
FLAT = {"type": "error", **FAULT}
FAILED = {"type": "response.failed", "response": {"status": "failed", "error": FAULT}}


def after_text(dialect, *frames):
    return play([{"text": "Hel"}, {"raw": "".join(frames)}], dialect=dialect, turns=once()).responses[0]


@pytest.mark.parametrize("ending", [[FLAT], [FAILED], [FLAT, FAILED]], ids=["flat", "failed", "both"])
def test_a_responses_error_keeps_its_events_and_gains_a_nested_one(ending):
    first, *rest = events(after_text("responses", *map(frame, ending)))[-len(ending) :]
    assert first.pop("error").items() >= FAULT.items()
    assert [first, *rest] == ending


def test_a_named_chat_error_keeps_its_name_and_gains_a_nested_one():
    seen = after_text("chat", 'event: error\ndata: {"message":"boom"}\n\n')
    last = events(seen)[-1]
    assert (last["message"], last["error"]["message"], b"event: error\n" in seen.raw) == ("boom", "boom", True)


def test_an_error_that_is_already_nested_is_left_as_it_came():
    ending = frame({"error": FAULT})
    assert after_text("chat", ending).raw.decode().endswith(ending)


def test_a_final_error_gains_one_too():
    assert events(after_text("responses", frame(FLAT | {"code": "invalid_prompt"})))[-1]["error"]["message"] == "boom"


def test_one_that_the_policy_passes_on_does_not():
    script = [{"text": "Hel"}, {"raw": frame(FLAT)}]
    (seen,) = play(script, dialect="responses", turns=once(fields={"background": True})).responses
    assert events(seen)[-1] == FLAT
