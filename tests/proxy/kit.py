"""Requests and waits that the tests over real sockets share."""

import asyncio
import contextlib
import importlib
import sys
from dataclasses import dataclass
from pathlib import Path
from string import Template

import httpx
import pytest

from reknit.proxy.app import Proxy
from reknit.proxy.config.options import Config, Route, Target, Upstream
from reknit.proxy.server import serving
from reknit.standin.beats import End, Respond
from reknit.standin.sockets import StandIn
from reknit.wire.dialects import DIALECTS
from sse.kit import HISTORY, chunk, frame, spoken
from support import NO_WAITING

KEY = "sk-host-0123456789abcdef"
STREAM = Respond(200, {"content-type": "text/event-stream"})
WHOLE = frame(chunk({"content": "Hi"})) + frame(chunk({}, "stop")) + "data: [DONE]\n\n"
_TRUSTED = httpx.create_ssl_context()  # once, since reading the certificates takes longer than a request
either_client = pytest.mark.parametrize("http2", [False, True], ids=["http1", "http2"])


@contextlib.asynccontextmanager
async def before(address, data_dir, *, http2=False, exact=False, settings=(), **more):
    """A proxy in front of whatever listens at `address`."""
    routes = (Route((Target(Upstream.parse(address, http2=http2, exact=exact)),)),)
    config = Config(routes=routes, data_dir=data_dir, settings=(*NO_WAITING, "budgets.transport=1", *settings), **more)
    async with serving(Proxy(config)) as url:
        yield url


def write_routes(file, text, **stand_ins):
    """Each stand-in is an upstream under its own name, unless the text has `upstreams`; there, `$name` is its URL."""
    if "upstreams:" not in text:
        text += "\nupstreams: {" + ", ".join(f"{name}: {{url: '${name}'}}" for name in stand_ins) + "}"
    urls = {name: each.url for name, each in stand_ins.items()}
    file.write_text("schema: reknit-routes/v1\n" + Template(text).substitute(urls), encoding="utf-8")


@dataclass
class Routed:
    url: str
    proxy: Proxy
    file: Path
    stand_ins: dict

    async def edit(self, text):
        before = self.proxy.services.setup.current
        write_routes(self.file, text, **self.stand_ins)
        await until(lambda: self.proxy.services.setup.current is not before)


@contextlib.asynccontextmanager
async def with_routes(text, data_dir, stand_ins, settings=NO_WAITING, **config):
    """A proxy with a routes file, in front of several stand-ins."""
    async with contextlib.AsyncExitStack() as stack:
        for each in stand_ins.values():
            await stack.enter_async_context(each.serving())
        write_routes(file := data_dir / "routes.yaml", text, **stand_ins)
        proxy = Proxy(Config(routes_file=file, data_dir=data_dir, settings=settings, **config))
        yield Routed(await stack.enter_async_context(serving(proxy)), proxy, file, stand_ins)


def client(url, key=KEY):
    headers = {"authorization": f"Bearer {key}"}
    return httpx.AsyncClient(base_url=url, headers=headers, trust_env=False, timeout=60, verify=_TRUSTED)


def path(dialect="chat"):
    return f"/v1{DIALECTS[dialect].urls.write(body(dialect))}"


def body(dialect="chat", say="Hello", **more):
    history = spoken(dialect, [{"role": "user", "content": say}])
    return {"model": "m", "stream": True, HISTORY[dialect]: history, **more}


async def ask(url, dialect="chat", *, key=KEY, headers=None, query="", **fields):
    async with client(url, key) as http:
        url = path(dialect) + (query.replace("?", "&") if "?" in path(dialect) else query)
        return await http.post(url, json=body(dialect, **fields), headers=headers)


def answering(status, data, headers=None):
    """A stand-in that gives every route the same response."""
    return StandIn(lambda _: [Respond(status, headers or {}), data, End("eof")])


def zstd(data):
    return importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd").compress(
        data
    )


async def until(condition):
    """Let the loop run until something holds that has no event to wait on."""
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.002)


def metric(rig, name):
    lines = rig.proxy.services.metrics.render().decode().splitlines()
    return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))
