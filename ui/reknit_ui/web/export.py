"""A recording as one page that needs no server."""

import base64
import hashlib
import json
import re
from dataclasses import asdict
from pathlib import Path

from reknit.policy.load import profile_names
from reknit_ui.view.detail import detail_of
from reknit_ui.view.trace import Trace
from reknit_ui.view.what_if import under_profile
from reknit_ui.web import payloads, reading

STATIC = Path(__file__).parent / "static"
_IMPORT = re.compile(r'(?m)^import .* from "\./(.+)";\n')
_STYLE_LINK = re.compile(r'<link rel="stylesheet" href="static/(.+)">\n')
_EVERY_STEP_UP_TO = 5000  # beyond that, a run of tokens keeps only its ends


def as_page(trace: Trace) -> str:
    ends = {number for row in trace.rows for number in (row.first, row.last)}
    kept = range(len(trace.steps)) if len(trace.steps) <= _EVERY_STEP_UP_TO else sorted(ends)
    data = {
        "setup": payloads.setup(),
        "trace": payloads.overview(trace),
        "details": {number: asdict(detail_of(trace, number)) for number in kept},
        "reading": reading.whole(trace),
        "whatIf": {name: payloads.what_if(trace, *under_profile(trace, name)) for name in profile_names()},
    }
    # With `<` escaped, no recorded text can close the element that holds it.
    embedded = json.dumps(data).replace("<", "\\u003c")
    script = re.sub(r"(?m)^export ", "", _IMPORT.sub("", "".join(map(_read, dict.fromkeys(_in_order("main.js"))))))
    page = _read("index.html")
    style = "".join(map(_read, _STYLE_LINK.findall(page)))
    rules = f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; base-uri 'none'"
    head = f'<meta http-equiv="Content-Security-Policy" content="{rules}">\n<style>{style}</style>'
    tail = (
        f'<script type="application/json" id="recording">{embedded}</script>\n<script type="module">{script}</script>'
    )
    page = _STYLE_LINK.sub("", page).replace("</head>", f"{head}\n</head>")
    return page.replace('<script type="module" src="static/main.js"></script>', tail)


def _in_order(module: str) -> list[str]:
    """Each after its imports."""
    return [*(each for imported in _IMPORT.findall(_read(module)) for each in _in_order(imported)), module]


def _read(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
