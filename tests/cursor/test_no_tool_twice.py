"""Which calls are repeats, and which held Runs the host's history has left behind."""

import json

import pytest

from cursor.desk import Desk, kinds, modes, requests, written
from cursor.frames import DONE, call, called, checkpoint, listed, result, result_text, said, text, user

GO = user("Go")
ROUND = (GO, called("a"), result("a", "first"))


def with_arguments(call_id, **arguments):
    message = called(call_id)
    message["tool_calls"][0]["function"]["arguments"] = json.dumps(arguments)
    return message


def resumed(desk):
    assert modes(desk.wrote().send(checkpoint(b"crossed")).close().back_off())[-1] == "resume"
    return desk


def answers(desk):
    return [result_text(each) for each in written(desk) if each.HasField("exec_result")]


def test_a_batch_that_reached_the_host_in_two_responses_is_answered_whole():
    desk = Desk().ask(GO).send(call("a")).back_off().send(call("b", 2)).ask(*ROUND).wrote().back_off()
    resumed(desk.ask(*ROUND, called("b"), result("b", "second"))).send(call("a"), call("b", 2), text("Done."), DONE)
    assert (desk.call_ids, answers(desk)) == ([], ["first", "second"] * 2)


def test_a_repeat_is_known_though_the_host_has_rewritten_its_arguments():
    desk = Desk().hold("a").ask(GO, with_arguments("a", command="ls", timeout=5), result("a", "first"))
    resumed(desk).send(call("a"), text("Done."), DONE)
    assert (desk.call_ids, answers(desk)) == ([], ["first"] * 2)


@pytest.mark.parametrize(
    "frames",
    [[call("b")], [call("a", arguments='{"command":"pwd"}')], [call("a"), call("a", 2)]],
    ids=["under another id", "with other arguments", "after the repeat"],
)
def test_a_call_that_is_asked_anew_runs(frames):
    desk = resumed(Desk().hold("a").ask(*ROUND)).send(*frames).back_off()
    assert len(desk.call_ids) == 1


def test_a_call_of_an_earlier_batch_that_is_asked_anew_runs():
    desk = Desk().hold("a").ask(*ROUND).wrote().send(call("b", 2), listed(1)).ask(*ROUND, called("b"), result("b"))
    assert len(resumed(desk).send(call("a"), listed(1)).call_ids) == 1


def test_the_next_turn_does_not_start_from_a_checkpoint_that_may_list_a_call():
    desk = Desk("default", "budgets.server=0").hold("a").ask(*ROUND).wrote().send(checkpoint(b"crossed"), DONE)
    assert requests(desk.ask(*ROUND, user("Next")))[-1].state != b"crossed"


@pytest.mark.parametrize(
    "history",
    [
        (*ROUND, called("b"), result("b"), user("More")),
        (*ROUND, said("Done."), user("More")),
        (user("Edited"), called("z"), result("z"), *ROUND[1:]),
        (GO, with_arguments("a", command="git push"), result("a")),
    ],
    ids=["another round", "an answer", "an earlier round", "another call under its id"],
)
def test_a_run_that_the_history_has_left_behind_is_told_nothing(history):
    desk = Desk().hold("a").ask(*history)
    assert (kinds(desk), modes(desk), written(desk)) == (["new", "new"], ["send", "send"], [])


@pytest.mark.parametrize(
    "history",
    [
        (GO, with_arguments("a", command="cd . && ls", timeout=5), result("a")),
        (user("Go, reworded"), *ROUND[1:]),
        (GO, called("a"), result("a", "User aborted the command"), said("No response requested."), user("More")),
    ],
    ids=["its arguments", "its prompt", "words after a stop"],
)
def test_a_run_goes_on_when_only_the_host_has_changed_something(history):
    desk = Desk().hold("a").ask(*history)
    assert (modes(desk), len(answers(desk))) == (["send"], 1)
