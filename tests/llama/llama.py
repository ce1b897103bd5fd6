"""A llama.cpp server that can be killed, and a tap on the wire in front of it."""

import asyncio
import contextlib
import socket
import subprocess
import time
from pathlib import Path

import httpx

HERE = Path(__file__).parent
PROGRAM = HERE.parents[1] / ".real/llama/bin/llama-server"
MODEL = HERE.parents[1] / ".real/model.gguf"
CONTEXT_SIZE = 1024
# One thread, one slot and no prompt cache, so that at temperature 0 a request always gets the same answer.
REPEATABLE = ["--threads", "1", "--threads-batch", "1", "--parallel", "1", "--no-cache-prompt", "--cache-ram", "0"]
# The model's own template makes no tool calls.
TEMPLATE = ["--jinja", "--chat-template-file", HERE / "tools.jinja"]
END_OF_TOKEN = b"\n\n\r\n"  # the events of one token make one HTTP chunk


class LlamaServer:
    def __init__(self, log):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.host, self.port = free.getsockname()
        self.url = f"http://{self.host}:{self.port}"
        self._log = log
        self._process = None

    def start(self):
        """Return once it is ready to answer, whether or not it was running."""
        if self._process is None:
            options = ["--model", MODEL, "--ctx-size", str(CONTEXT_SIZE), "--host", self.host, "--port", str(self.port)]
            with self._log.open("a") as log:
                self._process = subprocess.Popen([PROGRAM, *options, *REPEATABLE, *TEMPLATE], stdout=log, stderr=log)
        while not self._is_ready():
            assert self._process.poll() is None, self._log.read_text()
            time.sleep(0.05)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def count_tokens(self, text):
        return len(httpx.post(f"{self.url}/tokenize", json={"content": text}, trust_env=False).json()["tokens"])

    def _is_ready(self):
        try:
            return httpx.get(f"{self.url}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False


class Tap:
    """Relays TCP between the proxy and the server. It can stall an answer, so that a kill lands on a known token."""

    def __init__(self, server):
        self.stalled = asyncio.Event()
        self.found_server_down = asyncio.Event()
        self._server = server
        self._sent = bytearray()
        self._stall_after = None

    @property
    def attempts(self):
        """The requests that reached the server."""
        return self._sent.count(b"POST /")

    def stall_next_answer(self, *, after_tokens):
        """For the next connection: what follows those tokens is lost, as if it had never been generated."""
        self._stall_after = after_tokens

    @contextlib.asynccontextmanager
    async def serving(self):
        async with await asyncio.start_server(self._relay, "127.0.0.1", 0) as listener:
            yield "http://{}:{}".format(*listener.sockets[0].getsockname())

    async def _relay(self, from_proxy, to_proxy):
        with contextlib.closing(to_proxy):
            try:
                from_server, to_server = await asyncio.open_connection(self._server.host, self._server.port)
            except ConnectionRefusedError:
                self.found_server_down.set()
                return
            await asyncio.gather(
                self._relay_requests(from_proxy, to_server), self._relay_answers(from_server, to_proxy)
            )

    async def _relay_requests(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            async for data in _until_closed(reader):
                self._sent += data
                writer.write(data)

    async def _relay_answers(self, reader, writer):
        tokens, self._stall_after = self._stall_after, None
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            if tokens:
                for _ in range(tokens):
                    writer.write(await reader.readuntil(END_OF_TOKEN))
                self.stalled.set()
            async for data in _until_closed(reader):
                if not tokens:
                    writer.write(data)


async def _until_closed(reader):
    while data := await reader.read(1 << 16):
        yield data
