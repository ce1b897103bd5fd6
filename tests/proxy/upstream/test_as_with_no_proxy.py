"""Cookies, redirects, compressed requests and resets, with a proxy and without one."""

import asyncio
import contextlib
import gzip
import json
import socket
import struct

import httpx
import pytest

from proxy.kit import KEY, STREAM, WHOLE, answering, ask, before, body, client, path, with_routes, zstd
from reknit.standin.beats import End, Respond
from reknit.standin.sockets import StandIn

pytestmark = pytest.mark.anyio
any_route = pytest.mark.parametrize("route", [path(), "/v1/embeddings"])
ANSWER = [STREAM, WHOLE.encode(), End("eof")]
FAILOVER = "routes: [{upstream: first, failover: [{upstream: second}]}]"
SESSION = "s3ss10n-0123456789"


@pytest.fixture(params=["direct", "proxied", "observed"])
def way(request, tmp_path):
    """Gives the address at which a host reaches an upstream."""
    if request.param == "direct":
        return contextlib.nullcontext
    return lambda address: before(address, tmp_path, observe=request.param == "observed")


def setting(*cookies):
    """The names differ in case only so that one mapping can hold them."""
    headers = dict(zip(("set-cookie", "Set-Cookie"), cookies, strict=False))
    return answering(200, WHOLE.encode(), {"content-type": "text/event-stream"} | headers)


def moving(status, place, *, http2=False):
    def perform(visit):
        moved = [Respond(status, {"location": place(), "set-cookie": "hop=1; Path=/"}), End("eof")]
        return ANSWER if visit.path.startswith("/v2/") else moved

    return StandIn(perform, http2=http2)


@any_route
async def test_a_gateways_cookies_go_there_and_back_and_into_no_file(route, way, tmp_path):
    cookies = [f"session={SESSION}; Path=/; Expires=Wed, 21 Oct 2099 07:28:00 GMT; HttpOnly", "node=7; Path=/v1"]
    upstream = setting(*cookies)
    async with upstream.serving() as address, way(address) as url, client(url) as http:
        first, _ = [await http.post(route, json=body(say=say)) for say in ("One", f"Echo {SESSION}")]
    assert first.headers.get_list("set-cookie") == cookies
    assert [each.headers.get("cookie") for each in upstream.visits] == [None, f"node=7; session={SESSION}"]
    assert not any(SESSION in file.read_text() for file in tmp_path.glob("transcripts/*"))


async def test_a_cookie_for_the_upstreams_own_address_comes_back_through_the_proxy(tmp_path):
    upstream = setting("a=1; Domain=gateway.test; Secure; Path=/api/v1")
    async with upstream.serving() as address, before(f"{address}/api/v1", tmp_path) as url, client(url) as http:
        for say in ("One", "Two"):
            await http.post(path(), json=body(say=say))
    assert upstream.visits[1].headers["cookie"] == "a=1"


@any_route
@pytest.mark.parametrize(("more", "expected"), [({}, "a=1"), ({"sec-fetch-site": "same-origin"}, None)])
async def test_the_web_views_cookie_and_a_browsers_stay_here(route, more, expected, tmp_path):
    upstream = setting()
    async with upstream.serving() as address, before(address, tmp_path) as url, client(url) as http:
        await http.post(route, json=body(), headers={"cookie": "reknit-0a1b2c3d=token; a=1", **more})
    assert upstream.visits[0].headers.get("cookie") == expected


async def test_a_fallback_gets_no_cookie_sets_none_and_is_sent_a_plain_body(tmp_path):
    first, second = answering(503, b"{}"), setting("b=2")
    plain = json.dumps(body()).encode()
    async with with_routes(FAILOVER, tmp_path, {"first": first, "second": second}) as rig, client(rig.url) as http:
        headers = {"cookie": "a=1", "content-encoding": "gzip"}
        response = await http.post(path(), content=gzip.compress(plain), headers=headers)
    (visit,) = second.visits
    assert (first.visits[0].headers["cookie"], response.text, dict(response.cookies)) == ("a=1", WHOLE, {})
    assert (visit.body, visit.headers.keys() & headers.keys()) == (plain, set())


async def test_upstreams_behind_one_address_get_only_their_own_cookies(tmp_path):
    upstreams = {"first": setting("id=1; Path=/"), "second": setting("id=2; Path=/")}
    routes = "routes: [{models: [a], upstream: first}, {upstream: second}]"
    async with with_routes(routes, tmp_path, upstreams) as rig, client(rig.url) as http:
        for at, model in enumerate("abab"):
            await http.post(path(), json=body(say=str(at), model=model))
    got = [[visit.headers.get("cookie") for visit in each.visits] for each in upstreams.values()]
    assert got == [[None, "id=1"], [None, "id=2"]]


@any_route
@pytest.mark.parametrize(("status", "has_body"), [(307, True), (308, True), (303, False), (302, False)])
async def test_a_redirect_within_the_upstream_keeps_the_key(route, status, has_body, way):
    upstream = moving(status, lambda: f"{upstream.url}/v2/moved?to=a%2Fb")
    async with upstream.serving() as address, way(address) as url, client(url) as http:
        response = await http.post(route, json=body(), follow_redirects=True)
    asked, moved = upstream.visits
    assert (response.text, moved.path, moved.body) == (WHOLE, "/v2/moved?to=a%2Fb", asked.body if has_body else b"")
    assert (moved.headers["authorization"], moved.headers["cookie"]) == (f"Bearer {KEY}", "hop=1")
    assert dict(http.cookies) == {"hop": "1"}


@any_route
async def test_a_redirect_to_another_server_is_left_to_the_host(route, tmp_path):
    other = setting()
    upstream = moving(307, lambda: f"{other.url}/v2/moved")
    async with other.serving(), upstream.serving() as address, before(address, tmp_path) as url, client(url) as http:
        response = await http.post(route, json=body())
    assert (response.status_code, response.headers["location"], other.visits) == (307, f"{other.url}/v2/moved", [])


async def test_a_redirect_over_http2_takes_the_cookies_and_the_packed_body_along(tmp_path):
    upstream, packed = moving(307, lambda: "/v2/moved", http2=True), zstd(json.dumps(body()).encode())
    async with upstream.serving() as address, before(address, tmp_path, http2=True) as url, client(url) as http:
        response = await http.post(path(), content=packed, headers={"content-encoding": "zstd", "cookie": "a=1"})
    _, moved = upstream.visits
    assert (response.text, moved.body, moved.headers["cookie"]) == (WHOLE, packed, "a=1; hop=1")


async def test_a_redirect_that_never_ends_reaches_the_host(tmp_path):
    upstream = moving(307, path)
    async with upstream.serving() as address, before(address, tmp_path) as url:
        assert ((await ask(url)).status_code, len(upstream.visits)) == (307, 11)


async def test_a_redirected_upload_that_was_not_kept_comes_back_through_the_proxy(tmp_path):
    async def upload():
        yield b"once"

    upstream = moving(307, lambda: f"{upstream.url}/v2/files?part=1")
    async with upstream.serving() as address, before(address, tmp_path) as url, client(url) as http:
        place = (await http.post("/v1/files", content=upload())).headers["location"]
        assert (place, (await http.post(place, content=upload())).text) == ("/v2/files?part=1", WHOLE)


@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("zstd", zstd)])
async def test_a_compressed_request_goes_on_as_it_came(encoding, pack, way):
    upstream, packed = setting(), pack(json.dumps(body(say="Hi " * 100_000)).encode())
    async with upstream.serving() as address, way(address) as url, client(url) as http:
        await http.post(path(), content=packed, headers={"content-encoding": encoding})
    assert [(each.body, each.headers["content-encoding"]) for each in upstream.visits] == [(packed, encoding)]


@pytest.mark.parametrize("refusal", [[Respond(415, {}), End("eof")], [End("reset")]], ids=["refused", "reset"])
async def test_a_compressed_request_that_the_upstream_cannot_read_is_sent_plain(refusal, tmp_path):
    upstream = StandIn(lambda visit: refusal if "content-encoding" in visit.headers else ANSWER)
    plain = json.dumps(body()).encode()
    async with upstream.serving() as address, before(address, tmp_path) as url, client(url) as http:
        response = await http.post(path(), content=zstd(plain), headers={"content-encoding": "zstd"})
    assert (response.status_code, [each.body for each in upstream.visits]) == (200, [zstd(plain), plain])


async def test_a_compressed_request_that_is_changed_goes_on_plain(tmp_path):
    upstream = setting()
    routes = "routes: [{upstream: only, model: other}]"
    async with with_routes(routes, tmp_path, {"only": upstream}) as rig, client(rig.url) as http:
        await http.post(
            path(), content=gzip.compress(json.dumps(body()).encode()), headers={"content-encoding": "gzip"}
        )
    (visit,) = upstream.visits
    assert (json.loads(visit.body)["model"], "content-encoding" in visit.headers) == ("other", False)


@pytest.mark.parametrize(
    ("head", "is_reset"),
    [
        (b"", True),
        (b"", False),
        (b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf", True),
        (b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf", False),
        (b"HTTP/1.1 200 OK\r\n\r\nhalf", True),
    ],
)
async def test_a_cut_on_a_route_that_passes_through_is_the_same_cut(head, is_reset, way, caplog):
    was_read = asyncio.Event()

    async def cut(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(head)
        if head:
            await was_read.wait()
        if is_reset:
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        writer.close()

    async with (
        await asyncio.start_server(cut, "127.0.0.1") as server,
        way(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}") as url,
        client(url) as http,
    ):
        with pytest.raises(httpx.ReadError if is_reset else httpx.RemoteProtocolError):
            async with http.stream("GET", "/v1/files/a/content") as response:
                async for _ in response.aiter_raw():
                    was_read.set()
    assert (was_read.is_set(), caplog.text) == (bool(head), "")
