"""Mends how aiohttp reads a body, and ends one whose connection is gone. All use of its private parts is here."""

import asyncio
import ssl
from collections.abc import Callable
from functools import partial
from typing import cast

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
    on_news: Callable[[], None] | None = None

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.on_news:
            self.on_news()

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
        if self.on_news:
            self.on_news()


async def offer(body: aiohttp.StreamReader, absorb: Callable[[bytes], bool]) -> bool:
    """Gives `absorb` each chunk as it arrives, with no task to wake. Returns True once `absorb` has returned False.

    Returns False when the body has ended or failed. What is left of it must then be read in the usual way.
    """
    stopped = asyncio.get_running_loop().create_future()

    def hear() -> None:
        handler.on_news = None  # a read can make a paused parser go on, which would call this again
        try:
            while not stopped.done():
                if body.is_eof() or body.exception():
                    stopped.set_result(False)
                elif not (chunk := body.read_nowait()):
                    handler.on_news = hear
                    return
                elif not absorb(chunk):
                    stopped.set_result(True)
        except Exception as error:
            stopped.set_exception(error)

    if body.is_eof():  # its connection may be serving another request by now
        return False
    handler = cast(_Handler, body._protocol)
    hear()
    return bool(await stopped)


def left_in(body: aiohttp.StreamReader) -> bytes:
    """What arrived before a failure, which aiohttp would drop."""
    return body._read_nowait(-1)
