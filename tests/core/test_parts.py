"""The small parts of the core, on their own."""

import json

import pytest

from reknit.core.answer.gate import Gate
from reknit.core.interface.events import CallSeen, Connected, Ended, Finishing, Item, Piece, Request
from reknit.core.interface.notes import ToolChanged
from reknit.core.machine import Machine
from reknit.core.state import state_as_json, state_from_json
from support import play, policy


def offered(gate, *kinds):
    return [each.kind for kind in kinds for each in gate.offer(Piece(kind, "x"))]


@pytest.mark.parametrize(
    ("hold", "kinds", "passed"),
    [
        ("none", ["frame", "filler"], []),
        ("none", ["frame", "text", "filler"], ["frame", "text", "filler"]),
        ("none", ["text", "bound", "call", "text"], ["text"]),
        ("reasoning", ["reasoning"], []),
        ("reasoning", ["reasoning", "text"], ["reasoning", "text"]),
        ("all", ["reasoning", "text"], []),
    ],
)
def test_the_gate_keeps_order_and_holds_calls_with_all_behind_them(hold, kinds, passed):
    assert offered(Gate(hold), *kinds) == passed


def test_dropping_a_call_keeps_the_reasoning_that_led_to_it():
    offered(gate := Gate("all"), "bound", "text", "bound", "frame", "call")
    gate.drop_calls({""})
    assert [each.kind for each in gate.release()] == ["bound", "text", "bound", "frame"]


def test_a_resume_keeps_only_the_held_output_that_its_checkpoint_covers():
    offered(gate := Gate("all"), "reasoning")
    gate.mark_checkpoint()
    offered(gate, "text")
    gate.restart(from_checkpoint=True)
    assert [each.kind for each in gate.release()] == ["reasoning"]


def test_the_state_of_a_turn_under_way_survives_json():
    played = play(["eof"], ["call", "results"], upstream="cursor", turns=[{"rounds": [{"stop": True}]}])
    state = played.simulation.engine.machine.state
    assert (state.turn.spent, len(state.turn.tools)) == ({"transport": 1}, 1)
    assert state_from_json(json.loads(json.dumps(state_as_json(state)))) == state


def with_verdict(facts):
    return {"turn": {"number": 1, "verdict": {"facts": facts, "failure": {}, "status": None, "rule": None}}}


@pytest.mark.parametrize(
    ("stored", "why"),
    [
        ({"version": 2}, "version 2"),
        ({"turn": {"number": "x"}}, "number"),
        (with_verdict({}), "`end` is missing"),
        (with_verdict({"end": "eof", "http.status": "x"}), "`http.status`"),
    ],
)
def test_newer_or_damaged_state_is_refused(stored, why):
    with pytest.raises(ValueError, match=why):
        state_from_json(stored)


@pytest.mark.parametrize(
    ("after", "is_taken"),
    [([], True), ([Item("assistant", "Noted.")], True), ([Item("call", call_id="c")], False)],
    ids=["the tail", "behind the host's own words", "an earlier round with the same id"],
)
def test_a_stopped_result_counts_anywhere_in_the_last_round(after, is_taken):
    machine, asked = Machine(policy()), [Item("user", "Go")]
    calling = (Connected(), CallSeen("0", "c", "shell", "ready", "{}"), Finishing("tool_calls"), Ended("finished"))
    for event in (Request(history=asked, seed="1"), *calling):
        machine.handle(0, event)
    stopped = [Item("call", call_id="c"), Item("result", "aborted by user", "c")]
    out = machine.handle(0, Request(history=[*asked, *stopped, *after, Item("user", "Sum up")], seed="2"))
    changes = [(each.stage, each.status) for each in out if isinstance(each, ToolChanged)]
    assert changes == [("answered" if is_taken else "released", "interrupted")]


def test_a_machine_refuses_a_second_request_while_it_serves_one():
    machine, request = Machine(policy()), Request(history=[Item("user", "Go")], seed="1")
    machine.handle(0, request)
    with pytest.raises(RuntimeError, match="one request at a time"):
        machine.handle(0, request)
