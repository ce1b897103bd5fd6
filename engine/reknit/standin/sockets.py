"""Stand-in upstreams on real sockets: HTTP/1.1 for the SSE dialects, a WebSocket for Responses, HTTP/2 for Cursor."""

import asyncio
import contextlib
import socket
import ssl
import struct
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass, field
from typing import cast

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h11
from websockets.datastructures import Headers
from websockets.exceptions import InvalidState
from websockets.frames import DATA_OPCODES
from websockets.frames import Frame as SocketFrame
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

from reknit.basics import jsonio
from reknit.basics.jsonio import Json
from reknit.standin.beats import AwaitWrites, Beat, End, Respond, Stall, StopReading, Wait
from reknit.standin.socket_beats import Conversation
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.dialect import Dialect
from reknit.wire.dialects import dialect_at
from reknit.wire.framing import ConnectFramer
from reknit.wire.inputs import Frame

_PING_SECONDS = 0.1
_SETTLE_SECONDS = 0.05  # a reset destroys whatever the peer has not yet read


@dataclass
class Visit:
    """One request as the stand-in saw it."""

    number: int  # from 1, among model requests; 0 for any other
    path: str
    headers: dict[str, str]
    body: bytes = b""
    messages: list[pb.ClientMessage] = field(default_factory=list)  # of a Run
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    hung_up: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def json(self) -> Json:
        """With the fields that its URL states."""
        body = jsonio.object_in(self.body) or {}
        return self.api.request_in(self.path, body) if self.api else body

    @property
    def api(self) -> Dialect | None:
        return dialect_at(self.path)

    @property
    def dialect(self) -> str | None:
        return self.api.name if self.api else None

    @property
    def is_run(self) -> bool:
        return self.path.endswith("/Run")

    @property
    def writes(self) -> int:
        """Results and follow-up messages."""
        kinds = (each.exec_result.WhichOneof("result") or each.action.WhichOneof("action") for each in self.messages)
        return sum(kind not in (None, "request_context", "mcp_state") for kind in kinds)


Performer = Callable[[Visit], Iterable[Beat]]
_Write = Callable[[Respond | bytes | End], None]


class StandIn:
    def __init__(self, perform: Performer, *, http2: bool = False, upgrade: int | None = None) -> None:
        """`upgrade` is the status for a WebSocket's handshake. Without it, that is a request like any other."""
        self.visits: list[Visit] = []
        self.url = ""
        self._perform = perform
        self._http2, self._upgrade = http2, upgrade
        self._attempts = 0
        self._connections: set[asyncio.Task[object]] = set()

    @contextlib.asynccontextmanager
    async def serving(
        self, listener: socket.socket | None = None, tls: ssl.SSLContext | None = None
    ) -> AsyncIterator[str]:
        listener = listener or socket.create_server(("127.0.0.1", 0), backlog=4096)
        server = await asyncio.start_server(self._accept, sock=listener, ssl=tls, backlog=4096)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        try:
            yield self.url
        finally:
            server.close()
            for task in self._connections:
                task.cancel()
            await asyncio.gather(*self._connections, return_exceptions=True)

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._connections.add(task)
        try:
            await (self._serve_http2 if self._http2 else self._serve_http1)(reader, writer)
        except (OSError, h11.ProtocolError, h2.exceptions.H2Error, asyncio.CancelledError):
            pass  # the other side may break off at any point
        finally:
            self._connections.discard(task)
            writer.close()

    def _visit(self, path: str, headers: dict[str, str]) -> Visit:
        visit = Visit(0, path, headers)
        if (visit.dialect or visit.is_run) and "sec-websocket-key" not in headers:
            visit.number = self._attempts = self._attempts + 1
        self.visits.append(visit)
        return visit

    async def _serve_http1(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        http, visit, method = h11.Connection(h11.SERVER), None, b""

        def write(beat: Respond | bytes | End) -> None:
            if isinstance(beat, Respond):
                writer.write(http.send(h11.Response(status_code=beat.status, headers=list(beat.headers.items()))))
            elif isinstance(beat, End) or method != b"HEAD":
                writer.write(http.send(h11.EndOfMessage() if isinstance(beat, End) else h11.Data(data=beat)))

        while not isinstance(event := http.next_event(), h11.ConnectionClosed):
            if event is h11.NEED_DATA:
                http.receive_data(await reader.read(1 << 20))
            elif isinstance(event, h11.Request):
                if (method := event.method) == b"PRI":
                    return  # HTTP/2's preface, whose sender would take an answer for the start of a long frame
                visit = self._visit(
                    event.target.decode(), {name.decode(): value.decode("latin-1") for name, value in event.headers}
                )
            elif isinstance(event, h11.Data) and visit:
                visit.body += event.data
            elif isinstance(event, h11.EndOfMessage) and visit:
                if self._upgrade and "sec-websocket-key" in visit.headers and visit.dialect == "responses":
                    await self._serve_socket(visit, self._upgrade, reader, writer)
                    return
                playing = asyncio.create_task(self._play(visit, write, writer))
                try:
                    data = await reader.read(1 << 20)  # the next request, or the end of the connection
                finally:
                    playing.cancel()
                    visit.hung_up.set()
                if not data:
                    return
                http.start_next_cycle()
                http.receive_data(data)

    async def _serve_socket(
        self, handshake: Visit, status: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        link, request = ServerProtocol(state=State.OPEN, max_size=None), Request("", Headers(handshake.headers))
        answer = link.accept(request) if status == 101 else link.reject(status, "the stand-in takes no WebSocket")
        writer.write(answer.serialize())
        headers = {name: value for name, value in handshake.headers.items() if not name.startswith("sec-websocket-")}
        conversation, message, playing = Conversation(), b"", list[asyncio.Task[None]]()

        def write(beat: Respond | bytes | End) -> None:
            with contextlib.suppress(InvalidState):
                link.send_close(beat.code or 1000) if isinstance(beat, End) else link.send_text(cast(bytes, beat))
            writer.write(b"".join(link.data_to_send()))

        def perform(body: bytes) -> Iterable[Beat]:
            visit = self._visit(handshake.path, headers)
            visit.body, visit.hung_up = body, handshake.hung_up
            return self._perform(visit)

        try:
            while answer.status_code == 101 and not link.close_expected() and (data := await reader.read(1 << 20)):
                link.receive_data(data)
                for frame in link.events_received():
                    if isinstance(frame, SocketFrame) and frame.opcode in DATA_OPCODES:
                        message += frame.data
                        if frame.fin:
                            beats, message = conversation.answer(message, perform), b""
                            playing = [each for each in playing if not each.done()]
                            playing.append(asyncio.create_task(self._play(handshake, write, writer, beats)))
                writer.write(b"".join(link.data_to_send()))
        finally:
            for task in playing:
                task.cancel()
            handshake.hung_up.set()

    async def _serve_http2(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        link = _Http2(writer)
        visits: dict[int, tuple[Visit, ConnectFramer]] = {}
        playing: list[asyncio.Task[None]] = []
        try:
            while data := await reader.read(1 << 16):
                for event in link.h2.receive_data(data):
                    if isinstance(event, h2.events.RequestReceived):
                        headers = {
                            bytes(name).decode(): bytes(value).decode("latin-1") for name, value in event.headers
                        }
                        visits[event.stream_id] = self._visit(headers[":path"], headers), ConnectFramer(0)
                    elif isinstance(event, h2.events.DataReceived):
                        link.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                        visit, framer = visits[event.stream_id]
                        is_new = not visit.messages
                        _take_data(visit, framer, event.data)
                        if is_new and visit.messages:
                            playing.append(
                                asyncio.create_task(self._play(visit, link.writer_for(event.stream_id), writer))
                            )
                    elif isinstance(event, h2.events.StreamEnded) and not (visit := visits[event.stream_id][0]).is_run:
                        playing.append(asyncio.create_task(self._play(visit, link.writer_for(event.stream_id), writer)))
                link.flush()
        finally:
            for task in playing:
                task.cancel()
            for visit, _ in visits.values():
                visit.hung_up.set()

    async def _play(
        self, visit: Visit, write: _Write, writer: asyncio.StreamWriter, beats: Iterable[Beat] | None = None
    ) -> None:
        awaited = 0
        with contextlib.suppress(OSError, RuntimeError, h2.exceptions.H2Error):
            for beat in beats or self._perform(visit):
                match beat:
                    case Respond() | bytes():
                        write(beat)
                        await writer.drain()
                    case Wait(milliseconds):
                        await asyncio.sleep(milliseconds / 1000)
                    case AwaitWrites(count):
                        awaited += count
                        while visit.writes < awaited:
                            visit.changed.clear()
                            await visit.changed.wait()
                    case StopReading():
                        cast(asyncio.Transport, writer.transport).pause_reading()
                    case Stall(ping):
                        while ping:
                            write(ping)
                            await asyncio.sleep(_PING_SECONDS)
                        return
                    case End("reset"):
                        await asyncio.sleep(_SETTLE_SECONDS)
                        writer.get_extra_info("socket").setsockopt(
                            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                        )
                        writer.transport.abort()
                        return
                    case End():
                        write(beat)
                        return


class _Http2:
    """The sending half of a connection. What flow control holds back waits here."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        self._writer = writer
        self._waiting: list[tuple[int, bytes | None]] = []
        self.h2.initiate_connection()

    def writer_for(self, stream: int) -> _Write:
        def write(beat: Respond | bytes | End) -> None:
            if isinstance(beat, Respond):
                self.h2.send_headers(stream, [(":status", str(beat.status)), *beat.headers.items()])
            else:
                self._waiting.append((stream, None if isinstance(beat, End) else beat))
            self.flush()

        return write

    def flush(self) -> None:
        while self._waiting:
            stream, data = self._waiting[0]
            room = min(self.h2.local_flow_control_window(stream), self.h2.max_outbound_frame_size)
            if data is None:
                self.h2.end_stream(stream)
            elif room <= 0:
                break
            else:
                self.h2.send_data(stream, data[:room])
            self._waiting[:1] = [(stream, data[room:])] if data and data[room:] else []
        self._writer.write(self.h2.data_to_send())


def _take_data(visit: Visit, framer: ConnectFramer, data: bytes) -> None:
    if not visit.is_run:
        visit.body += data
        return
    visit.messages += [
        pb.ClientMessage.FromString(each.data[1:]) for each in framer.feed(data) if isinstance(each, Frame)
    ]
    visit.changed.set()
