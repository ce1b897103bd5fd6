"""One attempt on an upstream that speaks the host's own dialect."""

import asyncio

import aiohttp
import httpx

from reknit.proxy.config import Upstream
from reknit.proxy.link import Listener, explain
from reknit.proxy.network import Network
from reknit.wire.framing import HttpFramer
from reknit.wire.inputs import Closed, Head

NETWORK_ERRORS = (httpx.HTTPError, httpx.InvalidURL, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
_GRACE_SECONDS = 0.25  # for the end of a finished body to arrive, so that its connection can be used again


class HttpLink:
    def __init__(
        self, listener: Listener, attempt: int, network: Network, upstream: Upstream, request: httpx.Request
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
            self._listener.feed(Closed(self._attempt, how_it_failed(error), explain(error)))
            return
        try:
            await self._read(response)
        finally:
            if self._grace:
                self._grace.cancel()
            await response.aclose()

    def send(self, data: bytes, *, tracked: bool) -> None:
        raise RuntimeError("an HTTP request takes nothing once it is sent")

    def close(self) -> None:
        self._closed = True
        if self._task is asyncio.current_task() and self._task:
            self._grace = asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._task.cancel)
        elif self._task:
            self._task.cancel()

    async def _read(self, response: httpx.Response) -> None:
        listener, readable = self._listener, self._listener.readable
        listener.feed(Head(self._attempt, response.status_code, dict(response.headers)))
        framer, how, detail = HttpFramer(self._attempt, response.status_code), "eof", ""
        assert isinstance(response.stream, httpx.AsyncByteStream)
        chunks = response.aiter_bytes() if "content-encoding" in response.headers else response.stream
        try:
            async for chunk in chunks:
                if not self._closed:
                    for given in framer.feed(chunk):
                        listener.feed(given)
                    if not readable.is_set():
                        await readable.wait()
        except NETWORK_ERRORS as error:
            how, detail = "reset", "the connection was cut in mid-response"
            if isinstance(error, httpx.DecodingError):
                how, detail = "malformed", explain(error)
        for given in () if self._closed else framer.close(how, detail):
            listener.feed(given)


def how_it_failed(error: Exception) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, aiohttp.ClientError) and not isinstance(cause, aiohttp.ClientConnectorError | TimeoutError):
        return "reset"
    return (
        "unreachable" if isinstance(error, httpx.ConnectError | httpx.TimeoutException | httpx.ProxyError) else "reset"
    )
