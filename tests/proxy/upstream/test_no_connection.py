"""Why no connection could be made, and which of the reasons are worth another attempt."""

import asyncio
import contextlib
import datetime
import json
import socket
import ssl
from functools import cache
from types import SimpleNamespace

import pytest
import trustme
from typer.testing import CliRunner

from proxy.kit import WHOLE, answering, ask, before, with_routes
from reknit.proxy.upstream import trust
from reknit_ui.cli.main import app

pytestmark = pytest.mark.anyio
every_client = pytest.mark.parametrize(("kind", "http2"), [("", False), ("", True), ("cursor+", False)])
AUTHORITY = trustme.CA()
LONG_AGO = datetime.datetime(2001, 1, 1, tzinfo=datetime.UTC)


@contextlib.asynccontextmanager
async def listening(says=b"", certificate=None):
    async def accept(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            await reader.read(65536)
            writer.write(says)

    tls = certificate and ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    if certificate:
        certificate.configure_cert(tls)
    async with await asyncio.start_server(accept, "127.0.0.1", ssl=tls) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def outcome(upstream, folder, **config):
    """What the host is told, and the recorded reason of each attempt that got no connection."""
    async with before(upstream, folder, **config) as url:
        response = await ask(url)
    (recording,) = folder.glob("transcripts/*")
    records = map(json.loads, recording.read_text().splitlines())
    return response, [each["why"] for each in records if each.get("how") == "unreachable"]


@every_client
@pytest.mark.parametrize(
    ("certificate", "cause"),
    [
        (trustme.CA().issue_cert("127.0.0.1"), "unable to get local issuer"),
        (AUTHORITY.issue_cert("127.0.0.1", not_before=LONG_AGO, not_after=LONG_AGO), "expired"),
        (AUTHORITY.issue_cert("elsewhere.test"), "mismatch"),
    ],
    ids=["untrusted", "expired", "wrong name"],
)
async def test_a_bad_certificate_is_reported_at_once(kind, http2, certificate, cause, tmp_path, environment):
    AUTHORITY.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    async with listening(certificate=certificate) as address:
        response, reasons = await outcome(f"{kind}https://{address}", tmp_path, http2=http2, ca_file=ca_file)
    assert (reasons, response.headers["x-should-retry"]) == (["certificate"], "false")
    assert cause in response.text


@every_client
@pytest.mark.parametrize(
    ("says", "expected"), [(b"", ["other"] * 2), (b"HTTP/1.1 400 Bad Request\r\n\r\n", ["tls"])], ids=["cut", "no TLS"]
)
async def test_a_cut_handshake_is_an_outage_and_a_plain_port_is_not(kind, http2, says, expected, tmp_path, environment):
    async with listening(says) as address:
        assert (await outcome(f"{kind}https://{address}", tmp_path, http2=http2))[1] == expected


@every_client
async def test_a_closed_port_is_an_outage(kind, http2, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        _, reasons = await outcome(f"{kind}http://127.0.0.1:{closed.getsockname()[1]}", tmp_path, http2=http2)
    assert reasons == ["refused"] * 2


@every_client
@pytest.mark.parametrize(("status", "expected"), [(407, ["proxy_login"]), (403, ["proxy_ban"]), (503, ["other"] * 2)])
async def test_a_refused_tunnel_is_judged_by_its_status(kind, http2, status, expected, tmp_path, environment):
    async with listening(b"HTTP/1.1 %d No\r\ncontent-length: 0\r\n\r\n" % status) as gate:
        environment("HTTPS_PROXY", f"http://{gate}")
        response, reasons = await outcome(f"{kind}https://{gate}", tmp_path, http2=http2)
    assert reasons == expected
    assert f"the proxy refused the tunnel: {status}" in response.text


async def test_a_proxy_that_wants_a_login_for_plain_http_is_reported_at_once(tmp_path, environment):
    async with listening(b"HTTP/1.1 407 No\r\ncontent-length: 0\r\n\r\n") as gate:
        environment("HTTP_PROXY", f"http://{gate}")
        async with before("http://upstream.test", tmp_path) as url:
            program, agent = await ask(url), await ask(url, say="Go", headers={"user-agent": "opencode/1.19.5"})
    assert (program.status_code, program.headers["x-should-retry"]) == (407, "false")
    assert "after 1 attempt: HTTP 407" in agent.text


@pytest.mark.parametrize("kind", ["", "cursor+"])
@pytest.mark.parametrize("source", ["system", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "--ca-file", "keychain", "none"])
async def test_an_issuer_is_trusted_wherever_it_was_added(kind, source, tmp_path, environment, monkeypatch):
    AUTHORITY.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    monkeypatch.setattr(trust, "_context_under", cache(trust._context_under.__wrapped__))  # no other test's context
    if source == "system":
        monkeypatch.setattr(ssl.SSLContext, "set_default_verify_paths", lambda tls: tls.load_verify_locations(ca_file))
    elif source == "keychain":  # as on macOS, the certificates go through truststore
        monkeypatch.setattr("reknit.proxy.upstream.trust.sys", SimpleNamespace(platform="darwin"))
    elif source.isupper():
        environment(source, str(ca_file))
    given = ca_file if source in ("--ca-file", "keychain") else None
    async with listening(certificate=AUTHORITY.issue_cert("127.0.0.1")) as address:
        _, reasons = await outcome(f"{kind}https://{address}", tmp_path, ca_file=given)
    assert ("certificate" in reasons) == (source == "none")


async def test_ssl_cert_file_takes_the_place_of_the_systems_store(tmp_path, environment, monkeypatch):
    AUTHORITY.cert_pem.write_to_path(system := tmp_path / "system.pem")
    trustme.CA().cert_pem.write_to_path(only := tmp_path / "only.pem")
    monkeypatch.setattr(ssl.SSLContext, "set_default_verify_paths", lambda tls: tls.load_verify_locations(system))
    environment("SSL_CERT_FILE", str(only))
    async with listening(certificate=AUTHORITY.issue_cert("127.0.0.1")) as address:
        assert (await outcome(f"https://{address}", tmp_path))[1] == ["certificate"]


async def test_a_barred_upstream_is_left_for_the_next_and_replay_agrees(tmp_path, environment):
    async with listening(certificate=AUTHORITY.issue_cert("127.0.0.1")) as address:
        routes = f"""
upstreams: {{first: {{url: 'https://{address}'}}, second: {{url: '$second'}}}}
routes: [{{upstream: first, failover: [{{upstream: second}}]}}]
"""
        async with with_routes(routes, tmp_path, {"second": answering(200, WHOLE.encode())}) as rig:
            assert (await ask(rig.url)).text == WHOLE
    (recording,) = tmp_path.glob("transcripts/*")
    (turn,) = json.loads(CliRunner().invoke(app, ["replay", str(recording), "--json"]).stdout)["turns"]
    assert (turn["status"], turn["attempts"]) == ("completed", 2)
    assert {"way-barred", "fail-over"} <= {each["rule"] for each in turn["decisions"]}
