"""Hands each request for an upstream to the endpoint that protects it, or else passes it through."""

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from reknit.proxy.config.setup import Setup
from reknit.proxy.inbound.model_endpoint import ModelEndpoint
from reknit.proxy.inbound.model_names import is_at_a_models_url
from reknit.proxy.inbound.passthrough import Passthrough
from reknit.proxy.inbound.refusals import Refuse, refusal
from reknit.proxy.inbound.upload import Upload
from reknit.proxy.listening import DECLINED
from reknit.proxy.threads.registry import Registry
from reknit.proxy.threads.services import Services
from reknit.wire.dialects import in_every_envelope


class Dispatch:
    """A plain ASGI app, since every layer between it and the server is paid for on every chunk."""

    def __init__(self, services: Services, registry: Registry, endpoint: type[ModelEndpoint]) -> None:
        self._endpoints = [endpoint(dialect, services, registry) for dialect in in_every_envelope()]
        self._passthrough = Passthrough(services)

    async def __call__(self, setup: Setup, scope: Scope, receive: Receive, send: Send, *, gated: bool = False) -> None:
        """If `run`'s gate offers it, what is no model call or cannot be read is declined. The gate sends that on."""
        upload = Upload(Request(scope, receive), setup)
        try:
            endpoint = await self._endpoint_for(upload)
            if gated and endpoint is None:
                raise Refuse(421, "Reknit does not know this API" if is_at_a_models_url(upload) else "")
            await (endpoint or self._passthrough).serve(upload, upload.cookies.passing_on(send))
        except Refuse as refused:
            if gated and refused.status < 500:  # after any other failure it may have been sent already
                answer = Response(str(refused), 421, {DECLINED.decode(): "1", "connection": "close"})
            else:
                answer = refusal(scope["path"], upload.request.headers, refused)
            await answer(scope, receive, send)
        except ClientDisconnect:
            return

    async def _endpoint_for(self, upload: Upload) -> ModelEndpoint | None:
        for endpoint in self._endpoints:
            if await endpoint.takes(upload):
                return endpoint
        return None
