"""What-if as JSON, for the API and for exported pages."""

from reknit.jsonio import Json
from reknit.policy.compiled import Policy
from reknit_ui.view.trace import Trace
from reknit_ui.view.what_if import Side, compare, note_on_edit, replayed, under_profile
from reknit_ui.web.payloads import lines, status


def with_profile(trace: Trace, name: str, *, suppose: bool = False) -> Json:
    policy, note = under_profile(trace, name)
    return {"turns": _turns(trace, policy, suppose=suppose), "note": note}


def with_edit(trace: Trace, edited: Policy, *, suppose: bool) -> Json:
    return {"turns": _turns(trace, edited, suppose=suppose), "note": note_on_edit(trace, edited)}


def _turns(trace: Trace, policy: Policy, *, suppose: bool) -> list[Json]:
    return [
        {"headline": turn.headline, "sides": list(map(_side, turn.sides)), "rules": lines(turn.rules)}
        for turn in compare(trace, replayed(trace, policy, suppose=suppose))
    ]


def _side(side: Side) -> Json:
    return {
        "policy": side.policy,
        "status": status(side.status, is_assumed=side.is_assumed),
        "verdict": side.verdict,
        "whyNot": side.why_not,
        "rows": [{"first": step, "lines": lines(shown)} for step, shown in side.rows],
    }
