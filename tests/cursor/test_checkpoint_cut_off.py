"""A Run is never resumed from a state that would ask again for something that has been done.

The shipped barriers, guards and remints prevent most of these resumes too, and would hide a fault in the cut-off.
So the policy here has none, and resumes whenever the core lets it.
"""

import pytest

from cursor.desk import Desk, modes, requests
from cursor.frames import asked, call, called, checkpoint, listed, result, user
from reknit import load_policy
from reknit.standin.cursor_beats import framed
from reknit.wire.cursor import agent_pb2 as pb
from support import policy

GO = user("Go")
ROUND = (GO, called("a"), result("a"))
NATIVE_EXEC = asked(id=1, shell=pb.Exec.Command(command="ls"))
STALE = checkpoint(b"stale")


@pytest.fixture
def desk(tmp_path):
    def removed(section):
        return ", ".join(f"{{id: {each.rule.id}, remove: true}}" for each in getattr(policy(), section))

    path = tmp_path / "eager.yaml"
    path.write_text(f"""
        schema: reknit/v1
        extends: default
        barriers: [{removed("barriers")}]
        guards: [{removed("guards")}]
        remint: [{removed("remint")}]
        recover: [{{id: resume-if-possible, do: [resume, fail], budget: transport}}]
    """)
    return Desk(load_policy(path))


def resumed_from(desk, *, unsent=0):
    """Break the Run, and return the checkpoint that the next one starts from, if there is a next one."""
    desk.close(unsent=unsent)
    if desk.ended:
        return None
    assert modes(desk.back_off()) == ["send", "resume"]
    return requests(desk)[-1].state


def test_a_checkpoint_after_the_last_write_is_resumed(desk):
    desk.hold("a").ask(*ROUND).wrote().send(NATIVE_EXEC).wrote().send(checkpoint(b"fresh"))
    assert resumed_from(desk) == b"fresh"


def test_writing_the_answer_to_an_exec_cuts_off_the_checkpoint_before_it(desk):
    desk.ask(GO).send(STALE, NATIVE_EXEC).wrote()
    assert resumed_from(desk) is None


def test_releasing_a_call_cuts_off_the_checkpoint_before_it_though_no_result_is_written(desk):
    desk.ask(GO).send(STALE, call("a"), listed(1)).ask(*ROUND)
    assert resumed_from(desk, unsent=1) is None


def test_a_checkpoint_is_ignored_while_a_result_waits_to_be_written(desk):
    desk.hold("a").ask(*ROUND).send(STALE)
    assert resumed_from(desk, unsent=1) is None


def test_a_checkpoint_that_lists_an_unreleased_call_does_not_replace_the_one_before(desk):
    desk.ask(GO).send(checkpoint(b"before"), call("a"), STALE)
    assert resumed_from(desk) == b"before"


def test_a_checkpoint_is_ignored_while_the_host_still_runs_a_call(desk):
    desk.hold("a", "b").ask(GO, called("a", "b"), result("a")).wrote().send(STALE)
    assert resumed_from(desk) is None


def test_a_checkpoint_is_ignored_while_the_run_is_held_even_if_cursor_gave_up_on_the_call(desk):
    abort = framed(pb.ServerMessage(exec_control={"abort": {"id": 1}}))
    desk.hold("a").send(abort, STALE).ask(*ROUND)
    assert resumed_from(desk) is None
