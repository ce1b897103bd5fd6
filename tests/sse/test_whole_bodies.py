"""An answer that is not streamed reaches the host as it came, whatever its shape."""

import json

import pytest

from reknit.wire.dialect import BadRequestError
from sse.kit import ANSWER, classes, error, every_dialect, once, sent
from support import play

HI = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}]}


def answered(body, status=200, **fields):
    played = play([error(status, body=json.dumps(body))], stream=False, **fields)
    (seen,) = played.responses
    return seen.status, json.loads(seen.raw), played.turn.attempts


@pytest.mark.parametrize("more", [{"error": {"code": 0, "message": ""}}, {"logprob": float("-inf")}], ids=str)
def test_an_odd_field_is_no_fault(more):
    assert answered(HI | more) == (200, HI | more, 1)


@every_dialect
@pytest.mark.parametrize("body", [{"request_id": "x"}, {"choices": []}], ids=str)
def test_a_body_with_no_answer_is_passed_on_like_an_empty_one(dialect, body):
    assert answered(body, dialect=dialect) == (200, body, 3)


@every_dialect
def test_no_stream_is_made_of_such_a_body(dialect):
    assert classes(play([error(200, body='{"request_id":"x"}')], ANSWER, dialect=dialect)) == ["malformed"]


@pytest.mark.parametrize(("status", "output"), [(200, None), (202, [])])
def test_a_queued_response_keeps_its_status_and_id(status, output):
    body = {"id": "r", "status": "queued", "output": output}
    assert answered(body, status, dialect="responses", turns=once(fields={"background": True})) == (status, body, 1)


def test_the_copy_of_a_call_that_has_the_arguments_is_the_one_that_is_kept():
    calls = [
        {"id": "a", "type": "function", "function": {"name": "run", "arguments": each}} for each in ("", '{"a":1}')
    ]
    body = {"choices": [{"message": {"tool_calls": calls}, "finish_reason": "tool_calls"}]}
    _, got, _ = answered(body, turns=once(rounds=[{"stop": True}]))
    assert got["choices"][0]["message"]["tool_calls"] == calls[1:]


@pytest.mark.parametrize("given", [[], None])
def test_a_request_with_no_input_is_for_the_upstream_to_judge(given):
    played = play(ANSWER, dialect="responses", turns=once(fields={"input": given}))
    assert (sent(played)[0]["input"], played.turn.text) == (given, "Hello, world.")


def test_unless_that_is_cursor_which_never_sees_the_request():
    with pytest.raises(BadRequestError, match="holds no messages"):
        play(ANSWER, dialect="responses", upstream="cursor", turns=once(fields={"input": []}))


def test_the_ticket_for_a_deferred_answer_is_not_asked_for_again():
    assert answered({"request_id": "x"}, turns=once(fields={"deferred": True})) == (200, {"request_id": "x"}, 1)
