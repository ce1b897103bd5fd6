"""A Run's HTTP/2 connection: TLS, flow control, heartbeats, and every way that it can break."""

import gzip
import ssl
import struct

import pytest
import trustme
from h2.errors import ErrorCodes

from cursor.frames import DONE, call, called, listed, result, text, user
from cursor.server import Cursor, bridged
from reknit.wire.framing import MAX_FRAME, envelope

pytestmark = pytest.mark.anyio
NO_RETRIES = ("budgets.transport=0", "budgets.server=0")


@pytest.fixture
def tls(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context.set_alpn_protocols(["h2"])
    return context


async def hold(cursor, host):
    asking = host.chat(user("Go"))
    run = await cursor.accept()
    run.send(call("a"), listed(1))
    assert (await asking).finish == "tool_calls"
    return run


async def test_a_run_over_tls_carries_a_large_result_and_survives_a_cut(tmp_path, tls):
    async with bridged(cursor := Cursor(tls), tmp_path, ca_file=tmp_path / "ca.pem") as host:
        run = await hold(cursor, host)
        asking = host.chat(user("Go"), called("a"), result("a", "x" * 500_000))
        assert len((await run.next("exec_result")).host_tool.success.content[0].text.text) == 500_000
        run.writer.transport.abort()
        (await cursor.accept()).send(text("Done."), DONE)
        assert ((await asking).text, run.headers[":scheme"]) == ("Done.", "https")


async def test_an_untrusted_certificate_gets_no_run(tmp_path, tls):
    async with bridged(cursor := Cursor(tls), tmp_path, *NO_RETRIES) as host:
        seen = await host.chat(user("Go"))
    assert (seen.status, cursor.runs) == (502, [])
    assert "certificate" in seen.error.message


async def test_a_server_without_http2_is_named_as_such(tmp_path, tls):
    tls.set_alpn_protocols(["http/1.1"])
    async with bridged(Cursor(tls), tmp_path, *NO_RETRIES, ca_file=tmp_path / "ca.pem") as host:
        assert "does not offer HTTP/2" in (await host.chat(user("Go"))).error.message


async def test_the_headers_are_the_settings_and_hold_no_device_id(tmp_path):
    async with bridged(cursor := Cursor(), tmp_path, "cursor.headers.x-cursor-client-version=cli-1") as host:
        headers = (await hold(cursor, host)).headers
    assert len(headers.pop("x-request-id")) == 36
    assert {name: value for name, value in headers.items() if name not in (":authority", ":scheme")} == {
        ":method": "POST",
        ":path": "/agent.v1.AgentService/Run",
        "authorization": "Bearer a-token",
        "content-type": "application/connect+proto",
        "connect-protocol-version": "1",
        "te": "trailers",
        "x-cursor-client-type": "cli",
        "x-cursor-client-version": "cli-1",
        "x-ghost-mode": "true",
    }


async def test_large_messages_wait_for_the_window_in_both_directions(tmp_path):
    output, answer = "0123456789" * 200_000, "y" * 300_000
    async with bridged(cursor := Cursor(), tmp_path) as host:
        run = await hold(cursor, host)
        run.grants_window = False
        asking = host.chat(user("Go"), called("a"), result("a", output))
        await run.window_spent.wait()
        run.grant_window()
        assert (await run.next("exec_result")).host_tool.success.content[0].text.text == output
        run.send(text(answer), DONE)
        assert (await asking).text == answer


async def test_a_cut_in_the_middle_of_a_result_ends_the_turn(tmp_path):
    async with bridged(cursor := Cursor(), tmp_path, profile="endless") as host:
        run = await hold(cursor, host)
        run.grants_window = False
        asking = host.chat(user("Go"), called("a"), result("a", "x" * 200_000))
        await run.window_spent.wait()
        run.cut()
        assert ((await asking).headers["x-should-retry"], len(cursor.runs)) == ("false", 1)


async def test_a_held_run_gets_heartbeats_for_itself_and_its_exec_and_pings(tmp_path):
    async with bridged(cursor := Cursor(), tmp_path, "cursor.heartbeat=5ms") as host:
        run = await hold(cursor, host)
        await run.next("heartbeat")
        await run.pinged.wait()
        assert (await run.next("exec_control")).heartbeat.id == 1


async def test_our_own_heartbeats_do_not_keep_a_silent_run_alive(tmp_path):
    async with bridged(
        cursor := Cursor(), tmp_path, "cursor.heartbeat=5ms", "timeouts.read_idle=80ms", *NO_RETRIES
    ) as host:
        asking = host.chat(user("Go"))
        (await cursor.accept()).send()
        assert (await asking).status == 504


async def test_a_graceful_goaway_lets_the_run_finish(tmp_path):
    async with bridged(cursor := Cursor(), tmp_path) as host:
        run = await hold(cursor, host)
        run.goaway()
        asking = host.chat(user("Go"), called("a"), result("a"))
        await run.next("exec_result")
        run.send(text("Done."), DONE)
        assert ((await asking).text, len(cursor.runs)) == ("Done.", 1)


BREAKS = {
    "RST CANCEL": lambda run: run.reset(ErrorCodes.CANCEL),
    "RST ENHANCE_YOUR_CALM": lambda run: run.reset(ErrorCodes.ENHANCE_YOUR_CALM),
    "GOAWAY with an error": lambda run: run.goaway(ErrorCodes.INTERNAL_ERROR),
    "GOAWAY before our stream": lambda run: run.goaway(last_stream=0),
    "closed socket": lambda run: run.cut(),
    "no last frame": lambda run: run.end(),
    "grpc trailers": lambda run: run.end([("grpc-status", "14"), ("grpc-message", "try%20later")]),
    "HTTP 503": lambda run: (run.respond(503), run.send(b"<html>"), run.end()),
    "torn frame": lambda run: (run.send(text("never whole")[:-3]), run.end()),
    "not Connect": lambda run: run.send(b"<html>"),
    "last frame not JSON": lambda run: run.send(envelope(b"{", 2)),
    "not HTTP/2": lambda run: run.writer.write(b"\0\0\x01\x06\0\0\0\0\0x"),
}


@pytest.mark.parametrize("how", BREAKS)
async def test_a_broken_run_is_sent_again_on_a_new_connection(tmp_path, how):
    async with bridged(cursor := Cursor(), tmp_path) as host:
        asking = host.chat(user("Go"))
        BREAKS[how](first := await cursor.accept())
        (second := await cursor.accept()).send(text("Done."), DONE)
        await first.closed.wait()
        assert ((await asking).text, second.request.action.send.message.text) == ("Done.", "Go")


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (struct.pack(">BI", 0, MAX_FRAME + 1), "larger than"),
        (envelope(b"\xff\xff\xff"), "cannot be decoded"),
        (envelope(b"not gzip", 1), "cannot be decoded"),
        (envelope(gzip.compress(b"abc")[:-9], 1), "cannot be decoded"),
    ],
    ids=["oversized", "undecodable", "not compressed", "cut gzip"],
)
async def test_an_unreadable_frame_ends_the_turn_and_the_next_one_works(tmp_path, frame, cause):
    async with bridged(cursor := Cursor(), tmp_path) as host:
        asking = host.chat(user("Go"))
        (await cursor.accept()).send(frame)
        assert cause in (await asking).error.message
        asking = host.chat(user("Again"))
        (await cursor.accept()).send(text("Done."), DONE)
        assert (await asking).succeeded


async def test_compressed_frames_are_read(tmp_path):
    async with bridged(cursor := Cursor(), tmp_path) as host:
        asking = host.chat(user("Go"))
        (await cursor.accept()).send(envelope(gzip.compress(text("Packed.")[5:]), 1), DONE)
        assert (await asking).text == "Packed."


async def test_a_host_that_leaves_cancels_the_run(tmp_path):
    async with bridged(cursor := Cursor(), tmp_path) as host:
        asking = host.chat(user("Go"))
        run = await cursor.accept()
        asking.cancel()
        await run.closed.wait()
    assert (run.reset_code, len(cursor.runs)) == (ErrorCodes.CANCEL, 1)


async def test_the_oldest_held_run_gives_way_at_the_cap_and_its_turn_is_rebuilt(tmp_path):
    async with bridged(cursor := Cursor(), tmp_path, max_held_runs=1) as host:
        oldest = await hold(cursor, host)
        asking = host.chat(user("Go"), thread="other")
        (newest := await cursor.accept()).send(call("a"), listed(1))
        await asking
        await oldest.closed.wait()
        asking = host.chat(user("Go"), called("a"), result("a"))
        (await cursor.accept()).send(text("Done."), DONE)
        assert ((await asking).text, newest.closed.is_set()) == ("Done.", False)


async def test_a_held_run_is_cancelled_when_it_expires(tmp_path):
    async with bridged(cursor := Cursor(), tmp_path, "timeouts.held_run=20ms") as host:
        run = await hold(cursor, host)
        await run.closed.wait()
        assert run.reset_code == ErrorCodes.CANCEL
