"""Stands in front of every route of the web view, so that a new route cannot forget it."""

import hashlib
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reknit.proxy.inbound.guard import browser_objection

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}
_NO_TOKEN = """\
This page opens only from an address that holds its token.

`reknit web` and `reknit serve` print that address when they start.

`reknit run` prints none. To see its turns, start `reknit web` in another terminal,
with the same --data-dir if you gave one.
"""


class Guarded:
    def __init__(self, app: ASGIApp) -> None:
        self.token = secrets.token_urlsafe(24)
        self._app = app
        # Cookies are shared between the ports of a host, so each server names its own.
        self._cookie = f"reknit-{hashlib.sha256(self.token.encode()).hexdigest()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request, app = Request(scope), self._app
        in_url = self._is_token(request.query_params.get("token"))
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if objection := browser_objection(request.headers, allow_links=request.method == "GET"):
            app, in_url = PlainTextResponse(objection, 403), False
        elif not (in_url or self._is_token(bearer) or self._is_token(request.cookies.get(self._cookie))):
            app = PlainTextResponse(_NO_TOKEN, 401)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if in_url:
                    path = scope.get("root_path") or "/"
                    headers.append("set-cookie", f"{self._cookie}={self.token}; Path={path}; HttpOnly; SameSite=Strict")
            await send(message)

        await app(scope, receive, send_with_headers)

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), self.token.encode())
