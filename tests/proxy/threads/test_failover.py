"""Failover, rests and probes over real sockets, and what is told of them afterwards."""

import asyncio
import json

import pytest
from typer.testing import CliRunner

from proxy.files import recordings, replay
from proxy.kit import STREAM, WHOLE, ask, metric, until, with_routes
from reknit.standin.beats import End, Respond, Wait
from reknit.standin.live import stand_in_for
from reknit.standin.sockets import StandIn
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit_ui.cli.main import app
from sse.kit import ANSWER, error
from support import scenario

pytestmark = pytest.mark.anyio

ROUTE = "routes: [{upstream: main, failover: [{upstream: spare, model: small}]}]"
DOWN, SPENT = [error(500)], [error(429, code="insufficient_quota")]


def pair(main, spare):
    return {"main": stand_in_for(scenario(*main)), "spare": stand_in_for(scenario(*spare))}


def answered_by(response):
    assert response.status_code == 200
    return "spare" if "x-reknit-failover" in response.headers else "main"


def decisions(data_dir):
    """For each turn, as a replay finds them: its attempts' targets, and what it did about faults."""
    found = []
    for file in recordings(data_dir):
        recording = open_recording(file)
        (turn,) = report(Player(recording, policy_of(recording)).steps())
        lines = [json.loads(line) for line in file.read_text().splitlines()]
        targets = [each["target"] for each in lines if each["type"] == "attempt"]
        # A replay that wanted another target than the recorded one would end as `unknown`.
        assert (turn.status, turn.attempts) == ("completed", len(targets))
        found.append((targets, [each.result for _, each in turn.decisions if each.section in ("rests", "recover")]))
    return sorted(found)


async def test_a_fallback_that_is_out_of_quota_sends_the_turn_back(tmp_path):
    async with with_routes(ROUTE, tmp_path, pair([DOWN, DOWN, ANSWER], [SPENT])) as rig:
        assert answered_by(await ask(rig.url)) == "main"
    assert [each.json["model"] for each in rig.stand_ins["main"].visits] == ["m"] * 3
    assert decisions(tmp_path) == [([0, 0, 1, 0], ["resend", "failover", "rest", "failback"])]


async def test_a_rested_upstream_is_passed_over_by_the_same_account_only(tmp_path):
    async with with_routes(ROUTE, tmp_path, pair([SPENT, ANSWER], [ANSWER])) as rig:
        answers = [await ask(rig.url, say="One"), await ask(rig.url, say="Two"), await ask(rig.url, key="other-key")]
    assert list(map(answered_by, answers)) == ["spare", "spare", "main"]
    assert decisions(tmp_path) == [([0], []), ([0, 1], ["rest", "failover"]), ([1], [])]


async def test_after_the_rest_one_request_probes_and_its_success_brings_the_others_back(clock, tmp_path):
    def perform(visit):
        if visit.number == 1:
            yield from (Respond(402, {}), b"{}", End("eof"))
        while not may_answer.is_set():
            yield Wait(5)
        yield from (STREAM, WHOLE.encode(), End("eof"))

    may_answer, main, spare = asyncio.Event(), StandIn(perform), stand_in_for(scenario(ANSWER))
    async with with_routes(ROUTE, tmp_path, {"main": main, "spare": spare}) as rig:
        await ask(rig.url)
        clock.ahead = 11 * 60_000
        together = [asyncio.create_task(ask(rig.url, say=f"Number {number}")) for number in range(5)]
        await until(lambda: len(main.visits) + len(spare.visits) == 7)
        may_answer.set()
        assert sorted(map(answered_by, await asyncio.gather(*together))) == ["main", *["spare"] * 4]
        assert answered_by(await ask(rig.url, say="Later")) == "main"
    assert decisions(tmp_path) == [*[([0], [])] * 2, ([0, 1], ["rest", "failover"]), *[([1], [])] * 4]


@pytest.mark.parametrize("rested", [False, True], ids=["failed over", "passed over"])
async def test_the_log_the_list_and_replay_name_who_answered(rested, logged, tmp_path):
    async with with_routes(ROUTE, tmp_path, pair([SPENT], [ANSWER])) as rig:
        await ask(rig.url)
        if rested:
            recordings(tmp_path)[0].unlink()
            await ask(rig.url, say="Two")
    listed = CliRunner().invoke(app, ["list", "--data-dir", str(tmp_path)], env={"COLUMNS": "200"}).stdout
    for told in (logged("completed")[-1], listed, replay(recordings(tmp_path)[0])):
        assert "small at spare" in told


async def test_observing_rests_nothing_and_says_what_it_would_do(logged, tmp_path):
    async with with_routes(ROUTE, tmp_path, pair([SPENT, ANSWER], [ANSWER]), observe=True) as rig:
        assert [(await ask(rig.url, say=say)).status_code for say in ("One", "Two")] == [429, 200]
        await until(lambda: not metric(rig, "reknit_active_requests"))
    assert rig.stand_ins["spare"].visits == []
    assert [len(logged(words)) for words in ("would rest main for 10m", "would failover", "at spare")] == [1, 1, 0]
