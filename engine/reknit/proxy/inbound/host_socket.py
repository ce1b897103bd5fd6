"""A host's WebSocket. Each request on it is served as the POST that asks the same, with the whole history."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Callable, Mapping

import httpx
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_text
from reknit.proxy.config.options import Upstream
from reknit.proxy.config.setup import Setup
from reknit.proxy.inbound.model_endpoint import ModelEndpoint, unless_host_leaves
from reknit.proxy.inbound.refusals import Refuse, refusal
from reknit.proxy.inbound.routing import Router
from reknit.proxy.inbound.socket_reply import SocketReply, say
from reknit.proxy.inbound.upload import Upload
from reknit.proxy.listening import IS_ANSWERING, IS_STOPPING
from reknit.proxy.threads.registry import Registry
from reknit.proxy.threads.services import Services
from reknit.proxy.upstream.failures import NETWORK_ERRORS
from reknit.proxy.upstream.socket import NoUpgradeError, UpstreamSocket
from reknit.wire.dialect import BadRequestError
from reknit.wire.headers import passable
from reknit.wire.responses import socket as messages
from reknit.wire.responses.dialect import DIALECT

_OPENING_SECONDS, _WARM_UP_SECONDS = 5, 15
_MAX_WAITING, _MAX_WARM_UP_EVENTS = 8, 32
_BROKEN, _RESTARTING = 1011, 1012  # codes of a close
_log = logging.getLogger("reknit")


class HostSocket:
    """An ASGI app for one socket. `setup` is asked again for each message, and raises Refuse to keep the host out."""

    def __init__(self, services: Services, registry: Registry, setup: Callable[[], Setup]) -> None:
        self._endpoint = ModelEndpoint(DIALECT, services, registry)
        self._setup = setup
        self._scope: Scope = {}
        self._upstream = UpstreamSocket(services.network, services.spawn)
        self._latest = messages.Latest()
        self._waiting = asyncio.Queue[bytes](_MAX_WAITING)
        self._is_bare = False  # it carries what Reknit does not understand, so all now passes as it comes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope = scope
        await receive()
        try:
            if refused := await self._shake_hands(send):
                return await refused(scope, receive, send)
            return await unless_host_leaves(self._converse(send), self._listen(receive))
        finally:
            self._upstream.drop()

    async def _shake_hands(self, send: Send) -> Response | None:
        """The upstream is asked first, since a host acts on its answer. One that fails is left to the policy."""
        scope, headers = self._scope, dict[str, str]()
        try:
            upload = await self._upload(b"")
            if DIALECT.urls.read(scope["path"]) is None or scope["subprotocols"] or upload.setup.config.observe:
                raise Refuse(426, "this WebSocket is not proxied; use POST")
        except Refuse as refused:
            return refusal(scope["path"], {}, refused)
        if way := self._only_way(upload):
            try:
                headers = await asyncio.wait_for(self._upstream.open(*way), _OPENING_SECONDS)
            except NoUpgradeError as error:
                status = error.response.status_code
                # At the upstream's own address the host knows what to do. Elsewhere, only about its login.
                if (way[0].is_mirror and error.is_lasting) or (status == 401 and not way[0].key):
                    return Response(error.response.content, status, media_type="application/json")
            except NETWORK_ERRORS:
                pass
        kept = [(name, value) for name, value in passable(headers).items() if not name.startswith("sec-websocket-")]
        raw = [(name.encode(), value.encode("latin-1")) for name, value in kept]
        await upload.cookies.passing_on(send)({"type": "websocket.accept", "headers": raw})
        return None

    def _only_way(self, upload: Upload, model: str = "") -> tuple[Upstream, httpx.Request] | None:
        """Where a message can go as it came: nowhere, if the routes choose by its model or replace that."""
        router = Router(upload)
        try:
            origin = router.origin([model] if model else [])
        except Refuse:
            return None
        target = origin.route.targets[0]
        request = origin.model_request(target, DIALECT, {}, b"")
        is_usable = not router.needs_body and self._upstream.is_worth_trying(target.upstream, request)
        return (target.upstream, request) if is_usable else None

    async def _listen(self, receive: Receive) -> None:
        while (message := await receive())["type"] == "websocket.receive":
            data = message.get("bytes") or message.get("text", "").encode()
            if not (self._scope["state"].get(IS_ANSWERING) and await self._has_cut_in(data)):
                await self._waiting.put(data)

    async def _has_cut_in(self, data: bytes) -> bool:
        """A message that steers the response under way cannot wait for its end."""
        with contextlib.suppress(Refuse):
            upload = await self._upload(data)
            if upload.document.get("type") not in (None, messages.CREATE) and self._upstream.is_open:
                return await self._has_passed(upload)
        return False

    async def _converse(self, send: Send) -> None:
        state, code = self._scope["state"], _BROKEN
        with contextlib.suppress(ConnectionAbortedError):
            while not state.get(IS_STOPPING):
                data = await self._next_message(send)
                state[IS_ANSWERING] = True
                await self._answer(data, SocketReply(send, self._latest))
                state[IS_ANSWERING] = False
            code = _RESTARTING
        with contextlib.suppress(OSError):
            await send({"type": "websocket.close", "code": code})

    async def _next_message(self, send: Send) -> bytes:
        """Meanwhile the upstream's pings are answered, its other messages passed on, and its end noticed."""
        arrival = asyncio.ensure_future(self._waiting.get())
        await unless_host_leaves(self._relay(send), arrival)
        return arrival.result()

    async def _relay(self, send: Send) -> None:
        with contextlib.suppress(*NETWORK_ERRORS):
            while self._upstream.is_open:
                data = await self._upstream.receive()
                if not self._is_bare and not messages.is_aside(jsonio.object_in(data) or {}):
                    break  # the host would take it for the answer to its next request
                await say(send, data)
        self._upstream.drop()
        if self._is_bare:
            raise ConnectionAbortedError
        await _silence()

    async def _answer(self, data: bytes, reply: SocketReply) -> None:
        upload = None
        try:
            upload = await self._upload(data)
            if not self._is_bare and messages.is_plain_request(upload.document):
                await self._serve_request(upload, reply)
            elif "type" in upload.document and await self._has_passed(upload):
                return
            else:
                raise Refuse(400, f"here, a message must have the `type` {messages.CREATE}, and no `stream_id`")
        except Refuse as refused:
            is_declined = upload and upload.routes[0].targets[0].upstream.is_mirror and refused.status < 500
            if upload and is_declined and await self._has_passed(upload):
                return  # what Reknit cannot read is for the upstream to judge
            await refusal(self._scope["path"], {}, refused)({"type": "http"}, _silence, reply)
        if not reply.has_ended:
            raise ConnectionAbortedError  # or the host would go on waiting

    async def _serve_request(self, asked: Upload, reply: SocketReply) -> None:
        message = asked.document
        try:
            whole = self._latest.whole(message)
        except BadRequestError as error:
            raise Refuse(400, str(error)) from None
        upload = await self._upload(jsonio.dumps(whole), messages.headers_in(message))
        await upload.read_whole()
        self._latest.begin(whole)
        self._upstream.stand_for(message, asked.plain)
        if not messages.is_warm_up(message):
            return await self._endpoint.serve(upload, reply)
        events = await self._warm_up(upload, whole)
        for event, data in events or [(each, b"") for each in messages.warmed_up(secrets.token_hex(12))]:
            await reply.tell(event, data)
        return None

    async def _warm_up(self, upload: Upload, whole: Json) -> list[tuple[Json, bytes]]:
        """It asks for no answer, so it is no turn. If it fails, the first request goes up whole."""
        way, events = self._only_way(upload, as_text(whole.get("model"))), list[tuple[Json, bytes]]()
        if way and self._upstream.fits(way[1]):
            with contextlib.suppress(*NETWORK_ERRORS):
                async with asyncio.timeout(_WARM_UP_SECONDS):
                    await self._upstream.ask(whole)
                    while len(events) < _MAX_WARM_UP_EVENTS and not (events and messages.is_ending(events[-1][0])):
                        events.append(await self._upstream.next_event())
            if events and messages.is_answer(events[-1][0]):
                return events
            self._upstream.drop()
        return []

    async def _has_passed(self, upload: Upload) -> bool:
        if (way := self._only_way(upload)) is None:
            return False
        try:
            if not self._upstream.fits(way[1]):
                await self._upstream.open(*way)
            await self._upstream.send(upload.data)
        except NETWORK_ERRORS:
            return False
        if not self._is_bare:
            self._is_bare, why = True, "its WebSocket carries a message that Reknit cannot follow"
            fields = {"event": "unprotected", "host": way[1].url.host, "path": DIALECT.urls.plain, "why": why}
            _log.warning("A call passes with no recovery: %s", why, extra={"fields": fields})
        return True

    async def _upload(self, data: bytes, renewed: Mapping[str, str] = {}) -> Upload:
        """A POST of these bytes, with the handshake's headers."""
        own = {**renewed, "content-type": "application/json", "content-length": str(len(data))}
        gone = ("sec-websocket-", "content-", "transfer-")
        given = ((name.decode().lower(), value) for name, value in self._scope["headers"])
        headers = [(name.encode(), value) for name, value in given if name not in own and not name.startswith(gone)]
        headers += [(name.encode(), value.encode("latin-1")) for name, value in own.items()]
        unread = [{"type": "http.request", "body": data}] if data else []

        async def receive() -> Message:
            return unread.pop() if unread else await _silence()

        scope = {**self._scope, "type": "http", "method": "POST", "headers": headers}
        upload = Upload(Request(scope, receive), self._setup(), self._upstream)
        await upload.look()
        return upload


async def _silence() -> Message:
    """Until it is cancelled."""
    return await asyncio.Future[Message]()
