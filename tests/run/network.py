"""A small network for a command under `reknit run`: servers that keep the bytes they get, and an office's proxy."""

import asyncio
import contextlib
import json
import os
import re
import ssl
import sys
from dataclasses import dataclass
from pathlib import Path

import trustme

REKNIT = Path(sys.executable).with_name("reknit")
_DELTA = {"id": "c", "choices": [{"index": 0, "delta": {"content": "Hi"}, "finish_reason": "stop"}]}
STREAM = f"data: {json.dumps(_DELTA)}\n\ndata: [DONE]\n\n".encode()


def response(body=b"ok", status="200 OK", headers=""):
    return f"HTTP/1.1 {status}\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


ANSWER = response(STREAM, headers="Content-Type: text/event-stream\r\n")
BUSY = response(b"{}", "503 Service Unavailable")


class Server:
    """Gives its `answers` in turn, and the last one for ever. After a 101 it echoes."""

    def __init__(self, answers):
        self.answers, self.requests, self._writers = list(answers), [], []

    @property
    def lines(self):
        return [each.partition(b" HTTP/")[0].decode() for each in self.requests]

    @property
    def open(self):
        return [each for each in self._writers if not each.is_closing()]

    async def serve(self, reader, writer):
        self._writers.append(writer)
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            while True:
                request = await reader.readuntil(b"\r\n\r\n")
                if length := re.search(rb"(?i)content-length: (\d+)", request):
                    request += await reader.readexactly(int(length[1]))
                elif b"chunked" in request:
                    request += await reader.readuntil(b"0\r\n\r\n")
                self.requests.append(request)
                answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
                writer.write(answer(request) if callable(answer) else answer)
                if not callable(answer) and b" 101 " in answer:
                    return await _copy(reader, writer)


@dataclass
class Ended:
    code: int
    out: str
    err: str


class Network:
    """Every name is resolved by the office's proxy, which knows only the servers that a test has started."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.authority, self.ports, self.asked = trustme.CA(), {}, []
        self.authority.cert_pem.write_to_path(folder / "ca.pem")

    async def start(self):
        self.office = f"http://me:p%40ss@127.0.0.1:{await self._listen(self._office)}"
        trust = dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], str(self.folder / "ca.pem"))
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "HTTPS_PROXY": self.office, **trust}
        return self

    async def server(self, name, *answers, authority=None, clients=None):
        """With no name it speaks plain HTTP, at its `url`."""
        server, context = Server(answers or [response()]), None
        if name:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            (authority or self.authority).issue_cert(name).configure_cert(context)
        if clients:
            clients.configure_trust(context)
            context.verify_mode = ssl.CERT_REQUIRED
        server.port = self.ports[name] = await self._listen(server.serve, context)
        server.url = f"http://127.0.0.1:{server.port}"
        return server

    async def spawn(self, *words, flags=(), **variables):
        flags = ["--data-dir", self.folder / "data", "--json-logs", "--set", "backoff.initial=1ms", *flags]
        return await asyncio.create_subprocess_exec(
            *(REKNIT, "run", *flags, "--", *words),
            env={name: str(value) for name, value in (self.environment | variables).items() if value is not None},
            cwd=self.folder,
            **dict.fromkeys(["stdin", "stdout", "stderr"], asyncio.subprocess.PIPE),
        )

    async def run(self, *words, **options):
        process = await self.spawn(*words, **options)
        out, err = await process.communicate(b"")
        return Ended(process.returncode, out.decode(), err.decode())

    async def shell(self, script, **options):
        return await self.run("sh", "-c", script, **options)

    async def python(self, code, **options):
        return await self.run(sys.executable, "-c", code, **options)

    @property
    def log(self):
        lines = [line for log in (self.folder / "data/logs").iterdir() for line in log.read_text().splitlines()]
        return [json.loads(line) for line in lines]

    @property
    def unprotected(self):
        return [(each["host"] + each["path"], each["why"]) for each in self.log if each.get("event") == "unprotected"]

    @property
    def recordings(self):
        return list((self.folder / "data").rglob("*.jsonl"))

    async def _listen(self, serve, context=None):
        server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context)
        self._stack.callback(server.close)
        return server.sockets[0].getsockname()[1]

    async def _office(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            head = await reader.readuntil(b"\r\n\r\n")
            self.asked.append(name := head.split()[1].decode().removesuffix(":443"))
            if b"Basic bWU6cEBzcw==" not in head:
                writer.write(response(b"", "407 Log In"))
                return
            if name not in self.ports:
                writer.write(response(b"", "503 No Such Host"))
                return
            inward, outward = await asyncio.open_connection("127.0.0.1", self.ports[name])
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await asyncio.gather(_copy(reader, outward), _copy(inward, writer))


async def _copy(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
