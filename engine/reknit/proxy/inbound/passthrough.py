"""Every route that is not a model request goes to the upstream as it is."""

import re
from dataclasses import replace

import httpx
from google.protobuf.message import DecodeError
from starlette.responses import JSONResponse
from starlette.types import Send

from reknit.proxy.config.options import Route, Target, Upstream
from reknit.proxy.inbound.model_endpoint import disconnection, unless_host_leaves
from reknit.proxy.inbound.model_names import models_named, with_models
from reknit.proxy.inbound.refusals import Refuse
from reknit.proxy.inbound.routing import Router, origin_on
from reknit.proxy.inbound.unprotected import Unprotected
from reknit.proxy.inbound.upload import Upload
from reknit.proxy.threads.services import Services
from reknit.proxy.upstream.failures import NETWORK_ERRORS, RefusedError, explain, has_broken, same_cut
from reknit.proxy.upstream.forwarding import Origin
from reknit.proxy.upstream.pool import headers_of
from reknit.proxy.upstream.redirects import way_back
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.dialects import dialect_of
from reknit.wire.headers import passable

_STORED_RESPONSE = re.compile(r"/responses/([^/]+)")
_BODILESS = (204, 304)
_IDEMPOTENT = ("GET", "HEAD", "OPTIONS", "PUT", "DELETE")
_DESCRIBES_BODY = ("content-type", "content-length", "content-encoding")


class Passthrough:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._unprotected = Unprotected()

    async def serve(self, upload: Upload, send: Send) -> None:
        request = upload.request
        origin, new_body = await self._route(upload)
        upstream = origin.route.targets[0].upstream
        if upstream.kind == "cursor":
            await (await self._cursor_models(upload, origin, upstream))(request.scope, request.receive, send)
        else:
            if upload.is_small:
                await upload.look()  # so that it can be sent again after a redirect
            await unless_host_leaves(self._relay(upload, origin, new_body, send), _leaving(upload))

    async def _route(self, upload: Upload) -> tuple[Origin, bytes | None]:
        """With the body to send in place of the host's, if the route replaces its model."""
        if upload.setup.config.observe:
            only = upload.routes[0]
            return origin_on(replace(only, targets=(Target(only.targets[0].upstream),)), upload), None
        if to_holder := await self._to_holder(upload):
            return to_holder, None
        router = Router(upload)
        if router.needs_body:
            await upload.look()
            await upload.sparing_the_loop(upload.fields)
        origin = router.origin(models_named(upload))
        return origin, with_models(upload, lambda model: router.route_for(model).targets[0].model)

    async def _to_holder(self, upload: Upload) -> Origin | None:
        """A request to fetch, cancel or delete a stored response goes to the upstream that made it."""
        targets = {target.upstream: route for route in reversed(upload.routes) for target in route.targets}
        if len(targets) == 1 or not (named := _STORED_RESPONSE.search(upload.request.scope["path"])):
            return None
        account = origin_on(upload.routes[0], upload).account
        holder = (await self._services.responses.find(account, named[1])).holder
        if (upstream := holder.among(targets)) is None:
            return None
        origin = origin_on(Route((Target(upstream),), profile=targets[upstream].profile), upload)
        return replace(origin, is_guess=not holder.saw_host_key)

    async def _relay(self, upload: Upload, origin: Origin, new_body: bytes | None, send: Send) -> None:
        """How long an answer may take is for the host to say, by leaving."""
        pool = self._services.network.pool_for(origin.route.targets[0].upstream)
        has_answered = False
        try:
            request = _onward(upload, origin, new_body)
            async with pool.exchange(request, idempotent=request.method in _IDEMPOTENT) as response:
                has_answered = True
                self._unprotected.note(upload, origin)
                await _pass_back(response, origin.route.targets[0].upstream, send)
        except NETWORK_ERRORS as error:
            if has_answered or has_broken(error):
                raise same_cut(error) from None
            raise Refuse(502, f"the upstream did not answer: {explain(error)}") from None

    async def _cursor_models(self, upload: Upload, origin: Origin, upstream: Upstream) -> JSONResponse:
        request = upload.request
        if request.method != "GET" or request.scope["path"] not in ("/v1/models", "/models"):
            raise Refuse(404, "with Cursor, Reknit serves Chat Completions, Responses, Messages and /v1/models")
        headers = upload.setup.profiles.from_source(origin.route.profile).document.cursor.headers
        try:
            listed = pb.ModelList.FromString(
                await self._services.accounts.models(upstream, origin.credential_for(upstream), headers)
            )
        except RefusedError as refused:
            raise Refuse(max(400, refused.response.status_code), f"Cursor refused to list models: {refused}") from None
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


def _onward(upload: Upload, origin: Origin, new_body: bytes | None) -> httpx.Request:
    request, target = upload.request, origin.route.targets[0]
    headers = origin.headers_for(target.upstream, dialect_of(request.scope["path"], request.headers))
    if new_body is None:
        headers += [each for each in request.headers.raw if each[0] in (b"content-length", b"content-encoding")]
    body = new_body or (upload.data if upload.is_whole else upload.stream())
    return origin.request_to(target.upstream, origin.url_for(target), headers, body)


async def _pass_back(response: httpx.Response, upstream: Upstream, send: Send) -> None:
    given = headers_of(response)
    kept = passable(given) | {name: given[name] for name in _DESCRIBES_BODY if name in given}
    if response.status_code in _BODILESS:
        kept.pop("content-length", None)  # it describes a body that is not sent
    if place := way_back(upstream, response):
        kept["location"] = place
    raw = [(name.encode(), value.encode("latin-1", "replace")) for name, value in kept.items()]
    await send({"type": "http.response.start", "status": response.status_code, "headers": raw})
    async for chunk in response.aiter_raw():
        await send({"type": "http.response.body", "body": chunk, "more_body": True})
    await send({"type": "http.response.body", "body": b""})


async def _leaving(upload: Upload) -> None:
    await upload.arrived.wait()  # until then the body's reader has the channel
    await disconnection(upload.request.receive)
