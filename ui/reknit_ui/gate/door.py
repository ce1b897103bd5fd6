"""Each connection to the gate's port: who may come in, and what becomes of a CONNECT."""

import asyncio
import contextlib
import re
import secrets
import time
from dataclasses import replace
from typing import cast

import h11

from reknit.proxy.upstream.tunnel import TunnelRefusedError, basic, head_of
from reknit_ui.gate.callers import Caller
from reknit_ui.gate.hello import Hello, peek
from reknit_ui.gate.opening import Opening
from reknit_ui.gate.relay import FOR_THE_GATE, Call, Relay
from reknit_ui.gate.requests import Request
from reknit_ui.gate.servers import Server
from reknit_ui.gate.state import ROUTES, Run
from reknit_ui.gate.streams import BROKEN, Link, splice, tunnel_to

_ABSOLUTE = re.compile(r"(?P<server>https?://[^/?]*)(?P<target>.*)", re.IGNORECASE)
_POINTED = re.compile(rf"/(?P<secret>[\w-]+)/(?:{ROUTES}|(?P<scheme>https?)/(?P<name>[^/?]+))(?P<target>.*)", re.ASCII)
_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_NO_LOGIN = "407 Proxy Authentication Required"
_VERDICT_SECONDS = 1  # Node checks a certificate after the handshake, and then just hangs up


class TurnedAwayError(Exception):
    def __init__(self, status: str, why: str | None = None) -> None:
        self.status, self.why = status, why


class Door:
    def __init__(self, run: Run) -> None:
        self._run, self._opening = run, Opening(run)
        self.visitors = 0

    async def admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = Link(reader, writer)
        self.visitors += 1
        try:
            await self._serve(client)
        except TurnedAwayError as refusal:
            if refusal.why:
                self._run.tell(f"a request was turned away: {refusal.why}")
            ask = [(b"Proxy-Authenticate", b'Basic realm="reknit"')] if refusal.status == _NO_LOGIN else []
            headers = [*ask, (b"Content-Length", b"0"), (b"Connection", b"close")]
            with contextlib.suppress(OSError):
                await client.send(head_of(f"HTTP/1.1 {refusal.status}".encode("latin-1"), headers))
        except (*BROKEN, h11.RemoteProtocolError):
            client.reset()
        finally:
            self.visitors -= 1
            writer.close()

    async def _serve(self, client: Link) -> None:
        with contextlib.closing(Relay(self._run, client)) as relay:
            request = await Request.next_on(client)
            if request is None and client.unread:
                raise TurnedAwayError("400 Bad Request", "it is not HTTP")
            while request:
                if request.method == "CONNECT":
                    relay.close()
                    return await self._connect(client, request)
                if absolute := _ABSOLUTE.fullmatch(request.target):
                    has_login = await self._check(client, request)
                    server, target = _server_at(absolute["server"]), _rooted(absolute["target"])
                    call = Call(request, server, target, FOR_THE_GATE)
                    await relay.take(call, is_watched=has_login and self._run.watches(server))
                else:
                    await self._take_pointed(relay, request)
                request = await Request.next_on(client)
            return await relay.take_the_rest(None)

    async def _check(self, client: Link, request: Request) -> bool:
        """Whether it gave the login. A browser never does, so a process of the run's own gets by without."""
        offered = request.headers.get("proxy-authorization", "").encode("latin-1")
        if secrets.compare_digest(offered.partition(b" ")[2], basic(self._run.login).partition(b" ")[2]):
            return True
        if offered or not (await self._caller(client)).pid:
            raise TurnedAwayError(_NO_LOGIN, "it lacks this run's login")
        return False

    async def _take_pointed(self, relay: Relay, request: Request) -> None:
        """A request to a base URL that names the gate."""
        run = self._run
        if re.match(r"/reknit($|[/?])", request.target):  # the web view has a token of its own
            return await relay.to_engine(request, request.target, as_local=False)
        pointed = _POINTED.fullmatch(request.target)
        if not pointed or not secrets.compare_digest(pointed["secret"], run.secret):
            raise TurnedAwayError("403 Forbidden", "its path lacks this run's secret")
        target = _rooted(pointed["target"])
        if pointed["scheme"]:
            server = _server_at(f"{pointed['scheme']}://{pointed['name']}")
        elif run.is_over and run.config.upstreams and (upstream := run.config.upstreams[0]).kind == "sse":
            server, target = Server.at(upstream.base), upstream.url_for(target).removeprefix(upstream.server)
        else:
            return await relay.to_engine(request, target)
        call = Call(request, server, target, {b"Host": server.name.encode()})
        return await relay.take(call, is_watched=not run.is_over)

    async def _connect(self, client: Link, request: Request) -> None:
        has_login, server = await self._check(client, request), _server_at(f"https://{request.target}")
        if has_login and self._run.watches(server) and not client.unread:
            return await self._look_into(client, server)
        if server.port == 80:  # Node's clients tunnel plain HTTP too
            server = replace(server, scheme="http")
        try:
            onward = await self._tunnel(server)
        except BROKEN as error:
            raise TurnedAwayError(
                error.status if isinstance(error, TunnelRefusedError) else "502 Bad Gateway"
            ) from None
        client.writer.write(_ESTABLISHED)
        return await splice(client, onward)

    async def _look_into(self, client: Link, server: Server) -> None:
        transport = cast(asyncio.Transport, client.writer.transport)
        transport.pause_reading()
        await client.send(_ESTABLISHED)
        first = await peek(client)
        if hello := Hello.read(first):
            caller = await self._caller(client)
            if obstacle := await self._opening.obstacle(server, caller, hello):
                self._run.unprotected(server, "", obstacle)
            elif not self._run.is_over:
                return await self._open(client, server, caller)
        transport.resume_reading()
        if first[:1].isalpha():
            return await self._relay(client, replace(server, scheme="http"))
        return await splice(client, await self._tunnel(server))

    async def _open(self, client: Link, server: Server, caller: Caller) -> None:
        began = time.monotonic()
        with contextlib.suppress(*BROKEN):
            await client.writer.start_tls(self._run.authority.context_for(server.host))
            client.unread = await client.read()
        if client.unread:
            self._opening.accepted(caller)
            await self._relay(client, server)
        elif time.monotonic() - began < _VERDICT_SECONDS:
            self._opening.refused(server, caller)

    async def _relay(self, client: Link, server: Server) -> None:
        with contextlib.closing(Relay(self._run, client)) as relay:
            while request := await Request.next_on(client):
                is_watched = request.target.startswith("/") and not self._run.is_over
                await relay.take(Call(request, server, request.target), is_watched=is_watched)
            await relay.take_the_rest(server)

    async def _tunnel(self, server: Server) -> Link:
        try:
            return await tunnel_to(server, self._run.config.ca_file)
        except BROKEN as error:
            self._run.unreachable(server, error)
            raise

    async def _caller(self, client: Link) -> Caller:
        ends = [client.writer.get_extra_info(each) for each in ("peername", "sockname")]
        return await asyncio.to_thread(Caller.between, ends, self._run.secret)


def _server_at(address: str) -> Server:
    try:
        return Server.at(address)
    except ValueError as flaw:
        raise TurnedAwayError("400 Bad Request", f"its address is wrong: {flaw}") from None


def _rooted(target: str) -> str:
    return target if target.startswith("/") else f"/{target}"
