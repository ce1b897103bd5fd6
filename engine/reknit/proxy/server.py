"""Runs an ASGI application on uvicorn."""

import asyncio
import contextlib
import gc
import logging
import math
import signal
import socket
import struct
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from types import FrameType

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from reknit.basics.plaintext import counted
from reknit.policy.units import show_duration
from reknit.proxy.listening import IS_ANSWERING, IS_STOPPING, ON_PING, WRITE_NOW, address_of, allow_many_files, listen

_LAST_WORDS_SECONDS = 3
_MAX_MESSAGE = 256 << 20  # a larger one ends its WebSocket
_NO_LINGER = struct.pack("ii", 1, 0)  # closing then sends a reset
_log = logging.getLogger("reknit")


def serve(
    app: ASGIApp, listeners: Sequence[socket.socket], drain: float, end_requests: Callable[[], None] | None = None
) -> None:
    """Until SIGINT or SIGTERM. Requests under way get `drain` seconds to finish, and are then told to end."""
    allow_many_files()
    gc.freeze()  # what is loaded by now stays for good, so the collector need not keep looking at it
    with contextlib.suppress(KeyboardInterrupt):
        if end_requests:
            _Draining(app, drain, end_requests).run(list(listeners))
        else:
            uvicorn.Server(_config(app, drain, takes_sockets=False)).run(list(listeners))


@contextlib.asynccontextmanager
async def serving(app: ASGIApp) -> AsyncIterator[str]:
    """On a free loopback port, within the running event loop."""
    listener = listen("127.0.0.1", 0)
    address, server = address_of(listener), _Embedded(_config(app, 1))
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield address
    finally:
        server.told_to_stop.set()
        await task


class _Connection(HttpToolsProtocol):
    """ASGI has no message for hanging up. An application raises ConnectionAbortedError, or ConnectionResetError."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app, self._lost = self._run_app, asyncio.Event()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._lost.set()

    def _write_now(self, data: bytes) -> bool:
        """More of a chunked body, with no task to wake. Returns whether it was written."""
        if self.flow.write_paused or not self.cycle.chunked_encoding or self.transport.is_closing():
            return False
        self.transport.write(b"%x\r\n%s\r\n" % (len(data), data))
        return True

    async def _run_app(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["state"][WRITE_NOW] = self._write_now
        try:
            await self.config.loaded_app(scope, receive, send)
        except (ConnectionAbortedError, ConnectionResetError) as cut:
            if isinstance(cut, ConnectionResetError) and not self.transport.is_closing():
                self.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
            self.transport.close()
            self.loop.call_later(_LAST_WORDS_SECONDS, self.transport.abort)  # for a host that has stopped reading
            await self._lost.wait()  # until then, uvicorn would take the unfinished response for a bug


class _Socket(WebSocketsSansIOProtocol):
    """Left to itself, uvicorn closes a WebSocket as soon as it is told to stop, and keeps pings to itself."""

    def handle_ping(self) -> None:
        super().handle_ping()
        if self.handshake_complete and (on_ping := self.scope["state"].get(ON_PING)):
            on_ping()

    def shutdown(self) -> None:
        if self.handshake_complete and not self.close_sent and self.scope["state"].get(IS_ANSWERING):
            self.scope["state"][IS_STOPPING] = True
        else:
            super().shutdown()


class _Prompt(uvicorn.Server):
    """Left to itself, uvicorn takes up to a fifth of a second to stop, even when it has nothing to wait for."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.told_to_stop = asyncio.Event()

    async def main_loop(self) -> None:
        ticking = asyncio.create_task(super().main_loop())
        await self.told_to_stop.wait()
        ticking.cancel()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        state = self.server_state
        if not state.tasks:
            for server in self.servers:
                server.close()
            for connection in list(state.connections):
                connection.shutdown()
            await asyncio.sleep(0)  # for the idle ones to close
        await (super().shutdown(sockets) if state.tasks or state.connections else self.lifespan.shutdown())


class _Draining(_Prompt):
    """Left to itself, uvicorn cancels what is still under way, with a traceback here and a bare 500 for the host."""

    def __init__(self, app: ASGIApp, drain: float, end_requests: Callable[[], None]) -> None:
        super().__init__(_config(app, drain + 2 * _LAST_WORDS_SECONDS))
        self._drain = drain
        self._end_requests = end_requests
        self._hurried = asyncio.Event()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """A second Ctrl-C skips the rest of the drain; a third kills the process."""
        super().handle_exit(sig, frame)
        asyncio.get_running_loop().call_soon_threadsafe(self.told_to_stop.set)
        if self.force_exit:
            self.force_exit = False
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            asyncio.get_running_loop().call_soon_threadsafe(self._hurried.set)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if under_way := len(self.server_state.tasks):
            waiting = counted(under_way, "request"), show_duration(round(self._drain * 1000))
            _log.info("Stopping: waiting for %s, for up to %s. Ctrl-C skips the wait.", *waiting)
        ending = asyncio.create_task(self._end_what_is_left())
        await super().shutdown(sockets)
        ending.cancel()

    async def _end_what_is_left(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._hurried.wait(), self._drain)
        self._end_requests()
        await asyncio.sleep(_LAST_WORDS_SECONDS)
        for connection in list(self.server_state.connections):
            connection.transport.abort()


class _Embedded(_Prompt):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def _config(app: ASGIApp, drain: float, *, takes_sockets: bool = True) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=_Connection,
        interface="asgi3",
        log_config=None,
        log_level="error",  # it warns of each upgrade that it does not make
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws=_Socket if takes_sockets else "none",
        ws_max_size=_MAX_MESSAGE,
        ws_ping_timeout=None,  # a host may read nothing while it runs a tool
        timeout_keep_alive=120,  # longer than hosts keep an idle connection, so that they never write to a closed one
        timeout_graceful_shutdown=math.ceil(drain),
    )
