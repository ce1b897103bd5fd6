"""What a Cursor thread meets over hours: reports, compactions, a forgotten conversation, another upstream."""

import pytest

from reknit.wire.effects import OpenUpstream
from support import play

ANSWER = [{"text": "Done."}, {"checkpoint": "after"}, "finish"]
TURN_KEY = {"x-codex-turn-metadata": '{"turn_id": "one"}'}
SUMMARIES = {
    "codex": ({}, "Another language model started to solve this problem and produced a summary of its thinking."),
    "claude-code": ({}, "This session is being continued from a previous conversation that ran out of context."),
    "opencode": (
        {},
        "Continue if you have next steps, or stop and ask for clarification if you are unsure how to proceed.",
    ),
    "sdk": (TURN_KEY, "Any words at all, under the same turn id."),
}


def opened(played):
    return [each.command for each in played.effects(OpenUpstream)]


@pytest.mark.parametrize("report", ["420909000000000000f03f", "0a03aa0100", "0a03fa0100"])
def test_a_message_that_only_reports_does_not_bar_a_retry(report):
    turn = play([{"raw": report}, "eof"], ANSWER, upstream="cursor").turn
    assert (turn.status, turn.attempts) == ("completed", 2)


def test_a_forgotten_conversation_is_rebuilt_under_a_new_id():
    played = play(ANSWER, [{"error": {"code": "not_found"}}], ANSWER, upstream="cursor", turns=[{}, {"say": "More"}])
    first, stale, rebuilt = opened(played)
    assert first.conversation == stale.conversation != rebuilt.conversation
    assert (bool(stale.checkpoint), rebuilt.checkpoint, played.turn.status) == (True, None, "completed")


@pytest.mark.parametrize(
    "script",
    [
        [{"error": {"code": "not_found", "message": "No such model"}}],
        [{"text": "Hi"}, {"error": {"code": "not_found"}}],
    ],
    ids=["with a cause", "after output"],
)
def test_any_other_not_found_keeps_the_conversation(script):
    played = play(ANSWER, script, upstream="cursor", turns=[{}, {"say": "More"}])
    assert (played.turn.attempts, played.decided("remint")) == (1, [])


@pytest.mark.parametrize("upstream", ["sse", "cursor"])
@pytest.mark.parametrize("host", SUMMARIES)
def test_a_compaction_in_mid_turn_goes_on_with_the_turn(upstream, host):
    headers, summary = SUMMARIES[host]
    calling = ["call", "results"] if upstream == "cursor" else ["call", "finish"]
    played = play(
        calling, ANSWER, upstream=upstream, host=host, turns=[{"headers": headers, "rounds": [{"summary": summary}]}]
    )
    assert [(turn.status, [tool.status for tool in turn.tools]) for turn in played.turns] == [
        ("completed", ["completed"])
    ]
    before, after = opened(played)
    assert upstream == "sse" or (after.conversation != before.conversation and after.checkpoint is None)


def test_a_history_that_the_user_rewound_still_interrupts_the_turn():
    played = play(["call", "results"], ANSWER, upstream="cursor", turns=[{"rounds": [{"summary": "No, do this"}]}])
    assert [turn.status for turn in played.turns] == ["interrupted", "completed"]


def test_the_turn_after_a_failover_takes_no_conversation_back_to_the_first_upstream():
    *_, moved, back = opened(
        play(["reset"], ["reset"], ANSWER, upstream="cursor", fallbacks=1, turns=[{}, {"say": "More"}])
    )
    assert (moved.target, back.target, back.checkpoint) == (1, 0, None)
    assert back.conversation != moved.conversation
