"""Connections to upstreams: pooled HTTP clients, and plain sockets for Cursor's Runs."""

import asyncio
import ssl
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from reknit.proxy.config.options import Upstream
from reknit.proxy.config.outbound import proxy_for
from reknit.proxy.upstream.aiohttp_transport import AiohttpTransport
from reknit.proxy.upstream.failures import NoHttp2Error
from reknit.proxy.upstream.pool import IDLE_SECONDS, Pool
from reknit.proxy.upstream.trust import shared_context, tls_context
from reknit.proxy.upstream.tunnel import tunnel


class Network:
    def __init__(self, ca_file: Path | None) -> None:
        self._ca_file = ca_file
        self._pools: dict[Upstream, Pool] = {}
        if ca_file:
            shared_context(ca_file)  # so that a bad file is reported at start-up

    def pool_for(self, upstream: Upstream) -> Pool:
        if upstream not in self._pools:
            self._pools[upstream] = self._new_pool(upstream)
        return self._pools[upstream]

    def way_to(self, upstream: Upstream) -> tuple[ssl.SSLContext, str | None]:
        """What to trust, and the proxy to go through."""
        proxy = proxy_for(upstream.base)
        is_secure = upstream.base.startswith("https") or proxy
        return shared_context(self._ca_file) if is_secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), proxy

    async def open_http2(self, base: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Raises one of NETWORK_ERRORS. An `http` base means cleartext HTTP/2."""
        url = urlsplit(base)
        host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
        if (proxy := proxy_for(base)) and (scheme := urlsplit(proxy).scheme) != "http":
            raise NoHttp2Error(f"only an http:// proxy can carry a Run, not {scheme}://")
        reader, writer = await tunnel(proxy, host, port, self._ca_file)
        try:
            if url.scheme == "https":
                await writer.start_tls(self._http2_tls, server_hostname=host)
                if writer.get_extra_info("ssl_object").selected_alpn_protocol() != "h2":
                    raise NoHttp2Error(f"{host} does not offer HTTP/2")
        except BaseException:
            writer.close()
            raise
        return reader, writer

    async def close(self) -> None:
        for pool in self._pools.values():
            await pool.close()

    def _new_pool(self, upstream: Upstream) -> Pool:
        if upstream.kind == "sse" and not upstream.http2:
            return Pool(partial(AiohttpTransport, *self.way_to(upstream)))
        proxy, secure = proxy_for(upstream.base), upstream.base.startswith("https")
        tls = tls_context(self._ca_file)  # not the shared one: httpx sets the protocols of those that it is given
        limits = httpx.Limits(keepalive_expiry=IDLE_SECONDS)
        proxy_tls = tls_context(self._ca_file) if proxy and proxy.lower().startswith("https:") else None
        gate = httpx.Proxy(proxy, ssl_context=proxy_tls) if proxy else None
        transport = partial(httpx.AsyncHTTPTransport, tls, http1=secure, http2=True, limits=limits, proxy=gate)
        return Pool(transport, http2=True)

    @cached_property
    def _http2_tls(self) -> ssl.SSLContext:
        context = tls_context(self._ca_file)
        context.set_alpn_protocols(["h2"])
        return context
