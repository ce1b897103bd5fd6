"""The engine's state, as a person wants to read it."""

from reknit.core.digests import digest
from reknit.core.machine import Machine
from reknit.core.state import Checkpoint
from reknit.plaintext import one_line

Snapshot = dict[str, str]


def snapshot(machine: Machine) -> Snapshot:
    context, state = machine.context, machine.state
    if context is None:
        return {}
    turn, attempt, budgets = context.turn, context.attempt, context.settings.budgets
    if attempt:
        doing = f"attempt #{attempt.number} ({attempt.mode})" + ("" if context.response else ", held for tools")
    else:
        doing = "backing off" if context.response else f"idle ({turn.outcome})"
    limits = {name: budgets.limit(name) for name in budgets.names}
    shown = {
        "turn": f"{turn.number}, step {turn.step}",
        "doing": doing,
        **{
            f"{name} budget": f"{turn.spent.get(name, 0)} of {'∞' if limit is None else limit} spent"
            for name, limit in limits.items()
        },
        "tools": ", ".join(
            f"{one_line(tool.name, 40)} ({'muted' if tool.muted else tool.stage})" for tool in turn.tools
        ),
        "barriers": ", ".join(turn.barriers),
    }
    if context.caller.request.duplex:
        shown |= {"conversation": state.conversation, "checkpoint": _checkpoints(turn.checkpoint, state.checkpoint)}
    return {name: one_line(value, 400) or "none" for name, value in shown.items()}


def _checkpoints(eligible: Checkpoint | None, inherited: Checkpoint | None) -> str:
    named = (("eligible", eligible), ("for the next turn", inherited))
    return ", ".join(f"{digest(checkpoint.data)[:6]} ({use})" for use, checkpoint in named if checkpoint)
