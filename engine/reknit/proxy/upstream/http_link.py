"""One attempt on an upstream that speaks the host's own dialect."""

import asyncio
from collections import deque
from dataclasses import dataclass

import httpx

from reknit.proxy.upstream.aiohttp_transport import UNPACK, Body
from reknit.proxy.upstream.failures import NETWORK_ERRORS, StaleConnectionError, explain, how_it_failed, why_unreachable
from reknit.proxy.upstream.link import Link
from reknit.proxy.upstream.pool import Pool, headers_of
from reknit.wire.framing import Framing, HttpFramer
from reknit.wire.inputs import Closed, Head, UpstreamInput

_GRACE_SECONDS = 0.25  # for the end of a finished body to arrive, so that its connection can be used again


def unanswered(attempt: int, error: Exception) -> Closed:
    how = how_it_failed(error)
    why = why_unreachable(error) if how == "unreachable" else ""
    return Closed(attempt, how, explain(error), stale=isinstance(error, StaleConnectionError), why=why)


@dataclass(repr=False)
class HttpLink(Link):
    pool: Pool
    request: httpx.Request
    framing: Framing

    async def run(self) -> None:
        if self._closed:
            return
        self._task = asyncio.current_task()
        self.request.extensions[UNPACK] = True
        try:
            async with self.pool.exchange(self.request) as response:
                await self._read(response)
        except NETWORK_ERRORS as error:
            self.listener.feed(unanswered(self.attempt, error))

    def close(self, *, at_once: bool = False) -> None:
        self._closed = True
        self.pool.give_up(self.request)  # now: the next attempt may start before this task ends
        if self._task is asyncio.current_task() and self._task and not at_once:
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._task.cancel)
        elif self._task:
            self._task.cancel()

    async def _read(self, response: httpx.Response) -> None:
        listener, readable = self.listener, self.listener.readable
        listener.feed(Head(self.attempt, response.status_code, headers_of(response)))
        framer, how, detail = HttpFramer(self.attempt, response.status_code, self.framing), "eof", ""
        unheard = deque[UpstreamInput]()

        def absorb(chunk: bytes) -> bool:
            unheard.extend(() if self._closed else framer.feed(chunk))
            while unheard and listener.pass_token(unheard[0]):
                unheard.popleft()
            return not unheard

        body = response.stream
        try:
            async for chunk in body.unless_absorbed(absorb) if isinstance(body, Body) else response.aiter_bytes():
                if chunk:
                    absorb(chunk)
                while unheard:
                    listener.feed(unheard.popleft())
                    if not readable.is_set():
                        await readable.wait()
        except httpx.DecodingError:
            how, detail = "malformed", "the response's encoding cannot be read"
        except NETWORK_ERRORS:
            how, detail = "reset", "the connection was cut in mid-response"
        for given in () if self._closed else framer.close(how, detail):
            listener.feed(given)
