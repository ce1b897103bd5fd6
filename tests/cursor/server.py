"""A Cursor on real sockets that the test plays by hand, down to the HTTP/2 frames."""

import asyncio
import contextlib
import struct

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import httpx

from cursor.frames import TOOLS
from reknit.standin.hosts import Seen
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.dialects import DIALECTS, parse
from reknit.wire.framing import ConnectFramer
from reknit.wire.inputs import HostRequest, Pulse
from support import NO_WAITING, proxied

PATIENCE = 20  # seconds; only a failing test ever waits this long


class Run:
    def __init__(self, writer):
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
        self.writer = writer
        self.grants_window = True
        self.window_spent = asyncio.Event()
        self.pinged = asyncio.Event()
        self.closed = asyncio.Event()
        self.reset_code = None
        self._messages = asyncio.Queue()
        self._framer = ConnectFramer(0)
        self._unsent = b""
        self._owed = 0
        self._responded = False

    async def next(self, kind):
        """The next client message of that kind."""
        while (message := await self._messages.get()).WhichOneof("message") != kind:
            pass
        return getattr(message, kind)

    def respond(self, status=200):
        self._responded = True
        self.h2.send_headers(1, [(":status", str(status))])

    def send(self, *frames):
        if not self._responded:
            self.respond()
        self._unsent += b"".join(frames)
        self.flush()

    def end(self, trailers=None):
        self.send()
        self.h2.send_headers(1, trailers, end_stream=True) if trailers else self.h2.end_stream(1)
        self.flush()

    def reset(self, code):
        self.h2.reset_stream(1, code)
        self.flush()

    def goaway(self, code=0, last_stream=1):
        # By hand, since h2 would send nothing after its own.
        self.writer.write(b"\0\0\x08\x07\0" + struct.pack(">III", 0, last_stream, code))

    def cut(self):
        self.writer.close()

    def grant_window(self):
        self.grants_window = True
        self.h2.acknowledge_received_data(self._owed, 1)
        self._owed = 0
        self.flush()

    def flush(self):
        while self._unsent and (room := min(self.h2.local_flow_control_window(1), self.h2.max_outbound_frame_size)):
            self.h2.send_data(1, self._unsent[:room])
            self._unsent = self._unsent[room:]
        if not self.writer.is_closing():
            self.writer.write(self.h2.data_to_send())

    def take(self, event):
        if isinstance(event, h2.events.RequestReceived):
            self.headers = dict(event.headers)
        elif isinstance(event, h2.events.DataReceived):
            self._owed += event.flow_controlled_length
            if self.grants_window:
                self.grant_window()
            elif self.h2.remote_flow_control_window(1) == 0:
                self.window_spent.set()
            for frame in self._framer.feed(event.data):
                if not isinstance(frame, Pulse):
                    self._messages.put_nowait(pb.ClientMessage.FromString(frame.data[1:]))
        elif isinstance(event, h2.events.PingReceived):
            self.pinged.set()
        elif isinstance(event, h2.events.StreamReset):
            self.reset_code = event.error_code


class Cursor:
    def __init__(self, tls=None):
        self.runs = []
        self._tls = tls
        self._port = 0  # kept, so that a restarted proxy finds the same upstream
        self._fresh = asyncio.Queue()

    async def accept(self):
        run = await self._fresh.get()
        run.request = await run.next("run_request")
        return run

    @contextlib.asynccontextmanager
    async def serving(self):
        server = await asyncio.start_server(self._serve, "127.0.0.1", self._port, ssl=self._tls)
        self._port = server.sockets[0].getsockname()[1]
        try:
            yield f"{'https' if self._tls else 'http'}://127.0.0.1:{self._port}"
        finally:
            server.close()
            for run in self.runs:
                run.cut()
                await run.closed.wait()

    async def _serve(self, reader, writer):
        run = Run(writer)
        run.h2.initiate_connection()
        self.runs.append(run)
        self._fresh.put_nowait(run)
        with contextlib.suppress(OSError, h2.exceptions.H2Error):
            while data := await reader.read(1 << 16):
                for event in run.h2.receive_data(data):
                    run.take(event)
                run.flush()
        writer.close()
        run.closed.set()


class Host:
    def __init__(self, rig, http):
        self.proxy, self.http = rig.proxy, http

    def chat(self, *messages, thread="main", headers=None, **body):
        return self.post("chat", {"messages": list(messages), "tools": TOOLS} | body, thread, headers)

    def post(self, dialect, body, thread="main", headers=None):
        """Starts the request, so that the test can play Cursor before it awaits the response."""
        headers = ({"x-session-id": thread} if thread else {}) | (headers or {})
        return asyncio.create_task(self._post(dialect, {"model": "grok-4.6", "stream": True} | body, headers))

    async def _post(self, dialect, body, headers):
        response = await self.http.post(f"/v1{DIALECTS[dialect].urls.plain}", json=body, headers=headers)
        request = parse(HostRequest(dialect=dialect, body=body, seed=""))
        return Seen(response.status_code, response.headers, response.content).read(request)


@contextlib.asynccontextmanager
async def bridged(cursor, data_dir, *settings, credential="a-token", **config):
    headers = {"authorization": f"Bearer {credential}"}
    async with (
        proxied(cursor, data_dir, cursor=True, settings=(*NO_WAITING, *settings), **config) as rig,
        httpx.AsyncClient(base_url=rig.url, headers=headers, timeout=None, trust_env=False, verify=False) as http,
        asyncio.timeout(PATIENCE),
    ):
        yield Host(rig, http)
