"""One attempt on an upstream that speaks the host's own dialect."""

import asyncio

from reknit.proxy.config.options import Upstream
from reknit.proxy.upstream.http_clients import (
    NETWORK_ERRORS,
    Incoming,
    Outgoing,
    explain,
    how_it_failed,
    is_stale,
    is_undecodable,
)
from reknit.proxy.upstream.link import Listener
from reknit.proxy.upstream.network import Network
from reknit.wire.framing import HttpFramer
from reknit.wire.inputs import Closed, Head

_GRACE_SECONDS = 0.25  # for the end of a finished body to arrive, so that its connection can be used again


def unanswered(attempt: int, request: Outgoing, error: Exception) -> Closed:
    return Closed(attempt, how_it_failed(error), explain(error), stale=is_stale(request, error))


class HttpLink:
    def __init__(
        self, listener: Listener, attempt: int, network: Network, upstream: Upstream, request: Outgoing
    ) -> None:
        self._listener = listener
        self._attempt = attempt
        self._network = network
        self._upstream = upstream
        self._request = request
        self._task: asyncio.Task[object] | None = None
        self._closed = False
        self._grace: asyncio.TimerHandle | None = None

    async def run(self) -> None:
        if self._closed:
            return
        self._task = asyncio.current_task()
        try:
            response = await self._network.send(self._upstream, self._request)
        except NETWORK_ERRORS as error:
            self._listener.feed(unanswered(self._attempt, self._request, error))
            return
        try:
            await self._read(response)
        finally:
            if self._grace:
                self._grace.cancel()
            await response.close()

    def send(self, data: bytes, *, tracked: bool) -> None:
        raise RuntimeError("an HTTP request takes nothing once it is sent")

    def close(self) -> None:
        self._closed = True
        self._network.give_up(self._upstream, self._request)  # now: the next attempt may start before this task ends
        if self._task is asyncio.current_task() and self._task:
            self._grace = asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._task.cancel)
        elif self._task:
            self._task.cancel()

    async def _read(self, response: Incoming) -> None:
        listener, readable = self._listener, self._listener.readable
        listener.feed(Head(self._attempt, response.status, response.headers))
        framer, how, detail = HttpFramer(self._attempt, response.status), "eof", ""
        try:
            while chunk := await response.read():
                for given in () if self._closed else framer.feed(chunk):
                    listener.feed(given)
                    if not readable.is_set():
                        await readable.wait()
        except NETWORK_ERRORS as error:
            how, detail = "reset", "the connection was cut in mid-response"
            if is_undecodable(error):
                how, detail = "malformed", "the response's encoding cannot be read"
        for given in () if self._closed else framer.close(how, detail):
            listener.feed(given)
