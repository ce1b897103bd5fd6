"""What a plan has changed in a request, rule by rule, in words that give nothing of the request away."""

import re
from dataclasses import replace

from reknit.core.interface.plan import Change, Editor, Mended, Plan
from reknit.policy.edits import LOSSES

_FIELD_NAME = re.compile(r"[A-Za-z_$][\w$-]{0,39}", re.ASCII)
_MOST_NAMES = 3  # deeper than that are the user's own keys, as in a call's arguments
_MOST_PLACES = 4


def mended_by(editor: Editor, plan: Plan, known: tuple[Change, ...] | None) -> tuple[Mended, ...]:
    """A remembered mend that finds nothing to change is left out. `known` is all that the plan changes, if at hand."""
    rules, before, told = list(dict.fromkeys(mend.rule for mend in plan.mends)), replace(plan, mends=()), []
    for count, rule in enumerate(rules, 1):
        after = replace(plan, mends=tuple(mend for mend in plan.mends if mend.rule in rules[:count]))
        changes = known if known and len(rules) == 1 else editor.changes(before, after)
        if places := list(dict.fromkeys(_place(each.path) for each in changes if each.before or each.after)):
            loses = max((mend.loses for mend in plan.mends if mend.rule == rule), key=LOSSES.index)
            shown = (*places[:_MOST_PLACES], *["..."] * (len(places) > _MOST_PLACES))
            told.append(Mended(rule, shown, loses) if rule else Mended("remembered", shown, "unknown"))
        before = after
    return tuple(told)


def _place(path: str) -> str:
    steps: list[str] = []
    for step in path.split("."):
        if len(steps) - steps.count("*") < _MOST_NAMES and len(steps) < 2 * _MOST_NAMES:
            steps.append(step if _FIELD_NAME.fullmatch(step) else "*")
    return ".".join(steps)
