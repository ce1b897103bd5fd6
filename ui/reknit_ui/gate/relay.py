"""One readable connection of the command's: each request goes to the engine, or else on as it came."""

import asyncio
import contextlib
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any

from reknit.proxy.listening import DECLINED, SENT_TO
from reknit.proxy.upstream.trust import shared_context
from reknit.proxy.upstream.tunnel import login_for, reach
from reknit_ui.gate.known import KNOWN, matches
from reknit_ui.gate.requests import Request
from reknit_ui.gate.servers import Server
from reknit_ui.gate.state import Run
from reknit_ui.gate.streams import BROKEN, Link, office_for, tunnel_to

FOR_THE_GATE: dict[bytes, bytes | None] = {b"Proxy-Authorization": None, b"Proxy-Connection": None}
_MAX_HEAD = 1 << 20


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

    @property
    def names_its_server(self) -> bool:
        named = self.request.headers.get("host", "").lower()
        return b"Host" in self.changed or named in (self.server.name, self.server.authority)


class Relay:
    """Only requests are parsed. Whatever the latest one's server sends is copied back, and its end is ours."""

    def __init__(self, run: Run, client: Link) -> None:
        self._run, self._client = run, client
        self._server: Server | None = None
        self._upgrade: Call | None = None
        self._has_switched = False  # the engine has the connection as a WebSocket
        self._onward: Link | None = None
        self._answering: asyncio.Task[None] | None = None

    async def take(self, call: Call, *, is_watched: bool) -> None:
        if is_watched and (target := await self._rerouted(call)):
            await self.to_engine(call.request, target)
        elif is_watched and await self._is_for_engine(call):
            self.close()
            self._answer_with(self._offer(call))
        else:
            await self._pass_on(call)

    async def to_engine(self, request: Request, target: str, *, as_local: bool = True) -> None:
        """As to `reknit serve`, which wants no foreign Host or Origin."""
        engine = await self._reach_engine()
        self._answer_with(self._copy_back(engine))
        self._has_switched = as_local and "upgrade" in request.headers
        changed = {b"Host": b"localhost", b"Origin": None} if as_local else {b"Upgrade": None}
        await _send(engine, request.head_with(target, FOR_THE_GATE | changed | {SENT_TO: None}), request)

    async def take_the_rest(self, server: Server | None) -> None:
        """What is not HTTP/1, such as a WebSocket's frames, and the client's end."""
        if self._client.unread and self._upgrade and not self._has_switched:
            self._run.unprotected(self._upgrade.server, self._upgrade.path, "it is a WebSocket")
        if self._client.unread and self._server is None and server and not self._has_switched:
            self._answer_with(self._copy_back(await self._reach(server, None)))
        if (self._server or self._has_switched) and self._onward and self._answering:
            await self._client.pour_into(self._onward)
            self._onward.end_sending()
            await asyncio.wait([self._answering])

    def close(self) -> None:
        if self._answering and self._answering is not asyncio.current_task():
            self._answering.cancel()
        if self._onward:
            self._onward.writer.close()
        self._server = self._onward = None
        self._has_switched = False

    async def _rerouted(self, call: Call) -> str | None:
        """With --upstream or --config, the engine's path for a call to the provider that the command starts with."""
        run, path = self._run, call.path
        starts = [at for each in KNOWN.api_paths if (at := f"{path}/".find(f"{each}/")) >= 0]
        if not run.has_routes or not starts or matches(path, KNOWN.unprotected_paths):
            return None
        if run.provider is None and await self._asks_a_model(call):
            run.provider = run.provider or call.server
        # An agent lists its models before it asks one.
        is_meant = call.server == run.provider if run.provider else matches(call.server.host, KNOWN.providers)
        is_named = any(Server.at(each.base) == call.server for each in run.config.upstreams)
        return f"/v1{call.target[min(starts) :]}" if is_meant or is_named else None

    async def _asks_a_model(self, call: Call) -> bool:
        """The path alone will not do, since a server that the search has found may be any at all."""
        request = call.request
        if not matches(call.path, KNOWN.protected_paths):
            return False
        if "upgrade" in request.headers:
            return "authorization" in request.headers
        await request.hold(self._run.config.max_request)
        return b'"model"' in request.held or "content-encoding" in request.headers

    async def _is_for_engine(self, call: Call) -> bool:
        request, path = call.request, call.path.rstrip("/")
        is_known, is_post = matches(path, KNOWN.protected_paths), request.method == "POST"
        if "upgrade" in request.headers and is_known and not is_post:
            self._upgrade = call  # if it is refused, the agent goes on over HTTP
            return "sec-websocket-key" in request.headers and call.names_its_server and not _is_signed(request)
        if "upgrade" in request.headers and is_known:
            why = "it asks for another protocol"
        elif is_post and not is_known and matches(path, KNOWN.unprotected_paths):
            why = "Reknit does not know this API"
        elif not (is_post and is_known):
            return False
        elif _is_signed(request) and not matches(request.headers.get("authorization", ""), KNOWN.kept_signatures):
            why = "it is signed"
        elif not call.names_its_server:
            why = "its Host header names another server"
        else:
            await request.hold(limit := self._run.config.max_request)
            if len(request.held) <= limit:
                return True
            why = "it is larger than --max-request"
        self._run.unprotected(call.server, call.path, why)
        return False

    async def _offer(self, call: Call) -> None:
        """The engine takes the request, or else declines it."""
        request, engine = call.request, await self._reach_engine()
        changed = FOR_THE_GATE | {SENT_TO: call.server.url.encode(), b"Expect": None}
        await _send(engine, request.head_with(call.target, changed), request)
        engine.unread = await engine.reader.readuntil(b"\r\n\r\n")
        if "upgrade" in request.headers:  # if the engine does not take it, the server has its own say
            self._has_switched = engine.unread.startswith(b"HTTP/1.1 101 ")
            return await (self._copy_back(engine) if self._has_switched else self._pass_on(call))
        if b"\r\n%s:" % DECLINED not in engine.unread:
            request.held = bytearray()
            return await self._copy_back(engine)
        if why := (await engine.reader.read()).decode():
            self._run.unprotected(call.server, call.path, why)
        return await self._pass_on(call)

    async def _pass_on(self, call: Call) -> None:
        request, server, target, changed = call.request, call.server, call.target, call.changed
        # An office's proxy takes plain HTTP as such, and may well refuse a tunnel for it.
        if office := office_for(server) if server.scheme == "http" and changed else None:
            target, changed = server.url + target, changed | dict(login_for(office))
        onward = self._onward
        if onward is None or self._server != server:
            self._answer_with(self._copy_back(onward := await self._reach(server, office)))
        await _send(onward, request.head_with(target, changed) if changed else request.head, request)

    async def _reach_engine(self) -> Link:
        self.close()
        self._onward = Link(*await asyncio.open_unix_connection(self._run.engine, limit=_MAX_HEAD))
        return self._onward

    async def _reach(self, server: Server, office: str | None) -> Link:
        self.close()
        ca_file = self._run.config.ca_file
        try:
            self._onward = link = Link(*await reach(office, ca_file)) if office else await tunnel_to(server, ca_file)
            if server.scheme == "https":
                await link.writer.start_tls(shared_context(ca_file), server_hostname=server.host)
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


def _is_signed(request: Request) -> bool:
    return any(matches(f"{name}: {value}", KNOWN.signatures) for name, value in request.headers.items())


async def _send(onward: Link, head: bytes, request: Request) -> None:
    """A server may answer early and stop reading. What it said, or its end, reaches the client all the same."""
    with contextlib.suppress(OSError):
        await onward.send(head + request.held)
    async for data in request.rest():
        with contextlib.suppress(OSError):
            await onward.send(data)
