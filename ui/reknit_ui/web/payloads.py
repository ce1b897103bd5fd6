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
from reknit_ui.view.search import AFTER, BEFORE
from reknit_ui.view.trace import Trace
from reknit_ui.view.verdict import badge, verdict, verdict_terms
from reknit_ui.view.what_if import compare, replayed


def setup() -> Json:
    return {
        "keys": [asdict(key) for key in KEYS],
        "profiles": profile_names(),
        "lanes": LANES,
        "marks": MARKS,
        "flights": {"orders": ORDERS, "keptFor": KEPT_FOR, "landed": LANDED, "hung": PROXY_HUNG, "gone": PROXY_GONE},
        "excerpt": (BEFORE, AFTER),
    }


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
                "badge": badge(turn),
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
                "lines": list(map(asdict, row.lines)),
                "marks": sorted(row.marks),
                "texts": [(kind, inert(text)) for kind, text in trace.texts[at]] if searchable else [],
            }
            for at, row in enumerate(trace.rows)
        ],
    }


def what_if(trace: Trace, policy: Policy, note: str, *, suppose: bool = False) -> Json:
    return {"turns": list(map(asdict, compare(trace, replayed(trace, policy, suppose=suppose)))), "note": note}
