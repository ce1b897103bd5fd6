"""Whether a turn differs under two policies, for `diff`, a shadow and what-if alike.

It differs in how it ends, or in what is done on the way. The same act by a rule of another name is no difference.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest

from reknit.core.interface.notes import Decision
from reknit.core.interface.plan import Change
from reknit.policy.units import show_duration
from reknit.transcript.report import TurnReport

_ACTING = ("recover", "remint", "rests", "repairs", "placeholders", "interrupts", "terminal.signals")
# The weightiest first, so that a longer back-off does not hide a later failure.
_ASPECTS: tuple[Callable[[Decision], object], ...] = (
    lambda decision: decision.section in _ACTING and (decision.section, decision.result),
    lambda decision: decision.section == "terminal.signals" and (decision.detail,),
    lambda decision: decision.section in ("watch", "classify") and (decision.result,),
    lambda decision: decision.section == "recover" and (decision.wait,),
)


@dataclass(frozen=True)
class Outcome:
    status: str
    attempts: int
    waited_ms: int
    tools: list[str]
    edits: list[Change]


@dataclass(frozen=True)
class Parting:
    """Where two policies decided otherwise. One of them may have decided nothing."""

    step: int
    a: Decision | None = None
    b: Decision | None = None


@dataclass(frozen=True)
class Difference:
    a: Outcome
    b: Outcome
    first: Parting  # the cause
    weightiest: Parting
    text: str


def difference(a: TurnReport, b: TurnReport) -> Difference | None:
    before, after = _outcome(a), _outcome(b)
    parting = next(filter(None, (_parting(a, b, aspect) for aspect in _ASPECTS)), None)
    if before == after and a.text == b.text and parting is None:
        return None
    said = _in_words(before, after) or ([f"text {len(a.text):,} → {len(b.text):,} characters"] * (a.text != b.text))
    said += [b.reason or a.reason] if "unknown" in (a.status, b.status) else []
    said += [f"{_act(parting.a)} → {_act(parting.b)}"] if parting else []
    first = _parting(a, b, _whole_act) or (before.edits != after.edits and _last_edit(a, b)) or Parting(a.last_step)
    return Difference(before, after, first, parting or Parting(a.last_step), "; ".join(said))


def _outcome(turn: TurnReport) -> Outcome:
    return Outcome(turn.status, turn.attempts, turn.waited, [tool.status for tool in turn.tools], turn.mends)


def _whole_act(decision: Decision) -> object:
    signal = decision.detail if decision.section == "terminal.signals" else ""
    return decision.section != "overrides" and (decision.section, decision.result, decision.wait, signal)


def _parting(a: TurnReport, b: TurnReport, aspect: Callable[[Decision], object]) -> Parting | None:
    """An aspect is false for the decisions that it is not about."""
    made = ([each for each in turn.decisions if aspect(each[1])] for turn in (a, b))
    for (step_a, ours), (step_b, theirs) in zip_longest(*made, fillvalue=(0, None)):
        if (ours is None and a.status == "unknown") or (theirs is None and b.status == "unknown"):
            break  # what it would have decided later cannot be known
        if ours is None or theirs is None or aspect(ours) != aspect(theirs):
            return Parting(step_b if theirs else step_a, ours, theirs)
    return None


def _last_edit(a: TurnReport, b: TurnReport) -> Parting | None:
    """Other edits end a replay, so they are the last that both policies decided on."""
    made = ([each for each in turn.decisions if each[1].result in ("amend", "edit")] for turn in (a, b))
    partings = [Parting(step, ours, theirs) for (_, ours), (step, theirs) in zip(*made, strict=False)]
    return partings[-1] if partings else None


def _in_words(a: Outcome, b: Outcome) -> list[str]:
    pairs = {"": (a.status, b.status)}
    if "unknown" not in (a.status, b.status):
        waits = show_duration(a.waited_ms), show_duration(b.waited_ms)
        pairs["attempts "] = str(a.attempts), str(b.attempts)
        pairs["waiting "] = waits if waits[0] != waits[1] else (f"{a.waited_ms}ms", f"{b.waited_ms}ms")
        pairs["tools "] = ", ".join(a.tools) or "none", ", ".join(b.tools) or "none"
    paths = dict.fromkeys(each.path for each in (*a.edits, *b.edits) if each not in a.edits or each not in b.edits)
    said = [f"{label}{before} → {after}" for label, (before, after) in pairs.items() if before != after]
    return said + ([f"edits differ at {', '.join(paths)}"] if paths else [])


def _act(decision: Decision | None) -> str:
    if decision is None:
        return "no action"
    by = f"{decision.rule} ({decision.source})" if decision.rule else "no rule"
    return f"{decision.result} {decision.detail}".strip() + f" by {by}"
