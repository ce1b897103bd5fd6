"""Conversation ids and checkpoints, for upstreams that keep state of their own."""

from itertools import takewhile

from reknit.core.context import Attempt, Context
from reknit.core.digests import digest, fresh_uuid
from reknit.core.interface.events import Checkpointed, Item
from reknit.core.judging.barriers import lift_barriers
from reknit.core.judging.identity import MODEL_SIDE
from reknit.core.state import Checkpoint

_MESSAGE = ("user", "attachment", "system")


def mint(context: Context) -> None:
    state = context.state
    state.conversation = fresh_uuid(context.caller.request.seed, state.conversation, state.attempts)
    state.conversation_target = context.turn.target
    state.checkpoint = context.turn.checkpoint = None


def take_checkpoint(context: Context, attempt: Attempt, offered: Checkpointed) -> None:
    """Keep a checkpoint unless it lists a pending call, since resuming that would run the call again."""
    turn, gate, data = context.turn, context.gate, offered.data
    pending = any(tool.stage in ("ready", "released") and not tool.muted for tool in turn.tools)
    if pending or attempt.unwritten or context.response is None:
        return
    if turn.checkpoint is None or turn.checkpoint.data != data:
        attempt.checkpointed = True
        turn.stalled = 0
    elif gate.output_since_checkpoint and not attempt.finish:
        return  # the same state again does not cover what was said since
    caller, answer = context.caller, "partial" if gate.delivered or gate.held else ""
    turn.checkpoint = Checkpoint(data, len(caller.request.history), caller.setup, answer, dict(offered.calls))
    gate.mark_checkpoint()
    lift_barriers(context, "checkpoint")


def keep_for_next_turn(context: Context) -> None:
    """Not one that may list a call as pending: the next turn could not tell that call from a new one."""
    checkpoint, gate = context.turn.checkpoint, context.gate
    if checkpoint is not None and not gate.output_since_checkpoint and (checkpoint.answer or not checkpoint.calls):
        checkpoint.calls = {}
        checkpoint.prefix = context.caller.prefix(checkpoint.items)
        checkpoint.answer = digest("".join(gate.text).strip())
        context.state.checkpoint = checkpoint
    context.turn.checkpoint = None


def mode_for_retry(context: Context) -> str:
    """How to start when the host repeats a request."""
    turn = context.turn
    if (checkpoint := turn.checkpoint) and checkpoint.prefix == context.caller.setup:
        # A checkpoint from mid-answer is only of use to a host that kept that part of the answer.
        added = context.caller.request.history[checkpoint.items :]
        if not checkpoint.answer or any(item.kind == "assistant" for item in added):
            return "resume"
    return "rebuild" if turn.run and turn.run.released else "send"


def starting_point(context: Context, mode: str) -> tuple[str | None, int]:
    """The checkpoint to start from, if any, and where the unseen message begins in the history."""
    history = context.caller.request.history
    message_from = len(history)
    while message_from and history[message_from - 1].kind in _MESSAGE:
        message_from -= 1
    while message_from < len(history) and history[message_from].kind == "system":
        message_from += 1
    if mode == "resume" and (latest := context.turn.checkpoint):
        return latest.data, max(message_from, latest.items)
    inherited = context.state.checkpoint
    if inherited and message_from < len(history) and _continues(context, inherited, history[:message_from]):
        return inherited.data, message_from
    return None, message_from


def possible_repeats(context: Context) -> dict[str, str]:
    """The calls whose results may have crossed with the turn's checkpoint: those it names, and the history's last."""
    checkpoint = context.turn.checkpoint
    assert checkpoint is not None
    covered = context.caller.request.history[: checkpoint.items]
    tail = [*takewhile(lambda item: item.kind not in MODEL_SIDE, reversed(covered))]
    return {item.call_id: "" for item in reversed(tail) if item.kind == "result"} | checkpoint.calls


def _continues(context: Context, checkpoint: Checkpoint, past: list[Item]) -> bool:
    since = past[checkpoint.items :]
    return (
        len(past) >= checkpoint.items
        and all(item.kind in ("assistant", "reasoning") for item in since)
        and digest("".join(item.text for item in since if item.kind == "assistant").strip()) == checkpoint.answer
        and context.caller.prefix(checkpoint.items) == checkpoint.prefix
    )
