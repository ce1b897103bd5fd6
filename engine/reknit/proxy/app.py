"""The proxy as an ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from reknit.policy.facts import is_secret
from reknit.proxy.config.options import Config
from reknit.proxy.config.reloading import Watched
from reknit.proxy.config.setup import Setup
from reknit.proxy.housekeeping import keep_house, tidy
from reknit.proxy.inbound.control import Control
from reknit.proxy.inbound.dispatch import Dispatch
from reknit.proxy.inbound.guard import browser_objection, has_access
from reknit.proxy.inbound.host_socket import HostSocket
from reknit.proxy.inbound.model_endpoint import ModelEndpoint
from reknit.proxy.inbound.refusals import Refuse, refusal
from reknit.proxy.listening import SENT_TO
from reknit.proxy.observe.endpoint import ObservedEndpoint
from reknit.proxy.observe.session import ObservedSession
from reknit.proxy.observe.socket import ObservedSocket
from reknit.proxy.state.data_folder import DataFolder
from reknit.proxy.threads.registry import Registry
from reknit.proxy.threads.services import Services
from reknit.proxy.threads.session import Session

VIEWER_PATH = "/reknit"
_NO_TOKEN = "this Reknit needs its access token, in x-reknit-token"
_WRONG_TOKEN = "x-reknit-token does not hold this Reknit's access token"


class Proxy:
    """Raises PolicyError or ConfigError. A `viewer` is served under VIEWER_PATH, and guards itself."""

    def __init__(self, config: Config, viewer: ASGIApp | None = None, setup: Watched[Setup] | None = None) -> None:
        self.services = Services(config, setup)
        self.registry = Registry(self.services, ObservedSession if config.observe else Session)
        self.control = Control(config.data_dir, self.registry)
        self._data_folder = DataFolder(config, self.services.storage)
        self._viewer = viewer
        self._dispatch = Dispatch(self.services, self.registry, ObservedEndpoint if config.observe else ModelEndpoint)
        self._socket = ObservedSocket if config.observe else HostSocket
        routes = [Route("/healthz", self._health), Route("/metrics", self._metrics)]
        self._own = Router(routes, redirect_slashes=False, lifespan=self._lifespan)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app: ASGIApp = self._own
        if scope["type"] == "websocket":
            app = self._socket(self.services, self.registry, partial(self._admitted, Headers(scope=scope)))
        elif scope["type"] == "http":
            # Read once: whether the token may stand in for a key depends on the routes that the request will take.
            setup = self.services.setup.current
            path, headers, config = scope["path"], Headers(scope=scope), setup.config
            if self._viewer and (path == VIEWER_PATH or path.startswith(f"{VIEWER_PATH}/")):
                app, scope = self._viewer, {**scope, "root_path": VIEWER_PATH}
            elif objection := browser_objection(headers, any_host=config.access_token is not None):
                app = refusal(path, headers, Refuse(403, objection))
            elif self._viewer and path == "/" and scope["method"] == "GET" and not any(map(is_secret, headers)):
                app = _signpost(headers)
            elif path != "/healthz" and not has_access(headers, config):
                app = refusal(path, headers, _without_access(headers))
            elif path.startswith("/") and not (path in ("/healthz", "/metrics") and scope["method"] in ("GET", "HEAD")):
                app = partial(self._dispatch, setup)
        await app(scope, receive, send)

    async def behind_gate(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The application for `run`, whose gate has checked the caller."""
        if not (server := dict(scope.get("headers", ())).get(SENT_TO)):
            return await self(scope, receive, send)

        def setup() -> Setup:
            return self.services.setup.current.addressed_to(server.decode())

        if scope["type"] == "websocket":
            return await self._socket(self.services, self.registry, setup)(scope, receive, send)
        return await self._dispatch(setup(), scope, receive, send, gated=True)

    def _admitted(self, headers: Headers) -> Setup:
        setup = self.services.setup.current
        if objection := browser_objection(headers, any_host=setup.config.access_token is not None):
            raise Refuse(403, objection)
        if not has_access(headers, setup.config):
            raise _without_access(headers)
        return setup

    async def _health(self, _: Request) -> Response:
        await self._data_folder.restore()
        trouble = self._data_folder.trouble
        policy, shadow = self.services.profiles.from_source(None), self.services.profiles.shadow
        store = "ok" if self.services.storage.healthy else "out of order"
        health = {
            "status": "degraded" if trouble else "ok",
            "profile": policy.name,
            "version": policy.version,
            "digest": policy.digest,
            "store": store,
            "data_folder": f"cannot be made: {trouble}" if trouble else "ok",
            "mode": "observe" if self.services.config.observe else "recover",
            **({"shadow": shadow.name, "shadow_digest": shadow.digest} if shadow else {}),
        }
        return JSONResponse(health)

    async def _metrics(self, _: Request) -> Response:
        return Response(self.services.metrics.render(), media_type=CONTENT_TYPE_LATEST)

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[None]:
        await self._data_folder.restore()
        await self.control.start()
        await tidy(self.services, self.registry)
        self.services.spawn(keep_house(self.services, self.registry, self._data_folder, self.control))
        yield
        self.registry.drop_held_runs()
        await self.services.close()
        self.control.close()
        self._data_folder.close()


def _without_access(headers: Headers) -> Refuse:
    return Refuse(401, _WRONG_TOKEN if "x-reknit-token" in headers else _NO_TOKEN)


def _signpost(headers: Headers) -> Response:
    """For a person who has opened the bare address. It holds no token."""
    if "text/html" in headers.get("accept", ""):
        return RedirectResponse(f"{VIEWER_PATH}/")
    return PlainTextResponse(f"This is Reknit. Its web view is at {VIEWER_PATH}/, with the token that its log shows.\n")
