"""An httpx transport for HTTP/1.1 on aiohttp, which takes much less CPU per chunk than httpx's own."""

import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import aiohttp
import httpx
import yarl
from aiohttp.http_exceptions import ContentEncodingError, HttpProcessingError

from reknit.proxy.upstream.aiohttp_mends import Connector, left_in, offer
from reknit.proxy.upstream.failures import explain
from reknit.proxy.upstream.pool import CONNECTING, IDLE_SECONDS

UNPACK = "unpack"  # a request's extension: aiohttp unpacks a body bit by bit, where httpx sets no bound
_MAX_HEADER, _MAX_HEADERS = 64 << 10, 1000
_SENT_AT_ONCE = 512 << 10


def new_session(tls: ssl.SSLContext, proxy: str | None, **more: Any) -> aiohttp.ClientSession:
    """It adds nothing of its own to a request."""
    return aiohttp.ClientSession(
        connector=Connector(tls, IDLE_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
        proxy=proxy,
        max_field_size=_MAX_HEADER,
        max_headers=_MAX_HEADERS,
        **more,
    )


class AiohttpTransport(httpx.AsyncBaseTransport):
    def __init__(self, tls: ssl.SSLContext, proxy: str | None) -> None:
        tracing = aiohttp.TraceConfig()
        tracing.on_connection_create_start.append(_trace_connecting)
        self._session = new_session(tls, proxy, trace_configs=[tracing])

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        timeout, unpacks = request.extensions["timeout"], UNPACK in request.extensions
        with as_httpx_errors():
            response = await self._session.request(
                request.method,
                yarl.URL(str(request.url), encoded=True),  # or aiohttp would undo its escapes
                headers=[each for each in request.headers.multi_items() if each[0] != "transfer-encoding"],
                data=_payload(request),
                allow_redirects=False,
                auto_decompress=unpacks,
                timeout=aiohttp.ClientTimeout(connect=timeout["connect"], sock_read=timeout["read"]),
                trace_request_ctx=request,
            )
        headers = [each for each in response.raw_headers if not unpacks or each[0].lower() != b"content-encoding"]
        return httpx.Response(response.status, headers=headers, stream=Body(response))

    async def aclose(self) -> None:
        await self._session.close()


class Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        body = self._response.content
        with as_httpx_errors():
            try:
                while chunk := await body.readany():
                    yield chunk
            except Exception:
                while rest := left_in(body):
                    yield rest
                raise

    async def unless_absorbed(self, absorb: Callable[[bytes], bool]) -> AsyncIterator[bytes]:
        """The chunks that `absorb` was not given, and an empty one each time that it leaves work for the reader."""
        while await offer(self._response.content, absorb):
            yield b""
        async for chunk in self:
            yield chunk

    async def aclose(self) -> None:
        self._response.release()
        await self._response.wait_for_close()


def _payload(request: httpx.Request) -> object:
    if not isinstance(request.stream, httpx.ByteStream):
        return request.stream
    return _in_pieces(request.content) if len(request.content) > _SENT_AT_ONCE else request.content or None


async def _in_pieces(body: bytes) -> AsyncIterator[memoryview]:
    """Given a large body whole, aiohttp would copy it to put the headers in front."""
    for at in range(0, len(body), _SENT_AT_ONCE):
        yield memoryview(body)[at : at + _SENT_AT_ONCE]


async def _trace_connecting(_: aiohttp.ClientSession, context: SimpleNamespace, __: object) -> None:
    await context.trace_request_ctx.extensions["trace"](CONNECTING, {})


@contextmanager
def as_httpx_errors() -> Iterator[None]:
    """In our own words, since aiohttp's quote URLs."""
    try:
        yield
    except aiohttp.ClientConnectorError as error:
        raise httpx.ConnectError(
            f"Cannot connect to {error.host}:{error.port}: {explain(error.__cause__ or error)}"
        ) from None
    except aiohttp.ClientHttpProxyError as error:
        raise httpx.ProxyError(f"{error.status} {error.message}") from None
    except aiohttp.ClientResponseError as error:
        raise httpx.DecodingError(f"the response is not valid HTTP: {error.message}") from None
    except aiohttp.ConnectionTimeoutError:
        raise httpx.ConnectTimeout("no connection was made in time") from None
    except TimeoutError as error:
        raise httpx.ReadTimeout(explain(error)) from None
    except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
        is_undecodable = any(isinstance(each, ContentEncodingError) for each in (error, error.__cause__))
        raise (httpx.DecodingError if is_undecodable else httpx.ReadError)(explain(error)) from None
