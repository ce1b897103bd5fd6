"""The states of a thread and of a tool call, and every legal move between them. docs/design.md draws these tables."""

from types import UnionType
from typing import Literal

from reknit.core.interface.events import AttemptEvent, Died, Event, GiveUp, HostLeft, Request, RetryNow, Stopping, Tick
from reknit.core.state import ToolStage

Phase = Literal["idle", "attempt", "backoff", "held"]

_FromOutside = HostLeft | Stopping | GiveUp | Died

# From, to: the events that can cause the move, and what it means.
THREAD_MOVES: dict[tuple[Phase, Phase], tuple[type | UnionType, str]] = {
    ("idle", "attempt"): (Request, "a request"),
    ("idle", "backoff"): (Request, "a request that must wait"),
    ("attempt", "idle"): (AttemptEvent | Tick | RetryNow | _FromOutside, "an answer, an error, or the host left"),
    ("attempt", "backoff"): (AttemptEvent | Tick | RetryNow, "a fault, to be retried"),
    ("attempt", "held"): (AttemptEvent | Tick, "a Run waits for tool results"),
    ("backoff", "attempt"): (Tick | RetryNow, "the wait is over"),
    ("backoff", "idle"): (Tick | _FromOutside, "the host left, the user gave up, or Reknit stops"),
    ("held", "attempt"): (Request, "the results, or a new turn"),
    ("held", "backoff"): (Request, "a request that the Run cannot serve"),
    ("held", "idle"): (AttemptEvent | Tick | Request | Died, "the Run is lost"),
}
TOOL_MOVES: dict[tuple[ToolStage, ToolStage], str] = {
    ("row", "started"): "its arguments begin",
    ("row", "ready"): "it arrives whole",
    ("started", "ready"): "it is whole",
    ("ready", "started"): "more follows, or a limit may have cut it",
    ("ready", "released"): "the host gets it",
    ("released", "answered"): "its result comes back",
}


class IllegalMoveError(RuntimeError):
    """A bug in the core. No policy and no input can cause one."""


def check_thread_move(before: Phase, after: Phase, event: Event) -> None:
    move = THREAD_MOVES.get((before, after))
    if before != after and not (move and isinstance(event, move[0])):
        raise IllegalMoveError(f"{type(event).__name__} cannot take a thread from {before} to {after}")


def is_tool_move(before: ToolStage, after: ToolStage) -> bool:
    return before == after or (before, after) in TOOL_MOVES
