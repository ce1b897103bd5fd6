"""A recording as a file to give away."""

from fastapi import APIRouter, Response

from reknit.jsonio import Json
from reknit.transcript.scrub import scrub
from reknit_ui.view.library import trace_of
from reknit_ui.web.export import as_page
from reknit_ui.web.routes.base import Routes


class Sharing(Routes):
    def add_to(self, router: APIRouter) -> None:
        router.get("/api/export")(self.export)

    def export(self, name: str, whole: bool = False) -> Response:
        return self._answer(lambda: {"page": as_page(self._library.trace(name))} if whole else self._scrubbed(name))

    def _scrubbed(self, name: str) -> Json:
        """The files come with their list, so that a recording which grows meanwhile adds nothing unseen."""
        clean = scrub(self._library.trace(name).recording)
        page = as_page(trace_of(clean.recording))
        return {"page": page, "transcript": clean.data.decode(), "kept": clean.kept}
