"""What-if as JSON, for the API and for exported pages."""

from reknit.jsonio import Json
from reknit.policy.compiled import Policy
from reknit_ui.view.lines import Line
from reknit_ui.view.trace import Trace
from reknit_ui.view.what_if import Side, compare, replayed, under_profile
from reknit_ui.web.payloads import status


def with_profile(trace: Trace, name: str, *, suppose: bool = False) -> Json:
    policy, note = under_profile(trace, name)
    return with_policy(trace, policy, suppose=suppose) | {"note": note}


def with_policy(trace: Trace, policy: Policy, *, suppose: bool) -> Json:
    turns = [
        {
            "first": turn.first_step,
            "headline": turn.headline,
            "sides": list(map(_side, turn.sides)),
            "rules": _lines(turn.rules),
        }
        for turn in compare(trace, replayed(trace, policy, suppose=suppose))
    ]
    return {"turns": turns}


def _side(side: Side) -> Json:
    return {
        "policy": side.policy,
        "status": status(side.status),
        "isAssumed": side.is_assumed,
        "verdict": side.verdict,
        "whyNot": side.why_not,
        "rows": [{"first": step, "lines": _lines(lines)} for step, lines in side.rows],
    }


def _lines(lines: list[Line]) -> list[Json]:
    return [{"kind": line.kind, "text": line.text, "tone": line.tone} for line in lines]
