"""Tunnels through an HTTP proxy, for Cursor's Runs and for `run`'s gate."""

import asyncio
import base64
from pathlib import Path
from urllib.parse import unquote, urlsplit

from reknit.proxy.upstream.trust import shared_context

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class TunnelRefusedError(OSError):
    def __init__(self, status: str) -> None:
        super().__init__(f"the proxy refused the tunnel: {status}")
        self.status = status


def basic(login: str) -> bytes:
    return b"Basic " + base64.b64encode(login.encode())


def login_for(proxy: str) -> list[tuple[bytes, bytes]]:
    url = urlsplit(proxy)
    login = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
    return [(b"Proxy-Authorization", basic(login))] if url.username else []


def head_of(first_line: bytes, headers: list[tuple[bytes, bytes]]) -> bytes:
    return b"\r\n".join([first_line, *(b"%s: %s" % each for each in headers), b"", b""])


async def reach(proxy: str, ca_file: Path | None) -> Streams:
    """The proxy itself. `ca_file` is for an https:// one."""
    url = urlsplit(proxy)
    usual_port, secure = (443, shared_context(ca_file)) if url.scheme == "https" else (80, None)
    return await asyncio.open_connection(url.hostname, url.port or usual_port, ssl=secure)


async def tunnel(proxy: str | None, host: str, port: int, ca_file: Path | None) -> Streams:
    """Bare bytes, directly if there is no proxy. Raises OSError."""
    if proxy is None:
        return await asyncio.open_connection(host, port)
    authority = (f"[{host}]:{port}" if ":" in host else f"{host}:{port}").encode()
    reader, writer = await reach(proxy, ca_file)
    try:
        writer.write(head_of(b"CONNECT %s HTTP/1.1" % authority, [(b"Host", authority), *login_for(proxy)]))
        status = (await reader.readline()).decode("latin-1").strip().partition(" ")[2]
        if not status.startswith("2"):
            raise TunnelRefusedError(status) if status else ConnectionAbortedError("the proxy hung up")
        while (await reader.readline()).strip():
            pass
    except BaseException as error:
        writer.close()
        if isinstance(error, ValueError):
            raise OSError("a line of the proxy's answer is too long") from None
        raise
    return reader, writer
