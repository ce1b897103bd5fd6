"""The HTTP/1.1 and HTTP/2 clients must treat an upstream alike."""

import asyncio
import contextlib
import gzip

import pytest

from proxy.kit import STREAM, ask, client
from reknit.proxy.app import Proxy
from reknit.proxy.config import Config, Route, Target, Upstream
from reknit.proxy.server import serving
from reknit.standin.beats import End, Respond
from reknit.standin.sockets import StandIn
from sse.kit import chunk, frame
from support import NO_WAITING

pytestmark = pytest.mark.anyio
either_client = pytest.mark.parametrize("http2", [False, True], ids=["http1", "http2"])

WHOLE = frame(chunk({"content": "Hi"})) + frame(chunk({}, "stop")) + "data: [DONE]\n\n"
GZIPPED = Respond(200, {"content-encoding": "gzip"})


@contextlib.asynccontextmanager
async def before(address, data_dir, *, http2=False):
    routes = (Route((Target(Upstream.parse(address, http2=http2)),)),)
    config = Config(routes=routes, data_dir=data_dir, settings=(*NO_WAITING, "budgets.transport=1"))
    async with serving(Proxy(config)) as url:
        yield url


@either_client
@pytest.mark.parametrize(
    ("first", "fault"),
    [([STREAM, End("reset")], "connection"), ([GZIPPED, b"not gzip at all", End("eof")], "encoding cannot be read")],
    ids=["reset", "undecodable"],
)
async def test_a_broken_answer_is_named_and_resent(http2, first, fault, tmp_path, caplog):
    answers = iter([first, [GZIPPED, gzip.compress(WHOLE.encode()), End("eof")]])
    async with (
        StandIn(lambda _: next(answers), http2=http2).serving() as address,
        before(address, tmp_path, http2=http2) as url,
    ):
        assert (await ask(url)).text == WHOLE
    assert fault in caplog.text


@either_client
async def test_escapes_and_a_compressed_body_pass_through_and_no_cookie_is_kept(http2, tmp_path):
    headers = {"content-encoding": "gzip", "set-cookie": "a=1"}
    upstream = StandIn(lambda _: [Respond(200, headers), gzip.compress(b"listed"), End("eof")], http2=http2)
    async with upstream.serving() as address, before(address, tmp_path, http2=http2) as url, client(url) as http:
        assert [(await http.get("/v1/files/a%2Fb?q=%26%7E")).text for _ in range(2)] == ["listed"] * 2
    assert [(each.path, "cookie" in each.headers) for each in upstream.visits] == [
        ("/v1/files/a%2Fb?q=%26%7E", False)
    ] * 2


@pytest.mark.parametrize(("kind", "http2"), [("", False), ("", True), ("cursor+", False)])
async def test_a_proxy_gets_its_password_and_nobody_else_does(kind, http2, tmp_path, monkeypatch, caplog):
    asked = []

    async def refuse(reader, writer):
        with contextlib.closing(writer):
            asked.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n")

    async with await asyncio.start_server(refuse, "127.0.0.1") as gate:
        for name in ("NO_PROXY", "no_proxy", "https_proxy"):
            monkeypatch.delenv(name, raising=False)
        address = f"127.0.0.1:{gate.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("HTTPS_PROXY", f"http://user:open%40sesame@{address}")
        async with before(f"{kind}https://{address}", tmp_path, http2=http2) as url:
            response = await ask(url)
    assert all(b"Basic dXNlcjpvcGVuQHNlc2FtZQ==" in each for each in asked)
    assert (len(asked), response.status_code, "407" in response.text) == (2, 502, True)
    (recording,) = tmp_path.glob("transcripts/*")
    assert "sesame" not in response.text + caplog.text + recording.read_text()
