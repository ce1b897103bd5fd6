"""How the HTTP/1.1 and HTTP/2 clients treat odd and broken responses."""

import asyncio
import contextlib
import gzip
import re
import ssl

import httpx
import pytest
import trustme

from proxy.kit import STREAM, WHOLE, ask, before, client, either_client
from reknit.proxy.config.options import Upstream
from reknit.proxy.upstream.aiohttp_transport import UNPACK
from reknit.proxy.upstream.failures import NETWORK_ERRORS
from reknit.proxy.upstream.network import Network
from reknit.standin.beats import End, Respond
from reknit.standin.sockets import StandIn

pytestmark = pytest.mark.anyio
ENOUGH_TO_PAUSE = 16_385  # one more chunk than aiohttp keeps for a reader that is behind
GZIPPED = Respond(200, {"content-encoding": "gzip"})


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
        for _ in range(2):
            assert (await http.get("/v1/files/a%2Fb?q=%26%7E")).text == "listed"
            http.cookies.clear()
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
    assert (len(asked), response.status_code, "407" in response.text) == (1, 502, True)
    (recording,) = tmp_path.glob("transcripts/*")
    assert "sesame" not in response.text + caplog.text + recording.read_text()


CHUNKED = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n%s\r\n"


def chunked(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


@contextlib.asynccontextmanager
async def raw_upstream(respond, tls=None):
    async def accept(reader, writer):
        with contextlib.closing(writer):
            length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            await reader.readexactly(int(length[1]) if length else 0)
            await respond(writer)

    async with await asyncio.start_server(accept, "127.0.0.1", ssl=tls) as server:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"


def saying(response):
    async def respond(writer):
        writer.write(response)

    return raw_upstream(respond)


@contextlib.asynccontextmanager
async def body_from(address, ca_file=None, **extensions):
    network, request = Network(ca_file), httpx.Request("GET", address, extensions=extensions)
    try:
        async with asyncio.timeout(60), network.pool_for(Upstream.parse(address)).exchange(request) as response:
            yield response.aiter_bytes()
    finally:
        await network.close()


async def fall_behind():
    """The socket's side gets ahead of its reader."""
    for _ in range(200):
        await asyncio.sleep(0)


@pytest.mark.parametrize("then", [b"", b"ZZZ\r\n"], ids=["closed", "bad framing"])
async def test_what_arrived_before_a_body_broke_is_read_and_then_it_fails(then):
    has_head = asyncio.Event()

    async def respond(writer):
        writer.write(CHUNKED % b"" + chunked(b"so far"))
        await has_head.wait()
        writer.write(then)

    async with raw_upstream(respond) as address, body_from(address) as body:
        has_head.set()
        await fall_behind()
        assert await anext(body) == b"so far"
        with pytest.raises(NETWORK_ERRORS):
            await anext(body)


async def test_each_token_is_read_before_the_next_is_written():
    tokens, was_read = [b"a", b"b", b"c"], asyncio.Queue()

    async def respond(writer):
        writer.write(CHUNKED % b"")
        for token in tokens:
            writer.write(chunked(token))
            await was_read.get()

    async with raw_upstream(respond) as address, body_from(address) as body:
        for token in tokens:
            assert await anext(body) == token
            was_read.put_nowait(token)


@pytest.mark.parametrize("is_whole", [True, False], ids=["whole", "cut"])
@pytest.mark.parametrize("total", [548_000, 600_000, 2_000_000])
async def test_a_tls_upstream_that_closes_ahead_of_its_reader_loses_nothing(total, is_whole, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    pieces = [b"x" * 4000] * (total // 4000)

    async def respond(writer):
        writer.write(CHUNKED % b"" + b"".join(map(chunked, pieces)) + (chunked(b"") if is_whole else b""))

    async with raw_upstream(respond, tls) as address, body_from(address, tmp_path / "ca.pem") as body:
        await fall_behind()
        received = b""
        with contextlib.nullcontext() if is_whole else pytest.raises(NETWORK_ERRORS):
            async for data in body:
                received += data
    assert len(received) == total


async def test_a_body_that_paused_on_the_number_of_its_chunks_is_read_whole_on_an_open_connection():
    writers, is_read = asyncio.Queue(), asyncio.Event()

    async def respond(writer):
        writer.write(CHUNKED % b"")
        writers.put_nowait(writer)
        await is_read.wait()

    async with raw_upstream(respond) as address, body_from(address) as body:
        writer = await writers.get()
        writer.write(chunked(b"x") * ENOUGH_TO_PAUSE)
        await fall_behind()
        writer.write(chunked(b"x") * 50 + chunked(b""))
        received = b"".join([data async for data in body])
        is_read.set()
    assert len(received) == ENOUGH_TO_PAUSE + 50


@pytest.mark.parametrize("framing", ["chunked", "length"])
async def test_a_body_that_unpacks_to_more_than_the_buffer_is_read_whole_on_an_open_connection(framing):
    text = b"All work and no play. " * 500_000
    packed, is_read = gzip.compress(text), asyncio.Event()
    answers = {
        "chunked": CHUNKED % b"content-encoding: gzip\r\n" + chunked(packed) + chunked(b""),
        "length": b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\ncontent-length: %d\r\n\r\n%s" % (len(packed), packed),
    }

    async def respond(writer):
        writer.write(answers[framing])
        await is_read.wait()

    async with raw_upstream(respond) as address, body_from(address, **{UNPACK: True}) as body:
        pieces = [data async for data in body]
        is_read.set()
    assert b"".join(pieces) == text
    assert max(map(len, pieces)) < len(text) / 2


@pytest.mark.parametrize("observe", [False, True])
async def test_long_and_many_headers_pass_and_unwritable_ones_are_dropped(observe, tmp_path):
    headers = b"x-long: %s\r\nx-odd: a\x01b\r\n" % (b"a" * 9000) + b"".join(b"x-%d: 1\r\n" % n for n in range(140))
    async with (
        saying(CHUNKED % headers + chunked(WHOLE.encode()) + chunked(b"")) as address,
        before(address, tmp_path, observe=observe) as url,
    ):
        response = await ask(url)
    assert (response.text, len(response.headers["x-long"]), response.headers["x-139"]) == (WHOLE, 9000, "1")
    assert "x-odd" not in response.headers


async def test_a_response_that_has_no_body_may_still_state_a_length(tmp_path, caplog):
    async with (
        saying(b"HTTP/1.1 304 Not Modified\r\ncontent-length: 7\r\nconnection: close\r\n\r\n") as address,
        before(address, tmp_path) as url,
        client(url) as http,
    ):
        assert [(await http.get("/v1/models")).status_code for _ in range(2)] == [304, 304]
    assert not caplog.text
