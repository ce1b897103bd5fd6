"""`run` protects a request with an AWS signature, and keeps that signature whole."""

import json

import pytest

from proxy.kit import body
from run.network import ANSWER, BUSY
from run.test_opening import RAW, post
from sse.test_signed import signed

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("flags", [[], ["--observe"]])
async def test_all_that_it_covers_arrives_as_it_came(network, flags):
    host, data = "api.openai.com", json.dumps(body()).encode()
    covered = {"accept-encoding": "gzip", "content-type": "application/json; charset=utf-8", "x-reknit-project": "p"}
    headers = signed(f"https://{host}/v1/chat/completions", data, **covered)
    lines = [f"{name}: {value}\r\n".encode() for name, value in headers.items()]
    provider = await network.server(host, *[BUSY] * (not flags), ANSWER)
    request = post(b"/v1/chat/completions", data, b"".join(lines))
    ending = b"[DONE]\n\n" if flags else b"0\r\n\r\n"
    ended = await network.python(f"{RAW}talk('{host}', ({request}, {ending}))", flags=flags)
    assert ("[DONE]" in ended.out, network.unprotected) == (True, []), ended
    assert len(provider.requests) == 2 - len(flags)
    for each in provider.requests:
        assert each.endswith(b"\r\n\r\n" + data)
        assert [each.lower().count(line.lower()) for line in [*lines, f"host: {host}\r\n".encode()]] == [1] * 7
