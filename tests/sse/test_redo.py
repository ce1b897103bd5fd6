"""An agent's call is cut by the token limit, or is no JSON: the model is told, and makes it again."""

import json

import pytest

from sse.kit import ANSWER, error, sent
from support import play

every_agent = pytest.mark.parametrize("host", ["codex", "opencode", "claude-code"])
TOO_LONG = ["cut_call", {"finish": "limit"}]
BROKEN = [{"call": {"arguments": '{"command": "rm -'}}, "finish"]
CALL = ["call", "finish"]


def last_words(request):
    return json.dumps((request.get("messages") or request["input"])[-2:])


@every_agent
@pytest.mark.parametrize(("fault", "told"), [(TOO_LONG, "token limit 17 characters"), (BROKEN, "not valid JSON")])
@pytest.mark.parametrize("before", [[], [{"reasoning": "Hm."}], [{"text": "On it."}], ["call"]], ids=str)
def test_the_agent_gets_the_second_call_in_the_same_response(host, fault, told, before):
    played = play([*before, *fault], CALL, ANSWER, host=host)
    first, asked, next_step = sent(played)
    seen = played.responses[0]
    assert (seen.finish, [call.id for call in seen.calls.values()]) == ("tool_calls", ["call_2_1"])
    assert b"rm -" not in seen.raw
    assert told in last_words(asked)
    assert "run_command" in last_words(asked)
    assert told not in json.dumps([first, next_step])
    assert played.turn.status == "completed"


@every_agent
def test_the_second_try_has_the_whole_token_limit(host):
    turns = [{"fields": {"max_tokens": 500, "max_output_tokens": 500}}]
    first, second, _ = sent(play([{"text": "On it."}, *TOO_LONG], CALL, ANSWER, host=host, turns=turns))
    history = "input" if host == "codex" else "messages"
    assert second | {history: None} == first | {history: None}


@every_agent
@pytest.mark.parametrize(("before", "shown"), [({"text": "On it."}, "On it."), ({"reasoning": "Hm."}, "Smaller.")])
def test_the_second_trys_text_is_never_added_to_shown_text(host, before, shown):
    played = play([before, *TOO_LONG], [{"text": "Smaller."}, *CALL], ANSWER, host=host)
    assert played.responses[0].text == shown


@every_agent
@pytest.mark.parametrize("before", [[], [{"text": "On it."}]], ids=str)
@pytest.mark.parametrize(("fault", "said"), [(TOO_LONG, "output token limit"), (BROKEN, "incomplete tool call")])
def test_a_call_that_never_comes_whole_is_an_error_that_says_why(host, before, fault, said):
    played = play([*before, *fault], host=host)
    (seen,) = played.responses
    assert (played.turn.status, played.turn.attempts, seen.calls) == ("failed", 4, {})
    assert said in seen.error.message


@every_agent
@pytest.mark.parametrize("second", [["finish"], [{"text": "Sorry."}, "finish"]], ids=str)
def test_an_answer_that_forgets_the_call_is_no_success(host, second):
    played = play([{"text": "On it."}, *TOO_LONG], second, host=host)
    assert (played.turn.status, played.turn.attempts) == ("failed", 4)
    assert "output token limit" in played.responses[0].error.message


def test_the_model_is_still_told_after_a_passing_fault():
    played = play(TOO_LONG, [error(503)], CALL, ANSWER, host="opencode")
    assert sent(played)[1] == sent(played)[2]
    assert played.turn.status == "completed"
