"""What rules see of the output and its cost, and the limits of a step."""

import pytest

from reknit.core.judging.output_so_far import OutputSoFar
from reknit.policy.load import policy_from_text
from sse.kit import ANSWER, every_dialect
from support import play

PROSE = "".join(f"Line {number} says something else. " for number in range(3000))


def facts_of(*texts):
    written = OutputSoFar()
    for text in texts:
        written.add("text", text)
        facts = written.facts(65_536)
    return facts


def extending(rules):
    return policy_from_text(f"{{schema: reknit/v1, extends: default, {rules}}}", "team.yaml")


@pytest.mark.parametrize(
    ("text", "repeated", "repeats"),
    [
        (PROSE, 0, 0),
        ("short", 0, 0),
        ("Start: " + "ab" * 100, 0, 0),
        ("Start:" + "abc" * 1000, 2997, 999),
        ("Start:" + "abc" * 1000 + "a", 2998, 999),
        ("Start:" + PROSE[:5000] * 3, 10_000, 2),
        ("abc" * 1000 + "and then it stopped", 0, 0),
        ("z" * 100_000, 65_535, 65_535),
    ],
    ids=range(8),
)
def test_repetition_at_the_end_is_measured(text, repeated, repeats):
    facts = facts_of(text)
    assert (facts["output.repeated"], facts["output.repeats"]) == (repeated, repeats)


def test_long_text_keeps_both_its_ends_however_it_came():
    in_pieces = facts_of(*(PROSE[at : at + 700] for at in range(0, len(PROSE), 700)))
    assert in_pieces["output.text"] == facts_of(PROSE)["output.text"] == f"{PROSE[:4000]}…{PROSE[-4000:]}"
    assert in_pieces["output.size"] == len(PROSE)


def test_watch_rules_are_not_judged_for_each_token():
    eager = extending("watch: [{id: any-text, when: {output.size: {above: 0}, spent.loop: 0}, class: loop}]")
    played = play([{"text": "0123456789", "times": 1000}, "finish"], ANSWER, profile=eager)
    assert played.decided("watch")[0].facts["output.size"] == 4100


@every_dialect
@pytest.mark.parametrize(
    "cue", [{"text": "Again and again. " * 10}, {"reasoning": "Wait. " * 30}], ids=["text", "reasoning"]
)
def test_a_loop_is_stopped_and_never_ends_as_a_success(dialect, cue):
    played = play([cue | {"times": 1000}, {"finish": "limit"}], ANSWER, dialect=dialect, host="opencode")
    assert [seen.succeeded for seen in played.responses] == [False, True]
    assert len(played.responses[0].raw) < 200_000
    assert played.turn.text == "Hello, world."


def test_the_same_long_file_twice_is_no_loop():
    assert play([{"text": PROSE[:30_000], "times": 3}, "finish"]).turn.faults == []


@pytest.mark.parametrize("tools", [[], ["run_command"]], ids=str)
def test_a_plain_program_gets_the_repetition_that_it_asked_for(tools):
    played = play([{"text": "0, " * 100, "times": 300}, "finish"], turns=[{"tools": tools}])
    assert played.turn.attempts == 1
    assert (played.turn.status, len(played.turn.text)) == ("completed", 90_000)


@every_dialect
def test_rules_see_usage_and_the_size_of_the_request(dialect):
    rule = "{id: costly, when: {usage.input: 12, usage.output: 7, request.size: {above: 100}}, class: costly}"
    turns = [{"fields": {"stream_options": {"include_usage": True}}}]
    played = play(ANSWER, profile=extending(f"classify: [{rule}]"), dialect=dialect, turns=turns)
    assert played.turn.faults[0][1].fault_class == "costly"


def test_no_wait_begins_that_would_outlast_the_step():
    played = play([{"error": {"status": 503}}], settings=["limits.step_time=10s", "backoff.jitter=0"])
    *_, vetoed = [each for each in played.decided("recover")[-1].skipped if each.vetoed]
    assert (played.turn.status, played.turn.attempts, played.turn.waited) == ("failed", 4, 7000)
    assert vetoed.reason.endswith("it would pass the step's limit of 10s")


def test_the_steps_time_runs_on_through_the_hosts_retries_and_starts_again_with_results():
    cut, call = [{"text": "Hm"}, {"wait": "40s"}, "eof"], [{"wait": "50s"}, "call", "finish"]
    assert play(cut, host="codex", settings=["limits.step_time=1m"]).turn.faults[-1][1].fault_class == "overdue"
    assert play(call, call, ANSWER, host="codex", settings=["limits.step_time=1m"]).turn.status == "completed"


def test_a_refused_request_costs_no_tokens_and_a_cut_one_does():
    limited = ["limits.retry_tokens=10"]
    assert play([{"error": {"status": 503}}], ANSWER, settings=limited).turn.status == "completed"
    assert play(["opening", "eof"], ANSWER, settings=limited).turn.status == "failed"


def test_a_rule_has_its_own_back_off():
    rule = "{id: mine, do: resend, backoff: {initial: 10s, max: 25s, jitter: 0}, budget: server}"
    played = play(*[["reset"]] * 3, ANSWER, profile=extending(f"recover: [{rule}]"))
    assert [each.wait for each in played.decided("recover")] == [10_000, 20_000, 25_000]


def test_a_loop_runs_on_where_no_retry_would_follow():
    no_retry = extending("guards: [{id: never, forbids: host_retry}]")
    played = play([{"text": "0, " * 100, "times": 300}, "finish"], profile=no_retry, host="opencode")
    assert (played.turn.status, len(played.turn.text)) == ("completed", 90_000)


def test_a_watch_rule_can_also_end_the_turn():
    capped = extending("watch: [{id: cap, when: {output.size: {above: 5000}}, class: too_long}]")
    assert play([{"text": PROSE[:100], "times": 100}, "finish"], profile=capped).turn.status == "failed"
