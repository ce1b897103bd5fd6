"""The proxy as an ASGI application."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.datastructures import Headers
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from reknit.proxy.clock import Clock
from reknit.proxy.config import Config
from reknit.proxy.guard import browser_objection, has_access
from reknit.proxy.intake import ModelEndpoint
from reknit.proxy.memory import give_back
from reknit.proxy.observed_session import ObservedSession
from reknit.proxy.observing import ObservedEndpoint
from reknit.proxy.passthrough import Passthrough
from reknit.proxy.refusals import Refuse, refusal
from reknit.proxy.services import Services
from reknit.proxy.session import Session
from reknit.proxy.sessions import Sessions
from reknit.proxy.storage import REST_SECONDS
from reknit.transcript.recorder import prune
from reknit.wire.dialects import DIALECTS

VIEWER_PATH = "/reknit"
_TIDY_SECONDS = 60
_RELOAD_SECONDS = 0.4  # an edit is taken up at the second look
_NO_TOKEN = "this Reknit needs its access token, in x-reknit-token"
_WRONG_TOKEN = "x-reknit-token does not hold this Reknit's access token"
_log = logging.getLogger("reknit")


class Proxy:
    """Raises PolicyError or ConfigError. A `viewer` is served under VIEWER_PATH, and guards itself."""

    def __init__(self, config: Config, viewer: ASGIApp | None = None) -> None:
        self.services = Services(config)
        self.sessions = Sessions(self.services, ObservedSession if config.observe else Session)
        self._viewer = viewer
        endpoint = ObservedEndpoint if config.observe else ModelEndpoint
        self._endpoints = {
            prefix + dialect.path: endpoint(name, self.services, self.sessions)
            for name, dialect in DIALECTS.items()
            for prefix in ("/v1", "")
        }
        self._rest = FastAPI(openapi_url=None, lifespan=self._lifespan, redirect_slashes=False)
        self._rest.api_route("/healthz", methods=["GET", "HEAD"])(self._health)
        self._rest.api_route("/metrics", methods=["GET", "HEAD"])(self._metrics)
        self._rest.router.routes.append(Route("/{path:path}", Passthrough(self.services)))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app: ASGIApp = self._rest
        if scope["type"] == "http":
            path, headers, config = scope["path"], Headers(scope=scope), self.services.config
            if self._viewer and (path == VIEWER_PATH or path.startswith(f"{VIEWER_PATH}/")):
                app, scope = self._viewer, {**scope, "root_path": VIEWER_PATH}
            elif objection := browser_objection(headers, any_host=config.access_token is not None):
                app = refusal(path, headers, Refuse(403, objection))
            elif path != "/healthz" and not has_access(headers, config):
                app = refusal(path, headers, Refuse(401, _WRONG_TOKEN if "x-reknit-token" in headers else _NO_TOKEN))
            elif scope["method"] == "POST":
                app = self._endpoints.get(path.rstrip("/"), app)
        await app(scope, receive, send)

    async def _health(self) -> dict[str, str]:
        policy, shadow = self.services.profiles.from_source(None), self.services.profiles.shadow
        store = "ok" if self.services.storage.healthy else "out of order"
        return {
            "status": "ok",
            "profile": policy.name,
            "version": policy.version,
            "digest": policy.digest,
            "store": store,
            "mode": "observe" if self.services.config.observe else "recover",
            **({"shadow": shadow.name, "shadow_digest": shadow.digest} if shadow else {}),
        }

    async def _metrics(self) -> Response:
        return Response(self.services.metrics.render(), media_type=CONTENT_TYPE_LATEST)

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        await self._tidy()
        self.services.spawn(self._keep_house())
        yield
        self.sessions.drop_held_runs()
        await self.services.close()

    async def _keep_house(self) -> None:
        await asyncio.gather(self._keep_tidy(), self._keep_policies_fresh(), self._keep_store_current())

    async def _keep_store_current(self) -> None:
        while True:
            await asyncio.sleep(REST_SECONDS)
            await self.services.storage.catch_up()

    async def _keep_policies_fresh(self) -> None:
        while True:
            await asyncio.sleep(_RELOAD_SECONDS)
            await asyncio.to_thread(self.services.profiles.refresh)

    async def _keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(_TIDY_SECONDS)
            await self._tidy()
            if not self.services.serving:
                give_back()

    async def _tidy(self) -> None:
        config = self.services.config
        self.sessions.forget_idle()
        await self.services.storage.call(lambda store: store.prune())
        in_use = self.sessions.recordings_in_use()
        try:
            await asyncio.to_thread(
                prune,
                config.transcripts,
                max_size=config.keep_size,
                max_age=config.keep_for,
                now=Clock()(),
                in_use=in_use,
            )
        except OSError as error:
            _log.warning("cannot prune %s: %s", config.transcripts, error.strerror)
