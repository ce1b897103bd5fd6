"""Every route that is not a model request goes to the upstream as it is."""

import asyncio
from collections.abc import AsyncIterator

from google.protobuf.message import DecodeError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from reknit.proxy.config import Upstream
from reknit.proxy.cursor_account import RefusedError
from reknit.proxy.forwarding import Origin, joined
from reknit.proxy.http_clients import NETWORK_ERRORS, Outgoing, explain
from reknit.proxy.intake import disconnection, unless_host_leaves
from reknit.proxy.refusals import Refuse, refusal, speaks_anthropic
from reknit.proxy.services import Services
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.headers import passable

_BODILESS = (204, 304)
_IDEMPOTENT = ("GET", "HEAD", "OPTIONS", "PUT", "DELETE")
_DESCRIBES_BODY = ("content-type", "content-length", "content-encoding")


class Passthrough:
    def __init__(self, services: Services) -> None:
        self._services = services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        route = self._services.config.routes[-1]
        origin = Origin(joined(request.headers.items()), scope["query_string"].decode("latin-1"), route)
        upstream = route.targets[0].upstream
        try:
            if request.headers.get("upgrade", "").lower() == "websocket":
                raise Refuse(426, "WebSockets are not proxied; use POST")  # this sends Codex back to HTTP
            if upstream.kind == "cursor":
                await (await self._cursor_models(request, origin, upstream))(scope, receive, send)
            else:
                uploaded = asyncio.Event()
                relay = self._relay(request, origin, upstream, send, uploaded)
                await unless_host_leaves(relay, _leaving(receive, uploaded))
        except Refuse as refused:
            await refusal(scope["path"], request.headers, refused)(scope, receive, send)
        except ClientDisconnect:
            return

    async def _relay(
        self, request: Request, origin: Origin, upstream: Upstream, send: Send, uploaded: asyncio.Event
    ) -> None:
        async def body() -> AsyncIterator[bytes]:
            async for chunk in request.stream():
                yield chunk
            uploaded.set()

        path = request.scope["raw_path"].decode("latin-1") + origin.query_for(upstream)
        headers = origin.headers_for(upstream, anthropic=speaks_anthropic(request.scope["path"], request.headers))
        headers += [each for each in request.headers.raw if each[0] in (b"content-length", b"content-encoding")]
        has_body = "transfer-encoding" in request.headers or request.headers.get("content-length", "0") != "0"
        if not has_body:
            uploaded.set()
        timeouts = self._services.profiles.from_source(origin.route.profile).document.timeouts
        patience = timeouts.progress / 1000
        outgoing = Outgoing(
            request.method,
            upstream.url_for(path),
            headers,
            body() if has_body else None,
            patience,
            idempotent=request.method in _IDEMPOTENT,
        )
        try:
            async with asyncio.timeout(patience):
                response = await self._services.network.send(upstream, outgoing)
        except NETWORK_ERRORS as error:
            raise Refuse(502, f"the upstream did not answer: {explain(error)}") from None
        try:
            given = response.headers
            kept = passable(given) | {name: given[name] for name in _DESCRIBES_BODY if name in given}
            if response.status in _BODILESS:
                kept.pop("content-length", None)  # it describes a body that is not sent
            raw = [(name.encode(), value.encode("latin-1", "replace")) for name, value in kept.items()]
            await send({"type": "http.response.start", "status": response.status, "headers": raw})
            while chunk := await response.read():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body", "body": b""})
        except NETWORK_ERRORS:
            return  # leaving the response unfinished cuts it, as the upstream's was
        finally:
            await response.close()

    async def _cursor_models(self, request: Request, origin: Origin, upstream: Upstream) -> JSONResponse:
        if request.method != "GET" or request.scope["path"] not in ("/v1/models", "/models"):
            raise Refuse(404, "with Cursor, Reknit serves Chat Completions, Responses, Messages and /v1/models")
        headers = self._services.profiles.from_source(origin.route.profile).document.cursor.headers
        try:
            listed = pb.ModelList.FromString(
                await self._services.accounts.models(upstream, origin.credential_for(upstream), headers)
            )
        except RefusedError as refused:
            raise Refuse(max(400, refused.status), f"Cursor refused to list models: {refused}") from None
        except (DecodeError, *NETWORK_ERRORS) as error:
            raise Refuse(502, f"Cursor's list of models could not be read: {explain(error)}") from None
        # One shape that both OpenAI's and Anthropic's clients accept.
        common = {
            "object": "model",
            "type": "model",
            "owned_by": "cursor",
            "created": 0,
            "created_at": "1970-01-01T00:00:00Z",
        }
        models = [
            {"id": each.model_id, "display_name": each.display_name or each.model_id, **common}
            for each in listed.models
        ]
        return JSONResponse({"object": "list", "data": models, "has_more": False})


async def _leaving(receive: Receive, uploaded: asyncio.Event) -> None:
    await uploaded.wait()  # until then the body's reader has the channel
    await disconnection(receive)
