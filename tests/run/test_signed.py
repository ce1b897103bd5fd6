"""`run` protects a request with an AWS signature, and keeps that signature whole."""

import json
import re

import pytest

from proxy.kit import body
from run.network import ANSWER, BUSY, response
from run.test_opening import RAW, post
from sse.test_clouds import ASKED, AT_AN_ARN, BODY
from sse.test_signed import signed, verifies

pytestmark = pytest.mark.anyio

BEDROCK = "bedrock-runtime.us-east-1.amazonaws.com"
LAST_CHUNK = b"0\r\n\r\n"
WHOLE = json.dumps({"role": "assistant", "content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"})


def to_bedrock(body, **headers):
    data = json.dumps(body).encode()
    lines = "".join(f"{k}: {v}\r\n" for k, v in signed(f"https://{BEDROCK}{AT_AN_ARN}", data, **headers).items())
    return post(AT_AN_ARN.encode(), data, lines.encode()).replace(b"api.openai.com", BEDROCK.encode())


def if_it_verifies(answer):
    def checking(request):
        head, _, data = request.partition(b"\r\n\r\n")
        first, *lines = head.decode().split("\r\n")
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        return answer if verifies(first.split()[1], headers, data) else response(b"{}", "403 Forbidden")

    return checking


async def test_each_attempt_verifies_and_once_the_signature_lapses_the_host_signs_anew(network):
    throttled = response(b"{}", "429 Too Many Requests", "Retry-After: 1\r\n")
    amazon = await network.server(BEDROCK, *map(if_it_verifies, [throttled, response(WHOLE.encode())]))
    first, second = (to_bedrock(BODY, **{"amz-sdk-request": f"attempt={each}"}) for each in (1, 2))
    asking = f"{RAW}talk('{BEDROCK}', ({first}, {LAST_CHUNK}), ({second}, {LAST_CHUNK}))"
    ended = await network.python(asking, flags=["--set", "limits.signature_age=500ms"])
    assert re.findall(r"HTTP/1.1 (\d+)", ended.out) == ["429", "200"], ended
    assert [b"attempt=2" in each for each in amazon.requests] == [False, True]

    amazon.answers[:] = map(if_it_verifies, [BUSY, response(WHOLE.encode())])
    ended = await network.python(f"{RAW}talk('{BEDROCK}', ({first}, {LAST_CHUNK}))")
    assert (re.findall(r"HTTP/1.1 (\d+)", ended.out), len(amazon.requests)) == (["200"], 4), ended


async def test_another_publishers_model_behind_an_arn_is_said_to_be_unprotected(network):
    await network.server(BEDROCK, if_it_verifies(response()))
    ended = await network.python(f"{RAW}talk('{BEDROCK}', ({to_bedrock(ASKED)}, b'ok'))")
    assert network.unprotected == [(BEDROCK + AT_AN_ARN, "Reknit does not know this API")]
    assert (ended.code, "went by unprotected" in ended.err) == (0, True)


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
