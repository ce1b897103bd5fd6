"""A host's WebSocket, joined to an upstream's, with every message passing as it comes."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping

import httpx
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from reknit.proxy.config.setup import Setup
from reknit.proxy.inbound.model_endpoint import unless_host_leaves
from reknit.proxy.inbound.refusals import Refuse, refusal
from reknit.proxy.inbound.upload import Upload
from reknit.proxy.listening import IS_ANSWERING, IS_STOPPING, ON_PING
from reknit.proxy.threads.services import Services
from reknit.proxy.upstream.failures import NETWORK_ERRORS
from reknit.proxy.upstream.pool import headers_of
from reknit.proxy.upstream.socket import Payload, UpstreamSocket
from reknit.wire.headers import passable
from reknit.wire.responses.dialect import DIALECT

_MAX_WAITING = 8
_RESTARTING = 1012  # the code of a close


class SocketRelay:
    """An ASGI app for one socket. `setup` is asked again for each message, and raises Refuse to keep the host out."""

    def __init__(self, services: Services, setup: Callable[[], Setup]) -> None:
        self._setup = setup
        self._upstream = UpstreamSocket(services.network, services.spawn)
        self._waiting = asyncio.Queue[Payload](_MAX_WAITING)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope, self._state, self._send = scope, scope["state"], send
        self._state[ON_PING] = self._upstream.check
        await receive()
        try:
            if refused := await self._shake_hands():
                return await refused(scope, receive, send)
            return await unless_host_leaves(self._converse(), self._listen(receive))
        finally:
            self._upstream.drop()

    async def _reach(self, upload: Upload) -> httpx.Response:
        """The upstream's answer to the handshake, or what is to stand for it."""
        raise NotImplementedError

    async def _shake_hands(self) -> Response | None:
        """The upstream is asked first, since a host acts on its answer."""
        try:
            upload = await self._upload(b"")
            if DIALECT.urls.read(self._scope["path"]) is None or self._scope["subprotocols"]:
                raise Refuse(426, "this WebSocket is not proxied; use POST")
            answer = await self._reach(upload)
        except Refuse as refused:
            return refusal(self._scope["path"], {}, refused)
        given = passable(headers_of(answer))
        kept = {name: value for name, value in given.items() if not name.startswith("sec-websocket-")}
        if answer.status_code != 101:
            return Response(answer.content, answer.status_code, kept, answer.headers.get("content-type"))
        raw = [(name.encode(), value.encode("latin-1")) for name, value in kept.items()]
        await upload.cookies.passing_on(self._send)({"type": "websocket.accept", "headers": raw})
        return None

    async def _listen(self, receive: Receive) -> None:
        while (message := await receive())["type"] == "websocket.receive":
            text = message.get("text")
            await self._take(Payload(message["bytes"], is_binary=True) if text is None else Payload(text.encode()))
        self._upstream.drop(code=message["code"])

    async def _take(self, payload: Payload) -> None:
        await self._waiting.put(payload)

    async def _converse(self) -> None:
        """A cut stays a cut, and a close keeps its code."""
        await unless_host_leaves(self._carry_down(), self._carry_up())
        if farewell := (_RESTARTING, "") if self._state.get(IS_STOPPING) else self._upstream.farewell:
            await self._close(*farewell)

    async def _carry_up(self) -> None:
        while True:
            payload = await self._waiting.get()
            with contextlib.suppress(*NETWORK_ERRORS):  # what the upstream said before its end is still to be read
                await self._upstream.send(payload)

    async def _carry_down(self) -> None:
        with contextlib.suppress(*NETWORK_ERRORS):
            while self._state.get(IS_ANSWERING) or not self._state.get(IS_STOPPING):
                await self._tell(await self._upstream.receive())

    async def _tell(self, payload: Payload) -> None:
        content = {"bytes": payload.data} if payload.is_binary else {"text": payload.data.decode(errors="replace")}
        with contextlib.suppress(OSError):  # the socket's reader learns of it too
            await self._send({"type": "websocket.send", **content})

    async def _close(self, code: int, reason: str = "") -> None:
        with contextlib.suppress(OSError):
            await self._send({"type": "websocket.close", "code": code, "reason": reason})

    async def _upload(self, data: bytes, renewed: Mapping[str, str] = {}) -> Upload:
        """A POST of these bytes, with the handshake's headers."""
        own = {**renewed, "content-type": "application/json", "content-length": str(len(data))}
        gone = ("sec-websocket-", "content-", "transfer-")
        given = ((name.decode().lower(), value) for name, value in self._scope["headers"])
        headers = [(name.encode(), value) for name, value in given if name not in own and not name.startswith(gone)]
        headers += [(name.encode(), value.encode("latin-1")) for name, value in own.items()]
        unread = [{"type": "http.request", "body": data}] if data else []

        async def receive() -> Message:
            return unread.pop() if unread else await silence()

        scope = {**self._scope, "type": "http", "method": "POST", "headers": headers}
        upload = Upload(Request(scope, receive), self._setup(), self._upstream)
        await upload.look()
        return upload


async def silence() -> Message:
    """Until it is cancelled."""
    return await asyncio.Future[Message]()
