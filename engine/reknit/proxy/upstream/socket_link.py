"""One attempt over an upstream's WebSocket. The engine hears of it as of a POST, which it becomes if need be."""

import asyncio
from dataclasses import dataclass

from reknit.basics.jsonio import Json
from reknit.policy.settings import Settings
from reknit.proxy.config.options import Upstream
from reknit.proxy.upstream.failures import NETWORK_ERRORS, explain, how_it_failed
from reknit.proxy.upstream.http_link import HttpLink, unanswered
from reknit.proxy.upstream.link import Link
from reknit.proxy.upstream.socket import UpstreamSocket
from reknit.wire.inputs import UpstreamInput
from reknit.wire.responses import socket as messages

_LAST_WORDS_SECONDS = 1  # for the `response.failed` after an error. A POST's body would end, but a socket stays open


@dataclass(repr=False)
class SocketLink(Link):
    socket: UpstreamSocket
    upstream: Upstream
    post: HttpLink
    whole: Json
    settings: Settings

    async def run(self) -> None:
        try:
            if not (self._closed or self.socket.is_bare):
                await self._attempt_once()
        finally:
            if self.socket.is_bare and self.listener.claimed:
                self.socket.handed_back.set()

    def close(self, *, at_once: bool = False) -> None:
        """Only closing its socket stops a response."""
        self._closed = True
        self.post.close(at_once=at_once)
        if task := self._task:
            self._let_go(has_failed=True)
            task.cancel()

    def _let_go(self, *, has_failed: bool) -> None:
        self._task = None
        self.socket.drop(has_failed=has_failed)

    async def _attempt_once(self) -> None:
        socket, request = self.socket, self.post.request
        self._task, is_reused = asyncio.current_task(), socket.fits(request)
        try:
            if not is_reused and socket.is_worth_trying(self.upstream, request, self.settings.limits.socket_failures):
                await socket.open(self.upstream, request)
        except NETWORK_ERRORS as error:
            if how_it_failed(error) == "unreachable":
                self._task = None
                return await self._tell([unanswered(self.attempt, error)])
        if socket.fits(request):
            return await self._converse(is_reused=is_reused)
        self._task = None
        name, mark = messages.BETA
        if request.headers.get(name, "").startswith(mark):
            del request.headers[name]
        return await self.post.run()

    async def _converse(self, *, is_reused: bool) -> None:
        framer = messages.SocketFramer(self.attempt, self.settings.reading.socket_errors, is_reused=is_reused)
        patience = None
        try:
            framer.was_partial = await self.socket.ask(self.whole)
            while not (self._closed or framer.has_ended):
                event, data = await asyncio.wait_for(self.socket.next_event(), patience)
                patience = _LAST_WORDS_SECONDS if event.get("type") == "error" and not self.socket.is_bare else None
                inputs = framer.feed(data, event)
                if framer.is_answered or (framer.has_ended and self.socket.is_bare):
                    self._task = None
                elif framer.has_ended:
                    self._let_go(has_failed=(messages.status_of(event) or 0) >= 500)
                await self._tell(inputs)
        except NETWORK_ERRORS as error:
            self._let_go(has_failed=not framer.is_stale)
            await self._tell(framer.close(how_it_failed(error), explain(error)))

    async def _tell(self, inputs: list[UpstreamInput]) -> None:
        for given in inputs:
            if not self._closed:
                self.listener.feed(given)
                await self.listener.readable.wait()
