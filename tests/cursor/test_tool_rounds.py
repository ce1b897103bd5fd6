"""Batches of calls, the status that each tool ends with, and messages in mid-turn."""

import json

import pytest

from cursor.desk import Desk, classes, history_of, kinds, modes, run, statuses, written
from cursor.frames import DONE, HEARTBEAT, call, called, listed, result, result_text, row, text, user
from reknit.core.interface.events import HostLeft
from reknit.standin.cursor_beats import framed
from reknit.wire import effects as fx
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.inputs import Frame

ANSWER = [{"text": "Done."}, "finish"]


def answers(played):
    return [
        (each.exec_result.exec_id, result_text(each), each.exec_result.host_tool.success.is_error)
        for each in written(played)
        if each.HasField("exec_result")
    ]


def injected(played):
    return [each.action.inject.user_context.message.text for each in written(played) if each.HasField("action")]


def interrupted(spared="Task"):
    """A Task and a command are pending when the user speaks."""
    tools = [{"type": "function", "function": {"name": name}} for name in (spared, "run_command")]
    desk = Desk().ask(user("Go"), tools=tools).send(call("task", 1, spared), call("cmd", 2), listed(2))
    history = [user("Go"), called("task", "cmd"), user("Also this")]
    return desk.ask(*history, tools=tools).wrote(2), history


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (1, 2, 0)])
def test_a_batch_goes_as_soon_as_its_stated_count_is_met(order):
    frames = [listed(2), call("a", 1), call("b", 2)]
    desk = Desk().ask(user("Go")).send(*(frames[at] for at in order))
    assert (desk.ended, desk.call_ids, desk.seen.finish) == (True, ["a", "b"], "tool_calls")


def test_without_a_count_a_batch_goes_after_100_ms_with_no_new_call():
    desk = Desk().ask(user("Go")).send(call("a", 1)).wait(99).send(call("b", 2)).wait(99).send(HEARTBEAT)
    assert not desk.ended
    assert desk.wait(1).call_ids == ["a", "b"]


def test_a_batch_waits_for_the_exec_of_every_announced_call():
    desk = Desk().ask(user("Go")).send(call("a", 1), row("partial_tool", "b")).wait(20_000)
    assert not desk.ended
    assert desk.send(call("b", 2)).wait(100).call_ids == ["a", "b"]


def test_a_late_sibling_and_late_text_go_in_the_next_response():
    desk = Desk().hold("a").send(text("And "), call("b", 2)).wait(5000)
    desk.ask(user("Go"), called("a"), result("a")).wrote().wait(100)
    assert (desk.seen.text, desk.call_ids, modes(desk)) == ("And ", ["b"], ["send"])


def test_a_call_that_the_server_aborted_gets_no_result():
    desk = Desk().hold("a", "b").send(framed(pb.ServerMessage(exec_control={"abort": {"id": 1}})))
    desk.ask(user("Go"), called("a", "b"), result("a"), result("b")).wrote().send(text("Done."), DONE)
    assert (answers(desk), statuses(desk.turn)) == ([("exec-b", "ok", False)], ["cancelled", "completed"])


@pytest.mark.parametrize(
    ("end", "status"),
    [
        (lambda desk: desk.feed(HostLeft()), "interrupted"),
        (lambda desk: desk.close(), "failed"),
        (lambda desk: desk.send(DONE), "completed"),
    ],
)
def test_a_tool_that_never_completed_takes_the_status_of_its_turn(end, status):
    desk = Desk().hold("a", "b").ask(user("Go"), called("a", "b"), result("a")).wrote()
    assert (end(desk).turn.status, statuses(desk.turn)) == (status, ["completed", status])


def test_tools_that_the_host_never_returns_for_are_interrupted():
    desk = Desk().hold("a").wait(3_600_000)
    assert (desk.turn.status, statuses(desk.turn), desk.engine.machine.wake_at) == (
        "interrupted",
        ["interrupted"],
        None,
    )


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("aborted by user after 0.3s", "interrupted"),
        ("[Request interrupted by user for tool use]", "interrupted"),
        ("Tool execution aborted", "interrupted"),
        ("partial output\nUser aborted the command", "interrupted"),
        ("3 transactions were aborted by user code", "completed"),
    ],
)
def test_a_stop_reported_as_a_result_is_not_shown_as_completed(output, status):
    played = run(["call", "results", *ANSWER], turns=[{"rounds": [{"results": {"run_command": output}}]}])
    assert (played.turn.status, statuses(played.turn)) == ("completed", [status])


@pytest.mark.parametrize(("ending", "status"), [("finished", "completed"), ("error", "failed"), (None, "interrupted")])
def test_a_command_of_the_cursor_sdk_shares_the_fate_of_its_run(ending, status):
    started = {"type": "tool-call-started", "callId": "c", "toolCall": {"type": "shell", "args": {"command": "ls"}}}
    desk = Desk().ask(user("Go"))
    desk.feed(Frame(1, "sdk", json.dumps({"type": "interaction.update", "update": started}).encode()))
    completed = Frame(1, "sdk", json.dumps({"type": "run.completed", "result": {"status": ending}}).encode())
    assert (desk.feed(completed if ending else HostLeft()).turn.status, statuses(desk.turn)) == (status, [status])


@pytest.mark.parametrize("name", ["Task", "task", "TASK", "Agent"])
def test_a_message_joins_the_run_and_aborts_all_but_tasks(name):
    desk, _ = interrupted(name)
    [(exec_id, _, is_error)] = answers(desk)
    assert (kinds(desk), modes(desk), injected(desk)) == (["new", "follow_up"], ["send"], ["Also this"])
    assert (exec_id, is_error, statuses(desk.turn)) == ("exec-cmd", True, ["running", "cancelled"])


def test_a_tool_whose_name_only_contains_task_is_not_spared():
    assert len(answers(interrupted("TaskList")[0])) == 2


@pytest.mark.parametrize("beside_its_call", [False, True])
def test_a_spared_result_completes_the_round_and_a_late_aborted_one_is_dropped(beside_its_call):
    desk, history = interrupted()
    assert desk.send(text("Still going. "), call("next", 3), listed(1)).seen.text == "Still going. "
    late, since = [result("task", "explored"), result("cmd", "too late")], [history[2], called("next"), result("next")]
    desk.ask(*history[:2], *(late + since if beside_its_call else since + late)).wrote(2)
    assert sorted(answers(desk)[1:]) == [("exec-next", "ok", False), ("exec-task", "explored", False)]
    assert list(desk.engine.machine.state.turn.tools) == []
    desk.send(text("Done."), DONE)
    assert (injected(desk), statuses(desk.turn)) == (["Also this"], ["completed", "cancelled", "completed"])


def test_the_wait_for_a_spared_call_has_a_deadline_that_heartbeats_do_not_renew():
    desk, _ = interrupted()
    assert not desk.wait(59_999).send(HEARTBEAT).ended
    assert (desk.wait(1).ended, classes(desk), statuses(desk.turn)) == (
        True,
        ["result_overdue"],
        ["failed", "cancelled"],
    )


def test_a_message_aborts_a_late_sibling_before_the_host_sees_it():
    desk = Desk().hold("a").send(call("b", 2)).ask(user("Go"), called("a"), result("a"), user("Stop")).wrote(3)
    assert (desk.wait(1000).send(text("Stopped."), DONE).call_ids, answers(desk)[1][2]) == ([], True)


def test_an_interaction_is_refused_at_once_so_a_message_finds_none_pending():
    desk = Desk().hold("a").send(framed(pb.ServerMessage(query=pb.Query(id=4, ask_question=b""))))
    assert written(desk)[0].query_response.id == 4
    desk.ask(user("Go"), called("a"), user("Also"))
    assert sum(each.HasField("query_response") for each in written(desk)) == 1


def test_a_rejected_message_reaches_the_model_once_in_a_rebuilt_run():
    played = run(["call", {"results": 2}, "rejection", "silence"], ANSWER, turns=[{"rounds": [{"say": ["Also this"]}]}])
    rebuilt = played.effects(fx.OpenUpstream)[1]
    assert (modes(played), played.turn.status) == (["send", "rebuild"], "completed")
    assert rebuilt.body().count(b"Also this") + "".join(history_of(rebuilt)[0]).count("Also this") == 1
