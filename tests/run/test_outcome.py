"""The closing line."""

import json

import pytest

from reknit_ui.running.outcome import outcome_line

OURS, THEIRS = ({"event": "recovery", "retried_by": who} for who in ("reknit", "host"))
ANSWERED = {"event": "turn", "status": "completed", "outcome": "answered"}
CALLED = {"event": "turn", "status": "running", "outcome": "called_tools"}
FAILED = {"event": "turn", "status": "failed", "outcome": "final"}
OVERFLOW = [{"event": "recovery", "fault": "context_overflow", "retried_by": None}, FAILED]
MENDED = {"mended": ["top_p (r, loses settings)"]}


def said(*events):
    return outcome_line([json.dumps({"thread": "t", "turn": 1, "mended": []} | each) + "\n" for each in events], [])


@pytest.mark.parametrize(
    ("events", "line"),
    [
        ([ANSWERED], None),
        ([OURS, ANSWERED], "reknit: 1 turn recovered"),
        ([THEIRS, ANSWERED], None),
        ([FAILED, ANSWERED], None),
        ([OURS, THEIRS, ANSWERED], None),
        ([OURS, FAILED, ANSWERED], None),
        ([THEIRS, OURS, ANSWERED], "reknit: 1 turn recovered"),
        ([OURS, CALLED, THEIRS, ANSWERED], "reknit: 1 turn recovered"),
        ([OURS, CALLED, FAILED], "reknit: 1 turn failed"),
        ([THEIRS], "reknit: 1 turn failed"),
        (OVERFLOW, "reknit: 1 turn failed"),
        ([*OVERFLOW, ANSWERED | {"turn": 2}], None),
        ([*OVERFLOW, ANSWERED | {"thread": "compacted"}], None),
        ([CALLED | {"thread": "parent"}, *OVERFLOW, ANSWERED | {"thread": "parent"}], "reknit: 1 turn failed"),
        ([FAILED, ANSWERED | {"turn": 2}], "reknit: 1 turn failed"),
        ([OURS, ANSWERED | MENDED], "reknit: changed top_p (r, loses settings). 1 turn recovered"),
        ([CALLED | MENDED, ANSWERED | MENDED], "reknit: changed top_p (r, loses settings)"),
        ([OURS, FAILED | MENDED], "reknit: 1 turn failed"),
    ],
)
def test_only_what_reknit_itself_recovered_is_counted(events, line):
    assert said(*events) == line


def test_a_run_with_no_model_call_says_what_to_do():
    line = outcome_line(['{"message": "listening"}\n', '{"cut'], [])
    assert "no model call came through" in line
    assert "--intercept HOST" in line


@pytest.mark.parametrize(("why", "is_advised"), [({}, True), ({"why": "it is larger than --max-request"}, False)])
def test_another_api_is_advised_only_if_the_api_is_the_cause(why, is_advised):
    assert ("use Chat Completions" in said({"event": "unprotected", "path": "/v1/x"} | why)) == is_advised


def test_calls_that_went_by_are_named_as_text_beside_the_rest():
    missed = [{"event": "unprotected", "host": "h", "path": f"/{n}\x1b[2J\n", "why": "it is signed"} for n in "aabcde"]
    line = said(*missed, OURS, ANSWERED)
    assert line.isprintable()
    assert all(words in line for words in ("unprotected to h/a", "(it is signed) and 2 more", "1 turn recovered"))
