"""The engine's state, as a person wants to read it."""

from reknit.basics.plaintext import one_line
from reknit.core.digests import digest
from reknit.core.machine import Machine
from reknit.core.state import Checkpoint
from reknit_ui.view.lines import STAGES

ShownState = dict[str, str]


def show_state(machine: Machine) -> ShownState:
    snapshot, state, turn = machine.snapshot(), machine.state, machine.state.turn
    if snapshot is None or turn is None:
        return {}
    attempt, budgets = f"attempt #{machine.open_attempt} ({snapshot.mode})", snapshot.settings.budgets
    doings = {"attempt": attempt, "held": f"{attempt}, held for tools", "backoff": "backing off"}
    limits = {name: budgets.limit(name) for name in budgets.names}
    shown = {
        "turn": f"{turn.number}, step {turn.step}",
        "doing": doings.get(snapshot.phase, f"idle ({turn.outcome})"),
        **{
            f"{name} budget": f"{turn.spent.get(name, 0)} of {'∞' if limit is None else limit} spent"
            for name, limit in limits.items()
        },
        "tools": ", ".join(
            f"{one_line(tool.name, 40)} ({'muted' if tool.muted else STAGES[tool.stage]})" for tool in turn.tools
        ),
        "barriers": ", ".join(turn.barriers),
    }
    if snapshot.request.abilities.keeps_conversation:
        shown |= {"conversation": state.conversation, "checkpoint": _checkpoints(turn.checkpoint, state.checkpoint)}
    return {name: one_line(value, 400) or "none" for name, value in shown.items()}


def _checkpoints(eligible: Checkpoint | None, inherited: Checkpoint | None) -> str:
    named = (("eligible", eligible), ("for the next turn", inherited))
    return ", ".join(f"{digest(checkpoint.data)[:6]} ({use})" for use, checkpoint in named if checkpoint)
