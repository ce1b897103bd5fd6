"""One upstream's connections, all given up together when one turns out to be dead."""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import httpx

from reknit.proxy.upstream.cookies import COOKIES
from reknit.proxy.upstream.failures import StaleConnectionError, explain, has_broken
from reknit.proxy.upstream.forwarding import joined
from reknit.proxy.upstream.redirects import MAX_REDIRECTS, redirected
from reknit.wire.headers import is_writable

CONNECT_SECONDS = 30
IDLE_SECONDS = 15
CONNECTING = "connection.connect_tcp.started"  # how httpx's `trace` extension tells of a new connection


class Pool:
    """What kills one idle connection, such as a sleep or a new network, has killed its neighbours too.

    A transport cannot drop only its idle connections. So a new one takes over, and the old one is closed when its last
    exchange ends. There is no httpx client on top, whose cookies and default headers all hosts would share.
    """

    def __init__(self, new_transport: Callable[[], httpx.AsyncBaseTransport], *, http2: bool = False) -> None:
        self._new_transport = new_transport
        self._http2 = http2
        self._current = new_transport()
        self._exchanges = Counter[httpx.AsyncBaseTransport]()
        self._unanswered: dict[httpx.Request, httpx.AsyncBaseTransport] = {}  # only those on a reused connection

    @asynccontextmanager
    async def exchange(
        self, request: httpx.Request, read_timeout: float | None = None, *, idempotent: bool = False
    ) -> AsyncIterator[httpx.Response]:
        """Raises one of NETWORK_ERRORS. An idempotent request is spared a dead connection."""
        request.extensions["timeout"] = {"connect": CONNECT_SECONDS, "read": read_timeout}
        async with AsyncExitStack() as cleanup:
            latest, response = request, await self._ask(request, cleanup, idempotent=idempotent)
            for _ in range(MAX_REDIRECTS):
                if (following := redirected(latest, response)) is None:
                    break
                await response.aclose()
                try:
                    latest, response = following, await self._ask(following, cleanup, idempotent=idempotent)
                except httpx.TransportError as error:
                    if following.method == request.method:
                        raise
                    raise httpx.ReadError(explain(error)) from None  # the upstream may have acted on the request
            yield response

    async def _ask(self, request: httpx.Request, cleanup: AsyncExitStack, *, idempotent: bool) -> httpx.Response:
        if cookies := request.extensions.get(COOKIES):
            cookies.add_to(request)
        if idempotent and not isinstance(request.stream, httpx.ByteStream):
            self._borrow(cleanup)  # so that it is closed
            self._current = self._new_transport()  # a streamed body cannot be sent a second time
        try:
            response = await self._send(request, self._borrow(cleanup))
        except StaleConnectionError:
            if not idempotent:
                raise
            response = await self._send(request, self._borrow(cleanup))
        cleanup.push_async_callback(response.aclose)
        response.request = request
        if cookies:
            lines = [value for name, value in _decoded(response) if name == "set-cookie" and is_writable(name, value)]
            cookies.take(lines, request.url)
        return response

    def give_up(self, request: httpx.Request) -> None:
        """If it has had no response on a reused connection, trust none of the others."""
        if self._unanswered.get(request) is self._current:
            self._current = self._new_transport()

    async def close(self) -> None:
        for transport in {self._current, *self._exchanges}:
            await transport.aclose()

    async def _send(self, request: httpx.Request, transport: httpx.AsyncBaseTransport) -> httpx.Response:
        async def trace(event: str, _: object) -> None:
            if event == CONNECTING:
                self._unanswered.pop(request, None)

        request.extensions["trace"], self._unanswered[request] = trace, transport
        try:
            return await transport.handle_async_request(request)
        except BaseException as error:  # also when cancelled: a connection that swallows all ends only by a deadline
            self.give_up(request)
            if request in self._unanswered and isinstance(error, Exception) and has_broken(error):
                raise StaleConnectionError(explain(error)) from None
            raise
        finally:
            self._unanswered.pop(request, None)
            del request.extensions["trace"]  # the cycle would keep a large body until the next collection

    def _borrow(self, cleanup: AsyncExitStack) -> httpx.AsyncBaseTransport:
        self._exchanges[self._current] += 1
        cleanup.push_async_exit(partial(self._release, self._current))
        return self._current

    async def _release(self, transport: httpx.AsyncBaseTransport, error: object, *_: object) -> None:
        if error and self._http2 and transport is self._current:
            # httpx never resets a stream that it leaves, so the upstream would write on until the connection closes.
            self._current = self._new_transport()
        self._exchanges[transport] -= 1
        if transport is not self._current and not self._exchanges[transport]:
            del self._exchanges[transport]
            await transport.aclose()


def headers_of(response: httpx.Response) -> dict[str, str]:
    return joined(_decoded(response))


def _decoded(response: httpx.Response) -> list[tuple[str, str]]:
    return [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in response.headers.raw]
