"""Barriers, the checkpoint cut-off, and rebuilding after tools."""

import pytest

from cursor.desk import Desk, classes, history_of, modes, requests, rules, run, written
from cursor.frames import (
    DONE,
    TURN_ENDED,
    asked,
    call,
    called,
    checkpoint,
    listed,
    result,
    result_text,
    row,
    said,
    text,
    user,
)
from reknit import load_policy
from reknit.standin.cursor_beats import framed, update
from reknit.wire import effects as fx
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.framing import envelope

ANSWER = [{"text": "Done."}, "finish"]
ROUND = (user("Go"), called("a"), result("a", "the output"))
HARMLESS = (
    "thinking_completed user_message_appended token_count summary summary_started summary_completed "
    "shell_output heartbeat tool_output step_started step_completed routed_model"
)


def native(kind):
    return update(pb.Update(**{kind: {"call_id": "n", "call": pb.ToolCall(web_search=b"")}}))


def test_a_partial_row_is_closed_without_running_anything():
    played = run(["row", "eof"], ANSWER)
    assert (modes(played), played.turn.tools, len(played.turn.discarded_tools)) == (["send", "resend"], [], 1)
    assert not played.responses[0].calls


@pytest.mark.parametrize(
    "frame",
    [
        asked(id=1, shell=pb.Exec.Command(command="ls")),
        asked(id=1),
        call("a", name="never_offered"),
        native("tool_started"),
        native("tool_completed"),
        native("partial_tool") + native("tool_completed"),
        framed(pb.ServerMessage(query=pb.Query(id=1))),
        framed(pb.ServerMessage(exec_control={"abort": {"id": 1}})),
        envelope(b"\x9a\x06\x00"),
        envelope(b"\x0a\x03\x9a\x06\x00"),
    ],
    ids=str.split("exec unknown-exec unoffered started completed row-completed query abort message update"),
)
def test_execs_opaque_interactions_and_unknown_frames_bar_a_replay(frame):
    desk = Desk("endless").ask(user("Go")).send(frame).wrote().close()
    assert (desk.ended, desk.turn.status, len(rules(desk, "barriers"))) == (True, "failed", 1)


@pytest.mark.parametrize(
    "frame",
    [
        asked(id=1, request_context=b""),
        asked(id=1, mcp_state=b""),
        framed(pb.ServerMessage(query=pb.Query(id=1, web_search=b""))),
        framed(pb.ServerMessage(kv=pb.Kv(id=1, set=pb.Blob(id=b"x", data=b"y")))),
        *(update(pb.Update(**{name: b""})) for name in HARMLESS.split()),
    ],
)
def test_context_execs_and_harmless_updates_bar_nothing(frame):
    assert modes(Desk().ask(user("Go")).send(frame).close().back_off()) == ["send", "resend"]


def test_the_latest_checkpoint_is_resumed_in_the_same_conversation_and_response():
    played = run([{"checkpoint": "old"}, {"text": "One. "}, {"checkpoint": "new"}, "reset"], ANSWER)
    first, second = requests(played)
    assert second.state.endswith(b"new")
    assert (second.action.WhichOneof("action"), second.conversation_id) == ("resume", first.conversation_id)
    assert [seen.text for seen in played.responses] == ["One. Done."]


def test_text_after_the_checkpoint_is_never_followed_by_a_fresh_answer():
    played = run([{"checkpoint": "old"}, {"text": "Half"}, "reset"], ANSWER)
    assert [(seen.text, seen.succeeded) for seen in played.responses] == [("Half", False), ("Done.", True)]


def test_a_checkpoint_counts_only_once_the_result_is_really_written():
    queued = Desk().hold("a").ask(*ROUND).send(checkpoint(b"stale")).wrote().close().back_off()
    assert modes(queued) == ["send", "rebuild"]
    sent = Desk().hold("a").ask(*ROUND).wrote().send(checkpoint(b"fresh")).close().back_off()
    assert (modes(sent), requests(sent)[1].state) == (["send", "resume"], b"fresh")


def test_the_cut_off_is_the_last_result_of_the_batch():
    desk = Desk().hold("a", "b").ask(user("Go"), called("a", "b"), result("a"), result("b"))
    assert modes(desk.wrote().send(checkpoint(b"between")).wrote().close().back_off()) == ["send", "rebuild"]


@pytest.mark.parametrize("kept", [(), (said("Half"),)], ids=["host drops the text", "host keeps the text"])
def test_a_resumed_run_that_asks_again_gets_the_old_result_and_the_host_no_call(kept):
    desk = Desk().hold("a").ask(*ROUND).wrote().send(checkpoint(b"crossed"), text("Half")).close()
    desk.ask(*ROUND, *kept).back_off().send(call("a", 7)).wrote().wait(1000).send(text("Done."), DONE)
    answer = written(desk)[-2]
    assert (modes(desk), answer.exec_result.id, result_text(answer)) == (["send", "resume"], 7, "the output")
    assert (desk.call_ids, desk.seen.text) == ([], "Done.")


def test_a_reused_exec_number_is_answered_for_its_own_run():
    desk = Desk().hold("a").close().ask(*ROUND).back_off().send(call("b", 1), listed(1))
    desk.ask(*ROUND, called("b"), result("b", "second"))
    [answer] = [each for each in written(desk) if each.HasField("exec_result")]
    assert (answer.exec_result.exec_id, result_text(answer)) == ("exec-b", "second")


def test_a_call_id_that_the_history_already_holds_is_renamed():
    desk = Desk().hold("a").ask(*ROUND).wrote().send(call("a", 2), listed(1))
    [renamed] = desk.call_ids
    desk.ask(*ROUND, called(renamed), result(renamed, "second"))
    assert renamed != "a"
    assert (written(desk)[-2].exec_result.id, result_text(written(desk)[-2])) == (2, "second")


def test_a_drop_after_tools_rebuilds_with_each_result_once():
    desk = Desk().ask(user("Go")).send(checkpoint(b"before"), call("a"), checkpoint(b"pending"), listed(1))
    desk.send(checkpoint(b"held")).ask(*ROUND).wrote().close().back_off()
    first, second = requests(desk)
    roots, _ = history_of(desk.effects(fx.OpenUpstream)[1])
    assert second.conversation_id != first.conversation_id
    assert "".join([*roots, second.action.send.message.text]).count("the output") == 1


def test_a_missing_result_stays_final():
    desk = Desk("endless").hold("a", "b").close().ask(user("Go"), called("a", "b"), result("a"))
    assert (desk.turn.status, rules(desk, "guards")) == ("failed", ["missing-results"])


def test_no_policy_can_have_the_host_retry_over_a_missing_result(tmp_path):
    path = tmp_path / "rash.yaml"
    path.write_text(
        "{schema: reknit/v1, name: rash, version: 1.0.0, extends: default,"
        " guards: [{id: missing-results, when: {tools.unanswered: {at_least: 99}}, forbids: [resend]}]}"
    )
    desk = Desk(load_policy(path)).hold("a", "b").close().ask(user("Go"), called("a", "b"), result("a"))
    assert desk.turn.status == "failed"


@pytest.mark.parametrize("since", ["unknown_frame", "native_exec", {"text": "Half"}, {"reasoning": "Hm."}, "row"])
def test_unknown_activity_and_new_output_after_tools_stay_final(since):
    played = run(["call", "results", since, {"wait": "1s"}, "reset"], ANSWER, profile="endless")
    assert (played.turn.status, played.turn.attempts) == ("failed", 1)


@pytest.mark.parametrize(("covered", "status"), [([], "failed"), ([{"checkpoint": "c"}], "completed")])
def test_a_follow_up_stays_final_until_a_checkpoint_covers_it(covered, status):
    played = run(["call", {"results": 2}, *covered, "reset"], ANSWER, turns=[{"rounds": [{"say": ["Also"]}]}])
    assert played.turn.status == status


def test_a_later_result_does_not_erase_the_barrier_of_a_follow_up():
    played = run(["call", {"results": 2}, "call", "results", "reset"], ANSWER, turns=[{"rounds": [{"say": ["Also"]}]}])
    assert (played.turn.status, played.turn.attempts) == ("failed", 1)
    assert any("`follow-up`" in each.reason for each in played.decided("recover")[0].skipped)


@pytest.mark.parametrize("profile", ["default", "cursor-cli", "endless"])
def test_a_half_written_result_ends_the_turn_and_an_unsent_one_does_not(profile):
    torn = Desk(profile).hold("a").ask(*ROUND).close(unsent=0)
    assert (torn.turn.status, rules(torn, "guards")) == ("failed", ["ambiguous-upload"])
    assert modes(Desk(profile).hold("a").ask(*ROUND).close(unsent=1).back_off()) == ["send", "rebuild"]


@pytest.mark.parametrize(
    ("system", "model", "mode"), [("Be brief", "a", "resume"), ("Be kind", "a", "send"), ("Be brief", "b", "send")]
)
def test_a_host_retry_resumes_only_with_the_same_model_and_system_prompt(system, model, mode):
    desk = Desk().ask({"role": "system", "content": "Be brief"}, user("Go"), model="a")
    desk.send(checkpoint(b"c"), text("Half")).close()
    assert modes(desk.ask({"role": "system", "content": system}, user("Go"), model=model).back_off())[1] == mode


def test_a_run_that_ended_its_turn_while_held_is_no_answer_to_the_results():
    desk = Desk().hold("a").send(TURN_ENDED).ask(*ROUND).wait(5000)
    assert (desk.ended, classes(desk), modes(desk)) == (False, ["eof"], ["send", "rebuild"])


def test_a_change_of_model_between_rounds_rebuilds():
    desk = Desk().hold("a").ask(*ROUND, model="other").back_off()
    assert (modes(desk), requests(desk)[1].requested_model.model_id) == (["send", "rebuild"], "other")


def test_a_row_that_trails_its_exec_is_no_second_call():
    desk = Desk().ask(user("Go")).send(call("a"), row("tool_started", "a")).wait(100)
    assert (desk.ended, desk.call_ids) == (True, ["a"])
