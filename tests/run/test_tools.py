"""The tools that an agent starts inherit the gate, and must work as they do without it."""

import asyncio
import contextlib
import io
import json
import os
import shutil
import sys
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import trustme

from proxy.kit import until
from run.network import response

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

OPENED = "api.openai.com"
ON_BOTH = pytest.mark.parametrize("host", ["example.test", OPENED])


def packages(request):
    path = request.split()[1].decode()
    if path.startswith("/repo/info/refs"):
        return response(b"a" * 40 + b"\trefs/heads/main\n")
    if path.startswith("/simple"):
        return response(b'<a href="/a-1-py3-none-any.whl">a</a>', headers="Content-Type: text/html\r\n")
    if path.endswith(".whl"):
        with zipfile.ZipFile(wheel := io.BytesIO(), "w") as files:
            files.writestr("a-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: a\nVersion: 1\n")
            files.writestr("a-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        return response(wheel.getvalue())
    if path == "/a":
        listed = {"name": "a", "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": {"version": "1.2.3"}}}
        return response(json.dumps(listed).encode())
    return response(b"ref: refs/heads/main\n")


@ON_BOTH
@pytest.mark.parametrize(
    ("script", "sign"),
    [
        ("git -c http.sslCAInfo=ca.pem ls-remote {url}/repo", "refs/heads/main"),
        ("{python} -m pip --isolated --disable-pip-version-check download --cert ca.pem -i {url}/simple a", "Saved"),
        ("npm view --no-update-notifier --cafile ca.pem --registry {url} a version", "1.2.3"),
        ("curl -sS --cacert ca.pem {url}", "ref:"),
        ("SSL_CERT_FILE=ca.pem curl -sS {url}", "ref:"),
        ("{python} -c \"import requests; s = requests.Session(); s.verify = 'ca.pem'; print(s.get('{url}'))\"", "200"),
    ],
    ids=["git", "pip", "npm", "curl", "variable", "requests"],
)
async def test_a_tool_with_its_own_trust_store(network, host, script, sign):
    if script.startswith("npm") and not shutil.which("npm"):
        pytest.skip("npm is not installed")
    await network.server(host, packages)
    ended = await network.shell(script.format(url=f"https://{host}", python=sys.executable))
    assert (ended.code, sign in ended.out) == (0, True), ended


async def test_the_command_keeps_all_the_trust_that_it_had(network):
    await network.server("example.test"), await network.server(OPENED)
    code = f"import requests, httpx\nfor host in 'example.test', '{OPENED}':\n"
    code += " print(requests.get(f'https://{host}').text, httpx.get(f'https://{host}').text)"
    assert (await network.python(code, REQUESTS_CA_BUNDLE="ca.pem")).out.split() == ["ok"] * 4
    assert network.unprotected == []
    usual = await network.shell(
        "grep -c BEGIN $SSL_CERT_FILE; grep -rl PRIVATE ${SSL_CERT_FILE%/*}", SSL_CERT_FILE=None
    )
    assert int(usual.out) > 100


async def test_a_program_that_refuses_the_certificate_unforeseen_gets_a_tunnel_from_then_on(network):
    await network.server(OPENED)
    code = f"""
import ssl, urllib.request
for _ in range(3):
    try: print(urllib.request.urlopen("https://{OPENED}", context=ssl.create_default_context(cafile="ca.pem")).status)
    except OSError: print("refused")"""
    assert (await network.python(code)).out.split() == ["refused", "200", "200"]
    assert [where for where, _ in network.unprotected] == [OPENED]


@ON_BOTH
async def test_a_client_certificate_reaches_its_server(network, host):
    await network.server(host, clients=(issuer := trustme.CA()))
    issuer.issue_cert("me.test").private_key_and_cert_chain_pem.write_to_path(network.folder / "me.pem")
    assert (await network.shell(f"curl -sS --cert me.pem https://{host}")).out == "ok"


async def test_localhost_is_not_touched(network):
    local = await network.server(None)
    script = f"curl -s -w ' %{{remote_port}}' {local.url}; curl -s https://localhost:1; echo \" $? <$http_proxy>\""
    assert (await network.shell(script)).out == f"ok {local.port} 7 <>\n"


async def test_a_process_that_is_left_running_keeps_its_network_and_then_all_is_gone(network):
    await network.server(OPENED)
    os.mkfifo(go := network.folder / "go")
    later = f"read _ <go; curl -sv https://{OPENED} >said 2>&1; touch done"
    ended = await network.shell(f"sh -c '{later}' >/dev/null 2>&1 & echo $SSL_CERT_FILE")
    await asyncio.sleep(1)  # long enough for a gate that took itself for unused to go
    await asyncio.to_thread(go.write_text, "\n")
    await until((network.folder / "done").exists)
    said = (network.folder / "said").read_text()
    assert ("200 OK" in said, "issuer: O=trustme" in said) == (True, True), said
    await until(lambda: not Path(ended.out.strip()).parent.exists())


async def test_a_stranger_gets_nothing_and_bad_input_is_logged_once(network):
    provider = await network.server(OPENED)
    process = await network.spawn("sh", "-c", "echo $HTTPS_PROXY; read _", flags=["--upstream", provider.url])
    gate = urlsplit((await process.stdout.readline()).decode().strip())

    async def status_for(request):
        reader, writer = await asyncio.open_connection(gate.hostname, gate.port)
        writer.write(f"{request}\r\nHost: localhost\r\n\r\n".encode())
        answer = await reader.read()
        writer.close()
        return int(answer.split()[1])

    requests = {
        f"CONNECT {OPENED}:443 HTTP/1.1": 407,
        f"CONNECT {OPENED}:443 HTTP/1.1\r\nProxy-Authorization: Basic cmVrbml0OmE=": 407,
        f"GET {provider.url}/ HTTP/1.1": 407,
        "GET /v1/models HTTP/1.1": 403,
        "GET /metrics HTTP/1.1": 403,
        "GET /guess/routes/v1/models HTTP/1.1": 403,
        "CONNECT": 400,
        "\x16\x03": 400,
    }
    assert {each: await status_for(each) for each in requests} == requests
    behind_the_view = "GET /reknit/ HTTP/1.1\r\nHost: localhost\r\n\r\n\r\nGET /v1/models HTTP/1.1"
    with contextlib.suppress(IndexError):
        await status_for(behind_the_view)
    await process.communicate(b"\n")
    assert (network.asked, provider.requests, sum("turned away" in each["message"] for each in network.log)) == (
        [],
        [],
        3,
    )


async def test_a_tool_of_the_runs_own_that_gives_no_login_gets_a_tunnel(network):
    await network.server(OPENED)
    ended = await network.shell(f"curl -sv --proxy ${{HTTPS_PROXY#*@}} https://{OPENED}")
    assert (ended.out, "issuer: O=trustme" in ended.err) == ("ok", True), ended


async def test_a_host_that_cannot_be_reached_is_a_failed_connection_and_is_logged_once(network):
    ended = await network.shell(f"for h in gone.test gone.test {OPENED}; do curl -s https://$h; echo $?; done")
    assert [each in ("52", "56") for each in ended.out.split()] == [True] * 3, ended
    assert sum("cannot reach gone.test" in each["message"] for each in network.log) == 1
