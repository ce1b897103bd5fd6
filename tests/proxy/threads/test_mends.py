"""Edits, loops and long waits over real sockets."""

import asyncio
import json

import pytest

from proxy.files import outcomes, recordings, write_policy
from proxy.kit import KEY, ask, before, body, client, either_client, metric, until
from reknit.proxy.housekeeping import tidy
from reknit.proxy.threads import registry
from reknit.standin.live import stand_in_for
from reknit.standin.sockets import StandIn
from reknit.standin.sse_beats import sse_beats
from reknit.wire.dialects import DIALECTS
from reknit_ui.running.outcome import outcome_line
from sse.kit import ANSWER, error
from support import proxied, scenario

pytestmark = pytest.mark.anyio

THREAD = {"session-id": "one"}
REFUSAL = {"if": "stale", "error": {"status": 400, "message": "messages.1.content.0: Invalid signature in thinking"}}


def exchange(signature, thinking="Hm"):
    thought = {"type": "thinking", "thinking": thinking, "signature": signature}
    said = {"role": "assistant", "content": [thought, {"type": "text", "text": "First"}]}
    return [said, {"role": "user", "content": "Go on"}]


HISTORY = [{"role": "user", "content": "One"}, *exchange("stale", f"private words about {KEY}")]


async def test_a_mend_outlives_a_restart_and_the_prefix_stays_byte_for_byte(tmp_path):
    upstream = stand_in_for(scenario(ANSWER, refuses=[REFUSAL]))
    async with upstream.serving() as address:
        for history in (HISTORY, [*HISTORY, *exchange("fresh")]):
            async with before(address, tmp_path) as url:
                assert "world." in (await ask(url, "messages", headers=THREAD, messages=history)).text
    _, mended, later = (each.body for each in upstream.visits)
    assert later.startswith(mended.removesuffix(b"]}"))
    assert (b"stale" in later, b"fresh" in later) == (False, True)
    assert sorted(each for file in recordings(tmp_path) for each in outcomes(file)) == [
        ("completed", n) for n in (1, 2)
    ]


async def test_a_mend_is_for_the_deployment_that_the_url_names(tmp_path):
    history = [HISTORY[0], {"role": "assistant", "content": "First", "reasoning_content": "stale"}, HISTORY[0]]
    async with proxied(scenario(ANSWER, refuses=[REFUSAL]), tmp_path) as rig, client(rig.url) as http:
        for name in ("one", "one", "two"):
            await http.post(f"/openai/deployments/{name}/chat/completions", json=body(messages=history), headers=THREAD)
    assert [b"stale" in each.body for each in rig.upstream.visits] == [True, False, False, True, False]


async def test_an_edit_is_logged_without_the_prompt_and_recorded_without_the_key(logged, caplog, tmp_path):
    caplog.set_level("DEBUG", "reknit")
    async with proxied(scenario(ANSWER, refuses=[REFUSAL]), tmp_path) as rig:
        await ask(rig.url, "messages", messages=HISTORY)
    assert len(logged("changed messages.*.content.* (drop-reasoning-from-the-refused, loses nothing)")) == 1
    assert "private words" not in str([vars(record) for record in caplog.records])
    assert '"before"' in recordings(tmp_path)[0].read_text()
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*.*"))


async def test_the_header_and_the_log_hold_no_value(logged, caplog, tmp_path):
    error = {"status": 400, "message": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}
    async with proxied(scenario(ANSWER, refuses=[{"if": '"max_tokens"', "error": error}]), tmp_path) as rig:
        response = await ask(rig.url, "chat", max_tokens=987654321)
    assert response.headers["x-reknit-mended"].startswith('"follow-the-advice";at="max_')
    assert logged("(follow-the-advice, loses nothing)")
    events = [json.dumps(record.fields) for record in caplog.records if hasattr(record, "fields")]
    assert "(follow-the-advice, loses nothing). 1 turn recovered" in outcome_line(events, [])
    assert "987654321" not in str([vars(record) for record in caplog.records]) + str(response.headers)


async def test_a_key_is_not_recorded_in_part_where_an_edit_is_shortened(tmp_path):
    history = [
        HISTORY[0],
        *(each for at in range(140, 170, 4) for each in exchange("stale", "x" * at + KEY + "y" * 500)),
    ]
    async with proxied(scenario(ANSWER, refuses=[REFUSAL]), tmp_path) as rig:
        assert (await ask(rig.url, "messages", messages=history)).status_code == 200
    assert KEY[:12] not in recordings(tmp_path)[0].read_text()


async def test_observing_edits_nothing_and_says_what_it_would_do(logged, tmp_path):
    team = write_policy(tmp_path / "team.yaml", "repairs: [{id: cool, edits: [{remove: temperature}]}]")
    async with proxied(scenario(ANSWER, refuses=[REFUSAL]), tmp_path, profile=team, observe=True) as rig:
        for _ in range(2):
            assert (await ask(rig.url, "messages", headers=THREAD, messages=HISTORY, temperature=1)).status_code == 400
        await until(lambda: not metric(rig, "reknit_active_requests"))
    assert [(each.json["messages"], each.json["temperature"]) for each in rig.upstream.visits] == [(HISTORY, 1)] * 2
    assert logged("would amend {drop: reasoning")
    assert logged("would edit {remove: temperature}")


@either_client
async def test_the_connection_of_a_loop_is_closed(http2, tmp_path):
    """The first answer never ends, so only the proxy can have hung up."""
    script = scenario([{"cut_call": {"arguments": "build/tmp/"}, "times": 4000}, "pings"], ANSWER)
    upstream = StandIn(
        lambda visit: sse_beats(script.script_for(visit.number), DIALECTS["chat"], visit.json, visit.number),
        http2=http2,
    )
    async with upstream.serving() as address, before(address, tmp_path, http2=http2) as url:
        assert "world." in (await ask(url)).text
        await asyncio.wait_for(upstream.visits[0].hung_up.wait(), 10)


async def test_housekeeping_leaves_a_waiting_request_and_its_recording_alone(clock, logged, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_MAX_IDLE", 0)
    spent = [error(429, code="usage_limit_reached", retry_after="20m")]
    config = {"profile": "patient", "settings": ["hold.headers=10ms", "hold.keep_alive=1s"], "keep_size": 1}
    async with proxied(scenario(spent, ANSWER), tmp_path, **config) as rig:
        waiting = asyncio.create_task(ask(rig.url, headers=THREAD))
        await until(lambda: logged("resend in 20m"))
        await tidy(rig.proxy.services, rig.proxy.registry)
        clock.ahead = 20 * 60_000
        assert "world." in (await waiting).text
        assert outcomes(recordings(tmp_path)[0]) == [("completed", 2)]
