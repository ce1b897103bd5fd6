"""Reads and checks a model request, and hands it to a session."""

import asyncio
import secrets
import zlib
from collections.abc import Awaitable

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from reknit import jsonio
from reknit.jsonio import Json, as_text
from reknit.policy.compiled import Policy
from reknit.proxy.config import Route
from reknit.proxy.forwarding import Origin, joined
from reknit.proxy.outbox import Outbox
from reknit.proxy.refusals import Refuse, refusal
from reknit.proxy.services import Services
from reknit.proxy.sessions import Sessions
from reknit.wire.dialect import BadRequestError
from reknit.wire.dialects import Parsed, parse
from reknit.wire.headers import without_secrets
from reknit.wire.inputs import HostRequest
from reknit.wire.responses.history import input_items

_UPLOAD_SECONDS = 300
_MAX_NESTING = 200


class ModelEndpoint:
    """A plain ASGI app, since every layer between it and the server is paid for on every chunk."""

    def __init__(self, dialect: str, services: Services, sessions: Sessions) -> None:
        self._dialect = dialect
        self._services = services
        self._sessions = sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            parsed, origin, policy, earlier_thread = await self._understand(request, await self._upload(request))
        except Refuse as refused:
            await refusal(scope["path"], request.headers, refused)(scope, receive, send)
            return
        except ClientDisconnect:
            return
        session, outbox = self._sessions.claim(parsed, policy, origin.account, earlier_thread), Outbox(send)
        try:
            await session.load()
            session.begin(parsed, origin, policy, outbox)
            if self._sessions.is_stopping:
                session.stop()
        except BaseException:
            self._sessions.discard(session)
            raise
        watcher = asyncio.ensure_future(disconnection(receive))
        watcher.add_done_callback(lambda _: session.host_left(outbox))
        try:
            await outbox.run()
        finally:
            watcher.cancel()
            session.host_left(outbox)

    async def _understand(self, request: Request, upload: bytes) -> tuple[Parsed, Origin, Policy, str | None]:
        headers, raw = joined(request.headers.items()), self._plain(request, upload)
        body = _json_object(raw)
        route = route_for(self._services, as_text(body.get("model")))
        origin = Origin(
            headers | {"content-type": "application/json"}, request.scope["query_string"].decode("latin-1"), route
        )
        policy = policy_for(self._services, route, headers.get("x-reknit-profile"))
        source = HostRequest(
            dialect=self._dialect,
            body=body,
            raw=raw,
            seed=secrets.token_hex(8),
            headers=without_secrets(headers),
            upstream=route.targets[0].upstream.kind,
            models=tuple(target.model for target in route.targets),
        )
        try:
            earlier_thread = await self._recall(source, origin)
            return parse(source), origin, policy, earlier_thread
        except BadRequestError as error:
            raise Refuse(400, str(error)) from None

    async def _upload(self, request: Request) -> bytes:
        limit = self._services.config.max_request
        if int(request.headers.get("content-length", 0)) > limit:
            raise _too_large(limit)
        body = bytearray()
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > limit:
                        raise _too_large(limit)
        except TimeoutError:
            raise Refuse(408, f"the request's body did not arrive within {_UPLOAD_SECONDS} seconds") from None
        return bytes(body)

    def _plain(self, request: Request, upload: bytes) -> bytes:
        limit = self._services.config.max_request
        data = _decoded(upload, request.headers.get("content-encoding", "identity").lower(), limit)
        if len(data) > limit:
            raise _too_large(limit)
        return data.removeprefix(b"\xef\xbb\xbf")

    async def _recall(self, source: HostRequest, origin: Origin) -> str | None:
        """The thread of the response that the request goes on from. Cursor also needs its history put back."""
        previous = as_text(source.body.get("previous_response_id")).encode(errors="replace")
        if not previous or self._dialect != "responses":
            return None
        stored = await self._services.storage.call(
            lambda store: store.blob(origin.account, previous), shows_health=False
        )
        earlier = jsonio.object_in(stored or b"") or {}
        if source.upstream == "cursor":
            if earlier.get("history") is None:
                message = "the previous response is not stored here; send the whole input without its id"
                raise Refuse(400, message, "previous_response_not_found")
            source.body = source.body | {"input": earlier["history"] + input_items(source.body)}
            del source.body["previous_response_id"]
        elif upstream_id := earlier.get("upstream_id"):
            source.body, source.raw = source.body | {"previous_response_id": upstream_id}, None
        return as_text(earlier.get("thread")) or None


def route_for(services: Services, model: str) -> Route:
    for route in services.config.routes:
        if route.takes(model):
            return route
    raise Refuse(400, f"no route takes the model `{model[:200]}`", "model_not_found")


def policy_for(services: Services, route: Route, name: str | None) -> Policy:
    if name is None:
        return services.profiles.from_source(route.profile)
    loaded = services.profiles.by_name
    if name not in loaded:
        raise Refuse(400, f"x-reknit-profile names no loaded profile; those loaded are: {', '.join(sorted(loaded))}")
    return loaded[name]


async def disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def unless_host_leaves(work: Awaitable[None], leaving: Awaitable[None]) -> None:
    tasks = [asyncio.ensure_future(work), asyncio.ensure_future(leaving)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for task in done:
        task.result()


def _too_large(limit: int) -> Refuse:
    return Refuse(413, f"the request is larger than {limit:,} bytes; see --max-request")


def _decoded(data: bytes, encoding: str, limit: int) -> bytes:
    if encoding == "identity":
        return data
    if encoding not in ("gzip", "deflate"):
        raise Refuse(415, "the request's Content-Encoding is not supported; send it plain, or as gzip")
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, limit + 1)
    except zlib.error as error:
        raise Refuse(400, f"the request's body is not valid {encoding}: {error}") from None


def _json_object(raw: bytes) -> Json:
    try:
        body = jsonio.loads(raw)
    except ValueError as error:
        raise Refuse(400, f"the request's body is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise Refuse(400, "the request's body must be a JSON object")
    if jsonio.is_deeper_than(body, _MAX_NESTING):
        raise Refuse(400, f"the request's JSON is nested more than {_MAX_NESTING} levels deep")
    return body
