"""One Cursor Run, on an HTTP/2 connection of its own.

httpx cannot read a response while its request is still being written, and only `h2` tells a reset from
an orderly end and shows when a message has left. With one connection to a Run, a broken socket takes
no other thread with it.
"""

import asyncio
import contextlib
import itertools
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

import h2.config
import h2.connection
import h2.errors
import h2.events
import h2.exceptions

from reknit.basics import jsonio
from reknit.policy.settings import Cursor
from reknit.proxy.config.options import Upstream
from reknit.proxy.upstream.cursor.account import call_headers
from reknit.proxy.upstream.failures import NETWORK_ERRORS, RefusedError, explain, why_unreachable
from reknit.proxy.upstream.link import Link
from reknit.proxy.upstream.network import Network
from reknit.proxy.upstream.pool import headers_of
from reknit.wire.cursor import replies
from reknit.wire.cursor.errors import GRPC_CODES
from reknit.wire.cursor.run import LAST
from reknit.wire.framing import ConnectFramer, HttpFramer
from reknit.wire.inputs import Closed, Frame, Head, Pulse, UpstreamInput, Wrote

RUN_PATH = "/agent.v1.AgentService/Run"
_STREAM = 1


@dataclass(slots=True)
class _Write:
    rest: memoryview
    tracked: bool
    begun: bool = False


class _Connection(h2.connection.H2Connection):
    def _receive_goaway_frame(self, frame: Any) -> tuple[list[Any], list[h2.events.Event]]:
        # A graceful GOAWAY lets open streams finish, but h2 would refuse every frame after it.
        if frame.error_code == h2.errors.ErrorCodes.NO_ERROR and frame.last_stream_id >= _STREAM:
            return [], []
        return super()._receive_goaway_frame(frame)


@dataclass(repr=False)
class RunLink(Link):
    network: Network
    upstream: Upstream
    settings: Cursor
    token: Callable[[], Awaitable[str]]
    pending_execs: Callable[[], list[int]]

    def __post_init__(self) -> None:
        self._h2 = _Connection(h2.config.H2Configuration(client_side=True))
        self._framer: ConnectFramer | HttpFramer = ConnectFramer(self.attempt)
        self._writes: deque[_Write] = deque()
        self._may_write = asyncio.Event()

    async def run(self) -> None:
        if self._closed:
            return
        self._task = asyncio.current_task()
        try:
            token = await self.token()
            reader, writer = await self.network.open_http2(self.upstream.base)
        except RefusedError as refused:
            self._tell(Head(self.attempt, refused.response.status_code, headers_of(refused.response)))
            self._tell(Frame(self.attempt, "body", refused.response.content))
            return
        except NETWORK_ERRORS as error:
            self._tell(Closed(self.attempt, "unreachable", explain(error), why=why_unreachable(error)))
            return
        writer.transport.set_write_buffer_limits(high=1, low=0)  # so that `drain` means "it has left"
        helpers = [asyncio.create_task(self._write(writer)), asyncio.create_task(self._beat(writer))]
        try:
            self._start(token)
            await self._read(reader, writer)
        except (OSError, h2.exceptions.H2Error) as error:
            self._end("reset", explain(error))
        finally:
            for helper in helpers:
                helper.cancel()
            self._hang_up(writer)
            await asyncio.gather(*helpers, return_exceptions=True)

    def send(self, data: bytes, *, tracked: bool) -> None:
        self._writes.append(_Write(memoryview(data), tracked))
        self._may_write.set()

    def close(self, *, at_once: bool = False) -> None:
        self._closed = True
        if self._task and self._task is not asyncio.current_task():
            self._task.cancel()

    def _start(self, token: str) -> None:
        url = urlsplit(self.upstream.base)
        target = {":method": "POST", ":scheme": url.scheme, ":authority": url.netloc, ":path": url.path + RUN_PATH}
        headers = call_headers(token, self.settings.headers, "application/connect+proto")
        self._h2.initiate_connection()
        self._h2.send_headers(_STREAM, list((target | headers | {"te": "trailers"}).items()))

    async def _read(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while not self._closed:
            data = await reader.read(1 << 16)
            if not data:
                self._end("eof", "the connection was closed")
                return
            events = self._h2.receive_data(data)
            for event in events:
                self._take(event)
            if not any(isinstance(event, h2.events.DataReceived) for event in events):
                self._tell(Pulse(self.attempt, on_stream=False))
            self._flush(writer)
            await self.listener.readable.wait()

    def _take(self, event: h2.events.Event) -> None:
        if isinstance(event, h2.events.DataReceived):
            self._h2.acknowledge_received_data(event.flow_controlled_length, _STREAM)
            for given in self._framer.feed(event.data) if event.data else ():
                self._tell(given)
        elif isinstance(event, h2.events.ResponseReceived | h2.events.TrailersReceived):
            headers = {bytes(name).decode("latin-1"): bytes(value).decode("latin-1") for name, value in event.headers}
            self._take_headers(headers)
        elif isinstance(event, h2.events.WindowUpdated | h2.events.RemoteSettingsChanged):
            self._may_write.set()
        elif isinstance(event, h2.events.StreamEnded):
            self._end("eof")
        elif isinstance(event, h2.events.StreamReset | h2.events.ConnectionTerminated):
            frame = "RST_STREAM" if isinstance(event, h2.events.StreamReset) else "GOAWAY"
            self._end("reset", f"{frame} {getattr(event.error_code, 'name', event.error_code)}")

    def _take_headers(self, headers: dict[str, str]) -> None:
        if (stated := headers.pop(":status", None)) is not None:
            status = int(stated) if stated.isdecimal() else 502
            self._framer = self._framer if status < 300 else HttpFramer(self.attempt, status)
            self._tell(Head(self.attempt, status, headers))
        if (code := headers.get("grpc-status", "0")) != "0":
            # The same error as Connect would have put in its last frame.
            name = {str(number): name for number, name in enumerate(GRPC_CODES)}.get(code, "unknown")
            error = {"code": name, "message": unquote(headers.get("grpc-message", ""))}
            self._tell(Frame(self.attempt, "connect", bytes([LAST]) + jsonio.dumps({"error": error})))

    async def _write(self, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, h2.exceptions.H2Error):  # the reader sees the same end, and reports it
            while not writer.is_closing():
                self._flush(writer)
                room = min(self._h2.local_flow_control_window(_STREAM), self._h2.max_outbound_frame_size)
                if not self._writes or room <= 0:
                    self._may_write.clear()
                    await self._may_write.wait()
                    continue
                write = self._writes[0]
                self._h2.send_data(_STREAM, bytes(write.rest[:room]))
                write.rest, write.begun = write.rest[room:], True
                self._flush(writer)
                await writer.drain()
                if not write.rest:
                    self._writes.popleft()
                    if write.tracked:
                        self._tell(Wrote(self.attempt))

    async def _beat(self, writer: asyncio.StreamWriter) -> None:
        for beat in itertools.count(1):
            await asyncio.sleep(self.settings.heartbeat / 1000)
            if not self._writes:
                self.send(replies.heartbeat(self.pending_execs()), tracked=False)
            if beat % 2 == 0:
                self._h2.ping(beat.to_bytes(8))
                self._flush(writer)

    def _end(self, how: str, detail: str = "") -> None:
        for given in self._framer.close(how, detail):
            self._tell(given)
        self._closed = True

    def _tell(self, given: UpstreamInput) -> None:
        if isinstance(given, Closed):
            given.unsent = sum(write.tracked and not write.begun for write in self._writes)
        if not self._closed:
            self.listener.feed(given)

    def _flush(self, writer: asyncio.StreamWriter) -> None:
        if (data := self._h2.data_to_send()) and not writer.is_closing():
            writer.write(data)

    def _hang_up(self, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(h2.exceptions.H2Error, KeyError):
            self._h2.reset_stream(_STREAM, h2.errors.ErrorCodes.CANCEL)
        self._flush(writer)
        if writer.transport.get_write_buffer_size():
            writer.transport.abort()  # an orderly close would wait for a peer that has stopped reading
        else:
            writer.close()
