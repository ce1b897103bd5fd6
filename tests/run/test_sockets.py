"""Responses over WebSocket, through `run`'s gate."""

import json

import pytest

from proxy.socket_kit import CUT, Provider, answer, create

pytestmark = pytest.mark.anyio

TALK = """
import os
from websockets.sync.client import connect
url = os.environ["OPENAI_BASE_URL"].replace("http", "ws", 1) + "/responses"
with connect(url, additional_headers={"authorization": "Bearer key"}) as socket:
    socket.send(os.environ["MESSAGE"])
    print(next(each for each in socket if "response.completed" in each))
"""


async def test_a_socket_to_the_upstream_that_was_named_is_recovered(network):
    async with (provider := Provider([CUT], answer("one"))).serving() as url:
        ended = await network.python(TALK, flags=["--upstream", url], MESSAGE=create("a"), no_proxy="127.0.0.1")
    assert json.loads(ended.out) == answer("one")[-1], ended
    assert ([each.socket for each in provider.asked], network.unprotected) == ([1, 2], [])
