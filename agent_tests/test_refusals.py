"""What no plain retry clears: a refused history, an overflow and a spent limit. Each with and without the proxy."""

import asyncio
import contextlib
import os
import signal

import pytest
from trial import ANSWER, RESULT, Seen, Trial

from proxy.kit import metric
from support import proxied

pytestmark = pytest.mark.anyio

FOREIGN_ID = "run-" + "0123456789" * 5
OVERFLOW = [{"error": {"status": 500, "message": "`inputs` tokens + `max_new_tokens` must be <= 8192"}}]
QUICK_KEEP_ALIVES = ("hold.headers=500ms", "hold.keep_alive=500ms")


def spent(resets_in):
    body = {"error": {"type": "usage_limit_reached", "message": "Usage limit reached", "resets_in_seconds": resets_in}}
    return [{"error": {"status": 429, "body": body, "headers": {"x-should-retry": "false"}}}]


@pytest.fixture
def trial(agent, tmp_path, record):
    return Trial(agent, False, tmp_path, record)


@contextlib.asynccontextmanager
async def through_proxy(trial, settings=(), **config):
    async with proxied(trial.upstream, trial.folder / "data", settings=settings, **config) as rig:
        trial.connect(rig.url)
        yield rig


@contextlib.asynccontextmanager
async def directly(trial):
    async with trial.upstream.serving() as address:
        trial.connect(address)
        yield


async def while_running(process, condition):
    while not condition():
        assert process.returncode is None
        await asyncio.sleep(0.05)


def refuse_a_foreign_id(trial):
    """Returns the list that the refused requests are added to."""
    refused = []

    def objection(visit):
        if FOREIGN_ID.encode() not in visit.body:
            return None
        refused.append(visit)
        return [{"error": {"status": 400, "message": "Invalid 'input[3].call_id': string too long."}}]

    trial.objection, trial.faults = objection, [[{"call": trial.agent.call | {"id": FOREIGN_ID}}, "finish"]]
    return refused


async def two_turns(trial):
    endings = []
    for arguments in (["Run the tool"], [*trial.agent.resume.split(), "Go on"]):
        async with trial.started(*arguments) as process:
            endings.append(await trial.ending_of(process))
    return endings


async def test_a_refused_history_is_mended_and_paid_for_once(trial):
    refused = refuse_a_foreign_id(trial)
    async with through_proxy(trial):
        assert await two_turns(trial) == [Seen(0, 1, 3), Seen(0, 1, 4)]
    assert len(refused) == 1
    assert ANSWER in trial.output


async def test_with_no_proxy_a_refused_history_ends_the_thread(trial):
    refuse_a_foreign_id(trial)
    async with directly(trial):
        assert [each.exit_code for each in await two_turns(trial)] == [1, 1]


def overflow_after_the_tool(trial):
    """Returns the list that the refused requests are added to. A request for a summary is let through."""
    refused = []

    def objection(visit):
        if not visit.json.get("tools") or visit.headers.get("x-claude-code-request-class") == "compaction":
            trial.objection = lambda _: [{"text": ANSWER}, "finish"]
            return [{"text": "<summary>The tool has run.</summary>"}, "finish"]
        if RESULT.encode() not in visit.body:
            return None
        refused.append(visit)
        return OVERFLOW

    trial.objection = objection
    return refused


async def test_an_overflow_sent_as_a_500_costs_one_attempt(trial):
    refused = overflow_after_the_tool(trial)
    async with through_proxy(trial):
        await trial.run()
    assert len(refused) == 1
    # Codex stops with the cause, and the others compact and go on.
    assert ("context window" if trial.agent.name == "codex" else ANSWER) in trial.output


async def test_with_no_proxy_an_overflow_sent_as_a_500_is_sent_again(trial):
    refused = overflow_after_the_tool(trial)
    async with directly(trial), trial.started("Run the tool") as process:
        await while_running(process, lambda: len(refused) >= 3)
    assert ANSWER not in trial.output


async def test_patient_waits_for_a_limit_to_reset(trial):
    """The agent's idle timer is shorter than the wait, so it would leave but for the keep-alives."""
    trial.idle_limit = 10_000
    async with through_proxy(trial, QUICK_KEEP_ALIVES, profile="patient"):
        assert await trial.run(spent(13)) == Seen(0, 1, 3)
    assert trial.outcomes() == ["called_tools", "answered"]
    assert ANSWER in trial.output


async def test_an_agent_that_reconnects_goes_on_with_the_same_wait(trial):
    trial.idle_limit = 10_000
    async with through_proxy(trial, ("hold.headers=500ms", "hold.keep_alive=1h"), profile="patient"):
        assert await trial.run(spent(16)) == Seen(0, 1, 3)
    assert trial.outcomes() == ["host_left", "called_tools", "answered"]
    assert trial.replayed() == [("completed", ["completed"])]


async def test_stopping_the_agent_ends_the_wait(trial):
    trial.faults = [spent(5 * 3600)]
    async with through_proxy(trial, QUICK_KEEP_ALIVES, profile="patient") as rig:
        async with trial.started("Run the tool") as process:
            await while_running(process, lambda: metric(rig, "reknit_first_byte_seconds_count"))
            os.killpg(process.pid, signal.SIGINT)
            assert (await trial.ending_of(process)).attempts == 1
            while metric(rig, "reknit_active_requests"):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        assert trial.replayed() == [("cancelled", [])]


async def test_with_no_proxy_a_spent_limit_is_not_waited_for(trial):
    trial.objection = lambda _: spent(3600)
    async with directly(trial), trial.started("Run the tool") as process:
        while process.returncode is None and len(trial.upstream.visits) < 3:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    # OpenCode knocks again within seconds, and the others stop.
    assert process.returncode == (-signal.SIGKILL if trial.agent.name == "opencode" else 1)
