"""What the web view's page asks for. It is private to that page."""

import threading
from collections import deque
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from reknit.basics import jsonio
from reknit.basics.errors import InputError
from reknit.basics.jsonio import Json
from reknit.basics.plaintext import inert, one_line
from reknit.lab.baseline import DRAFT_FILE
from reknit.lab.drafting import draft_rule
from reknit.lab.redrafting import Earlier, drafted_into, remembered
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import suggest
from reknit.policy.load import is_shipped, policy_from_text, profile_names
from reknit.policy.yamlread import MAX_BYTES
from reknit.status import OrderName
from reknit.transcript.opening import MAX_IMPORT
from reknit.transcript.scrub import scrub
from reknit_ui.view import consequences
from reknit_ui.view.detail import detail_of
from reknit_ui.view.lanes import timeline_of
from reknit_ui.view.library import Library, trace_of
from reknit_ui.view.overview import MEANINGS
from reknit_ui.view.rows import COLUMNS
from reknit_ui.view.sent import sent_at
from reknit_ui.view.trace import Trace
from reknit_ui.view.what_if import note_on_edit, starting_text, under_profile
from reknit_ui.web import payloads, reading
from reknit_ui.web.export import as_page

router = APIRouter(prefix="/api")
_reading = threading.Lock()  # routes run in worker threads, and a library reads for one at a time


def answer(value: Json) -> Response:
    return Response(jsonio.dumps(value), media_type="application/json")


def _library(request: Request) -> Library:
    library: Library = request.app.state.library
    return library


Served = Annotated[Library, Depends(_library)]
PolicyText = Annotated[str, Body(embed=True)]


def _opened(library: Served, name: str) -> Trace:
    with _reading:
        return library.trace(name)


def _bounded(text: str) -> str:
    if len(text) > MAX_BYTES:
        raise InputError(f"a policy may have at most {MAX_BYTES // 1024} KB")
    return text


def _edited(text: PolicyText) -> Policy:
    """The page's text may extend a shipped profile, and never names a file."""
    return policy_from_text(_bounded(text), DRAFT_FILE)


Opened = Annotated[Trace, Depends(_opened)]
Edited = Annotated[Policy, Depends(_edited)]


@router.get("/setup")
def setup(library: Served) -> Response:
    only = library.root.name if library.is_one_file else None
    return answer(payloads.setup() | {"only": only, "folder": inert(str(library.root))})


@router.get("/recordings")
def recordings(library: Served, query: str = "") -> Response:
    with _reading:
        return answer({"columns": COLUMNS} | asdict(library.listing(query)))


@router.get("/overview")
def figures(library: Served, query: str = "") -> Response:
    with _reading:
        return answer({"meanings": MEANINGS} | asdict(library.overview(query, most_periods=54)))


@router.get("/flights")
def flights(library: Served, name: str = "") -> Response:
    """Like `order`, it takes no lock, since a hung proxy keeps it waiting."""
    return answer(asdict(library.in_flight(name or None)))


@router.post("/order")
def order(library: Served, turn: str, order: OrderName, seen: str) -> Response:
    return answer(asdict(library.give_order(turn, order, seen)))


@router.post("/drop")
async def drop(library: Served, name: str, request: Request) -> Response:
    data = bytearray()
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > MAX_IMPORT:
                limit = f"a dropped file may have at most {MAX_IMPORT >> 20} MB"
                raise InputError(f"{one_line(name)} is too large: {limit}")
    except ClientDisconnect:
        raise InputError(f"{one_line(name)} did not arrive whole") from None

    def keep() -> Response:
        with _reading:
            kept = library.drop(name, bytes(data))
            warnings = library.trace(kept).recording.warnings
        return answer({"name": kept, "warnings": [inert(f"{name}: {warning}") for warning in warnings]})

    return await run_in_threadpool(keep)


@router.get("/trace")
def overview(trace: Opened, known: str = "", searchable: bool = False) -> Response:
    version = f"{len(trace.steps)} {trace.turns[-1].status} {searchable}"
    if version != known:
        return answer({"version": version} | payloads.overview(trace, searchable=searchable))
    return answer({"timeline": asdict(timeline_of(trace, trace.turns[-1]))} if trace.is_live else {})


@router.get("/step")
def step(trace: Opened, number: int) -> Response:
    return answer(asdict(detail_of(trace, min(max(number, 0), len(trace.steps) - 1))))


@router.get("/outline")
def outline(trace: Opened) -> Response:
    return answer(reading.outline(trace))


@router.get("/conversation")
def conversation(trace: Opened, start: int, end: int) -> Response:
    return answer(reading.window(trace.conversation.blocks, start, end))


@router.get("/match")
def match(trace: Opened, words: str, step: int) -> Response:
    return answer({"place": trace.conversation.place_of_match(words, step)})


@router.get("/request")
def request_as_sent(trace: Opened, step: int, start: int, end: int) -> Response:
    if (sent := sent_at(trace.steps, min(step, len(trace.steps) - 1))) is None:
        raise InputError("Nothing has been sent yet.")
    return answer({"about": sent.about} | reading.window(sent.blocks(), start, end))


@router.post("/what-if")
def what_if(trace: Opened, profile: str = "", suppose: bool = False, text: PolicyText = "") -> Response:
    if is_shipped(profile):
        return answer(payloads.what_if(trace, *under_profile(trace, profile), suppose=suppose))
    if profile not in ("", "edited"):
        raise InputError(f"There is no profile named `{one_line(profile, 60)}`; {suggest(profile, profile_names())}")
    edited = _edited(text)
    return answer(payloads.what_if(trace, edited, note_on_edit(trace, edited), suppose=suppose))


@router.get("/draft")
def draft(trace: Opened) -> Response:
    return answer({"text": starting_text(trace)})


@router.post("/rule")
def rule(trace: Opened, step: int, text: PolicyText, earlier: Annotated[Earlier, Body()], action: str = "") -> Response:
    drafted = draft_rule(trace.recording, trace.baseline, trace.turns, step, action)
    drafted = drafted_into(_bounded(text), drafted, earlier, is_chosen=bool(action))
    return answer(asdict(drafted) | {"earlier": remembered(earlier, drafted)})


@router.post("/survey")
def survey(library: Served, trace: Opened, edited: Edited) -> Response:
    with _reading:
        root = library.shown_root()
    return answer({"lines": deque(consequences.survey(trace, edited, root), maxlen=1).pop()})


@router.post("/pin")
def pin(trace: Opened, edited: Edited, step: int) -> Response:
    written, warning = consequences.pin(trace, edited, step)
    turn = trace.turn_at(step).number
    return answer({"turn": turn, "file": consequences.SCENARIO_FILE, "text": written, "warning": warning})


@router.get("/export")
def export(trace: Opened, whole: bool = False) -> Response:
    """Scrubbed files come with their list, so that a recording which grows meanwhile adds nothing unseen."""
    if whole:
        return answer({"page": as_page(trace)})
    clean = scrub(trace.recording)
    return answer({"page": as_page(trace_of(clean.recording)), "transcript": clean.data.decode(), "kept": clean.kept})
