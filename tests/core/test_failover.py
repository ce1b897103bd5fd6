"""Moving to a route's next upstream starts the answer afresh, so it is bound as any fresh answer is."""

import pytest

from cursor.desk import modes, requests, run
from reknit.policy.load import policy_from_text
from reknit.wire.effects import OpenUpstream
from sse.kit import ANSWER, every_dialect
from support import play

SHOWN = pytest.mark.parametrize("shown", [{"text": "Hello, "}, {"reasoning": "Hm."}], ids=["text", "reasoning"])
EVERY_UPSTREAM = pytest.mark.parametrize("upstream", ["sse", "cursor"])


@every_dialect
@EVERY_UPSTREAM
def test_a_fault_before_any_output_fails_over_unseen(dialect, upstream):
    played = play(["reset"], ["reset"], ANSWER, dialect=dialect, upstream=upstream, fallbacks=1)
    assert modes(played) == ["send", "resend", "failover"]
    assert [(seen.text, seen.succeeded) for seen in played.responses] == [("Hello, world.", True)]


@every_dialect
@EVERY_UPSTREAM
@SHOWN
def test_the_next_upstreams_answer_is_never_appended_to_shown_output(dialect, upstream, shown):
    played = play([shown, "reset"], ANSWER, dialect=dialect, upstream=upstream, fallbacks=1)
    seen = [(each.text, each.succeeded) for each in played.responses]
    assert seen == [(shown.get("text", ""), False), ("Hello, world.", True)]


@EVERY_UPSTREAM
def test_text_that_was_held_back_does_not_stop_a_failover(upstream):
    played = play(["reset"], [{"text": "Wrong"}, "reset"], ANSWER, profile="buffered", upstream=upstream, fallbacks=1)
    assert modes(played) == ["send", "resend", "failover"]
    assert [seen.text for seen in played.responses] == ["Hello, world."]


def test_each_cursor_upstream_gets_a_conversation_of_its_own():
    played = run(*[["reset"]] * 4, ANSWER, profile="default", fallbacks=2)
    assert modes(played) == ["send", "resend", "failover", "resend", "failover"]
    assert len({each.conversation_id for each in requests(played)}) == 3


def test_a_checkpoint_from_an_earlier_turn_does_not_go_to_the_next_cursor_upstream():
    first_turn = [{"text": "Hi."}, {"checkpoint": "kept by the first"}, "finish"]
    played = run(first_turn, ["reset"], ["reset"], ANSWER, profile="default", fallbacks=1, turns=[{}, {"say": "More"}])
    assert modes(played) == ["send", "send", "resend", "failover"]
    assert [b"kept by the first" in each.state for each in requests(played)] == [False, True, True, False]


@pytest.mark.parametrize(
    "rules",
    [
        "guards: [{id: stay, when: {model: stand-in}, forbids: failover}]",
        "recover: [{id: fail-over, remove: true}]",
        "guards: [{id: stay, when: {class: quota}, forbids: failover}]",
        "recover: [{id: fail-over, when: {model: public}, do: failover}]",
        "recover: [{id: fail-over, when: {class: connection}, do: failover}]",
    ],
)
def test_a_rest_sends_no_prompt_to_a_fallback_that_the_policy_would_not_use(rules):
    staying = policy_from_text(f"{{schema: reknit/v1, extends: default, {rules}}}", "team.yaml")
    spent = [{"error": {"status": 402}}]
    played = play(spent, ANSWER, profile=staying, fallbacks=1, turns=[{}, {"say": "More"}])
    assert [each.rule for each in played.decided("rests")] == ["rest-spent-upstream"]
    assert [each.command.target for each in played.effects(OpenUpstream)] == [0, 0]
