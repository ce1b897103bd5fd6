"""Connections to upstreams: pooled HTTP clients, and plain sockets for Cursor's Runs."""

import asyncio
import base64
import ssl
import urllib.request
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx
from httpx_aiohttp import AiohttpTransport

from reknit.proxy.config import ConfigError, Upstream

CONNECT_SECONDS = 30
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=15)


class Network:
    def __init__(self, ca_file: Path | None) -> None:
        self._ca_file = ca_file
        self._transports: dict[Upstream, httpx.AsyncBaseTransport] = {}
        if ca_file:
            self._tls()  # so that a bad file is reported at start-up

    async def send(
        self, upstream: Upstream, request: httpx.Request, *, read_timeout: float | None = None
    ) -> httpx.Response:
        """Straight to the transport: a client's cookies, redirects and default headers have no place in a proxy."""
        request.extensions["timeout"] = {"connect": CONNECT_SECONDS, "read": read_timeout}
        response = await self._transport(upstream).handle_async_request(request)
        response.request = request
        return response

    async def open_http2(self, base: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Raises OSError. An `http` base means cleartext HTTP/2."""
        url = urlsplit(base)
        host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
        proxy = _proxy_for(base)
        reader, writer = await (_tunnel(proxy, host, port) if proxy else asyncio.open_connection(host, port))
        try:
            if url.scheme == "https":
                await writer.start_tls(self._http2_tls, server_hostname=host)
                if writer.get_extra_info("ssl_object").selected_alpn_protocol() != "h2":
                    raise OSError(f"{host} does not offer HTTP/2")
        except BaseException:
            writer.close()
            raise
        return reader, writer

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def _transport(self, upstream: Upstream) -> httpx.AsyncBaseTransport:
        if upstream not in self._transports:
            address = _proxy_for(upstream.base)
            proxy, secure = httpx.Proxy(address) if address else None, upstream.base.startswith("https")
            tls = self._tls() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            if upstream.http2 or upstream.kind == "cursor":
                self._transports[upstream] = httpx.AsyncHTTPTransport(
                    verify=tls, http1=secure, http2=True, limits=_LIMITS, proxy=proxy
                )
            else:
                # Stock httpx costs about twice the CPU per chunk, and its pool stalls from about 50 streams.
                self._transports[upstream] = AiohttpTransport(verify=tls, limits=_LIMITS, proxy=proxy)
        return self._transports[upstream]

    @cached_property
    def _http2_tls(self) -> ssl.SSLContext:
        context = self._tls()
        context.set_alpn_protocols(["h2"])
        return context

    def _tls(self) -> ssl.SSLContext:
        context = httpx.create_ssl_context()
        try:
            if self._ca_file:
                context.load_verify_locations(self._ca_file)
        except OSError as error:
            raise ConfigError(f"cannot read certificates from {self._ca_file}: {error}") from None
        return context


def _proxy_for(base: str) -> str | None:
    url, proxies = urlsplit(base), urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    is_local = url.scheme == "http" and url.hostname in ("localhost", "127.0.0.1", "::1")
    if not address or is_local or urllib.request.proxy_bypass(url.netloc):
        return None
    return address if "://" in address else f"http://{address}"


async def _tunnel(proxy: str, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    url = urlsplit(proxy)
    if url.scheme != "http":
        raise OSError(f"only an http:// proxy can carry a Run, not {url.scheme}://")
    reader, writer = await asyncio.open_connection(url.hostname, url.port or 80)
    lines = [f"CONNECT {host}:{port} HTTP/1.1", f"Host: {host}:{port}"]
    if url.username:
        login = f"{unquote(url.username)}:{unquote(url.password or '')}"
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
    try:
        writer.write("\r\n".join([*lines, "", ""]).encode())
        status = (await reader.readline()).decode(errors="replace").strip()
        while (await reader.readline()).strip():
            pass
        if status.split()[1:2] != ["200"]:
            raise OSError(f"the proxy refused the tunnel: {status or 'it hung up'}")
    except BaseException:
        writer.close()
        raise
    return reader, writer
