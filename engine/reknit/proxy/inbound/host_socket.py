"""A host's WebSocket. Each request on it is served as the POST that asks the same, with the whole history."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Callable

import httpx

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_text
from reknit.proxy.config.options import Upstream
from reknit.proxy.config.setup import Setup
from reknit.proxy.inbound.model_endpoint import ModelEndpoint, unless_host_leaves
from reknit.proxy.inbound.refusals import Refuse, refusal
from reknit.proxy.inbound.routing import Router
from reknit.proxy.inbound.socket_relay import SocketRelay, silence
from reknit.proxy.inbound.socket_reply import SocketReply
from reknit.proxy.inbound.upload import Upload
from reknit.proxy.listening import IS_ANSWERING, IS_STOPPING
from reknit.proxy.threads.registry import Registry
from reknit.proxy.threads.services import Services
from reknit.proxy.upstream.failures import NETWORK_ERRORS, RefusedError
from reknit.proxy.upstream.socket import Payload
from reknit.wire.dialect import BadRequestError
from reknit.wire.responses import socket as messages
from reknit.wire.responses.dialect import DIALECT

_OPENING_SECONDS, _WARM_UP_SECONDS = 5, 15
_MAX_WARM_UP_EVENTS = 32
_NORMAL, _LEAVING, _BROKEN = 1000, 1001, 1011  # codes of a close. Clients take the first two for a success
_log = logging.getLogger("reknit")


class HostSocket(SocketRelay):
    """It becomes a plain relay once it has carried a message that Reknit cannot follow."""

    def __init__(self, services: Services, registry: Registry, setup: Callable[[], Setup]) -> None:
        super().__init__(services, setup)
        self._endpoint = ModelEndpoint(DIALECT, services, registry)
        self._latest = messages.Latest()

    async def _reach(self, upload: Upload) -> httpx.Response:
        """An upstream that fails is left to the policy."""
        if way := self._only_way(upload):
            try:
                return await asyncio.wait_for(self._upstream.open(*way), _OPENING_SECONDS)
            except RefusedError as error:
                # At the upstream's own address the host knows what to do. Elsewhere, only about its login.
                if (way[0].is_mirror and error.is_lasting) or (error.response.status_code == 401 and not way[0].key):
                    return error.response
            except NETWORK_ERRORS:
                pass
        return httpx.Response(101)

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

    async def _take(self, payload: Payload) -> None:
        """A message about the response under way cannot wait for its end."""
        if self._state.get(IS_ANSWERING):
            with contextlib.suppress(Refuse):
                upload = await self._upload(payload.data)
                if upload.document.get("type") not in (None, messages.CREATE) and await self._has_cut_in(upload):
                    return
        await super()._take(payload)

    async def _has_cut_in(self, upload: Upload) -> bool:
        """Only the socket that has a response can steer it. Otherwise the host gets its input back, to send again."""
        message, way = upload.document, self._only_way(upload)
        is_steer = message.get("type") == messages.STEER
        if way and self._upstream.fits(way[1]) and (not is_steer or self._upstream.has_response_for(message)):
            return await self._has_passed(upload)
        if is_steer:
            await self._tell(Payload(jsonio.dumps(messages.not_steered(message))))
        return is_steer

    async def _converse(self) -> None:
        try:
            while not (self._upstream.is_bare or self._state.get(IS_STOPPING)):
                arrival = asyncio.ensure_future(self._waiting.get())
                await unless_host_leaves(self._stand_by(), arrival)
                self._state[IS_ANSWERING] = True
                await self._answer(arrival.result().data, SocketReply(self._tell, self._latest))
                self._state[IS_ANSWERING] = False
        except ConnectionAbortedError:
            code, reason = self._upstream.farewell or (_NORMAL, "")
            return await self._close(_BROKEN if code in (_NORMAL, _LEAVING) else code, reason)
        return await super()._converse()

    async def _stand_by(self) -> None:
        """Between requests the upstream's pings are answered, its news passed on, and its end noticed."""
        with contextlib.suppress(*NETWORK_ERRORS):
            # The host would take anything else for the answer to its next request.
            while messages.is_aside(messages.event_in((payload := await self._upstream.receive()).data)):
                await self._tell(payload)
        self._upstream.drop()
        await silence()

    async def _answer(self, data: bytes, reply: SocketReply) -> None:
        upload = None
        try:
            upload = await self._upload(data)
            if messages.is_plain_request(upload.document):
                await unless_host_leaves(self._serve_request(upload, reply), self._upstream.handed_back.wait())
            elif "type" in upload.document and (await self._has_cut_in(upload) or await self._has_passed(upload)):
                return
            else:
                raise Refuse(400, f"here, a message must have the `type` {messages.CREATE}, and no `stream_id`")
        except Refuse as refused:
            is_declined = upload and upload.routes[0].targets[0].upstream.is_mirror and refused.status < 500
            if upload and is_declined and await self._has_passed(upload):
                return  # what Reknit cannot read is for the upstream to judge
            await refusal(self._scope["path"], {}, refused)({"type": "http"}, silence, reply)
        if reply.has_ended:
            return
        if not self._upstream.is_bare:
            raise ConnectionAbortedError  # or the host would go on waiting
        if self._upstream.ending:
            await self._tell(Payload(self._upstream.ending))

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
        """It is no turn, but the upstream gets it only as a turn would send it. If it fails, the next goes whole."""
        way, events = self._only_way(upload, as_text(whole.get("model"))), list[tuple[Json, bytes]]()
        edited = way and await self._endpoint.as_first_sent(upload)
        if edited and self._upstream.fits(edited[1]):
            with contextlib.suppress(*NETWORK_ERRORS):
                async with asyncio.timeout(_WARM_UP_SECONDS):
                    await self._upstream.ask(edited[0])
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
            await self._upstream.send(Payload(upload.data))
        except NETWORK_ERRORS:
            return False
        if not self._upstream.is_bare:
            self._upstream.is_bare, why = True, "its WebSocket carries a message that Reknit cannot follow"
            fields = {"event": "unprotected", "host": way[1].url.host, "path": DIALECT.urls.plain, "why": why}
            _log.warning("A call passes with no recovery: %s", why, extra={"fields": fields})
        return True
