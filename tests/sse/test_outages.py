"""An outage is ridden out, a standing fault is told, and no deadline is worse than the host's own."""

import pytest

from sse.kit import ANSWER, error, every_dialect, once, waits
from support import play

HOUR = 3_600_000


@pytest.mark.parametrize("profile", ["default", "patient", "buffered", "seamless"])
def test_codex_outlasts_an_outage_of_seven_hours_in_one_request(profile):
    played = play(*[["unreachable"]] * 100, ANSWER, host="codex", profile=profile, settings=["backoff.max=5m"])
    assert sum(waits(played)) > 7 * HOUR
    assert [seen.text for seen in played.responses] == ["Hello, world."]


def test_an_outage_leaves_the_budget_for_cuts_as_it_was():
    played = play(*[["unreachable"]] * 20, *[["reset"]] * 12, ANSWER, host="codex")
    assert played.turn.status == "completed"


def test_codex_outlasts_an_outage_of_a_run_that_it_would_resume():
    cut = [{"checkpoint": "state"}, "reset"]
    played = play(cut, *[["unreachable"]] * 20, ANSWER, host="codex", upstream="cursor")
    assert (played.turn.status, len(played.responses)) == ("completed", 1)


def test_codex_keeps_asking_every_upstream_of_its_route():
    played = play(*[["unreachable"]] * 60, ANSWER, host="codex", fallbacks=1)
    assert {"failover", "failback"} <= {each.result for each in played.decided("recover")[-10:]}
    assert played.turn.status == "completed"


@pytest.mark.parametrize("host", ["sdk", "opencode", "claude-code"])
def test_other_hosts_decide_for_themselves_how_much_longer_to_ask(host):
    assert play(*[["unreachable"]] * 40, ANSWER, host=host).turn.status == "completed"
    assert play(["unreachable"], host=host, turns=once()).turn.attempts == 13


@every_dialect
@pytest.mark.parametrize(
    "words",
    [
        "this build has no support for images",
        "Internal server error: roles must alternate between user and assistant",
        "litellm.InternalServerError: Only one completion choice is allowed",
        "Cannot read properties of undefined (reading 'map')",
    ],
)
def test_a_program_is_soon_told_of_a_complaint_that_stands(dialect, words):
    played = play(*([error(500, message=f"{words} (request id: req_{n}f)")] for n in range(9)), dialect=dialect)
    (seen,) = played.responses
    assert (played.turn.attempts, seen.status) == (3, 500)
    assert words in seen.error.message


@pytest.mark.parametrize(
    "outage",
    [
        error(500),
        error(500, message="Internal Server Error"),
        error(500, message="The server had an error while processing your request. Sorry about that!"),
        error(500, message="An unexpected error occurred (request id: 8f3a)"),
        error(500, message="Something went wrong on our end"),
        error(500, message="could not get a connection from the pool"),
        error(500, message="The worker crashed. Please try again."),
        error(500, message="no shard holds this model", retry_after="1s"),
        error(503, message="no shard holds this model"),
    ],
    ids=str,
)
def test_an_outage_that_keeps_to_its_words_is_still_ridden_out(outage):
    assert play(*[[outage]] * 10, ANSWER, turns=once()).turn.status == "completed"


def test_complaints_that_differ_are_no_standing_one():
    faults = [[error(500, message=f"worker {name} has lost its weights")] for name in ("ant", "bee") * 5]
    assert play(*faults, ANSWER, turns=once()).turn.status == "completed"


@pytest.mark.parametrize("host", ["codex", "opencode", "claude-code"])
def test_an_agent_sees_a_standing_complaint_and_may_outlast_it(host):
    played = play(*[[error(500, message="no shard holds this model")]] * 8, ANSWER, host=host)
    assert "no shard holds this model" in played.responses[0].error.message
    assert played.turn.status == "completed"


@every_dialect
@pytest.mark.parametrize("status", [None, 500])
def test_a_safety_block_with_no_code_is_not_sent_again(dialect, status):
    blocked = error(status, message="Output blocked by content filtering policy")
    assert play([blocked], ANSWER, dialect=dialect).turn.attempts == 1


@pytest.mark.parametrize("host", ["codex", "opencode", "claude-code"])
def test_a_dead_stream_is_given_up_when_the_agent_would_have(host):
    played = play(["opening", "silence"], ANSWER, host=host)
    assert [fault.silence for _, fault in played.turn.faults] == [300_000]


@every_dialect
def test_a_request_with_no_stream_is_left_to_run_while_its_caller_waits(dialect):
    played = play([{"wait": "3h"}, *ANSWER], dialect=dialect, stream=False)
    assert (played.turn.status, played.turn.attempts) == ("completed", 1)


@every_dialect
@pytest.mark.parametrize("stream", [True, False])
def test_a_program_with_no_tools_pays_once_for_a_blank_answer(dialect, stream):
    played = play(["finish"], ANSWER, dialect=dialect, stream=stream, turns=[{"tools": []}])
    assert (played.turn.attempts, played.responses[0].succeeded) == (1, True)
