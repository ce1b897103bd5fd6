"""A look at a tunnel's first bytes, which leaves them where they are."""

import asyncio
import io
import os
import socket
from dataclasses import dataclass

from reknit_ui.gate.streams import Link

_HANDSHAKE = b"\x16"
_BEFORE_SESSION_ID = 43  # the record's and the message's headers, a version and 32 random bytes
_PROTOCOLS, _SESSION_TICKET = 16, 35
_FIRST_BYTES_SECONDS = 5  # in some protocols the server speaks first


@dataclass(frozen=True)
class Hello:
    """What a TLS client offers."""

    speaks_http1: bool
    takes_tickets: bool

    @staticmethod
    def read(data: bytes) -> "Hello | None":
        if not data.startswith(_HANDSHAKE):
            return None
        message = io.BytesIO(data[_BEFORE_SESSION_ID:])
        _session_id, _ciphers, _compressions, listed = (_field(message, size) for size in (1, 2, 1, 2))
        rest, extensions = io.BytesIO(listed), {}
        while kind := rest.read(2):
            extensions[int.from_bytes(kind)] = _field(rest, 2)
        return Hello(b"http/1.1" in extensions.get(_PROTOCOLS, b"http/1.1"), _SESSION_TICKET in extensions)


def _field(source: io.BytesIO, length_size: int) -> bytes:
    return source.read(int.from_bytes(source.read(length_size)))


async def peek(link: Link) -> bytes:
    """The link must not be reading."""
    loop, has_come = asyncio.get_running_loop(), asyncio.Event()
    with socket.socket(fileno=os.dup(link.writer.get_extra_info("socket").fileno())) as same:
        loop.add_reader(same.fileno(), has_come.set)
        try:
            await asyncio.wait_for(has_come.wait(), _FIRST_BYTES_SECONDS)
            return same.recv(1 << 14, socket.MSG_PEEK)
        except TimeoutError:
            return b""
        finally:
            loop.remove_reader(same.fileno())
