"""Responses over WebSocket, through `run`'s gate."""

import json
import ssl

import pytest

from proxy.socket_kit import CUT, Provider, answer, create

pytestmark = pytest.mark.anyio

TALK = """
import os
from websockets.sync.client import connect
url = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1").replace("http", "ws", 1) + "/responses"
with connect(url, additional_headers={"authorization": "Bearer key"}) as socket:
    socket.send(os.environ["MESSAGE"])
    print(next(each for each in socket if "response.completed" in each))
"""


async def test_a_socket_to_the_upstream_that_was_named_is_recovered(network):
    async with (provider := Provider([CUT], answer("one"))).serving() as url:
        ended = await network.python(TALK, flags=["--upstream", url], MESSAGE=create("a"), no_proxy="127.0.0.1")
    assert json.loads(ended.out) == answer("one")[-1], ended
    assert ([each.socket for each in provider.asked], network.unprotected) == ([1, 2], [])


@pytest.fixture
async def provider(network):
    """At its own address, which only the office's proxy can reach."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    network.authority.issue_cert("api.openai.com").configure_cert(tls)
    async with (provider := Provider([CUT], answer("one"))).serving(tls) as url:
        network.ports["api.openai.com"] = int(url.rpartition(":")[2])
        yield provider


async def test_a_socket_to_a_provider_is_recovered_through_the_offices_proxy(network, provider):
    ended = await network.python(TALK, MESSAGE=create("a"))
    assert ("resp_one" in ended.out, "1 turn recovered" in ended.err) == (True, True), ended
    assert ([each.socket for each in provider.asked], network.unprotected) == ([1, 2], [])


async def test_a_message_that_is_too_large_passes_as_it_came(network, provider):
    provider.steps = [answer("one")]
    ended = await network.python(TALK, MESSAGE=(message := create("a" * 3000)), flags=["--max-request", "2KB"])
    assert ("resp_one" in ended.out, [each.text for each in provider.asked]) == (True, [message]), ended
    assert [where for where, _ in network.unprotected] == ["api.openai.com/responses"]
