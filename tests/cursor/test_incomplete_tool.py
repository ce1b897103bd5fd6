"""A Run that ends with a call open, remints and their limits, and placeholders."""

import pytest

from cursor.desk import Desk, classes, history_of, modes, requests, rules, run, statuses
from cursor.frames import DONE, call, called, checkpoint, result, said, text, user
from reknit.wire import effects as fx
from support import NO_WAITING

ANSWER = [{"text": "Done."}, "finish"]
BARE = {"error": {"code": "resource_exhausted"}}
MISSING = "[missing tool_result for this tool_use in history]"


def conversations(played):
    return [each.conversation_id for each in requests(played)]


@pytest.mark.parametrize("profile", ["default", "fail-closed", "cursor-cli", "endless"])
@pytest.mark.parametrize("end", ["eof", "reset", "finish", "silence", BARE])
def test_a_started_call_fails_the_turn_with_no_call_and_no_retry(profile, end):
    played = run([{"text": "Running it."}, "cut_call", end], profile=profile)
    [seen] = played.responses
    assert classes(played) == ["incomplete_tool"]
    assert (played.turn.status, played.turn.attempts) == ("failed", 1)
    assert (seen.status, seen.calls, seen.finish) == (200, {}, None)
    assert seen.error.type == "invalid_request_error"


def test_a_whole_call_that_was_not_released_is_still_open():
    played = run(["call", "reset"], profile="fail-closed")
    assert classes(played) == ["incomplete_tool"]
    assert not played.responses[0].calls


@pytest.mark.parametrize(
    ("profile", "fault", "status"),
    [("fail-closed", "incomplete_tool", "failed"), ("default", "eof", "completed"), ("cursor-cli", "eof", "completed")],
)
def test_a_lone_partial_row_is_a_cut_call_only_when_failing_closed(profile, fault, status):
    played = run([{"reasoning": "Hm."}, "row", "eof"], ANSWER, profile=profile)
    assert (classes(played), played.turn.status) == ([fault], status)
    assert not any(seen.calls for seen in played.responses)


def test_the_loss_of_a_held_run_is_judged_when_the_host_returns():
    desk = Desk("fail-closed").hold("a").close().wait(60_000)
    assert (classes(desk), modes(desk)) == ([], ["send"])
    desk.ask(user("Go"), called("a"), result("a")).back_off().send(text("Done."), DONE)
    assert (classes(desk), desk.turn.status) == (["connection"], "completed")


def test_a_held_run_lost_with_a_late_sibling_is_an_incomplete_tool():
    desk = Desk("fail-closed").hold("a").send(call("b", 2)).close().ask(user("Go"), called("a"), result("a"))
    assert (classes(desk), statuses(desk.turn)) == (["incomplete_tool"], ["completed", "failed"])


def test_the_next_turn_gets_a_new_conversation_and_no_inherited_checkpoint():
    first = [{"text": "One."}, {"checkpoint": "inherited"}, "finish"]
    turns = [{"say": "1"}, {"say": "2"}, {"say": "3"}]
    played = run(first, ["cut_call", "eof"], ANSWER, profile="fail-closed", host="codex", turns=turns)
    one, two, three = requests(played)
    assert one.conversation_id == two.conversation_id != three.conversation_id
    assert b"inherited" in two.state
    assert b"inherited" not in three.state


def test_the_new_id_is_stored_before_the_error_is_written():
    played = run(["cut_call", "eof"], profile="fail-closed")
    saved, head = played.effects((fx.SaveState, fx.HostHead))
    assert saved.state["conversation"] != conversations(played)[0]
    assert head.status == 502


@pytest.mark.parametrize(
    "fields",
    [
        {"host": "opencode", "turns": [{"tools": []}]},
        {"host": "codex", "turns": [{"headers": {"x-codex-turn-metadata": '{"request_kind":"compaction"}'}}]},
    ],
    ids=["helper", "compaction"],
)
@pytest.mark.parametrize("script", [["cut_call", "eof"], [BARE], [{"error": {"code": "invalid_argument"}}]])
def test_isolated_turns_never_remint(fields, script):
    played = run(script, profile="fail-closed", **fields)
    assert (played.turn.status, rules(played, "remint")) == ("failed", [])


@pytest.mark.parametrize(
    ("stated", "fault"),
    [
        ({"message": "Rate limit exceeded"}, "rate_limit"),
        ({"message": "You are over your QUOTA"}, "rate_limit"),
        ({"message": "too many requests"}, "rate_limit"),
        ({"reason": 50}, "rate_limit"),
        ({"reason": 10}, "quota"),
        ({"reason": 44}, "quota"),
    ],
)
def test_rate_and_quota_cues_keep_the_conversation(stated, fault):
    played = run([{"error": {"code": "resource_exhausted", **stated}}], profile="fail-closed", settings=NO_WAITING)
    assert set(classes(played)) == {fault}
    assert len(set(conversations(played))) == 1
    assert played.responses[-1].status == 429


@pytest.mark.parametrize(
    ("stated", "rule", "attempts"),
    [
        ({"code": "resource_exhausted"}, "after-poisoning", 4),
        ({"code": "internal", "message": "Blob not found"}, "after-poisoning", 4),
        ({"code": "invalid_argument"}, "after-invalid-argument", 2),
        ({"code": "resource_exhausted", "message": "Request too large"}, "after-overflow", 1),
        ({"code": "invalid_argument", "reason": 43}, "after-overflow", 1),
    ],
)
@pytest.mark.parametrize("profile", ["default", "endless"])
def test_each_remint_has_its_own_limit_and_no_poisoned_id_comes_back(profile, stated, rule, attempts):
    played = run([{"error": stated}], profile=profile)
    assert rules(played, "remint") == [rule] * attempts
    assert (played.turn.status, played.turn.attempts) == ("failed", attempts)
    assert len({*conversations(played), played.simulation.engine.machine.state.conversation}) == attempts + 1


def test_one_kind_of_remint_does_not_use_up_another():
    played = run([BARE], [BARE], [BARE], [{"error": {"code": "invalid_argument"}}], ANSWER, profile="default")
    assert (played.turn.status, played.turn.attempts) == ("completed", 5)


def test_a_success_resets_the_remint_count():
    refused = [{"error": {"code": "invalid_argument"}}]
    played = run(refused, ANSWER, refused, ANSWER, turns=[{"say": "1"}, {"say": "2"}])
    assert [turn.status for turn in played.turns] == ["completed", "completed"]


def test_an_overflow_asks_the_host_to_compact():
    [seen] = run([{"error": {"code": "invalid_argument", "reason": 43}}]).responses
    assert (seen.status, seen.error.code) == (400, "context_length_exceeded")


@pytest.mark.parametrize("model", ["composer-2", "composer-2.5", "auto"])
def test_native_history_pairs_an_unpaired_call_with_an_error(model):
    desk = Desk().ask(user("Go"), called("lost", "kept"), result("kept", "fine"), user("And?"), model=model)
    _, steps = history_of(desk.effects(fx.OpenUpstream)[0])
    results = [step.tool.host.result.success for step in steps]
    assert [(each.content[0].text.text, each.is_error) for each in results] == [(MISSING, True), ("fine", False)]


def test_external_models_get_no_tool_steps_and_no_placeholder():
    desk = Desk().ask(user("Go"), called("lost", "kept"), result("kept", "fine"), user("And?"))
    roots, steps = history_of(desk.effects(fx.OpenUpstream)[0])
    assert {step.WhichOneof("step") for step in steps} == {"assistant"}
    assert "fine" in "".join(roots)
    assert MISSING not in "".join(roots)


def test_a_checkpoint_that_predates_the_last_words_is_not_inherited():
    desk = Desk().ask(user("1")).send(checkpoint(b"early"), text("One."), DONE).ask(user("1"), said("One."), user("2"))
    assert requests(desk)[1].state != b"early"
