"""The WebSocket to an upstream that stands behind one host's socket. It outlives attempts, and may be replaced."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import httpx
import yarl

from reknit.basics import jsonio
from reknit.basics.json_values import has_too_many_values
from reknit.basics.jsonio import Json
from reknit.proxy.config.options import Upstream
from reknit.proxy.upstream.aiohttp_transport import as_httpx_errors, new_session
from reknit.proxy.upstream.cookies import COOKIES
from reknit.proxy.upstream.failures import how_it_failed
from reknit.proxy.upstream.network import Network
from reknit.proxy.upstream.pool import CONNECT_SECONDS, headers_of
from reknit.wire.framing import MAX_FRAME
from reknit.wire.responses.socket import Latest, headers_in, is_answer, is_warm_up

_HANDSHAKE_SECONDS, _FAREWELL_SECONDS = 10, 1
_MAX_REFUSAL = 64 << 10
_MAX_FAILURES = 4  # in a row. Something on the way may break every socket, and yet let a POST through
_ABOUT_A_BODY = ("host", "content-type", "content-length", "accept-encoding", "cookie")


class NoUpgradeError(httpx.HTTPError):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"the upstream answered a WebSocket's handshake with {response.status_code}")
        self.response = response
        self.is_lasting = response.status_code < 500 and response.status_code not in (401, 408, 429)


@dataclass
class _Connection:
    session: aiohttp.ClientSession
    socket: "aiohttp.ClientWebSocketResponse[Any]"
    url: httpx.URL
    headers: dict[str, str]
    renewed: dict[str, str]  # those that messages carry, which may differ from one to the next
    latest: Latest = field(default_factory=Latest)

    async def close(self) -> None:
        async with self.session:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.socket.close(), _FAREWELL_SECONDS)


class UpstreamSocket:
    """Whatever uses the network raises one of NETWORK_ERRORS."""

    def __init__(self, network: Network, spawn: Callable[[Coroutine[Any, Any, None]], None]) -> None:
        self._network, self._spawn = network, spawn
        self._open: _Connection | None = None
        self._failures = Counter[httpx.URL]()
        self._asked: tuple[Json, bytes] = {}, b""

    @property
    def is_open(self) -> bool:
        return self._open is not None

    def stand_for(self, message: Json, data: bytes) -> None:
        """The host's message that is being answered."""
        self._asked = message, data

    def is_worth_trying(self, upstream: Upstream, request: httpx.Request) -> bool:
        return upstream.kind == "sse" and not upstream.http2 and self._failures[request.url] < _MAX_FAILURES

    def fits(self, request: httpx.Request) -> bool:
        """Whether the open socket leads where this POST would go, under the same headers."""
        if self._open is None or self._open.url != request.url:
            return False
        renewed = self._open.renewed | headers_in(self._asked[0])
        return self._open.headers | renewed == _handshake_headers(request) | renewed

    async def open(self, upstream: Upstream, request: httpx.Request) -> dict[str, str]:
        """In place of this POST. Returns the headers of the upstream's answer."""
        self.drop()
        try:
            return await self._shake_hands(upstream, request)
        except httpx.HTTPError as error:
            if how_it_failed(error) != "unreachable":
                is_lasting = error.is_lasting if isinstance(error, NoUpgradeError) else type(error) is httpx.ReadTimeout
                self._failures[request.url] += _MAX_FAILURES if is_lasting else 1
            raise

    async def ask(self, whole: Json) -> bool:
        """Returns whether a part of the history was left out."""
        assert self._open is not None
        (asked, data), latest = self._asked, self._open.latest
        message = latest.message(whole, asked)
        latest.begin(whole)
        await self.send(data if message == asked else jsonio.dumps(message))
        return message.get("previous_response_id") != whole.get("previous_response_id")

    async def send(self, data: bytes) -> None:
        assert self._open is not None
        with as_httpx_errors():
            await self._open.socket.send_frame(data, aiohttp.WSMsgType.TEXT)

    async def receive(self) -> bytes:
        assert self._open is not None
        message = await self._open.socket.receive()
        if message.type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
            return bytes(message.data)
        if message.type is aiohttp.WSMsgType.CLOSE:
            raise httpx.ReadError(f"the upstream closed its socket ({message.data}) {message.extra}".strip())
        if isinstance(message.data, aiohttp.WebSocketError):
            raise httpx.DecodingError(f"the upstream's message cannot be read: {message.data}")
        raise httpx.ReadError("the upstream's socket was cut")

    async def next_event(self) -> tuple[Json, bytes]:
        """Of the response that was asked for. The JSON is empty if the message cannot be read."""
        data = await self.receive()
        event = {} if has_too_many_values(data) else jsonio.object_in(data, finite=False) or {}
        if self._open:
            self._open.latest.follow(event)
            if is_answer(event) and not is_warm_up(self._asked[0]):
                del self._failures[self._open.url]
        return event, data

    def drop(self, *, has_failed: bool = False) -> None:
        if connection := self._open:
            self._open = None
            self._failures[connection.url] += has_failed
            self._spawn(connection.close())

    async def _shake_hands(self, upstream: Upstream, request: httpx.Request) -> dict[str, str]:
        headers, cookies, answered = _handshake_headers(request), request.extensions.get(COOKIES), dict[str, str]()
        if cookies:
            cookies.add_to(request)

        async def only_upgrades(
            sent: aiohttp.ClientRequest, handle: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            """Left to itself, aiohttp would follow a redirect to any server, and drop the words of a refusal."""
            response = await handle(sent)
            answered.update(headers_of(httpx.Response(response.status, headers=response.raw_headers)))
            if cookies:
                cookies.take(response.headers.getall("set-cookie", []), request.url)
            if response.status == 101:
                return response
            async with response:
                body = await response.content.read(_MAX_REFUSAL)
            raise NoUpgradeError(httpx.Response(response.status, content=body))

        timeout = aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=_HANDSHAKE_SECONDS)
        async with contextlib.AsyncExitStack() as on_failure:
            session = new_session(*self._network.way_to(upstream), timeout=timeout, middlewares=[only_upgrades])
            await on_failure.enter_async_context(session)
            with as_httpx_errors():
                socket = await session.ws_connect(
                    yarl.URL(str(request.url), encoded=True),
                    headers=headers | {name: value for name, value in request.headers.items() if name == "cookie"},
                    compress=15,
                    max_msg_size=MAX_FRAME,
                    decode_text=False,
                )
            on_failure.pop_all()
        self._open = _Connection(session, socket, request.url, headers, headers_in(self._asked[0]))
        return answered


def _handshake_headers(request: httpx.Request) -> dict[str, str]:
    return {name: value for name, value in request.headers.items() if name not in _ABOUT_A_BODY}
