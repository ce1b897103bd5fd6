"""The web view as an ASGI application."""

import threading
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from reknit_ui.view.library import Library
from reknit_ui.web.export import STATIC
from reknit_ui.web.guard import Guarded
from reknit_ui.web.routes.listing import Listing
from reknit_ui.web.routes.sharing import Sharing
from reknit_ui.web.routes.stepping import Stepping
from reknit_ui.web.routes.what_if import WhatIf


def web_view(root: Path) -> Guarded:
    app, library, lock = FastAPI(openapi_url=None), Library(root), threading.Lock()
    app.get("/")(lambda: FileResponse(STATIC / "index.html"))
    for routes in (Listing, Stepping, WhatIf, Sharing):
        routes(library, lock).add_to(app.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    return Guarded(app)
