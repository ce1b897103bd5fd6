"""One readable connection of the command's: each request goes to the engine, or else on as it came."""

import asyncio
import contextlib
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any

from reknit.proxy.listening import DECLINED, SENT_TO
from reknit_ui.gate.known import KNOWN, matches
from reknit_ui.gate.requests import Request
from reknit_ui.gate.servers import Server
from reknit_ui.gate.state import Run
from reknit_ui.gate.streams import BROKEN, Link, connect, login_for, office_for, tunnel_to

_FOR_THE_GATE = dict.fromkeys([b"Proxy-Authorization", b"Proxy-Connection"])
_ENGINES_NAME = b"localhost"


@dataclass(frozen=True)
class Call:
    """A request, with where it is going."""

    request: Request
    server: Server
    target: str
    changed: dict[bytes, bytes | None] = field(default_factory=dict)  # headers

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


class Relay:
    """Only requests are parsed. Whatever the latest one's server sends is copied back, and its end is ours."""

    def __init__(self, run: Run, client: Link) -> None:
        self._run, self._client = run, client
        self._server: Server | None = None
        self._onward: Link | None = None
        self._answering: asyncio.Task[None] | None = None

    async def take(self, call: Call, *, is_watched: bool) -> None:
        if is_watched and (target := self._rerouted(call)):
            await self.to_engine(call.request, target)
        elif is_watched and self._is_for_engine(call):
            await self._offer(call)
        else:
            await self._finish(call.request, await self._pass_on(call))

    async def to_engine(self, request: Request, target: str) -> None:
        """As to `reknit serve`."""
        engine = await self._engine()
        self._answer_with(self._copy_back(engine))
        changed: dict[bytes, bytes | None] = {SENT_TO: None}
        if not target.startswith("/reknit"):  # the web view checks these itself
            changed |= {b"Host": _ENGINES_NAME, b"Origin": None}
        await engine.send(request.head_with(target, _FOR_THE_GATE | changed))
        await self._finish(request, engine)

    async def take_the_rest(self, server: Server | None) -> None:
        """What is not HTTP/1, such as a WebSocket's frames, and the client's end."""
        if self._client.unread and self._onward is None and server:
            self._answer_with(self._copy_back(await self._reach(server, None)))
        if self._onward and self._answering:
            await self._client.pour_into(self._onward)
            self._onward.end_sending()
            await asyncio.wait([self._answering])

    def close(self) -> None:
        if self._answering:
            self._answering.cancel()
        if self._onward:
            self._onward.writer.close()
        self._server = self._onward = self._answering = None

    def _rerouted(self, call: Call) -> str | None:
        """With --upstream or --config, the engine's path for a call to the provider that the command starts with."""
        run, path = self._run, call.path
        starts = [at for each in KNOWN.api_paths if (at := f"{path}/".find(f"{each}/")) >= 0]
        if not run.has_routes or not starts or matches(path, KNOWN.unprotected_paths):
            return None
        if run.provider is None and call.request.method == "POST" and matches(path, KNOWN.protected_paths):
            run.provider = call.server
        is_named = any(Server.at(each.base) == call.server for each in run.config.upstreams)
        return f"/v1{call.target[min(starts) :]}" if is_named or run.provider in (None, call.server) else None

    def _is_for_engine(self, call: Call) -> bool:
        request, path = call.request, call.path.rstrip("/")
        is_known, is_post = matches(path, KNOWN.protected_paths), request.method == "POST"
        if "upgrade" in request.headers and is_known:
            why = "it is a WebSocket or another upgrade"
        elif is_post and matches(path, KNOWN.unprotected_paths):
            why = "Reknit does not know this API"
        elif not (is_post and is_known):
            return False
        elif any(matches(f"{name}: {value}", KNOWN.signatures) for name, value in request.headers.items()):
            why = "it is signed"
        elif b"Host" not in call.changed and request.headers.get("host", "").lower() not in (
            call.server.name,
            call.server.authority,
        ):
            why = "its Host header names another server"
        else:
            return True
        self._run.unprotected(call.server, call.path, why)
        return False

    async def _offer(self, call: Call) -> None:
        """The body is held until the engine has taken the request, or has declined it."""
        request, body = call.request, bytearray()
        if request.headers.get("expect", "").lower() == "100-continue":
            await self._client.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        async for data in request.body():
            body += data
            if len(body) > self._run.config.max_request:
                self._run.unprotected(call.server, call.path, "it is larger than --max-request")
                return await self._finish(request, await self._pass_on(call, bytes(body)))
        self.close()
        return self._answer_with(self._ask_engine(call, bytes(body)))

    async def _ask_engine(self, call: Call, body: bytes) -> None:
        self._onward = engine = Link(*await asyncio.open_unix_connection(self._run.engine, limit=1 << 20))
        changed = _FOR_THE_GATE | {SENT_TO: call.server.url.encode(), b"Expect": None}
        await engine.send(call.request.head_with(call.target, changed) + body)
        engine.unread = await engine.reader.readuntil(b"\r\n\r\n")
        if b"\r\n%s:" % DECLINED not in engine.unread:
            del body
            return await self._copy_back(engine)
        if why := (await engine.reader.read()).decode():
            self._run.unprotected(call.server, call.path, why)
        self._answering = None  # or it would cancel itself
        await self._pass_on(call, body)
        return None

    async def _pass_on(self, call: Call, body: bytes = b"") -> Link:
        request, server, target, changed = call.request, call.server, call.target, call.changed
        # An office's proxy takes plain HTTP as such, and may well refuse a tunnel for it.
        if office := office_for(server) if server.scheme == "http" and changed else None:
            target, changed = server.url + target, changed | dict(login_for(office))
        if self._onward is None or self._server != server:
            self._answer_with(self._copy_back(await self._reach(server, office)))
        assert self._onward
        await self._onward.send((request.head_with(target, changed) if changed else request.head) + body)
        return self._onward

    async def _finish(self, request: Request, onward: Link) -> None:
        async for data in request.body():
            with contextlib.suppress(OSError):  # a server may answer early and stop reading
                await onward.send(data)

    async def _engine(self) -> Link:
        self.close()
        self._onward = Link(*await asyncio.open_unix_connection(self._run.engine))
        return self._onward

    async def _reach(self, server: Server, office: str | None) -> Link:
        self.close()
        tls = self._run.tls
        try:
            self._onward = link = await (connect(Server.at(office), tls) if office else tunnel_to(server, tls))
            if server.scheme == "https":
                await link.writer.start_tls(tls, server_hostname=server.host)
        except BROKEN as error:
            self._run.unreachable(server, error)
            raise
        self._server = server
        return link

    async def _copy_back(self, onward: Link) -> None:
        await onward.pour_into(self._client)
        self._client.writer.close()

    def _answer_with(self, work: Coroutine[Any, Any, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and task.exception():
                self._client.reset()  # a status of ours would pass for the server's

        self._answering = asyncio.create_task(work)
        self._answering.add_done_callback(ended)
