"""Plays a scenario's two sides over real sockets."""

import asyncio
import contextlib
import ssl
from collections.abc import Iterable

import httpx

from reknit.basics import jsonio
from reknit.standin.agent import Agent, Ask
from reknit.standin.beats import Beat, End, Respond
from reknit.standin.hosts import Seen
from reknit.standin.script import Scenario
from reknit.standin.sockets import StandIn, Visit
from reknit.standin.upstream import Provider
from reknit.wire.dialects import dialect_named

NOT_FOUND: list[Beat] = [Respond(404, {}), b'{"error": {"message": "the stand-in has no such route"}}', End("eof")]

# Stand-ins speak plain HTTP, and reading the certificates would take longer than a turn.
_TRUSTS_NOBODY = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def stand_in_for(scenario: Scenario) -> StandIn:
    provider = Provider(scenario)

    def perform(visit: Visit) -> Iterable[Beat]:
        return provider.beats(visit.api, visit.json, visit.number) if visit.number else NOT_FOUND

    return StandIn(perform, http2=scenario.upstream == "cursor", upgrade=scenario.upgrade)


async def play_host(scenario: Scenario, url: str, *, key: str = "stand-in-key") -> Agent:
    agent = Agent(scenario)
    script = agent.play()
    async with httpx.AsyncClient(base_url=url, timeout=None, trust_env=False, verify=_TRUSTS_NOBODY) as http:
        with contextlib.suppress(StopIteration):
            ask = next(script)
            while True:
                await asyncio.sleep(ask.after / 1000)
                ask = script.send(await send_request(http, ask, key))
    return agent


async def send_request(http: httpx.AsyncClient, ask: Ask, key: str) -> Seen:
    request, seen = ask.request, Seen()
    dialect = dialect_named(request.dialect, request.envelope)
    path, headers = f"/v1{dialect.urls.write(request.body)}", {**request.headers, "authorization": f"Bearer {key}"}
    try:
        async with (
            asyncio.timeout(None if ask.leave_after is None else ask.leave_after / 1000),
            http.stream("POST", path, content=jsonio.dumps(dialect.body_of(request.body)), headers=headers) as response,
        ):
            seen.status, seen.headers = response.status_code, dict(response.headers)
            async for chunk in response.aiter_bytes():
                seen.raw += chunk
    except TimeoutError:
        seen.left = True
    except httpx.TransportError:
        seen.aborted = True
    return seen
