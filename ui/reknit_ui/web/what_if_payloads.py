"""What-if as JSON, for the API and for exported pages."""

from reknit.jsonio import Json
from reknit_ui.view.lines import Line
from reknit_ui.view.what_if import Comparison
from reknit_ui.web.payloads import status


def comparison(compared: Comparison) -> Json:
    sides = [
        {
            "policy": side.policy,
            "status": status(side.status),
            "verdict": side.verdict,
            "rows": [{"first": step, "lines": _lines(lines)} for step, lines in side.rows],
        }
        for side in compared.sides
    ]
    return {"headline": compared.headline, "sides": sides}


def _lines(lines: list[Line]) -> list[Json]:
    return [{"kind": line.kind, "text": line.text, "tone": line.tone} for line in lines]
