"""Relays a model request and its response as they are, and shows both to an engine on the side."""

import logging
import zlib

from starlette.types import Send

from reknit.core.events import HostLeft
from reknit.proxy.config.options import Target, Upstream
from reknit.proxy.inbound.model_endpoint import ModelEndpoint, disconnection, unless_host_leaves
from reknit.proxy.inbound.refusals import Refuse
from reknit.proxy.inbound.routing import origin_on
from reknit.proxy.inbound.upload import Upload
from reknit.proxy.observe.session import ObservedSession
from reknit.proxy.upstream.http_clients import NETWORK_ERRORS, Incoming, Outgoing
from reknit.proxy.upstream.http_link import unanswered
from reknit.wire.framing import MAX_FRAME, HttpFramer
from reknit.wire.headers import HOP_BY_HOP, is_writable
from reknit.wire.inputs import Closed, Head, Input

_NOT_RELAYED = HOP_BY_HOP | {"date", "alt-svc"}  # the server adds its own date
_log = logging.getLogger("reknit")


class Tap:
    """Turns what is relayed into a session's inputs. Nothing that goes wrong here reaches the relay."""

    def __init__(self, session: ObservedSession | None) -> None:
        self._session = session
        self._attempt = session.attempt if session else 0
        self._framer: HttpFramer | None = None
        self._inflater: zlib._Decompress | None = None
        self._is_open = True

    def head(self, response: Incoming) -> None:
        self._framer = HttpFramer(self._attempt, response.status)
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            self._inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
        self._tell(Head(self._attempt, response.status, response.headers))

    def data(self, chunk: bytes) -> None:
        if not (self._session and self._is_open and self._framer):
            return
        try:
            self._tell(*self._framer.feed(self._inflater.decompress(chunk, MAX_FRAME + 1) if self._inflater else chunk))
        except zlib.error:
            self._tell(Closed(self._attempt, "malformed", "the response's encoding cannot be read"))

    def close(self, how: str, detail: str = "") -> None:
        assert self._framer is not None
        self._end(*self._framer.close(how, detail))

    def unanswered(self, request: Outgoing, error: Exception) -> None:
        self._end(unanswered(self._attempt, request, error))

    def finish(self) -> None:
        self._tell(HostLeft())  # unless the upstream's side has ended
        session, self._session = self._session, None
        if session:
            session.finish()

    def _end(self, *inputs: Input) -> None:
        self._tell(*inputs)
        self.finish()  # before the host sees the end, or a prompt retry would find the thread busy

    def _tell(self, *inputs: Input) -> None:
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
        tap = Tap(await self._watching(upload))
        try:
            await unless_host_leaves(self._relay(upload, send, tap), disconnection(upload.request.receive))
        finally:
            tap.finish()

    async def _watching(self, upload: Upload) -> ObservedSession | None:
        session = None
        try:
            parsed, origin, policy, earlier_thread = await self._understand(upload)
            session = self._registry.claim(parsed, policy, origin.account, earlier_thread)
            assert isinstance(session, ObservedSession)
            session.watch(parsed, origin, policy)
        except Refuse as refused:
            # Its message may quote the request, whose credentials no session has learnt to mask.
            _log.warning("a request that Reknit would refuse with %d is relayed, and not recorded", refused.status)
        except Exception:
            _log.exception("a request could not be evaluated; it is still relayed")
            if session:
                self._registry.discard(session)
        else:
            return session
        return None

    async def _relay(self, upload: Upload, send: Send, tap: Tap) -> None:
        upstream, outgoing = self._outgoing(upload)
        try:
            response = await self._services.network.send(upstream, outgoing)
        except NETWORK_ERRORS as error:
            tap.unanswered(outgoing, error)
            raise ConnectionAbortedError from None
        try:
            headers = [each for each in response.raw_headers if _is_relayed(*(part.decode("latin-1") for part in each))]
            await send({"type": "http.response.start", "status": response.status, "headers": headers})
            tap.head(response)
            while chunk := await response.read():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
                tap.data(chunk)
            tap.close("eof")
            await send({"type": "http.response.body", "body": b""})
        except NETWORK_ERRORS:
            tap.close("reset", "the connection was cut in mid-response")
            raise ConnectionAbortedError from None
        finally:
            await response.close()

    def _outgoing(self, upload: Upload) -> tuple[Upstream, Outgoing]:
        origin = origin_on(self._services.config.routes[0], upload)
        upstream = origin.route.targets[0].upstream
        headers = origin.headers_for(upstream, self._dialect)
        headers += [each for each in upload.request.headers.raw if each[0] == b"content-encoding"]
        return upstream, Outgoing("POST", origin.url_for(Target(upstream)), headers, upload.data)


def _is_relayed(name: str, value: str) -> bool:
    name = name.lower()
    return name not in _NOT_RELAYED and not name.startswith("access-control-") and is_writable(name, value)
