"""The internet as one trial sees it: the providers' names lead to a TLS stand-in, and no others resolve."""

import asyncio
import contextlib
import ipaddress
import itertools
import json
import socket
import ssl
import struct

import trustme
from aiohttp import web

from agents import write
from apis import api_at, events_in
from reknit.standin.beats import End, Respond, Wait
from reknit.standin.sockets import Visit

NAMES = (
    *("api.openai.com", "auth.openai.com", "chatgpt.com", "ab.chatgpt.com"),
    *("api.anthropic.com", "platform.claude.com", "claude.ai", "downloads.claude.ai"),
    *(f"{each}.us-east-1.amazonaws.com" for each in ("bedrock-runtime", "bedrock", "sts")),
    *(f"{each}.googleapis.com" for each in ("aiplatform", "generativelanguage", "cloudcode-pa", "oauth2", "www")),
    *("openrouter.ai", "opencode.ai", "models.dev", "pi.dev", "another-tool.example"),
)
OFFICE_PORT = 3128
FIN = object()  # ends a script: the connection closes in good order, but before the response's last chunk
_ADDRESSES = ipaddress.ip_network("127.1.0.0/16").hosts()


class Counting(web.Server):
    """Counts the bytes that it is sent, as they are inside TLS."""

    uploaded = 0

    def __call__(self):
        server = self

        class Connection(web.RequestHandler):
            def data_received(self, data):
                server.uploaded += len(data)
                super().data_received(data)

        return Connection(self, loop=asyncio.get_running_loop(), auto_decompress=False)


class Network:
    """It has an address to itself, so that trials can run side by side on port 443.

    Behind an office's proxy no name resolves, so whatever goes around the proxy fails.
    """

    def __init__(self, folder, perform, *, websockets=True, office=False):
        self.address, self.perform, self.websockets = str(next(_ADDRESSES)), perform, websockets
        self.office = f"http://{self.address}:{OFFICE_PORT}"
        self.visits, self._numbers = [], itertools.count(1)
        authority, self._tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(*NAMES).configure_cert(self._tls)
        write(trusted := folder / "authority.pem", authority.cert_pem.bytes().decode())
        self.variables = dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), str(trusted))
        names = {"localhost": "127.0.0.1"} | dict.fromkeys(() if office else NAMES, self.address)
        write(hosts := folder / "hosts", "".join(f"{address} {name}\n" for name, address in names.items()))
        self.entrance = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', hosts]

    @contextlib.asynccontextmanager
    async def serving(self):
        self.server = Counting(self._answer)
        runner = web.ServerRunner(self.server, shutdown_timeout=0.1)
        await runner.setup()
        office = await asyncio.start_server(self._tunnel, self.address, OFFICE_PORT)
        try:
            await web.TCPSite(runner, self.address, 443, ssl_context=self._tls).start()
            yield
        finally:
            office.close()
            await runner.cleanup()

    def _visit(self, request, body, *, asks_a_model):
        headers = {name.lower(): value for name, value in request.headers.items()} | {":method": request.method}
        self.visits.append(Visit(next(self._numbers) if asks_a_model else 0, request.raw_path, headers, body))
        return self.visits[-1]

    async def _answer(self, request):
        asks_a_model = request.method == "POST" and api_at(request.raw_path)
        visit = self._visit(request, await request.content.read(), asks_a_model=asks_a_model)
        if self.websockets and "upgrade" in visit.headers and api_at(request.path):
            return await self._converse(request)
        response = web.StreamResponse()
        async for beat in played(self.perform(visit), request):
            if isinstance(beat, Respond):
                response = web.StreamResponse(status=beat.status, headers=beat.headers)
                await response.prepare(request)
            else:
                await response.write(beat)
        return response

    async def _converse(self, request):
        """Responses over WebSocket. The model is shown each message as it came, with only what is new."""
        channel = web.WebSocketResponse(max_msg_size=0)
        await channel.prepare(request)
        async for message in channel:
            if message.type is not web.WSMsgType.TEXT:
                break
            if message.json().get("generate") is False:  # Codex warms the socket up
                for stage in ("created", "completed"):
                    await channel.send_json({"type": f"response.{stage}", "response": {"id": "resp_warm"}})
                continue
            body, status = json.dumps(message.json() | {"stream": True}).encode(), 200
            async for beat in played(self.perform(self._visit(request, body, asks_a_model=True)), request):
                if isinstance(beat, Respond):
                    status = beat.status
                elif status != 200:
                    await channel.send_json({"type": "error", "status": status} | json.loads(beat))
                else:
                    for event in events_in(beat):
                        await channel.send_str(event.decode())
        return channel

    async def _tunnel(self, reader, writer):
        with contextlib.suppress(OSError, asyncio.IncompleteReadError), contextlib.closing(writer):
            head = await reader.readuntil(b"\r\n\r\n")
            if not head.startswith(tuple(f"CONNECT {name}:443 ".encode() for name in NAMES)):
                writer.write(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n")
                return
            far_reader, far_writer = await asyncio.open_connection(self.address, 443)
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


async def played(beats, request):
    """Does the waits and the ending, and yields what is to be sent."""
    for beat in beats:
        match beat:
            case Wait(milliseconds):
                await asyncio.sleep(milliseconds / 1000)
            case End("reset"):
                reset(request.transport)
            case Respond() | bytes():
                yield beat
            case _ if beat is FIN:
                request.transport.close()


async def copy(reader, writer):
    with contextlib.closing(writer):
        try:
            while data := await reader.read(1 << 16):
                writer.write(data)
        except OSError:
            reset(writer.transport)


def reset(transport):
    if transport and not transport.is_closing():
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        transport.abort()
