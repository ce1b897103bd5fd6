"""Exchanging an API key, renewing its token, and listing models."""

import asyncio
import base64
import json

import httpx
import pytest

from cursor.frames import user
from cursor.server import PATIENCE, bridged
from reknit.proxy.config.options import Upstream
from reknit.proxy.upstream.cursor.account import CursorAccounts
from reknit.proxy.upstream.pool import Pool
from reknit.standin.beats import End, Respond
from reknit.standin.cursor_beats import cursor_beats
from reknit.standin.sockets import StandIn
from reknit.wire.cursor import agent_pb2 as pb
from support import scenario

pytestmark = pytest.mark.anyio
KEY = "crsr_made_up_key"
ANSWER = [{"text": "Done."}, "finish"]
UPSTREAM = Upstream.parse("cursor+http://127.0.0.1")
MODELS = pb.ModelList(models=[{"model_id": "composer-2", "display_name": "Composer 2"}, {"model_id": "default"}])


def service(*attempts, exchange=200, listing=200):
    def perform(visit):
        if visit.number:
            return cursor_beats(scenario(*attempts).script_for(visit.number), visit.number)
        if visit.path.endswith("GetUsableModels"):
            return [Respond(listing, {}), MODELS.SerializeToString(), End("eof")]
        token = f"made-up-token-{len(bearers(stand_in, 'api_key'))}"
        return [Respond(exchange, {}), json.dumps({"accessToken": token}).encode(), End("eof")]

    return (stand_in := StandIn(perform, http2=True))


def bearers(stand_in, path):
    return [each.headers["authorization"][7:] for each in stand_in.visits if each.path.endswith(path)]


class Exchange:
    """A network on which each exchange gives a new token that expires at second 1000."""

    def __init__(self):
        self.count = 0
        self.stuck = asyncio.Event()

    def pool_for(self, upstream):
        return Pool(lambda: httpx.MockTransport(self.answer))

    async def answer(self, request):
        if "stuck" in request.headers["authorization"]:
            self.stuck.set()
            await asyncio.Future()
        self.count += 1
        claims = base64.urlsafe_b64encode(b'{"exp": 1000}').decode().rstrip("=")
        body = json.dumps({"accessToken": f"head.{claims}.{self.count}"}).encode()
        return httpx.Response(200, content=body)


async def test_a_key_is_exchanged_once_and_neither_it_nor_its_token_is_written_down(tmp_path):
    async with bridged(cursor := service(ANSWER), tmp_path, credential=KEY) as host:
        seen = await asyncio.gather(*(host.chat(user("Go"), thread=name) for name in "abc"))
    assert all(each.succeeded for each in seen)
    assert (bearers(cursor, "api_key"), bearers(cursor, "Run")) == ([KEY], ["made-up-token-1"] * 3)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*.*"))
    assert (b"Done." in stored or b"Go" in stored, KEY.encode() in stored, b"made-up-token" in stored) == (
        True,
        False,
        False,
    )


@pytest.mark.parametrize("configured", [False, True])
async def test_a_refused_token_ends_the_turn_and_the_next_one_has_a_new_token(tmp_path, configured):
    cursor = service([{"error": {"code": "unauthenticated"}}], ANSWER)
    async with bridged(cursor, tmp_path, **{"key" if configured else "credential": KEY}) as host:
        assert [(await host.chat(user(words))).status for words in ("1", "2")] == [401, 200]
    assert bearers(cursor, "Run") == ["made-up-token-1", "made-up-token-2"]


async def test_a_refused_key_is_final_and_starts_no_run(tmp_path):
    async with bridged(cursor := service(ANSWER, exchange=401), tmp_path, credential=KEY) as host:
        assert ((await host.chat(user("Go"))).status, len(cursor.visits)) == (401, 1)


async def test_a_token_is_renewed_five_minutes_before_it_expires():
    now = [0]
    accounts, serials = CursorAccounts(Exchange(), lambda: now[0]), []
    for now[0] in (0, 699, 700):
        serials.append((await accounts.token(UPSTREAM, KEY))[-1])
    assert serials == ["1", "1", "2"]


async def test_a_stuck_exchange_holds_up_no_other_account():
    accounts = CursorAccounts(network := Exchange())
    stuck = asyncio.create_task(accounts.token(UPSTREAM, "crsr_stuck"))
    await network.stuck.wait()
    assert await asyncio.wait_for(accounts.token(UPSTREAM, KEY), PATIENCE)
    stuck.cancel()


async def test_models_are_listed_with_the_token(tmp_path):
    async with bridged(cursor := service(), tmp_path, credential=KEY) as host:
        listed = (await host.http.get("/v1/models")).json()["data"]
    assert [(each["id"], each["display_name"]) for each in listed] == [("composer-2", "Composer 2"), ("default",) * 2]
    assert bearers(cursor, "GetUsableModels") == ["made-up-token-1"]


async def test_a_token_refused_for_the_listing_is_not_used_again(tmp_path):
    async with bridged(cursor := service(listing=401), tmp_path, credential=KEY) as host:
        assert [(await host.http.get("/v1/models")).status_code for _ in range(2)] == [401, 401]
    assert bearers(cursor, "GetUsableModels") == ["made-up-token-1", "made-up-token-2"]
