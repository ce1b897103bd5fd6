"""The core keeps to its tables of legal moves, and outsiders get copies."""

import pytest

from reknit.core import lifecycle
from reknit.core.interface import events as ev
from reknit.core.machine import Machine
from support import policy


def asked():
    machine = Machine(policy())
    machine.handle(0, ev.Request(history=[ev.Item("user", "Go")], seed="1"))
    return machine


def forbid(monkeypatch, table, move):
    """In a copy, since putting an entry back would change the order that the diagrams are drawn in."""
    moves = getattr(lifecycle, table)
    monkeypatch.setattr(lifecycle, table, {each: why for each, why in moves.items() if each != move})


def test_a_thread_goes_through_a_back_off_and_comes_to_rest():
    machine = asked()
    phases = [machine.phase]
    for now, event in [(0, ev.Ended("reset")), (60_000, ev.Tick()), (60_000, ev.HostLeft())]:
        machine.handle(now, event)
        phases.append(machine.phase)
    assert phases == ["attempt", "backoff", "attempt", "idle"]


def test_a_thread_move_that_the_table_lacks_is_an_error(monkeypatch):
    forbid(monkeypatch, "THREAD_MOVES", ("attempt", "backoff"))
    with pytest.raises(lifecycle.IllegalMoveError, match="Ended cannot take a thread from attempt to backoff"):
        asked().handle(0, ev.Ended("reset"))


def test_a_tool_move_that_the_table_lacks_is_an_error(monkeypatch):
    forbid(monkeypatch, "TOOL_MOVES", ("ready", "released"))
    machine = asked()
    machine.handle(0, ev.CallSeen("0", "a", "run", "ready", "{}"))
    machine.handle(0, ev.Finishing("tool_calls"))
    with pytest.raises(lifecycle.IllegalMoveError, match="from ready to released"):
        machine.handle(0, ev.Ended("finished"))


def test_a_snapshot_neither_follows_the_machine_nor_changes_it():
    machine = asked()
    before = machine.snapshot()
    before.facts["host"] = "codex"
    machine.handle(0, ev.Ended("reset"))
    assert (before.phase, machine.snapshot().phase, machine.snapshot().facts["host"]) == (
        "attempt",
        "backoff",
        "unknown",
    )
