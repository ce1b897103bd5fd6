"""Base URLs and paths beyond the three standard routes."""

import json

import pytest

from proxy.kit import KEY, STREAM, WHOLE, answering, before, body, client, until
from reknit.proxy.config.options import ConfigError, Upstream
from reknit.proxy.config.outbound import check_proxy
from reknit.standin.live import stand_in_for
from sse.kit import ANSWER
from support import proxied, scenario

pytestmark = pytest.mark.anyio
AZURE, CODEX = "/openai/deployments/d/chat/completions?api-version=1", "/backend-api/codex/responses"


@pytest.mark.parametrize("observe", [False, True], ids=["recover", "observe"])
@pytest.mark.parametrize(
    ("base", "exact", "asked", "reached"),
    [
        ("", False, "/responses", "/v1/responses"),
        ("", False, AZURE, AZURE),
        ("/openai/v1", False, AZURE, AZURE),
        ("/gateway", False, AZURE, f"/gateway{AZURE}"),
        ("/gateway/openai", True, AZURE, f"/gateway{AZURE}"),
        ("", False, CODEX, CODEX),
        ("/backend-api/codex", False, CODEX, CODEX),
        ("/backend-api/codex", True, CODEX, CODEX),
        ("/backend-api/codex", True, "/v1/responses", CODEX),
        ("/backend-api/codex/", True, "/responses", CODEX),
        ("", True, "/v1/messages?beta=true", "/messages?beta=true"),
        ("/v1/account/gateway", False, "/v1/account/gateway/messages", "/v1/account/gateway/messages"),
        ("/openai/deployments/d?api-version=1", True, "/v1/chat/completions?a=%26&api-version=0", f"{AZURE}&a=%26"),
    ],
)
async def test_a_model_request_is_recorded_and_reaches_its_path(base, exact, asked, reached, observe, tmp_path):
    upstream = stand_in_for(scenario(ANSWER))
    async with (
        upstream.serving() as address,
        before(address + base, tmp_path, exact=exact, observe=observe) as url,
        client(url) as http,
    ):
        response = await http.post(asked, json=body("responses" if "responses" in asked else "chat"))
    assert ("world." in response.text, [visit.path for visit in upstream.visits]) == (True, [reached])
    assert len(list(tmp_path.glob("transcripts/*"))) == 1


def test_a_path_beside_the_base_url_is_not_doubled():
    assert Upstream.parse("chatgpt").url_for("/backend-api/usage") == "https://chatgpt.com/backend-api/usage"


@pytest.mark.parametrize("observe", [False, True], ids=["recover", "observe"])
@pytest.mark.parametrize(
    "data",
    [b'{"role": "user", "content": "Hi"}', b'{"messages": [{"role": "user"}]}', b"{", b"", b"\0" * 300_000],
    ids=["a message", "no model", "broken", "empty", "large"],
)
async def test_a_path_that_only_ends_like_a_model_route_passes_through(data, observe, tmp_path):
    async with (
        proxied(answering(503, b"busy"), tmp_path, observe=observe, max_request=2048) as rig,
        client(rig.url) as http,
    ):
        response = await http.post("/v1/threads/T/messages", content=data)
    assert [(visit.path, visit.body) for visit in rig.upstream.visits] == [("/v1/threads/T/messages", data)]
    assert (response.status_code, response.text, list(tmp_path.glob("transcripts/*"))) == (503, "busy", [])


async def test_with_one_upstream_a_body_goes_on_before_it_has_all_arrived(tmp_path):
    upstream = answering(200, b"{}")

    async def upload():
        yield b'{"model":'
        await until(lambda: upstream.visits and upstream.visits[0].body)
        yield b'"m"}'

    async with proxied(upstream, tmp_path) as rig, client(rig.url) as http:
        await http.post("/v1/embeddings", content=upload())
    assert upstream.visits[0].json == {"model": "m"}


@pytest.mark.slow
async def test_an_unprotected_model_request_is_logged_once_for_each_of_a_bounded_number_of_paths(tmp_path, caplog):
    async with proxied(answering(200, WHOLE.encode(), STREAM.headers), tmp_path) as rig, client(rig.url) as http:
        await http.post("/v1/files", json={"purpose": "batch"})
        await http.post("/v1/chat/completions", json=body())
        await http.get("/v1/models/m")
        for route in ("/v1/completions", "/v1/completions?again", f"/{KEY}/%1B[2J", *(f"/{n}" for n in range(110))):
            await http.post(route, content=json.dumps({"model": "m"}))
    lines = [record.getMessage() for record in caplog.records if "no recovery" in record.getMessage()]
    assert [line.split()[1] for line in lines[:3]] == ["/v1/completions", f"/{'*' * len(KEY)}/%1B[2J", "/0"]
    assert len(lines) == 100


def test_a_socks_proxy_is_refused_only_where_it_would_be_used(monkeypatch):
    for name in ("https_proxy", "no_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("ALL_PROXY", "socks5h://me:secret@127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "direct.example")
    for direct in ("http://localhost:1", "https://direct.example"):
        check_proxy(Upstream.parse(direct))
    with pytest.raises(ConfigError, match=r"far\.example through a socks5h:// proxy.*HTTPS_PROXY.*NO_PROXY") as refused:
        check_proxy(Upstream.parse("https://far.example"))
    assert "secret" not in str(refused.value)
