"""Requests and waits that the tests over real sockets share."""

import asyncio

import httpx

from reknit.standin.beats import End, Respond
from reknit.standin.sockets import StandIn
from reknit.wire.dialects import DIALECTS

KEY = "sk-host-0123456789abcdef"
STREAM = Respond(200, {"content-type": "text/event-stream"})


def client(url, key=KEY):
    return httpx.AsyncClient(base_url=url, headers={"authorization": f"Bearer {key}"}, trust_env=False, timeout=60)


def path(dialect="chat"):
    return f"/v1{DIALECTS[dialect].path}"


def body(dialect="chat", say="Hello", **more):
    history = [{"role": "user", "content": say}]
    return {"model": "m", "stream": True, "input" if dialect == "responses" else "messages": history, **more}


async def ask(url, dialect="chat", *, key=KEY, headers=None, query="", **fields):
    async with client(url, key) as http:
        return await http.post(path(dialect) + query, json=body(dialect, **fields), headers=headers)


def answering(status, data, headers=None):
    """A stand-in that gives every route the same response."""
    return StandIn(lambda _: [Respond(status, headers or {}), data, End("eof")])


async def until(condition):
    """Let the loop run until something holds that has no event to wait on."""
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0)


def metric(rig, name):
    lines = rig.proxy.services.metrics.render().decode().splitlines()
    return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))
