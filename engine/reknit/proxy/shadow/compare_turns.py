"""Says where a shadow policy parts from the live one. Another rule's name for the same act is no difference."""

from collections.abc import Callable
from itertools import zip_longest

from reknit.core.notes import Decision
from reknit.jsonio import Json
from reknit.plaintext import counted
from reknit.transcript.report import TurnReport

_ACTING = ("recover", "remint", "rests", "repairs", "placeholders", "interrupts", "terminal.signals")
# The weightiest first, so that a longer back-off does not hide a later failure.
_ASPECTS: tuple[tuple[tuple[str, ...], Callable[[Decision], object]], ...] = (
    (_ACTING, lambda decision: (decision.section, decision.result)),
    (("terminal.signals",), lambda decision: decision.detail),
    (("watch", "classify"), lambda decision: decision.result),
    (("recover",), lambda decision: decision.wait),
)


def difference(live: TurnReport, shadow: TurnReport) -> Json | None:
    parts, parting = [], _parting(live, shadow)
    if parting:
        parts.append(f"{_act(parting[1])}, where the live policy chose {_act(parting[0])}")
    if (live.status, live.attempts) != (shadow.status, shadow.attempts):
        parts.append(f"{_ending(shadow)}, where the live turn was {_ending(live)}")
    elif _tools(live) != _tools(shadow):
        parts.append(f"tools {_tools(shadow)}, where the live turn had {_tools(live)}")
    elif live.text != shadow.text:
        parts.append(f"{counted(len(shadow.text), 'character')} of text, where the host got {len(live.text):,}")
    if not parts:
        return None
    decisions = parting or (None, None)
    return {"text": "; ".join(parts), "live": _side(live, decisions[0]), "shadow": _side(shadow, decisions[1])}


def _parting(live: TurnReport, shadow: TurnReport) -> tuple[Decision | None, Decision | None] | None:
    for sections, aspect in _ASPECTS:
        made = ([each for _, each in turn.decisions if each.section in sections] for turn in (live, shadow))
        for ours, theirs in zip_longest(*made):
            if theirs is None and shadow.status == "unknown":
                break  # what it would have decided later cannot be known
            if ours is None or theirs is None or aspect(ours) != aspect(theirs):
                return ours, theirs
    return None


def _act(decision: Decision | None) -> str:
    if decision is None:
        return "no action"
    by = f"{decision.rule} ({decision.source})" if decision.rule else "no rule"
    return f"{decision.result} {decision.detail}".strip() + f" by {by}"


def _ending(turn: TurnReport) -> str:
    return f"{turn.status} after {counted(turn.attempts, 'attempt')}" + (f" ({turn.reason})" if turn.reason else "")


def _tools(turn: TurnReport) -> str:
    return ", ".join(f"{tool.name} {tool.status}" for tool in turn.tools) or "none"


def _side(turn: TurnReport, decision: Decision | None) -> Json:
    decided = {"action": decision.result, "rule": decision.rule} if decision else {"action": None, "rule": None}
    return {"status": turn.status, "attempts": turn.attempts, **decided}
