"""One open recording."""

from dataclasses import asdict

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from reknit.jsonio import Json
from reknit.plaintext import inert, one_line
from reknit.transcript.opening import MAX_IMPORT
from reknit_ui.view.detail import detail_of
from reknit_ui.view.lanes import timeline_of
from reknit_ui.web import payloads
from reknit_ui.web.routes.base import Routes, json_response


class Stepping(Routes):
    def add_to(self, router: APIRouter) -> None:
        router.get("/api/trace")(self.trace)
        router.get("/api/step")(self.step)
        router.post("/api/drop")(self.drop)

    def trace(self, name: str, known: str = "", searchable: bool = False) -> Response:
        def overview() -> Json:
            trace = self._library.trace(name)
            version = f"{len(trace.steps)} {trace.turns[-1].status} {searchable}"
            if version != known:
                return {"version": version} | payloads.overview(trace, searchable=searchable)
            return {"timeline": asdict(timeline_of(trace, trace.turns[-1]))} if trace.is_live else {}

        return self._answer(overview)

    def step(self, name: str, number: int) -> Response:
        def detail() -> Json:
            trace = self._library.trace(name)
            return asdict(detail_of(trace, min(max(number, 0), len(trace.steps) - 1)))

        return self._answer(detail)

    async def drop(self, name: str, request: Request) -> Response:
        data = bytearray()
        try:
            async for chunk in request.stream():
                data += chunk
                if len(data) > MAX_IMPORT:
                    said = f"{one_line(name)} is too large: a dropped file may have at most {MAX_IMPORT >> 20} MB"
                    return json_response({"error": said})
        except ClientDisconnect:
            return json_response({"error": f"{one_line(name)} did not arrive whole"})

        def opened() -> Json:
            kept = self._library.drop(name, bytes(data))
            warnings = self._library.trace(kept).recording.warnings
            return {"name": kept, "warnings": [inert(f"{name}: {warning}") for warning in warnings]}

        return await run_in_threadpool(self._answer, opened)
