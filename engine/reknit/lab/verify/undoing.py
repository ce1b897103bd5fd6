"""An edit that changes nothing is vetoed, so `amend` needs no budget unless something undoes its edits."""

from itertools import product

from reknit.basics.json_paths import steps_of
from reknit.policy.edits import Edit
from reknit.policy.rules import RecoverRule
from reknit.wire.dialects import DIALECTS


def may_be_undone(rule: RecoverRule, others: list[RecoverRule]) -> bool:
    theirs = [edit for other in others if other is not rule for edit in other.edits]
    return any(_may_clash(one, other) for one, other in product(rule.edits, theirs))


def _may_clash(one: Edit, other: Edit) -> bool:
    """Only `set` and a new call id overwrite; `fill` comes again only where something was taken out."""
    if one.rename == other.rename == "call_id":
        return one != other
    verbs = {one.verb, other.verb}
    if "set" not in verbs and not ("fill" in verbs and verbs & {"remove", "drop"}):
        return False
    return any(
        _overlap(path, other_path) and (path, value) != (other_path, other_value)
        for (path, value), (other_path, other_value) in product(_writes(one).items(), _writes(other).items())
    )


def _writes(edit: Edit) -> dict[str, object]:
    """Where it writes, and what. An edit that is given no value stands for its own."""
    if values := edit.set or edit.fill:
        return dict(values)
    parts = [path for each in DIALECTS.values() for path in each.shapes.parts.get(edit.kind, ())]
    return dict.fromkeys([edit.remove] if edit.remove else parts or ["*"], edit)


def _overlap(one: str, other: str) -> bool:
    pairs = () if "*" in (one, other) else zip(steps_of(one), steps_of(other), strict=False)
    return all(a == b or any(step == "*" or "=" in step for step in (a, b)) for a, b in pairs)
