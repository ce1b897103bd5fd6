import asyncio
import contextlib
import json
import logging
import ssl

import httpx
import pytest
import trustme
from typer.testing import CliRunner

from reknit import PolicyError
from reknit.proxy.app import Proxy
from reknit.proxy.config.options import Config, Route, Target, Upstream
from reknit.proxy.config.routes_file import load_routes
from reknit.proxy.server import serving
from reknit.standin.live import play_host, stand_in_for
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit_ui.cli.main import app
from reknit_ui.cli.proxying.logs import JsonLines
from support import NO_WAITING, proxied, scenario

pytestmark = pytest.mark.anyio
ANSWER, DOWN = [{"text": "Done."}, "finish"], [{"error": {"status": 503}}]
TOKEN = "a-token-of-enough-length"
ASK = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


def replayed(data_dir):
    recordings = map(open_recording, sorted((data_dir / "transcripts").iterdir()))
    return [turn for each in recordings for turn in report(Player(each, policy_of(each)).steps())]


async def test_routes_choose_by_model_and_a_failover_lasts_for_the_turn(tmp_path, caplog):
    caplog.set_level(logging.INFO, "reknit")
    main, spare = stand_in_for(scenario(DOWN)), stand_in_for(scenario(["call", "finish"], ANSWER))
    other = stand_in_for(scenario([{"text": "Half"}, "eof"], ANSWER))
    async with main.serving(), spare.serving(), other.serving():
        (file := tmp_path / "routes.yaml").write_text(f"""
            schema: reknit-routes/v1
            upstreams:
              main: {{url: "{main.url}"}}
              spare: {{url: "{spare.url}"}}
              other: {{url: "{other.url}", key_env: OTHER_KEY}}
            routes:
              - {{models: ["batch-*"], upstream: other, profile: buffered}}
              - {{models: [big], upstream: main, failover: [{{upstream: spare, model: small}}]}}
        """)
        routes = load_routes(file, {"OTHER_KEY": "configured-key"})
        async with serving(Proxy(Config(routes=routes, data_dir=tmp_path, settings=NO_WAITING))) as url:
            (moved,) = (await play_host(scenario(ANSWER, model="big"), url)).responses
            (turn,) = replayed(tmp_path)
            ((batch,),) = (await play_host(scenario(ANSWER, model="batch-1", name="batch"), url)).responses
            ((refused,),) = (await play_host(scenario(ANSWER, model="unknown"), url)).responses

    assert [(each.succeeded, each.headers["x-reknit-failover"]) for each in moved] == [(True, "1")] * 2
    assert len(main.visits) == 2
    assert "trying spare, the route's failover 1" in caplog.text
    assert [(each.json["model"], each.headers.get("authorization")) for each in spare.visits] == [("small", None)] * 2
    assert [each.result for _, each in turn.decisions if each.section == "recover"] == ["resend", "failover"]
    assert (batch.text, other.visits[0].headers["authorization"]) == ("Done.", "Bearer configured-key")
    assert refused.status == 400


def test_every_problem_in_a_routes_file_is_reported_and_no_key_is_shown(tmp_path):
    (file := tmp_path / "routes.yaml").write_text(
        "schema: reknit-routes/v1\nupstreams:\n  a: {url: openai, key_env: sk-pasted}\n  b: {url: cursor}\n"
        "  c: {url: ftp://x}\nroutes:\n  - {upstream: aa}\n  - {upstream: a, failover: [{upstream: b}]}\n"
        "  - {upstream: b, profile: cursor-cl}\n"
    )
    with pytest.raises(PolicyError) as refused:
        load_routes(file, {})
    found = [(each.code, each.span.line) for each in refused.value.diagnostics]
    assert found == [
        ("missing-key", 3),
        ("wrong-type", 5),
        ("unknown-upstream", 7),
        ("conflict", 8),
        ("unknown-profile", 9),
    ]
    assert "cursor-cli" in str(refused.value)
    assert "sk-pasted" not in str(refused.value)


async def test_a_storm_of_retries_is_capped_and_the_replay_agrees(tmp_path, caplog):
    guard = "{id: retry-storm, when: {load.retrying: {at_least: 2}}, forbids: [resend, host_retry]}"
    (policy := tmp_path / "team.yaml").write_text(f"schema: reknit/v1\nextends: default\nguards: [{guard}]")
    async with proxied(scenario(DOWN), tmp_path, profile=str(policy), settings=["backoff.initial=30s"]) as rig:
        services = rig.proxy.services
        waiting = [asyncio.create_task(play_host(scenario(DOWN, name=name), rig.url)) for name in "ab"]
        while len(services.retrying) < 2:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        ((third,),) = (await play_host(scenario(DOWN), rig.url)).responses
        for task in waiting:
            task.cancel()
        await asyncio.wait(waiting)
    assert (third.status, third.headers["x-should-retry"], len(rig.upstream.visits)) == (503, "false", 3)
    assert sorted(turn.status for turn in replayed(tmp_path)) == ["cancelled", "cancelled", "failed"]
    assert not services.retrying | services.serving
    assert "no host_retry: the guard `retry-storm` holds" in caplog.text
    assert b'reknit_guards_total{rule="retry-storm"} 1' in services.metrics.render()


@pytest.mark.parametrize("kind", ["sse", "cursor"])
async def test_https_goes_through_the_configured_proxy_with_a_custom_ca(tmp_path, monkeypatch, kind):
    authority, tls, tunnels = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    tls.set_alpn_protocols(["h2" if kind == "cursor" else "http/1.1"])
    script = scenario(ANSWER, upstream=kind)

    async def pipe(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)

    async def tunnel(reader, writer):
        tunnels.append((await reader.readuntil(b"\r\n\r\n")).split()[:2])
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with (
        stand_in_for(script).serving(tls=tls) as address,
        await asyncio.start_server(tunnel, "127.0.0.1") as gate,
    ):
        port = int(address.rpartition(":")[2])
        for name in ("NO_PROXY", "no_proxy", "https_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{gate.sockets[0].getsockname()[1]}")
        routes = (Route((Target(Upstream.parse(f"cursor+{address}" if kind == "cursor" else address)),)),)
        async with serving(Proxy(Config(routes=routes, data_dir=tmp_path, ca_file=ca_file))) as url:
            ((seen,),) = (await play_host(script, url)).responses
    assert seen.text == "Done."
    assert tunnels == [[b"CONNECT", f"127.0.0.1:{port}".encode()]]


@pytest.mark.parametrize("key", [None, "configured-key"])
async def test_the_access_token_is_needed_and_goes_no_further(tmp_path, key):
    async with (
        proxied(scenario(ANSWER), tmp_path, key=key, access_token=TOKEN) as rig,
        httpx.AsyncClient(base_url=rig.url, headers={"host": "reknit.example"}, trust_env=False) as http,
    ):

        async def status(headers):
            return (await http.post("/v1/chat/completions", json=ASK, headers=headers)).status_code

        assert await status({}) == await status({"x-reknit-token": "wrong"}) == 401
        assert await status({"x-reknit-token": TOKEN}) == 200
        assert await status({"x-reknit-token": TOKEN, "origin": "http://page.example"}) == 403
        assert await status({"authorization": f"Bearer {TOKEN}"}) == (200 if key else 401)
        assert await status({"authorization": f"bearer {TOKEN}"}) == (200 if key else 401)
        assert [(await http.get(path)).status_code for path in ("/healthz", "/metrics")] == [200, 401]
        assert (await http.head("/healthz")).status_code == 200
        assert "does not hold" in (await http.get("/metrics", headers={"x-reknit-token": "wrong"})).text
    assert TOKEN not in str([visit.headers for visit in rig.upstream.visits])
    assert not any(TOKEN.encode() in path.read_bytes() for path in (tmp_path / "transcripts").iterdir())


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--upstream", "openai", "--host", "0.0.0.0"], "needs an access token"),
        (["--upstream", "openai", "--token-env", "SHORT"], "at least 16"),
        (["--upstream", "openai", "--store", "mysql://db"], "--store takes"),
        (["--upstream", "openai", "--config", "routes.yaml"], "either --upstream"),
        ([], "either --upstream"),
    ],
)
def test_an_unsafe_or_unclear_set_up_is_refused(flags, named):
    result = CliRunner().invoke(app, ["serve", *flags], env={"SHORT": "abc"})
    assert result.exit_code == 2
    assert named in result.stderr


async def test_json_logs_carry_the_fields_of_each_event(tmp_path, caplog):
    caplog.set_level(logging.INFO, "reknit")
    async with proxied(script := scenario(DOWN, ANSWER), tmp_path) as rig:
        await play_host(script, rig.url)
    recovery, turn = (json.loads(JsonLines().format(each)) for each in caplog.records if each.name == "reknit")
    assert (recovery["level"], recovery["event"], recovery["rule"]) == (
        "warning",
        "recovery",
        "resend-after-server-fault",
    )
    assert (turn["status"], turn["attempts"]) == ("completed", 2)
