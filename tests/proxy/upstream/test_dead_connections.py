"""Pooled connections that died while they were idle."""

import asyncio
import contextlib
import json

import httpx
import pytest

from proxy.kit import STREAM, WHOLE, ask, before, client, either_client, until
from reknit.proxy.upstream.failures import StaleConnectionError
from reknit.proxy.upstream.pool import Pool
from reknit.standin.beats import End
from reknit.standin.sockets import StandIn

pytestmark = pytest.mark.anyio


class Middlebox:
    """Relays connections, and can forget them without telling either side, as a router does."""

    def __init__(self, port):
        self.port, self.opened, self.forgotten, self.swallows = port, 0, 0, False
        self.all_open = asyncio.Event()

    async def accept(self, reader, writer):
        number = self.opened = self.opened + 1
        await self.all_open.wait()
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.port)

        async def pipe(source, sink):
            with contextlib.closing(sink), contextlib.suppress(OSError):
                while data := await source.read(1 << 16):
                    if number > self.forgotten:
                        sink.write(data)
                    elif not self.swallows:
                        return

        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))


@contextlib.asynccontextmanager
async def with_dead_connections(data_dir, http2, **config):
    count = 1 if http2 else 40
    async with StandIn(lambda _: [STREAM, WHOLE.encode(), End("eof")], http2=http2).serving() as address:
        box = Middlebox(int(address.rpartition(":")[2]))
        async with (
            await asyncio.start_server(box.accept, "127.0.0.1") as gate,
            before(f"http://127.0.0.1:{gate.sockets[0].getsockname()[1]}", data_dir, http2=http2, **config) as url,
            client(url) as http,
        ):
            warming = asyncio.gather(*(http.get("/v1/models") for _ in range(count)))
            await until(lambda: box.opened == count)
            box.all_open.set()
            await warming
            box.forgotten = count
            yield url, box


def recorded(data_dir, kind):
    (recording,) = data_dir.glob("transcripts/*")
    return [each for each in map(json.loads, recording.read_text().splitlines()) if each["type"] == kind]


@either_client
async def test_dead_connections_cost_one_attempt_which_is_recorded_as_stale(http2, tmp_path):
    async with with_dead_connections(tmp_path, http2) as (url, _):
        assert (await ask(url)).text == WHOLE
    assert len(recorded(tmp_path, "attempt")) == 2
    assert recorded(tmp_path, "closed")[0]["stale"] is True


@either_client
async def test_connections_that_swallow_requests_cost_one_deadline(http2, tmp_path):
    async with with_dead_connections(tmp_path, http2, settings=["timeouts.headers=1s"]) as (url, box):
        box.swallows = True
        assert (await ask(url)).text == WHOLE
    assert len(recorded(tmp_path, "attempt")) == 2


@either_client
async def test_a_new_connection_that_breaks_is_not_stale(http2, tmp_path):
    async with (
        StandIn(lambda _: [End("reset")], http2=http2).serving() as address,
        before(address, tmp_path, http2=http2) as url,
    ):
        await ask(url)
    assert {"stale" in each for each in recorded(tmp_path, "closed")} == {False}


@either_client
@pytest.mark.parametrize(("method", "data", "status"), [("GET", b"", 200), ("PUT", b"x", 200), ("POST", b"x", "cut")])
async def test_only_an_idempotent_pass_through_is_spared_a_dead_connection(http2, method, data, status, tmp_path):
    async with with_dead_connections(tmp_path, http2) as (url, _), client(url) as http:

        async def outcome():
            try:
                return (await http.request(method, "/v1/a", content=data)).status_code
            except (httpx.ReadError, httpx.RemoteProtocolError):
                return "cut"

        assert [await outcome(), await outcome()] == [status, 200]


async def test_a_transport_that_was_given_up_is_closed_when_its_last_response_is():
    closed = []

    class Transport(httpx.AsyncBaseTransport):
        async def handle_async_request(self, request):
            if request.url == "/dead":
                raise httpx.ReadError("reset")
            return httpx.Response(200)

        async def aclose(self):
            closed.append(self)

    pool = Pool(Transport)
    async with pool.exchange(httpx.Request("POST", "/alive")):
        with pytest.raises(StaleConnectionError):
            async with pool.exchange(httpx.Request("POST", "/dead")):
                pass
        assert len(closed) == 0
    assert len(closed) == 1
