"""What the proxy accepts, what it refuses, and what it sends on."""

import gzip
import json
import tracemalloc

import pytest

from proxy.kit import KEY, answering, ask, body, client, path, zstd
from reknit.proxy.config.options import ConfigError, Upstream
from reknit.standin.live import play_host
from sse.kit import ANSWER, CUT, HISTORY, chunk, every_dialect, frame
from support import proxied, scenario

pytestmark = pytest.mark.anyio


@every_dialect
async def test_a_malformed_request_gets_a_400_in_its_dialect(dialect, tmp_path):
    key = HISTORY[dialect]
    typed_fields = [
        ({key: [{"role": "user", "content": 7}]}, f"{key}[0].content"),
        (body(dialect, stream="yes"), "stream"),
        (body(dialect, model=7), "model"),
        (body(dialect, tools={}), "tools"),
    ]
    wrong = [
        *([] if dialect == "responses" else [({}, key), ({key: []}, key)]),
        ({key: [7]}, f"{key}[0]"),
        *([(body(dialect, tools=7), "tools")] if dialect == "gemini" else typed_fields),
        ([], "JSON object"),
    ]
    unreadable = [
        (b"", "JSON"),
        (b'{"a":', "JSON"),
        (b"\xff\xfe{", "JSON"),
        (b'{"a":' * 300 + b"1" + b"}" * 300, "nested"),
    ]
    async with proxied(scenario(ANSWER), tmp_path) as rig, client(rig.url) as http:
        for data, named in [*((json.dumps(each).encode(), named) for each, named in wrong), *unreadable]:
            response = await http.post(path(dialect), content=data)
            refusal = response.json()
            kind = ("status", "INVALID_ARGUMENT") if dialect == "gemini" else ("type", "invalid_request_error")
            assert (response.status_code, refusal["error"][kind[0]]) == (400, kind[1])
            assert named in refusal["error"]["message"]
            assert (refusal.get("type") == "error") == (dialect == "messages")
        assert not rig.upstream.visits


async def test_a_request_over_the_limit_is_refused_however_it_comes(tmp_path):
    data = json.dumps(body(say="x" * 5000)).encode()

    async def unannounced():
        yield data

    async with proxied(scenario(ANSWER), tmp_path, max_request=2048) as rig, client(rig.url) as http:
        for content, headers in ((data, {}), (unannounced(), {}), (gzip.compress(data), {"content-encoding": "gzip"})):
            response = await http.post(path(), content=content, headers=headers)
            assert response.status_code == 413
            assert "2,048 bytes" in response.json()["error"]["message"]
        assert not rig.upstream.visits


@pytest.mark.parametrize(
    ("encode", "encoding", "status"),
    [
        (gzip.compress, "gzip", 200),
        (b"\xef\xbb\xbf".__add__, "identity", 200),
        (bytes, "gzip", 400),
        (zstd, "zstd", 200),
        (lambda data: zstd(data[:9]) + zstd(data[9:]), "zstd", 200),
        (lambda data: zstd(data)[:-1], "zstd", 400),
        (lambda data: zstd(data) + zstd(b" ")[:-1], "zstd", 400),
        (lambda data: zstd(data) + b"and more", "zstd", 400),
        (bytes, "zstd", 400),
        (bytes, "br", 415),
    ],
    ids=[
        "gzip",
        "BOM",
        "false gzip",
        "zstd",
        "frames",
        "cut",
        "cut frame",
        "trailing",
        "false zstd",
        "unknown encoding",
    ],
)
@pytest.mark.parametrize("route", [path(), "/openai/deployments/d/chat/completions"], ids=["standard", "other"])
async def test_an_encoded_request_is_decoded_or_refused(route, encode, encoding, status, tmp_path):
    data = json.dumps(body()).encode()
    sent = encode(data)
    async with proxied(scenario(ANSWER), tmp_path) as rig, client(rig.url) as http:
        response = await http.post(route, content=sent, headers={"content-encoding": encoding})
        assert response.status_code == status
        forwarded = data if encoding == "identity" else sent
        assert [visit.body for visit in rig.upstream.visits] == ([forwarded] if status == 200 else [])


async def test_a_zstd_request_is_not_unpacked_beyond_the_limit(tmp_path):
    gigabyte = zstd(b" " * (1 << 20)) * 1024
    async with proxied(scenario(ANSWER), tmp_path, max_request=1 << 20) as rig, client(rig.url) as http:
        tracemalloc.start()
        response = await http.post(path(), content=gigabyte, headers={"content-encoding": "zstd"})
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert (response.status_code, peak < 32 << 20) == (413, True)


async def test_a_web_page_is_refused_on_every_route(tmp_path):
    foreign = [
        {"host": "rebound.example"},
        {"host": "localhost.rebound.example"},
        {"origin": "https://page.example"},
        {"origin": "http://localhost:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ]
    async with proxied(scenario(ANSWER), tmp_path) as rig, client(rig.url) as http:
        for headers in foreign:
            for method, route in (("POST", path()), ("OPTIONS", path()), ("GET", "/v1/models"), ("GET", "/metrics")):
                assert (await http.request(method, route, json=body(), headers=headers)).status_code == 403
        assert not rig.upstream.visits
        for headers in ({"host": "localhost:1"}, {"host": "[::1]:1"}, {"origin": rig.url}):
            assert (await http.get("/healthz", headers=headers)).status_code == 200


async def test_a_request_picks_a_loaded_profile_by_name_and_never_by_path(tmp_path):
    file = tmp_path / "team.yaml"
    file.write_text("schema: reknit/v1\nname: team\nversion: 1.0.0\nextends: buffered\n")
    async with proxied(scenario(CUT, ANSWER), tmp_path, more_profiles=(str(file),)) as rig:
        refused = await ask(rig.url, headers={"x-reknit-profile": str(file)})
        assert refused.status_code == 400
        assert "team" in refused.json()["error"]["message"]
        assert "world." in (await ask(rig.url, headers={"x-reknit-profile": "team"})).text
        assert ["x-reknit-profile" in visit.headers for visit in rig.upstream.visits] == [False, False]


async def test_the_hosts_key_query_and_unknown_headers_go_upstream(tmp_path):
    headers = [("anthropic-beta", "one"), ("anthropic-beta", "two"), ("x-novel", "1"), ("cookie", "local=1")]
    async with proxied(scenario(ANSWER), tmp_path) as rig:
        await ask(rig.url, "messages", headers=headers, query="?beta=true")
        (visit,) = rig.upstream.visits
    assert (visit.path, visit.headers["authorization"]) == ("/v1/messages?beta=true", f"Bearer {KEY}")
    assert (visit.headers["anthropic-beta"], visit.headers["x-novel"]) == ("one, two", "1")
    assert (visit.headers["host"], visit.headers["cookie"]) == (rig.upstream.url.removeprefix("http://"), "local=1")


async def test_a_header_that_is_not_ascii_does_not_fail_the_request(tmp_path):
    async with proxied(scenario(ANSWER), tmp_path) as rig:
        response = await ask(rig.url, headers={"x-folder": "café".encode()})
        (visit,) = rig.upstream.visits
    assert (response.status_code, visit.headers["x-folder"].encode("latin-1")) == (200, "café".encode())


@every_dialect
async def test_a_configured_key_replaces_every_credential_of_the_host(dialect, tmp_path):
    async with proxied(scenario(ANSWER), tmp_path, key="sk-configured") as rig:
        await ask(rig.url, dialect, headers={"x-api-key": KEY, "x-goog-api-key": KEY}, query=f"?key={KEY}&beta=true")
        (visit,) = rig.upstream.visits
    name = {"messages": "x-api-key", "gemini": "x-goog-api-key"}.get(dialect, "authorization")
    assert visit.headers[name] == "Bearer " * (name == "authorization") + "sk-configured"
    assert visit.path == f"{path(dialect)}{'&' if dialect == 'gemini' else '?'}beta=true"
    assert KEY not in str(visit.headers)


async def test_a_compressed_stream_is_read_and_only_safe_headers_come_back(tmp_path):
    stream = frame(chunk({"content": "Hi"})) + frame(chunk({}, "stop")) + "data: [DONE]\n\n"
    headers = {
        "content-encoding": "gzip",
        "x-request-id": "r1",
        "set-cookie": "a=1",
        "access-control-allow-origin": "*",
    }
    async with proxied(answering(200, gzip.compress(stream.encode()), headers), tmp_path) as rig:
        response = await ask(rig.url)
    assert (response.text, headers.keys() & response.headers.keys()) == (stream, {"x-request-id", "set-cookie"})


@pytest.mark.parametrize("host", ["codex", "opencode", "claude-code"])
async def test_a_host_recovers_from_a_cut_answer_and_goes_on_with_tools(host, tmp_path):
    script = scenario(CUT, ["call", "finish"], ANSWER, host=host)
    async with proxied(script, tmp_path) as rig:
        (responses,) = (await play_host(script, rig.url)).responses
    assert [(seen.text, len(seen.calls), seen.succeeded) for seen in responses] == [
        ("Hello, ", 0, False),
        ("", 1, True),
        ("Hello, world.", 0, True),
    ]


@pytest.mark.parametrize(
    ("given", "base"),
    [
        ("chatgpt", "https://chatgpt.com/backend-api/codex"),
        ("openai", "https://api.openai.com/v1"),
        ("http://localhost:1", "http://localhost:1/v1"),
        ("http://localhost:1/v1/", "http://localhost:1/v1"),
        ("http://localhost:1/v1beta/openai", "http://localhost:1/v1beta/openai"),
    ],
)
def test_a_base_url_is_taken_with_or_without_its_version(given, base):
    assert Upstream.parse(given).base == base


@pytest.mark.parametrize(
    "given",
    [
        "",
        "opnai",
        "ftp://a",
        "http://",
        "http://a:port",
        "http://u:secret@a",
        "http://:secret@a",
        "ftp://u:secret@a",
        "http://a?key=secret",
        "ftp://a?key=secret",
        "http://a#secret",
    ],
)
def test_an_unusable_upstream_is_refused_without_repeating_a_password(given):
    with pytest.raises(ConfigError) as refused:
        Upstream.parse(given)
    assert "secret" not in str(refused.value)
