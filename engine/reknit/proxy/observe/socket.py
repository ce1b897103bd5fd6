"""Relays a WebSocket as it is, and shows each request on it to an engine on the side."""

import contextlib
from collections.abc import Callable

import httpx
from starlette.types import Receive, Scope, Send

from reknit.basics import jsonio
from reknit.proxy.config.options import Target
from reknit.proxy.config.setup import Setup
from reknit.proxy.inbound.refusals import Refuse
from reknit.proxy.inbound.routing import origin_on
from reknit.proxy.inbound.socket_relay import SocketRelay
from reknit.proxy.inbound.upload import Upload
from reknit.proxy.listening import IS_ANSWERING
from reknit.proxy.observe.endpoint import ObservedEndpoint, Tap
from reknit.proxy.threads.registry import Registry
from reknit.proxy.threads.services import Services
from reknit.proxy.upstream.failures import NETWORK_ERRORS, RefusedError, explain
from reknit.proxy.upstream.socket import Payload
from reknit.wire.dialect import BadRequestError
from reknit.wire.responses import socket as messages
from reknit.wire.responses.dialect import DIALECT


class ObservedSocket(SocketRelay):
    def __init__(self, services: Services, registry: Registry, setup: Callable[[], Setup]) -> None:
        super().__init__(services, setup)
        self._endpoint = ObservedEndpoint(DIALECT, services, registry)
        self._latest = messages.Latest()
        self._tap, self._framer = Tap(None, DIALECT.framing), messages.SocketFramer(0)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._tap.finish()

    async def _reach(self, upload: Upload) -> httpx.Response:
        origin = origin_on(upload.routes[0], upload)
        upstream = origin.route.targets[0].upstream
        try:
            return await self._upstream.open(upstream, origin.model_request(Target(upstream), DIALECT, {}, b""))
        except RefusedError as error:
            return error.response
        except NETWORK_ERRORS as error:
            raise Refuse(502, explain(error)) from None

    async def _take(self, payload: Payload) -> None:
        with contextlib.suppress(Refuse, BadRequestError):  # what cannot be read is still relayed
            message = (await self._upload(payload.data)).document
            if messages.is_plain_request(message) and not self._state.get(IS_ANSWERING):
                whole = self._latest.whole(message)
                upload = await self._upload(jsonio.dumps(whole), messages.headers_in(message))
                await upload.read_whole()
                self._latest.begin(whole)
                if not messages.is_warm_up(message):
                    self._tap = await self._endpoint.tap_for(upload)
                self._framer, self._state[IS_ANSWERING] = messages.SocketFramer(self._tap.attempt), True
        await super()._take(payload)

    async def _carry_down(self) -> None:
        await super()._carry_down()
        self._tap.tell(*self._framer.close("reset", "the upstream's socket has ended"))
        self._tap.finish()

    async def _tell(self, payload: Payload) -> None:
        if self._state.get(IS_ANSWERING) and not (event := messages.event_in(payload.data)).get("stream_id"):
            self._latest.follow(event)
            self._tap.tell(*self._framer.feed(payload.data, event))
            if self._framer.has_ended:
                self._tap.finish()
                self._state[IS_ANSWERING] = False
        await super()._tell(payload)
