"""Relays a model request and its response as they are, and shows both to an engine on the side."""

import logging
import zlib

import httpx
from starlette.types import Send

from reknit.core.interface.events import HostLeft
from reknit.proxy.config.options import Target
from reknit.proxy.inbound.model_endpoint import ModelEndpoint, disconnection, unless_host_leaves
from reknit.proxy.inbound.refusals import Refuse
from reknit.proxy.inbound.routing import origin_on
from reknit.proxy.inbound.upload import Upload
from reknit.proxy.observe.session import ObservedSession
from reknit.proxy.upstream.failures import NETWORK_ERRORS, same_cut
from reknit.proxy.upstream.http_link import unanswered
from reknit.proxy.upstream.pool import headers_of
from reknit.wire.framing import MAX_FRAME, Framing, HttpFramer
from reknit.wire.headers import HOP_BY_HOP, is_writable
from reknit.wire.inputs import Closed, Head, Input

_NOT_RELAYED = HOP_BY_HOP | {"date", "alt-svc", "set-cookie"}  # the server adds its own date, and `Cookies` the rest
_log = logging.getLogger("reknit")


class Tap:
    """Turns what is relayed into a session's inputs. Nothing that goes wrong here reaches the relay."""

    def __init__(self, session: ObservedSession | None, framing: Framing) -> None:
        self._framing = framing
        self._session = session
        self.attempt = session.attempt if session else 0
        self._framer: HttpFramer | None = None
        self._inflater: zlib._Decompress | None = None
        self._is_open = True

    def head(self, response: httpx.Response) -> None:
        self._framer = HttpFramer(self.attempt, response.status_code, self._framing)
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            self._inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
        self.tell(Head(self.attempt, response.status_code, headers_of(response)))

    def data(self, chunk: bytes) -> None:
        if not (self._session and self._is_open and self._framer):
            return
        try:
            self.tell(*self._framer.feed(self._inflater.decompress(chunk, MAX_FRAME + 1) if self._inflater else chunk))
        except zlib.error:
            self.tell(Closed(self.attempt, "malformed", "the response's encoding cannot be read"))

    def end(self, error: Exception | None = None) -> None:
        if self._framer:
            how, detail = ("reset", "the connection was cut in mid-response") if error else ("eof", "")
            self.tell(*self._framer.close(how, detail))
        elif error:
            self.tell(unanswered(self.attempt, error))
        self.finish()  # before the host sees the end, or a prompt retry would find the thread busy

    def finish(self) -> None:
        self.tell(HostLeft())  # unless the upstream's side has ended
        session, self._session = self._session, None
        if session:
            session.finish()

    def tell(self, *inputs: Input) -> None:
        for given in inputs:
            if self._session and self._is_open:
                self._is_open = not isinstance(given, Closed)
                try:
                    self._session.feed(given)
                except Exception:
                    _log.exception("a response could not be evaluated; it is still relayed")
                    self._is_open = False


class ObservedEndpoint(ModelEndpoint):
    async def takes(self, upload: Upload) -> bool:
        try:
            return await super().takes(upload)
        except Refuse:
            if not upload.data:
                raise  # it never arrived
            return False  # what cannot be read is still relayed

    async def serve(self, upload: Upload, send: Send) -> None:
        await upload.read_whole()
        tap = await self.tap_for(upload)
        try:
            await unless_host_leaves(self._relay(upload, send, tap), disconnection(upload.request.receive))
        finally:
            tap.finish()

    async def tap_for(self, upload: Upload) -> Tap:
        session = None
        try:
            parsed, origin, caller, earlier_thread = await self._understand(upload)
            session = self._registry.claim(parsed, caller, origin.account, earlier_thread)
            assert isinstance(session, ObservedSession)
            session.watch(parsed, origin, caller.policy)
        except Refuse as refused:
            # Its message may quote the request, whose credentials no session has learnt to mask.
            _log.warning("a request that Reknit would refuse with %d is relayed, and not recorded", refused.status)
        except Exception:
            _log.exception("a request could not be evaluated; it is still relayed")
            if session:
                self._registry.discard(session)
        else:
            return Tap(session, self._dialect.framing)
        return Tap(None, self._dialect.framing)

    async def _relay(self, upload: Upload, send: Send, tap: Tap) -> None:
        origin = origin_on(upload.routes[0], upload)
        upstream = origin.route.targets[0].upstream
        headers = origin.headers_for(upstream, self._dialect)
        headers += [each for each in upload.request.headers.raw if each[0] == b"content-encoding"]
        try:
            request = origin.request_to(upstream, origin.url_for(Target(upstream)), headers, upload.data)
            async with self._services.network.pool_for(upstream).exchange(request) as response:
                kept = [each for each in response.headers.raw if _is_relayed(*each)]
                await send({"type": "http.response.start", "status": response.status_code, "headers": kept})
                tap.head(response)
                async for chunk in response.aiter_raw():
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
                    tap.data(chunk)
        except NETWORK_ERRORS as error:
            tap.end(error)
            raise same_cut(error) from None  # the host sees the cut that it would see with no proxy
        tap.end()
        await send({"type": "http.response.body", "body": b""})


def _is_relayed(raw_name: bytes, raw_value: bytes) -> bool:
    name, value = raw_name.decode("latin-1").lower(), raw_value.decode("latin-1")
    return name not in _NOT_RELAYED and not name.startswith("access-control-") and is_writable(name, value)
