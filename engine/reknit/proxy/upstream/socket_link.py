"""One attempt over an upstream's WebSocket. The engine hears of it as of a POST, which it becomes if need be."""

import asyncio
from collections.abc import Iterable

import httpx

from reknit.basics.jsonio import Json, as_object, as_text
from reknit.proxy.config.options import Upstream
from reknit.proxy.upstream.failures import NETWORK_ERRORS, how_it_failed
from reknit.proxy.upstream.http_link import HttpLink, unanswered
from reknit.proxy.upstream.link import Listener
from reknit.proxy.upstream.socket import UpstreamSocket
from reknit.wire.framing import HttpFramer
from reknit.wire.inputs import Head, Pulse, UpstreamInput
from reknit.wire.responses import socket as messages

_MAX_EARLY = 64 << 10


class SocketLink:
    def __init__(
        self, listener: Listener, socket: UpstreamSocket, upstream: Upstream, post: HttpLink, whole: Json
    ) -> None:
        self._listener, self._attempt = listener, post.attempt
        self._socket = socket
        self._upstream = upstream
        self._post = post
        self._whole = whole
        self._task: asyncio.Task[object] | None = None  # while it has the socket
        self._has_begun = self._closed = False

    async def run(self) -> None:
        if self._closed:
            return None
        socket, request = self._socket, self._post.request
        self._task, is_reused = asyncio.current_task(), socket.fits(request)
        try:
            if is_reused or await self._opened():
                return await self._converse(is_reused=is_reused)
        except NETWORK_ERRORS as error:
            is_stale = is_reused and not self._has_begun and how_it_failed(error) == "reset"
            self._let_go(has_failed=not is_stale)
            closed = unanswered(self._attempt, error)
            closed.stale = is_stale
            return await self._tell([closed])
        self._task = None
        name, mark = messages.BETA
        if request.headers.get(name, "").startswith(mark):
            del request.headers[name]
        return await self._post.run()

    def send(self, data: bytes, *, tracked: bool) -> None:
        raise RuntimeError("a request takes nothing once it is sent")

    def close(self, *, at_once: bool = False) -> None:
        """Only closing its socket stops a response."""
        self._closed = True
        self._post.close(at_once=at_once)
        if task := self._task:
            self._let_go(has_failed=True)
            task.cancel()

    def _let_go(self, *, has_failed: bool) -> None:
        self._task = None
        self._socket.drop(has_failed=has_failed)

    async def _opened(self) -> bool:
        if not self._socket.is_worth_trying(self._upstream, self._post.request):
            return False
        try:
            await self._socket.open(self._upstream, self._post.request)
        except NETWORK_ERRORS as error:
            if how_it_failed(error) == "unreachable":
                raise
        return self._socket.is_open

    async def _converse(self, *, is_reused: bool) -> None:
        was_partial = await self._socket.ask(self._whole)
        framer, early = HttpFramer(self._attempt, 200), b""
        while not self._closed:
            event, data = await self._socket.next_event()
            status, is_last = messages.status_of(event), messages.is_ending(event)
            if not self._has_begun and is_reused and messages.needs_new_socket(event, was_partial=was_partial):
                raise httpx.ReadError(as_text(as_object(event.get("error")).get("message")))
            if messages.is_answer(event):
                self._task = None
            elif is_last:
                self._let_go(has_failed=(status or 0) >= 500)
            if status and not self._has_begun:
                return await self._refused(status, event)
            early += messages.as_sse(event, data)
            if not self._has_begun and messages.is_aside(event) and len(early) < _MAX_EARLY:
                await self._tell([Pulse(self._attempt)])  # a refusal may yet follow
                continue
            head = [] if self._has_begun else [Head(self._attempt, 200)]
            frames, early, self._has_begun = framer.feed(early), b"", True
            await self._tell([*head, *frames, *(framer.close("eof") if is_last else ())])
            if is_last:
                break
        return None

    async def _refused(self, status: int, event: Json) -> None:
        (headers, body), framer = messages.as_refusal(event), HttpFramer(self._attempt, status)
        await self._tell([Head(self._attempt, status, headers), *framer.feed(body), *framer.close("eof")])

    async def _tell(self, inputs: Iterable[UpstreamInput]) -> None:
        for given in inputs:
            if not self._closed:
                self._listener.feed(given)
                await self._listener.readable.wait()
