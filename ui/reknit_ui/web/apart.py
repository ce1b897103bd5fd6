"""The web view in a process of its own, so that opening a large recording cannot stall a proxy's streams."""

import asyncio
import sys
from pathlib import Path
from subprocess import PIPE, Popen

import httpx
from starlette.background import BackgroundTask
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

_NO_ANSWER = "The web view's process did not answer. Reknit's log may say why."


class ViewApart:
    """Relays to that process, which starts at the first request and ends with this one. Put a guard in front of it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._process: Popen[str] | None = None
        self._client: httpx.AsyncClient | None = None
        self._starting = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["raw_path"].removeprefix(scope["root_path"].encode())
        response: Response
        if path.startswith(b"/"):
            try:
                response = await self._relayed(Request(scope, receive), path + b"?" + scope["query_string"])
            except (OSError, ClientDisconnect, httpx.HTTPError, httpx.InvalidURL):
                response = PlainTextResponse(_NO_ANSWER, 502)
        else:
            response = RedirectResponse(f"{scope['root_path']}/")  # the page's links are relative
        await response(scope, receive, send)

    async def _relayed(self, request: Request, target: bytes) -> Response:
        client = await self._connected()
        asked = client.build_request(
            request.method,
            client.base_url.copy_with(raw_path=target),
            headers=_about_the_body(request.headers),
            content=request.stream() if request.method == "POST" else None,
        )
        answer = await client.send(asked, stream=True)
        headers, done = _about_the_body(answer.headers), BackgroundTask(answer.aclose)
        if answer.next_request:  # to the same route, with or without a last slash
            headers["location"] = request.scope["root_path"] + answer.next_request.url.raw_path.decode()
        return StreamingResponse(answer.aiter_raw(), answer.status_code, headers, background=done)

    async def _connected(self) -> httpx.AsyncClient:
        async with self._starting:
            if self._client is None or self._process is None or self._process.poll() is not None:
                self._client = await asyncio.to_thread(self._start)
            return self._client

    def _start(self) -> httpx.AsyncClient:
        # With -P, no file in the working folder is taken for a module.
        command = [sys.executable, "-P", "-m", "reknit_ui.web.alone", str(self._root)]
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, text=True, start_new_session=True)
        assert self._process.stdout is not None
        address, _, token = self._process.stdout.readline().strip().partition(" ")
        if not token:
            raise OSError("it did not start")
        headers = {"authorization": f"Bearer {token}"}
        return httpx.AsyncClient(base_url=address, headers=headers, timeout=None, trust_env=False)


def _about_the_body(headers: Headers | httpx.Headers) -> dict[str, str]:
    return {name: headers[name] for name in ("content-type", "content-length") if name in headers}
