"""Mends how aiohttp reads a body, and ends one whose connection is gone. All use of its private parts is here."""

import asyncio
import ssl
from functools import partial

import aiohttp
from aiohttp.client_proto import ResponseHandler

_MAX_LEFTOVER = 64 << 20  # it is in memory already, but may be compressed


class Connector(aiohttp.TCPConnector):
    def __init__(self, tls: ssl.SSLContext, idle_seconds: float) -> None:
        super().__init__(ssl=tls, limit=0, keepalive_timeout=idle_seconds)
        handler: type[ResponseHandler] = _Handler
        self._factory = partial(handler, loop=asyncio.get_running_loop())


class _Handler(ResponseHandler):
    _has_paused = False  # the parser can stay paused after the transport has resumed, so this is never cleared

    def pause_reading(self) -> None:
        self._has_paused = True
        super().pause_reading()

    def resume_reading(self, resume_parser: bool = True) -> None:
        if self._has_paused:  # aiohttp calls this after every read, and would run its parser again on nothing
            super().resume_reading(resume_parser)

    def connection_lost(self, exc: BaseException | None) -> None:
        body = self._payload
        if body is not None and self._reading_paused:  # what the paused parser holds would be dropped
            body._high_water = body._high_water_chunks = _MAX_LEFTOVER
            self.resume_reading()
        if body is not None and not body.is_eof() and isinstance(exc, ConnectionResetError):
            body.set_exception(exc)
            self._parser = None  # it would take this for the end of a body that states no length
        super().connection_lost(exc)
        if body is not None and not body.is_eof() and body.exception() is None:  # its reader would wait for ever
            body.set_exception(aiohttp.ClientPayloadError("the body's framing is broken"))


def left_in(body: aiohttp.StreamReader) -> bytes:
    """What arrived before a failure, which aiohttp would drop."""
    return body._read_nowait(-1)
