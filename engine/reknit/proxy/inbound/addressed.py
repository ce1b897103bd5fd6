"""Model calls that `run`'s gate has taken off their way to a server. They go on to that server and no other."""

from dataclasses import replace

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from reknit.proxy.config.options import Route, Target, Upstream
from reknit.proxy.config.setup import Setup
from reknit.proxy.inbound.dispatch import Dispatch
from reknit.proxy.inbound.model_names import is_at_a_models_url
from reknit.proxy.inbound.refusals import Refuse, refusal
from reknit.proxy.inbound.upload import Upload
from reknit.proxy.listening import DECLINED


def addressed_to(server: str, setup: Setup) -> Setup:
    return replace(setup, config=replace(setup.config, routes=(Route((Target(Upstream.mirror(server)),)),)))


async def serve_addressed(dispatch: Dispatch, setup: Setup, scope: Scope, receive: Receive, send: Send) -> None:
    """What is no model call, or cannot be read, is declined. The gate then sends it on as it came."""
    upload, why = Upload(Request(scope, receive), setup), ""
    try:
        if endpoint := await dispatch.endpoint_for(upload):
            return await endpoint.serve(upload, upload.cookies.passing_on(send))
        why = "Reknit does not know this API" if is_at_a_models_url(upload) else ""
    except ClientDisconnect:
        return None
    except Refuse as refused:
        if refused.status >= 500:  # it may have been sent already
            return await refusal(scope["path"], upload.request.headers, refused)(scope, receive, send)
        why = str(refused)
    return await Response(why, 421, {DECLINED.decode(): "1", "connection": "close"})(scope, receive, send)
