"""One HTTP exchange, over either of two clients. Cookies, redirects and default headers have no place in a proxy."""

import os
import re
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from types import SimpleNamespace

import aiohttp
import httpx
import yarl
from aiohttp.http_exceptions import ContentEncodingError, HttpProcessingError

from reknit.proxy.upstream.aiohttp_mends import Connector, read_some
from reknit.proxy.upstream.forwarding import joined

CONNECT_SECONDS = 30
NETWORK_ERRORS = (httpx.HTTPError, httpx.InvalidURL, aiohttp.ClientError, HttpProcessingError, OSError)
_NEVER_CONNECTED = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    TimeoutError,
    httpx.ConnectError,
    httpx.ProxyError,
    httpx.TimeoutException,
)
_POOL_SECONDS = 15
_LOGIN_OR_QUERY = re.compile(r"(?<=://)[^/\s]*@|\?\S+")
_MAX_HEADER, _MAX_HEADERS = 64 << 10, 1000


@dataclass(slots=True, eq=False)
class Outgoing:
    method: str
    url: str
    headers: Sequence[tuple[bytes, bytes]]
    body: bytes | AsyncIterator[bytes] | None
    read_timeout: float | None = None
    decompress: bool = False
    idempotent: bool = False
    reused_connection: bool = False  # set by the client that sends it


@dataclass(slots=True)
class Incoming:
    status: int
    raw_headers: Sequence[tuple[bytes, bytes]]
    read: Callable[[], Awaitable[bytes]]  # what has arrived of the body; empty at its end
    close: Callable[[], Awaitable[object]]

    @property
    def headers(self) -> dict[str, str]:
        return joined((name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in self.raw_headers)


class Http1Client:
    """httpx costs twice the CPU per chunk, and its pool stalls from about 50 streams."""

    def __init__(self, tls: ssl.SSLContext, proxy: str | None) -> None:
        self._tls = tls
        tracing = aiohttp.TraceConfig()
        tracing.on_connection_reuseconn.append(_note_connection)
        tracing.on_connection_create_start.append(_note_connection)
        self._session = aiohttp.ClientSession(
            connector=Connector(_POOL_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
            proxy=proxy,
            max_field_size=_MAX_HEADER,
            max_headers=_MAX_HEADERS,
            trace_configs=[tracing],
        )

    async def send(self, request: Outgoing) -> Incoming:
        response = await self._session.request(
            request.method,
            _checked_url(request.url),
            headers=[(name.decode("latin-1"), _header_text(value)) for name, value in request.headers],
            data=request.body or None,
            allow_redirects=False,
            auto_decompress=request.decompress,
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=request.read_timeout),
            ssl=self._tls,
            trace_request_ctx=request,
        )

        async def close() -> None:
            response.release()
            await response.wait_for_close()

        return Incoming(response.status, response.raw_headers, partial(read_some, response.content), close)

    async def close(self) -> None:
        await self._session.close()


class Http2Client:
    def __init__(self, tls: ssl.SSLContext, proxy: str | None, *, cleartext: bool) -> None:
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=_POOL_SECONDS)
        self._transport = httpx.AsyncHTTPTransport(tls, http1=not cleartext, http2=True, limits=limits, proxy=proxy)

    async def send(self, request: Outgoing) -> Incoming:
        async def trace(event: str, _: object) -> None:
            if event == "connection.connect_tcp.started":
                request.reused_connection = False

        request.reused_connection = True
        extensions = {"timeout": {"connect": CONNECT_SECONDS, "read": request.read_timeout}, "trace": trace}
        built = httpx.Request(
            request.method, request.url, headers=request.headers, content=request.body, extensions=extensions
        )
        response = await self._transport.handle_async_request(built)
        response.request = built
        chunks = response.aiter_bytes() if request.decompress else response.aiter_raw()
        return Incoming(response.status_code, response.headers.raw, lambda: anext(chunks, b""), response.aclose)

    async def close(self) -> None:
        await self._transport.aclose()


def how_it_failed(error: Exception) -> str:
    """The `end` of an attempt that got no response."""
    if isinstance(error, _NEVER_CONNECTED):
        return "unreachable"
    return "malformed" if isinstance(error, aiohttp.ClientResponseError) else "reset"


def is_stale(request: Outgoing, error: Exception) -> bool:
    """Whether a request that got no response met a connection that had died in the pool."""
    return request.reused_connection and how_it_failed(error) == "reset"


def explain(error: BaseException) -> str:
    """aiohttp's own wording quotes URLs, and those may hold a proxy's password or an upstream's key."""
    if isinstance(error, aiohttp.ClientConnectorError):
        return f"Cannot connect to {error.host}:{error.port}: {explain(error.os_error)}"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy refused the tunnel: {error.status} {error.message}"
    if isinstance(error, aiohttp.ClientResponseError):
        return f"the response is not valid HTTP: {error.message}"
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    if isinstance(error, httpx.NetworkError) and not str(error):
        return "the connection broke"
    text = (isinstance(error, OSError) and error.strerror) or str(error) or type(error).__name__
    return _LOGIN_OR_QUERY.sub("", text)


def is_undecodable(error: Exception) -> bool:
    return any(isinstance(each, httpx.DecodingError | ContentEncodingError) for each in (error, error.__cause__))


async def _note_connection(_: aiohttp.ClientSession, trace: SimpleNamespace, event: object) -> None:
    trace.trace_request_ctx.reused_connection = isinstance(event, aiohttp.TraceConnectionReuseconnParams)


@lru_cache(maxsize=64)
def _checked_url(url: str) -> yarl.URL:
    """As httpx would send it, so that both clients agree. Left to itself, aiohttp undoes escapes."""
    return yarl.URL(str(httpx.URL(url)), encoded=True)


def _header_text(value: bytes) -> str:
    """aiohttp writes headers as UTF-8."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")
