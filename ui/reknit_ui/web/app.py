"""The web view as an ASGI application."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from reknit.basics.errors import InputError
from reknit.basics.plaintext import inert
from reknit.policy.diagnostics import PolicyError
from reknit_ui.view.library import Library
from reknit_ui.web.export import STATIC
from reknit_ui.web.guard import Guarded
from reknit_ui.web.routes import answer, router


def web_view(root: Path) -> Guarded:
    app = FastAPI(openapi_url=None, exception_handlers={InputError: _shown, OSError: _shown})
    app.state.library = Library(root)
    app.get("/")(lambda: FileResponse(STATIC / "index.html"))
    app.include_router(router)
    app.mount("/static", StaticFiles(directory=STATIC))
    return Guarded(app)


async def _shown(_: Request, error: Exception) -> Response:
    """Bad input is something for the page to show, not a failure of the call."""
    if isinstance(error, PolicyError):
        return answer({"problems": [each.as_json() for each in error.diagnostics]})
    return answer({"error": inert(str(error))})
