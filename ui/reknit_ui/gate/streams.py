"""Connections: making them as the command would have, and copying between them."""

import asyncio
import base64
import contextlib
import socket
import ssl
import struct
from dataclasses import dataclass, replace
from urllib.parse import unquote, urlsplit

from reknit.proxy.config.outbound import proxy_for
from reknit_ui.gate.servers import Server

CHUNK = 256 << 10
BROKEN = (OSError, EOFError, asyncio.LimitOverrunError)
_NO_LINGER = struct.pack("ii", 1, 0)  # closing then sends a reset


@dataclass
class Link:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    unread: bytes = b""  # taken from `reader`, and put back

    async def read(self) -> bytes:
        data, self.unread = self.unread, b""
        return data or await self.reader.read(CHUNK)

    async def send(self, data: bytes) -> None:
        if self.writer.is_closing():
            raise ConnectionResetError
        self.writer.write(data)
        await self.writer.drain()

    async def pour_into(self, other: "Link") -> None:
        while data := await self.read():
            await other.send(data)

    def end_sending(self) -> None:
        if self.writer.can_write_eof() and not self.writer.is_closing():
            self.writer.write_eof()
        else:
            self.writer.close()

    def reset(self) -> None:
        if not self.writer.is_closing():
            with contextlib.suppress(OSError):
                self.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
            self.writer.transport.abort()


class OfficeRefusalError(OSError):
    def __init__(self, head: bytes) -> None:
        self.status = head.partition(b"\r\n")[0].partition(b" ")[2].decode("latin-1")
        super().__init__(f"the proxy refused the tunnel: {self.status}")


def basic(login: str) -> bytes:
    return b"Basic " + base64.b64encode(login.encode())


def office_for(server: Server) -> str | None:
    return None if server.is_loopback else proxy_for(server.url)


def login_for(office: str) -> list[tuple[bytes, bytes]]:
    url = urlsplit(office)
    login = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
    return [(b"Proxy-Authorization", basic(login))] if url.username else []


def head_of(first_line: bytes, headers: list[tuple[bytes, bytes]]) -> bytes:
    return b"\r\n".join([first_line, *(b"%s: %s" % each for each in headers), b"", b""])


async def connect(server: Server, tls: ssl.SSLContext) -> Link:
    """Directly, and with TLS if it is an https server."""
    secure = tls if server.scheme == "https" else None
    return Link(*await asyncio.open_connection(server.host, server.port, ssl=secure))


async def tunnel_to(server: Server, tls: ssl.SSLContext) -> Link:
    """Bare bytes, through the office's proxy if one applies. `tls` is for that proxy."""
    if (office := office_for(server)) is None:
        return await connect(replace(server, scheme="http"), tls)
    link, authority = await connect(Server.at(office), tls), server.authority.encode()
    try:
        await link.send(head_of(b"CONNECT %s HTTP/1.1" % authority, [(b"Host", authority), *login_for(office)]))
        head = await link.reader.readuntil(b"\r\n\r\n")
        if not head.partition(b" ")[2].startswith(b"2"):
            raise OfficeRefusalError(head)
    except BaseException:
        link.writer.close()
        raise
    return link


async def splice(one: Link, other: Link) -> None:
    """Until both have finished. Each learns of the other's end, or reset, as it would on one connection."""

    async def pour(source: Link, sink: Link) -> None:
        try:
            await source.pour_into(sink)
            sink.end_sending()
        except BROKEN:
            source.reset()
            sink.reset()

    with contextlib.closing(one.writer), contextlib.closing(other.writer):
        await asyncio.gather(pour(one, other), pour(other, one))
