"""Connections: making them as the command would have, and copying between them."""

import asyncio
import contextlib
import socket
import struct
from dataclasses import dataclass
from pathlib import Path

from reknit.proxy.config.outbound import proxy_for
from reknit.proxy.upstream.tunnel import tunnel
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


def office_for(server: Server) -> str | None:
    return None if server.is_loopback else proxy_for(server.url)


async def tunnel_to(server: Server, ca_file: Path | None) -> Link:
    """Bare bytes, through the office's proxy if one applies. `ca_file` is for that proxy."""
    return Link(*await tunnel(office_for(server), server.host, server.port, ca_file))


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
