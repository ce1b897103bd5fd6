"""The WebSocket to an upstream that stands behind one host's socket. It outlives attempts, and may be replaced."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import aiohttp
import httpx
import yarl

from reknit.basics import jsonio
from reknit.basics.jsonio import Json
from reknit.proxy.config.options import Upstream
from reknit.proxy.upstream.aiohttp_transport import as_httpx_errors, new_session
from reknit.proxy.upstream.cookies import COOKIES
from reknit.proxy.upstream.failures import OversizeError, RefusedError, how_it_failed
from reknit.proxy.upstream.network import Network
from reknit.proxy.upstream.pool import CONNECT_SECONDS
from reknit.wire.framing import MAX_FRAME, TOO_LARGE
from reknit.wire.responses.socket import Latest, event_in, headers_in, is_answer, is_close_code, is_ending, is_warm_up

_HANDSHAKE_SECONDS, _PONG_SECONDS, _FAREWELL_SECONDS = 10, 20, 1
_MAX_REFUSAL = 64 << 10
_ABOUT_A_BODY = ("host", "content-type", "content-length", "accept-encoding", "cookie")


class Payload(NamedTuple):
    data: bytes
    is_binary: bool = False


@dataclass
class _Connection:
    session: aiohttp.ClientSession
    socket: "aiohttp.ClientWebSocketResponse[Any]"
    url: httpx.URL
    headers: dict[str, str]
    renewed: dict[str, str]  # those that messages carry, which may differ from one to the next
    latest: Latest = field(default_factory=Latest)
    heard: asyncio.Event | None = None  # while a ping waits for any sign of life

    async def check(self, heard: asyncio.Event) -> None:
        try:
            async with asyncio.timeout(_PONG_SECONDS):
                await self.socket.ping()
                await heard.wait()
        except OSError:
            await self.close()
        self.heard = None

    async def close(self, code: int = 1000) -> None:
        async with self.session:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.socket.close(code=_sendable(code)), _FAREWELL_SECONDS)


class UpstreamSocket:
    """Whatever uses the network raises one of NETWORK_ERRORS."""

    def __init__(self, network: Network, spawn: Callable[[Coroutine[Any, Any, None]], None]) -> None:
        self.is_bare = False  # it has carried what Reknit cannot follow, so no other socket could take its place
        self.handed_back = asyncio.Event()  # since then, the engine has wanted another attempt
        self.ending = b""  # the last message of the response that was asked for
        self.farewell: tuple[int, str] | None = None  # the code and reason with which the upstream closed it
        self._network, self._spawn = network, spawn
        self._open: _Connection | None = None
        self._failures = Counter[httpx.URL]()  # in a row
        self._refusers = set[httpx.URL]()
        self._asked: tuple[Json, bytes] = {}, b""

    def stand_for(self, message: Json, data: bytes) -> None:
        """The host's message that is being answered."""
        self._asked = message, data

    def is_worth_trying(self, upstream: Upstream, request: httpx.Request, most_failures: int | None = None) -> bool:
        is_failing = most_failures is not None and self._failures[request.url] >= most_failures
        return upstream.kind == "sse" and not (upstream.http2 or is_failing or request.url in self._refusers)

    def has_response_for(self, message: Json) -> bool:
        return self._open is not None and self._open.latest.is_named_by(message)

    def fits(self, request: httpx.Request) -> bool:
        """Whether the open socket leads where this POST would go, under the same headers."""
        if self._open is None or self._open.url != request.url:
            return False
        renewed = self._open.renewed | headers_in(self._asked[0])
        return self._open.headers | renewed == _handshake_headers(request) | renewed

    async def open(self, upstream: Upstream, request: httpx.Request) -> httpx.Response:
        """In place of this POST. Returns the upstream's answer."""
        self.drop()
        try:
            return await self._shake_hands(upstream, request)
        except httpx.HTTPError as error:
            if error.is_lasting if isinstance(error, RefusedError) else type(error) is httpx.ReadTimeout:
                self._refusers.add(request.url)
            self._failures[request.url] += how_it_failed(error) != "unreachable"
            raise

    async def ask(self, whole: Json) -> bool:
        """Returns whether a part of the history was left out."""
        (asked, data), latest = self._asked, self._connection().latest
        message = latest.message(whole, asked)
        latest.begin(whole)
        self.ending = b""
        await self.send(Payload(data if message == asked else jsonio.dumps(message)))
        return message.get("previous_response_id") != whole.get("previous_response_id")

    async def send(self, payload: Payload) -> None:
        kind = aiohttp.WSMsgType.BINARY if payload.is_binary else aiohttp.WSMsgType.TEXT
        with as_httpx_errors():
            await self._connection().socket.send_frame(payload.data, kind)

    async def receive(self) -> Payload:
        connection = self._connection()
        while True:
            message = await connection.socket.receive()
            if connection.heard:
                connection.heard.set()
            match message.type:
                case aiohttp.WSMsgType.TEXT | aiohttp.WSMsgType.BINARY:
                    return Payload(bytes(message.data), message.type is aiohttp.WSMsgType.BINARY)
                case aiohttp.WSMsgType.PING:
                    with as_httpx_errors():
                        await connection.socket.pong(message.data)
                case aiohttp.WSMsgType.PONG:
                    pass
                case aiohttp.WSMsgType.CLOSE:
                    self.farewell = _sendable(message.data), message.extra or ""
                    if message.data == aiohttp.WSCloseCode.MESSAGE_TOO_BIG:  # a new socket would be sent even more
                        self._refusers.add(connection.url)
                    raise httpx.ReadError(f"the upstream closed its socket ({message.data}) {message.extra}".strip())
                case _ if isinstance(message.data, aiohttp.WebSocketError):
                    if message.data.code == aiohttp.WSCloseCode.MESSAGE_TOO_BIG:
                        raise OversizeError(TOO_LARGE)
                    raise httpx.DecodingError(f"the upstream's message cannot be read: {message.data}")
                case _:
                    raise httpx.ReadError("the upstream's socket was cut")

    async def next_event(self) -> tuple[Json, bytes]:
        """Of the response that was asked for."""
        event = event_in(data := (await self.receive()).data)
        self.ending = data if is_ending(event) else b""
        if self._open:
            self._open.latest.follow(event)
            if is_answer(event) and not is_warm_up(self._asked[0]):
                del self._failures[self._open.url]
        return event, data

    def check(self) -> None:
        """For each ping of the host's. With no proxy, that would have found a dead socket."""
        if (connection := self._open) and not connection.heard:
            connection.heard = asyncio.Event()
            self._spawn(connection.check(connection.heard))

    def drop(self, *, has_failed: bool = False, code: int = 1000) -> None:
        if connection := self._open:
            self._open = None
            self._failures[connection.url] += has_failed
            self._spawn(connection.close(code))

    def _connection(self) -> _Connection:
        if self._open is None:
            raise httpx.ReadError("the upstream's socket was cut")
        return self._open

    async def _shake_hands(self, upstream: Upstream, request: httpx.Request) -> httpx.Response:
        headers, cookies, answer = _handshake_headers(request), request.extensions.get(COOKIES), httpx.Response(101)
        if cookies:
            cookies.add_to(request)

        async def only_upgrades(
            sent: aiohttp.ClientRequest, handle: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            """Left to itself, aiohttp would follow a redirect to any server, and drop the words of a refusal."""
            response = await handle(sent)
            answer.headers = httpx.Headers(response.raw_headers)
            if cookies:
                cookies.take(response.headers.getall("set-cookie", []), request.url)
            if response.status == 101:
                return response
            async with response:
                body = await response.content.read(_MAX_REFUSAL)
            answer.headers.pop("content-encoding", None)  # aiohttp has unpacked it
            raise RefusedError(httpx.Response(response.status, headers=answer.headers, content=body))

        timeout = aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=_HANDSHAKE_SECONDS)
        async with contextlib.AsyncExitStack() as on_failure:
            session = new_session(*self._network.way_to(upstream), timeout=timeout, middlewares=[only_upgrades])
            await on_failure.enter_async_context(session)
            with as_httpx_errors():
                socket = await session.ws_connect(
                    yarl.URL(str(request.url), encoded=True),
                    headers=headers | {name: value for name, value in request.headers.items() if name == "cookie"},
                    compress=15,
                    autoping=False,  # or it would keep the pongs to itself
                    max_msg_size=MAX_FRAME,
                    decode_text=False,
                )
            on_failure.pop_all()
        self._open = _Connection(session, socket, request.url, headers, headers_in(self._asked[0]))
        self.farewell = None
        return answer


def _sendable(code: int) -> int:
    return code if is_close_code(code) else 1000


def _handshake_headers(request: httpx.Request) -> dict[str, str]:
    return {name: value for name, value in request.headers.items() if name not in _ABOUT_A_BODY}
