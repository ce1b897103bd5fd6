"""Which upstream gets a request, at which URL, and with which of the host's credentials."""

import contextlib
import gzip
import json

import httpx
import pytest

from proxy.kit import KEY, STREAM, WHOLE, answering, body, client, zstd
from reknit import PolicyError
from reknit.proxy.app import Proxy
from reknit.proxy.config.options import Config
from reknit.proxy.config.routes_file import load_routes
from reknit.proxy.server import serving
from reknit.wire.dialects import in_every_envelope
from support import NO_WAITING

pytestmark = pytest.mark.anyio

TWO_VENDORS = """
upstreams: {a: {url: "$A"}, b: {url: "$B"}}
routes:
  - {models: ["a-*", "org/*"], upstream: a}
  - {models: [alias], upstream: a, model: real}
  - {models: ["b-*"], upstream: b}
"""


@contextlib.asynccontextmanager
async def routed(text, data_dir, *, first_status=200, **config):
    a, b = (answering(status, WHOLE.encode(), STREAM.headers) for status in (first_status, 200))
    async with a.serving(), b.serving():
        file = data_dir / "routes.yaml"
        file.write_text("schema: reknit-routes/v1" + text.replace("$A", a.url).replace("$B", b.url))
        routes = load_routes(file, {"OWN": "configured-key"})
        proxy = Proxy(Config(routes=routes, data_dir=data_dir, settings=NO_WAITING, **config))
        async with serving(proxy) as url, client(url) as http:
            yield http, a.visits, b.visits


def batch(*models):
    return {"requests": [{"custom_id": "1", "params": {"model": model}} for model in models]}


def naming(model):
    """One request for each place where a model can be named."""
    counting = json.dumps({"messages": [], "model": model}).encode()
    decoy = b'--x\r\nContent-Disposition: form-data; name="model"\r\n\r\nb-decoy\r\n'
    form = {"files": [("file", ("f", decoy)), ("model", (None, model))]}
    return [
        ("POST", "/v1/messages/count_tokens", {"content": counting}),
        ("POST", "/v1/embeddings", {"content": gzip.compress(counting), "headers": {"content-encoding": "gzip"}}),
        ("POST", "/responses/compact", {"content": zstd(counting), "headers": {"content-encoding": "zstd"}}),
        ("POST", "/v1/messages/batches", {"json": batch(model, model)}),
        ("POST", "/v1/audio/transcriptions", form),
        ("GET", f"/v1/models/{model}", {}),
        ("GET", f"/props?x=1&model={model}", {}),
        ("POST", f"/v1beta/models/{model}:countTokens", {"json": {}}),
        ("POST", f"/openai/deployments/{model}/embeddings", {"json": {"input": "Hi"}}),
        ("POST", f"/openai/deployments/{model}/chat/completions", {"json": {"messages": body()["messages"]}}),
    ]


async def test_a_request_goes_as_it_came_by_the_route_of_the_model_that_it_names(tmp_path):
    async with routed(TWO_VENDORS, tmp_path) as (http, a, b):
        for method, route, more in [*naming("a-1"), ("GET", "/v1/models/org%2Fm", {}), ("GET", "/v1/models/org/m", {})]:
            request = http.build_request(method, route, **more)
            sent = request.read()
            assert (await http.send(request)).status_code == 200, route
            visit = a.pop()
            assert (visit.path, visit.body, visit.headers["authorization"], b) == (route, sent, f"Bearer {KEY}", [])


async def test_a_routes_model_replaces_the_hosts_wherever_it_is_named(tmp_path):
    async with routed(TWO_VENDORS, tmp_path) as (http, a, _):
        for method, route, more in naming("alias"):
            await http.request(method, route, **more)
            visit = a.pop()
            seen = visit.path + visit.body.decode()
            assert ("real" in seen, "alias" in seen, "content-encoding" in visit.headers) == (True, False, False), route


async def test_a_model_that_no_route_takes_and_a_batch_for_two_upstreams_are_refused(tmp_path):
    async with routed(TWO_VENDORS + "without_model: b", tmp_path) as (http, a, b):
        for method, route, more in naming("other"):
            assert "no route takes the model `other`" in (await http.request(method, route, **more)).text, route
        mixed = await http.post("/v1/messages/batches", json=batch("a-1", "b-1"))
    assert (mixed.status_code, "routed to a and b" in mixed.text, a, b) == (400, True, [], [])


@pytest.mark.parametrize(
    ("data", "encoding", "status"),
    [
        (b'{"model": "a-1", "input": "%s"}' % (b"x" * 3000), "identity", 413),
        (b"?", "br", 415),
        (b"?", "zstd", 400),
        (b'{"model": "a-1", "top_p": NaN}', "identity", 400),
    ],
    ids=["too large", "unknown encoding", "damaged", "broken JSON"],
)
async def test_a_body_whose_model_cannot_be_read_goes_nowhere(data, encoding, status, tmp_path):
    async with routed(TWO_VENDORS + "without_model: b", tmp_path, max_request=2048) as (http, a, b):
        response = await http.post(
            "/v1/embeddings", content=data, headers={"content-encoding": encoding, "content-type": "application/json"}
        )
    assert (response.status_code, a, b) == (status, [], [])


async def test_without_a_model_a_key_or_a_body_is_refused_with_the_line_to_add(tmp_path):
    async with (
        routed(TWO_VENDORS + "  - {upstream: b}", tmp_path) as (http, a, b),
        httpx.AsyncClient(base_url=http.base_url, trust_env=False) as keyless,
    ):
        refusals = [
            await http.get("/v1/models", headers={"anthropic-version": "1"}),
            await keyless.get("/v1/models?key=k"),
            await keyless.get("/v1/models", headers={"x-gateway-token": "t"}),
            await keyless.post("/v1/files", content=b"private"),
            await keyless.post("/v1/chat/completions", json={"messages": body()["messages"]}),
        ]
        assert (a, b) == ([], [])
        assert ((await keyless.get("/v1/models")).status_code, len(b)) == (200, 1)
    assert {(each.status_code, "`without_model: UPSTREAM`" in each.text) for each in refusals} == {(400, True)}
    assert refusals[0].json()["type"] == "error"


async def test_a_last_route_with_its_own_key_lists_models_and_sees_no_credential_of_the_host(tmp_path):
    async with routed(TWO_VENDORS.replace('"$B"', '"$B", key_env: OWN'), tmp_path) as (http, _, b):
        await http.get(f"/v1/models?token={KEY}", headers={"x-gateway-token": KEY})
    assert (b[0].headers["authorization"], KEY in str(b[0])) == ("Bearer configured-key", False)


@pytest.mark.parametrize("text", [TWO_VENDORS + "without_model: a", TWO_VENDORS.replace("upstream: b", "upstream: a")])
async def test_without_a_model_a_request_goes_to_the_named_or_the_only_upstream(text, tmp_path):
    large = bytes(range(256)) * 4000
    async with routed(text, tmp_path, max_request=2048) as (http, a, b):
        await http.get("/v1/models")
        await http.post("/v1/chat/completions", json={"messages": body()["messages"]})
        await http.post("/v1/files", content=large)
    assert ([each.headers["authorization"] for each in a], b) == ([f"Bearer {KEY}"] * 3, [])
    assert a[2].body == large


@pytest.mark.parametrize(
    ("spare", "reached"),
    [
        ('"$B"', "/v1/chat/completions?api-version=1"),
        ('"$B/openai", exact_url: true', "/openai/deployments/small/chat/completions?api-version=1"),
        ('"$B/x?api-version=2", exact_url: true, key_env: OWN', "/x/chat/completions?api-version=2"),
    ],
)
async def test_a_failover_gets_a_url_of_its_own_and_no_credential_of_the_host(spare, reached, tmp_path):
    text = f"""
upstreams: {{a: {{url: "$A"}}, b: {{url: {spare}}}}}
routes: [{{upstream: a, failover: [{{upstream: b, model: small}}]}}]
"""
    route = f"/openai/deployments/d/chat/completions?api-version=1&subscription-key={KEY}&sig={KEY}"
    headers = dict.fromkeys(("api-key", "cf-access-client-secret", "helicone-auth"), KEY)
    async with routed(text, tmp_path, first_status=503) as (http, a, b):
        assert (await http.post(route, json=body(), headers=headers)).text == WHOLE
    assert (a[0].path, headers.items() <= a[0].headers.items()) == (route, True)
    assert (b[0].path, KEY in str(b[0])) == (reached, False)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("upstreams: {main: {url: openai}}\nwithout_model: mian", "main"),
        ("upstreams: {main: {url: 'http://a?key=pasted'}}", "exact_url"),
        ("upstreams: {main: {url: 'http://a?key=pasted', exact: true}}", "exact_url"),
    ],
)
def test_a_mistake_in_the_file_is_explained_without_a_urls_key(text, named, tmp_path):
    (file := tmp_path / "routes.yaml").write_text(f"schema: reknit-routes/v1\n{text}\nroutes: [{{upstream: main}}]")
    with pytest.raises(PolicyError) as refused:
        load_routes(file, {})
    assert (named in str(refused.value), "pasted" in str(refused.value)) == (True, False)


BY_API = """
upstreams: {a: {url: "$A"}, b: {url: "$B"}}
routes:
  - {apis: [messages], upstream: a}
  - {apis: [responses], upstream: b}
"""
ANTHROPIC = {"anthropic-version": "2023-06-01"}


@pytest.mark.parametrize("rest", ["", "  - {upstream: b}\n"], ids=["alone", "before-the-rest"])
@pytest.mark.parametrize(
    ("method", "path", "headers", "is_messages"),
    [
        ("POST", "/v1/messages", {}, True),
        ("POST", "/v1/messages/count_tokens", {}, True),
        ("GET", "/v1/models", ANTHROPIC, True),
        ("GET", "/v1/files", ANTHROPIC, True),
        ("POST", "/v1/responses", {}, False),
        ("POST", "/backend-api/codex/responses/compact", {}, False),
        ("GET", "/backend-api/codex/models", {}, False),
        ("GET", "/v1/threads/t/messages", {}, False),
    ],
)
async def test_a_route_can_match_the_api_that_was_called(tmp_path, rest, method, path, headers, is_messages):
    asked = {"model": "same", "max_tokens": 9, "input": "Hi", "messages": body()["messages"]}
    async with routed(BY_API + rest, tmp_path) as (http, a, b):
        headers = headers | {"authorization": f"Bearer {KEY}"}
        await http.request(method, path, headers=headers, json=asked if method == "POST" else None)
    assert (bool(a), bool(b)) == (is_messages, not is_messages)


async def test_an_api_that_no_route_takes_goes_nowhere(tmp_path):
    async with routed(BY_API, tmp_path) as (http, a, b):
        refused = await http.post("/v1/chat/completions", json=body())
    assert (refused.status_code, a, b) == (400, [], [])
    assert "no route takes the API `chat`" in refused.text


async def test_a_route_and_a_header_can_name_combined_profiles(tmp_path):
    (tmp_path / "mine.yaml").write_text("schema: reknit/v1\nextends: default\n")
    text = '\nupstreams: {a: {url: "$A"}}\nroutes: [{upstream: a, profile: "patient,mine.yaml"}]'
    async with routed(text, tmp_path) as (http, _, _):
        for headers in ({}, {"x-reknit-profile": "patient,buffered"}):
            assert (await http.post("/v1/chat/completions", json=body(), headers=headers)).status_code == 200
    recorded = "".join(each.read_text() for each in tmp_path.glob("transcripts/*.jsonl"))
    assert all(f'"name":"{name}"' in recorded for name in ("patient,mine", "patient,buffered"))


@pytest.mark.parametrize(
    ("path", "apis"),
    [
        ("/v1internal:loadCodeAssist", {"gemini"}),
        ("/model/anthropic.claude-v2:1/count-tokens", {"messages"}),
        ("/v1/models/ft:small:team", set()),
    ],
)
def test_a_side_call_belongs_to_the_api_whose_model_calls_it_stands_beside(path, apis):
    assert {each.name for each in in_every_envelope() if each.urls.has_sibling(path)} == apis
