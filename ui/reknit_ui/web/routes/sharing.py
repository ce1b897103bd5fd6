"""A recording as a file to give away."""

from fastapi import APIRouter, Response

from reknit_ui.web.export import as_page
from reknit_ui.web.routes.base import Routes


class Sharing(Routes):
    def add_to(self, router: APIRouter) -> None:
        router.get("/api/export")(self.export)

    def export(self, name: str) -> Response:
        return self._answer(lambda: {"page": as_page(self._library.trace(name))})
