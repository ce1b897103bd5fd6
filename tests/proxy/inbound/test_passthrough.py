"""Routes that are not model requests."""

import gzip
import socket

import httpx
import pytest

from proxy.kit import KEY, answering, before, client, until
from reknit.standin.beats import End, Respond, Stall
from reknit.standin.sockets import StandIn
from support import proxied

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("method", "route", "data"),
    [
        ("GET", "/v1/models?limit=2", b""),
        ("POST", "/v1/messages/count_tokens", b"not even JSON"),
        ("GET", "/v1/chat/completions", b""),
        ("DELETE", "/v1/files/a%2Fb", b""),
        ("PUT", "/api/other", b"x" * 300_000),
    ],
    ids=["models", "count", "stored completions", "escaped", "large"],
)
async def test_another_route_passes_through_once_and_unchanged(method, route, data, tmp_path):
    upstream = answering(503, b"\x00raw", {"content-type": "x/y", "x-request-id": "r1"})
    async with proxied(upstream, tmp_path) as rig, client(rig.url) as http:
        response = await http.request(method, route, content=data)
    (visit,) = upstream.visits
    assert (visit.path, visit.body, visit.headers["authorization"]) == (route, data, f"Bearer {KEY}")
    assert (response.status_code, response.content) == (503, b"\x00raw")
    assert (response.headers["content-type"], response.headers["x-request-id"]) == ("x/y", "r1")


async def test_an_upload_of_unknown_length_and_a_compressed_answer_pass_through(tmp_path):
    async def upload():
        yield b"one "
        yield b"two"

    upstream = answering(200, gzip.compress(b"stored"), {"content-encoding": "gzip"})
    async with proxied(upstream, tmp_path) as rig, client(rig.url) as http:
        response = await http.post("/v1/files", content=upload())
    assert (upstream.visits[0].body, response.content) == (b"one two", b"stored")


async def test_the_configured_key_is_sent_in_the_form_that_the_host_speaks(tmp_path):
    upstream = answering(200, b"{}")
    async with proxied(upstream, tmp_path, key="sk-configured") as rig, client(rig.url) as http:
        await http.get(f"/v1/models?key={KEY}")
        await http.get("/v1/models", headers={"anthropic-version": "2023-06-01"})
    assert [
        (visit.path, visit.headers.get("authorization"), visit.headers.get("x-api-key")) for visit in upstream.visits
    ] == [
        ("/v1/models", "Bearer sk-configured", None),
        ("/v1/models", None, "sk-configured"),
    ]


async def test_a_cut_answer_reaches_the_host_cut_with_no_error_logged(tmp_path, caplog):
    upstream = StandIn(lambda _: [Respond(200, {}), b"half", End("reset")])
    async with proxied(upstream, tmp_path) as rig, client(rig.url) as http:
        with pytest.raises(httpx.TransportError):
            await http.get("/v1/files/a/content")
    assert not caplog.text


async def test_an_upstream_that_cannot_be_reached_is_a_502(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with before(f"http://127.0.0.1:{closed.getsockname()[1]}", tmp_path) as url, client(url) as http:
            response = await http.post("/v1/embeddings", json={})
    assert (response.status_code, response.json()["error"]["type"]) == (502, "server_error")


async def test_the_upstream_is_let_go_when_the_host_leaves(tmp_path):
    upstream = StandIn(lambda _: [Respond(200, {}), b"start", Stall()])
    async with proxied(upstream, tmp_path) as rig, client(rig.url) as http:
        async with http.stream("GET", "/v1/responses/r1?stream=true") as response:
            assert await anext(response.aiter_bytes()) == b"start"
        await until(upstream.visits[0].hung_up.is_set)


async def test_a_websocket_upgrade_without_its_key_is_refused(tmp_path, caplog):
    async with proxied(answering(200, b""), tmp_path) as rig, client(rig.url) as http:
        response = await http.get("/v1/responses", headers={"connection": "Upgrade", "upgrade": "websocket"})
        assert (response.status_code, rig.upstream.visits, caplog.text) == (400, [], "")
