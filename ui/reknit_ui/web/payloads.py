"""The view model as JSON, for the API and for exported pages."""

from dataclasses import asdict
from pathlib import PurePath

from reknit.basics.jsonio import Json
from reknit.basics.plaintext import inert, one_line
from reknit.policy.compiled import Policy
from reknit.policy.load import profile_names
from reknit_ui.view.flights import KEPT_FOR, LANDED, ORDERS, PROXY_GONE, PROXY_HUNG
from reknit_ui.view.keys import KEYS
from reknit_ui.view.lanes import LANES, MARKS, timeline_of
from reknit_ui.view.lines import Line
from reknit_ui.view.search import AFTER, BEFORE
from reknit_ui.view.tones import badge
from reknit_ui.view.trace import Trace
from reknit_ui.view.verdict import verdict, verdict_terms
from reknit_ui.view.what_if import Side, compare, note_on_edit, replayed, under_profile


def setup() -> Json:
    return {
        "keys": [asdict(key) for key in KEYS],
        "profiles": profile_names(),
        "lanes": LANES,
        "marks": MARKS,
        "flights": {"orders": ORDERS, "keptFor": KEPT_FOR, "landed": LANDED, "hung": PROXY_HUNG, "gone": PROXY_GONE},
        "excerpt": (BEFORE, AFTER),
    }


def status(name: str, *, is_assumed: bool = False) -> Json:
    text, tone = badge(name, is_assumed=is_assumed)
    return {"text": text, "tone": tone}


def overview(trace: Trace, *, searchable: bool = True) -> Json:
    """What a search needs can be most of it."""
    return {
        "name": one_line(PurePath(trace.recording.name).name),
        "policy": trace.policy.name,
        "warnings": trace.recording.warnings,
        "steps": len(trace.steps),
        "searchable": searchable,
        "start": trace.opening_step,
        "turns": [
            {
                "number": turn.number,
                "first": turn.first_step,
                "start": trace.opening_step_of(position),
                "status": status(turn.status),
                "about": trace.about(turn),
                "hasFault": bool(turn.faults),
                "verdict": verdict(turn),
                "terms": list(map(asdict, verdict_terms(turn, trace.policy))),
                "timeline": asdict(timeline_of(trace, turn)),
            }
            for position, turn in enumerate(trace.turns, 1)
        ],
        "rows": [
            {
                "first": row.first,
                "last": row.last,
                "lines": lines(row.lines),
                "marks": sorted(row.marks),
                "texts": [(kind, inert(text)) for kind, text in row.texts if searchable],
            }
            for row in trace.rows
        ],
    }


def lines(shown: list[Line]) -> list[Json]:
    return [{"kind": line.kind, "text": line.text, "tone": line.tone} for line in shown]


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
