"""The web view's routes. They are private to its own page."""

import threading
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from fastapi import Body, FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.concurrency import run_in_threadpool

from reknit import jsonio
from reknit.jsonio import Json
from reknit.plaintext import inert
from reknit.policy.diagnostics import PolicyError
from reknit.policy.load import load_policy, policy_from_text, profile_names
from reknit.policy.yamlread import MAX_BYTES
from reknit.status import OrderError, OrderName
from reknit.transcript.filters import FilterError
from reknit.transcript.opening import MAX_IMPORT
from reknit.transcript.records import RecordingError
from reknit_ui.view.detail import detail_of
from reknit_ui.view.lanes import timeline_of
from reknit_ui.view.library import Library
from reknit_ui.view.rows import COLUMNS, row_of
from reknit_ui.view.trace import Trace
from reknit_ui.view.what_if import compare
from reknit_ui.web import payloads
from reknit_ui.web.export import STATIC, as_page
from reknit_ui.web.guard import Guarded

_ROWS_SENT = 500


def web_view(root: Path) -> Guarded:
    routes, app = _Routes(Library(root)), FastAPI(openapi_url=None)
    app.get("/")(routes.page)
    app.get("/api/setup")(routes.setup)
    app.get("/api/recordings")(routes.recordings)
    app.get("/api/trace")(routes.trace)
    app.get("/api/step")(routes.step)
    app.get("/api/export")(routes.export)
    app.get("/api/flights")(routes.flights)
    app.post("/api/order")(routes.order)
    app.post("/api/what-if")(routes.what_if)
    app.post("/api/drop")(routes.drop)
    app.mount("/static", StaticFiles(directory=STATIC))
    return Guarded(app)


class _Routes:
    """Plain functions run in worker threads, so a replay does not stall the streams of `reknit serve`."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._lock = threading.Lock()

    def page(self) -> Response:
        return FileResponse(STATIC / "index.html")

    def setup(self) -> Response:
        only = self._library.root.name if self._library.is_one_file else None
        return self._answer(lambda: payloads.setup() | {"only": only, "folder": inert(str(self._library.root))})

    def recordings(self, query: str = "") -> Response:
        def listing() -> Json:
            found, total = self._library.listing(query)
            rows = [
                {
                    "name": self._library.name_of(each),
                    "cells": row_of(each),
                    "tone": payloads.status(each.status)["tone"],
                }
                for each in found[:_ROWS_SENT]
            ]
            return {"columns": COLUMNS, "rows": rows, "matching": len(found), "total": total}

        return self._answer(listing)

    def trace(self, name: str, known: str = "") -> Response:
        def overview() -> Json:
            trace = self._library.trace(name)
            version = f"{len(trace.steps)} {trace.turns[-1].status}"
            if version != known:
                return {"version": version} | payloads.overview(trace)
            return {"timeline": asdict(timeline_of(trace, trace.turns[-1]))} if trace.is_live else {}

        return self._answer(overview)

    def step(self, name: str, number: int) -> Response:
        def detail() -> Json:
            trace = self._library.trace(name)
            return asdict(detail_of(trace, min(max(number, 0), len(trace.steps) - 1)))

        return self._answer(detail)

    def flights(self, name: str = "") -> Response:
        """Like `order`, it takes no lock, since a hung proxy keeps it waiting."""
        flights, notices = self._library.in_flight(name or None)
        shown = [payloads.flight(each, self._library.recording_of(each)) for each in flights]
        return _json({"flights": shown, "notices": notices})

    def order(self, turn: str, order: OrderName, seen: str) -> Response:
        try:
            self._library.give_order(turn, order, seen)
        except OrderError as error:
            return _json({"error": inert(str(error))})
        return _json({})

    def export(self, name: str) -> Response:
        return self._answer(lambda: {"page": as_page(self._library.trace(name))})

    def what_if(self, name: str, profile: str = "", text: Annotated[str, Body(embed=True)] = "") -> Response:
        def compared() -> Json:
            trace = self._library.trace(name)
            if len(text) > MAX_BYTES:
                return {"error": f"a policy may have at most {MAX_BYTES // 1024} KB"}
            try:
                # A name is only ever a shipped profile, so a link cannot make us read a file.
                policy = load_policy(profile) if profile in profile_names() else policy_from_text(text, "what-if.yaml")
            except PolicyError as error:
                return {"problems": [each.as_json() for each in error.diagnostics]}
            return payloads.comparison(compare(trace, Trace(trace.recording, policy)))

        return self._answer(compared)

    async def drop(self, name: str, request: Request) -> Response:
        data = bytearray()
        async for chunk in request.stream():
            data += chunk
            if len(data) > MAX_IMPORT:
                return _json({"error": f"a dropped file may have at most {MAX_IMPORT >> 20} MB"})
        return await run_in_threadpool(self._answer, lambda: {"name": self._library.drop(name, bytes(data))})

    def _answer(self, work: Callable[[], Json]) -> Response:
        """A bad file or filter is something for the page to show, not a failure of the call."""
        with self._lock:
            try:
                return _json(work())
            except (RecordingError, FilterError, OSError) as error:
                return _json({"error": inert(str(error))})


def _json(value: Json) -> Response:
    return Response(jsonio.dumps(value), media_type="application/json")
