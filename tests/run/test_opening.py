"""Which connections `run` opens, and what becomes of the requests on them."""

import asyncio
import json
import shlex

import pytest
import trustme

from proxy.kit import body, until
from reknit.wire.dialects import DIALECTS
from reknit_ui.gate.known import KNOWN, matches
from reknit_ui.running.settings import network_settings
from run.network import ANSWER, BUSY, STREAM, response

pytestmark = pytest.mark.anyio

CHAT = "https://api.openai.com/v1/chat/completions"
BODY = json.dumps(body()).encode()
POST = f"curl -sS -H 'authorization: Bearer key' -H 'content-type: application/json' -d {shlex.quote(BODY.decode())}"
# Sends each request on one connection, and prints who issued the certificate and what came back.
RAW = """
import base64, os, socket, ssl, urllib.parse
def talk(host, *requests):
    gate = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
    link = socket.create_connection((gate.hostname, gate.port))
    login = base64.b64encode(f"{gate.username}:{gate.password}".encode()).decode()
    link.sendall(f"CONNECT {host}:443 HTTP/1.0\\r\\nProxy-Authorization: Basic {login}\\r\\n\\r\\n".encode())
    link.recv(1000)
    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    link = strict.wrap_socket(link, server_hostname=host)
    print("Reknit" in str(link.getpeercert()["issuer"]))
    for request, end in requests:
        link.sendall(request)
        answer = link.recv(65536)
        while not answer.endswith(end):
            answer += link.recv(65536) or exit("cut short")
        print(answer)
"""


def post(path, data=BODY, headers=b""):
    return b"POST %s HTTP/1.1\r\nHost: api.openai.com\r\n%sContent-Length: %d\r\n\r\n%s" % (
        path,
        headers,
        len(data),
        data,
    )


def test_the_engine_is_offered_every_api_that_it_knows():
    assert all(matches(f"/v1{each.urls.plain}", KNOWN.protected_paths) for each in DIALECTS.values())


async def test_a_model_call_is_recovered_at_its_own_address_with_its_own_headers(network):
    cookie = "a=1; Domain=openai.com; Secure; Path=/x"
    answer = response(STREAM, headers=f"Content-Type: text/event-stream\r\nSet-Cookie: {cookie}\r\n")
    provider = await network.server("api.openai.com", BUSY, answer)
    url = "https://api.openai.com/x/a%2Fb/chat/completions?v=1"
    ended = await network.shell(f"{POST} -i -b b=2 -H 'origin: app://it' '{url}'")
    assert ("[DONE]" in ended.out, cookie in ended.out, "1 turn recovered" in ended.err) == (True, True, True), ended
    assert provider.lines == ["POST /x/a%2Fb/chat/completions?v=1"] * 2
    sent = provider.requests[0].lower()
    assert all(each in sent for each in (b"host: api.openai.com\r", b"bearer key", b"cookie: b=2", b"origin: app://it"))
    assert (b"reknit" in sent, b"proxy-" in sent, sent.endswith(BODY.lower())) == (False, False, True)


async def test_all_else_on_an_opened_host_passes_byte_for_byte_and_unrecorded(network):
    requests = [
        b"GET /healthz HTTP/1.1\r\nhOsT: api.openai.com\r\nOrigin: https://a.test\r\nX-A:  1\r\nX-A: 2\r\n\r\n",
        b"GET /reknit/ HTTP/1.1\r\nHost: api.openai.com\r\nAccept-Encoding: br\r\n\r\n",
        b"PUT /f HTTP/1.1\r\nHost: api.openai.com\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n2\r\nbc\r\n0\r\n\r\n",
        post(b"/v1/threads/t/messages", b'{"content": "not a model call"}'),
        post(b"/v1/files", b"x" * 3000),
        post(b"/v1/messages", b"{broken"),
        post(b"/v1/responses", b" " * 3000),
        post(b"/v1/chat/completions", headers=b"Authorization: AWS4-HMAC-SHA256 Signature=1\r\n"),
        post(b"/v1/completions?key=secret"),
    ]
    moved = response(b"ok", "307 Moved", "location: /there\r\nSet-Cookie: a=1; Secure\r\n")
    switching = b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\n"
    upgrade = b"GET /v1/responses HTTP/1.1\r\nHost: api.openai.com\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"
    provider = await network.server("api.openai.com", *[moved] * len(requests), switching)
    talk = [*((each, b"ok") for each in requests), (upgrade, b"\r\n\r\n"), (b"\x81\x02hi", b"hi")]
    ended = await network.python(f"{RAW}talk('api.openai.com', *{talk})", flags=["--max-request", "2KB"])
    assert ended.out.splitlines() == ["True", *map(str, [*[moved] * len(requests), switching, b"\x81\x02hi"])], ended
    assert (provider.requests, network.recordings) == ([*requests, upgrade], [])
    assert [(where.removeprefix("api.openai.com"), why[:20]) for where, why in network.unprotected] == [
        ("/v1/messages", "the request's body i"),
        ("/v1/responses", "it is larger than --"),
        ("/v1/chat/completions", "it is signed"),
        ("/v1/completions", "Reknit does not know"),
        ("/v1/responses", "it is a WebSocket"),
    ]


async def test_one_connection_carries_both_kinds_and_other_hosts_stay_shut(network):
    provider = await network.server("api.openai.com", response(), ANSWER, ANSWER, response())
    await network.server("example.test")
    get = (b"GET /v1/models HTTP/1.1\r\nHost: api.openai.com\r\n\r\n", b"ok")
    call = (post(b"/v1/chat/completions"), b"0\r\n\r\n")
    ended = await network.python(f"{RAW}talk('api.openai.com', *{[get, call, call, get]}); talk('example.test')")
    assert [each for each in ended.out.splitlines() if len(each) < 9] == ["True", "False"], ended
    assert (len(provider.requests), ended.out.count("[DONE]"), bool(network.recordings)) == (4, 2, True)


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({}, {"flags": ["--intercept", "LLM.corp.test"]}),
        ({}, {"flags": ["--intercept", "*.corp.test:443"]}),
        ({}, {"MY_API_BASE": "https://llm.corp.test/v1"}),
        ({".codex/config.toml": "\ufeff[model_providers.x]\r\nbase_url='https://llm.corp.test/v1'"}, {}),
        ({"opencode.jsonc": '{"options": {"baseURL": "https://llm.corp.test"},} // mine'}, {}),
    ],
)
async def test_a_host_is_found_or_named(network, files, options):
    for name, text in files.items():
        (network.folder / name).parent.mkdir(exist_ok=True)
        (network.folder / name).write_text(text)
    await network.server("llm.corp.test", BUSY, ANSWER)
    assert "[DONE]" in (await network.shell(f"{POST} https://llm.corp.test/v1/chat/completions", **options)).out


async def test_a_host_that_is_down_from_the_start_is_waited_for(network):
    running = asyncio.create_task(network.shell(f"{POST} {CHAT}", flags=["--set", "backoff.initial=300ms"]))
    await until(lambda: len(network.asked) > 1)  # the trial handshake, and the first attempt
    await network.server("api.openai.com", ANSWER)
    assert "[DONE]" in (await running).out


async def test_a_certificate_that_reknit_does_not_trust_is_for_the_command_to_judge(network):
    provider = await network.server("api.openai.com", ANSWER, authority=trustme.CA())
    assert ((await network.shell(f"{POST} {CHAT}")).code, provider.requests) == (60, [])  # curl's code for that
    assert "does not trust its certificate" in network.unprotected[0][1]


async def test_a_local_server_is_protected_though_no_proxy_spares_it_and_its_neighbour_is_not_touched(network):
    local, neighbour = await network.server(None, BUSY, ANSWER), await network.server(None)
    script = f"{POST} {local.url}/v1/chat/completions; curl -s {neighbour.url}/a; curl -s 127.0.0.1:1; echo $?"
    ended = await network.shell(script, LLM_ENDPOINT=local.url, NO_PROXY="localhost,127.0.0.0/8")
    assert ("[DONE]" in ended.out, ended.out.endswith("ok56\n")) == (True, True), ended  # 56: no HTTP answer
    assert (neighbour.lines, b"proxy" in neighbour.requests[0].lower(), network.asked) == (["GET /a"], False, [])


async def test_a_program_that_ignores_proxies_is_pointed_only_at_an_address_that_it_had(network):
    await network.server("llm.corp.test", BUSY, ANSWER)
    script = f'{POST} --noproxy "*" $OPENAI_BASE_URL/chat/completions; echo "<$ANTHROPIC_BASE_URL>"'
    ended = await network.shell(script, OPENAI_BASE_URL="https://llm.corp.test/v1")
    assert ("[DONE]" in ended.out, ended.out.endswith("<>\n")) == (True, True), ended


async def test_a_named_upstream_takes_the_first_providers_api_and_nothing_else(network):
    named = await network.server(None, ANSWER)
    first, second = await network.server("chatgpt.com"), await network.server("api.openai.com", ANSWER)
    own = "https://chatgpt.com/backend-api"
    script = f"{POST} {own}/codex/chat/completions; curl {own}/codex/models; curl {own}/usage; {POST} {CHAT}"
    await network.shell(script, flags=["--upstream", named.url])
    assert [each.lines for each in (named, first, second)] == [
        ["POST /v1/chat/completions", "GET /v1/models"],
        ["GET /backend-api/usage"],
        ["POST /v1/chat/completions"],
    ]


async def test_a_shell_covers_what_is_typed_into_it(network):
    await network.server("api.openai.com", BUSY, ANSWER)
    shell = await network.spawn("bash")
    out, err = await shell.communicate(f"sh -c {shlex.quote(f'{POST} {CHAT}')}\n".encode())
    assert (b"[DONE]" in out, b"1 turn recovered" in err) == (True, True)


async def test_a_proxy_in_an_agents_settings_is_chained_and_cannot_overrule_ours(network):
    await network.server("api.openai.com", BUSY, ANSWER)
    (network.folder / ".claude").mkdir()
    (network.folder / ".claude/settings.json").write_text(json.dumps({"env": {"HTTPS_PROXY": network.office}}))
    (agent := network.folder / "claude").write_text(f'#!/bin/sh\ncat "$2"; echo; echo $3 $HTTPS_PROXY; {POST} {CHAT}')
    agent.chmod(0o755)
    ended = await network.run(agent, "-p", '--settings={"model": "m"}', HTTPS_PROXY=None)
    settings, words, answer = ended.out.split("\n", 2)
    assert (json.loads(settings)["model"], f"-p {json.loads(settings)['env']['HTTPS_PROXY']}") == ("m", words)
    assert "[DONE]" in answer


def test_a_proxy_that_settings_name_for_something_else_is_not_used(tmp_path):
    elsewhere = "http://127.0.0.1:1"
    for name, text in {
        ".codex/config.toml": f'[mcp_servers.a.env]\nHTTPS_PROXY = "{elsewhere}"',
        ".claude/settings.json": json.dumps({"permissions": {"allow": [f"Bash(HTTPS_PROXY={elsewhere} curl)"]}}),
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    (tmp_path / ".codex/.env").write_text("# HTTPS_PROXY=old\nexport no_proxy='a,b'\r\n")
    files = [str(tmp_path / each) for each in (".codex/*.toml", ".codex/.env", ".claude/settings.json")]
    assert network_settings(files) == {"NO_PROXY": "a,b"}


async def test_a_server_that_was_found_by_mistake_keeps_its_requests_under_a_named_upstream(network):
    named, app = await network.server(None, ANSWER), await network.server(None)
    script = f"curl {app.url}/models/1; curl -d '{{}}' {app.url}/api/messages"
    await network.shell(script, flags=["--upstream", named.url], APP_API_URL=app.url)
    assert (named.lines, app.lines) == ([], ["GET /models/1", "POST /api/messages"])


async def test_a_large_call_that_expects_a_continue_is_protected_whatever_the_trust_variables_hold(network):
    provider = await network.server("api.openai.com", BUSY, ANSWER)
    (network.folder / "body").write_text(text := json.dumps(body(say="x" * 3_000_000)))
    (network.folder / "bad.pem").write_text("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n")
    script = f"curl -sS --expect100-timeout 600 -H 'expect: 100-continue' -d @body {CHAT}"
    assert "[DONE]" in (await network.shell(script, AWS_CA_BUNDLE="bad.pem", DENO_CERT="missing")).out
    assert provider.requests[1].endswith(text.encode())


async def test_a_command_that_hangs_up_ends_the_attempt(network):
    provider = await network.server("api.openai.com", b"")
    process = await network.spawn("sh", "-c", f"{POST} {CHAT} & read _; kill $!; read _")
    await until(lambda: provider.requests)
    process.stdin.write(b"\n")
    await until(lambda: not provider.open)
    await process.communicate(b"\n")
    assert len(provider.requests) == 1


async def test_a_refused_upgrade_leaves_nothing_unprotected(network):
    await network.server("api.openai.com", response(status="426 Upgrade Required"), ANSWER)
    upgrade = b"GET /v1/responses HTTP/1.1\r\nHost: api.openai.com\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"
    talk = [(upgrade, b"ok"), (post(b"/v1/chat/completions"), b"0\r\n\r\n")]
    ended = await network.python(f"{RAW}talk('api.openai.com', *{talk})")
    assert ("[DONE]" in ended.out, ended.err) == (True, "")


async def test_the_closing_line_names_a_file_that_overrules_the_proxy(network):
    (network.folder / ".codex").mkdir()
    (network.folder / ".codex/.env").write_text(f"HTTPS_PROXY={network.office}")
    (agent := network.folder / "codex").write_text("#!/bin/sh")
    agent.chmod(0o755)
    assert ".env file sets HTTPS_PROXY" in (await network.run(agent)).err.splitlines()[-1]
