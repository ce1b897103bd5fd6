"""The real agents, through a real proxy to a stand-in whose streams break."""

import asyncio
import json
import os
import re
import signal
import time

import pytest
from trial import ANSWER, FOLLOW_UP, RESULT, Claude, Codex, Seen, Trial, sent, write

from support import NO_WAITING, proxied

pytestmark = pytest.mark.anyio

BUDGET = 2
CUT_TEXT = [{"text": "Let me "}, {"wait": "200ms"}, "eof"]
LASTING_FAULTS = {"cut": CUT_TEXT, "503": [{"error": {"status": 503}}], "429": [{"error": {"status": 429}}]}


@pytest.fixture(params=["sse", "cursor"])
async def trial(request, agent, tmp_path, record):
    trial = Trial(agent, request.param == "cursor", tmp_path, record)
    settings = (*NO_WAITING, f"budgets.transport={BUDGET}", f"budgets.server={BUDGET}", f"budgets.rate_limit={BUDGET}")
    async with proxied(trial.upstream, tmp_path / "data", cursor=trial.cursor, settings=settings) as rig:
        trial.connect(rig.url)
        try:
            yield trial
        finally:
            (trial.work / "hang").unlink(missing_ok=True)


async def test_a_healthy_tool_turn(trial):
    assert await trial.run() == Seen(0, 1, trial.attempts(sse=2, cursor=1))
    assert RESULT.encode() in sent(trial.upstream.visits[-1])
    assert trial.replayed() == [("completed", ["completed"])]
    assert ANSWER in trial.output


async def test_a_cut_in_text(trial):
    assert await trial.run(CUT_TEXT) == Seen(0, 1, trial.attempts(sse=3, cursor=2))
    assert ANSWER in trial.output


async def test_a_cut_in_tool_arguments(trial):
    cut = trial.agent.call | {"arguments": json.dumps(trial.agent.call["arguments"])[:18]}
    seen = await trial.run([{"cut_call": cut}, "eof"])
    if trial.cursor:  # Cursor keeps the half-made call, so the policy fails the turn
        assert seen == Seen(1, 0, 1)
        assert "Reknit gave up" in trial.output
        async with trial.started(*trial.agent.resume.split(), "Try again") as process:
            seen = await trial.ending_of(process)
        assert len({each.messages[0].run_request.conversation_id for each in trial.upstream.visits}) == 2
    assert seen == Seen(0, 1, trial.attempts(sse=3, cursor=2))
    assert ANSWER in trial.output


async def test_a_reset_after_a_whole_call(trial):
    """On SSE the call is still held, and is asked for again. On Cursor the agent has it, and the Run is rebuilt."""
    seen = await trial.run([trial.call, {"wait": "500ms"}, "reset"])
    assert seen == Seen(0, 1, trial.attempts(sse=3, cursor=2))
    assert ANSWER in trial.output


async def test_a_stop_in_the_middle_of_a_tool(trial):
    write(trial.work / "hang", "")
    async with trial.started("Run the tool") as process:
        while not trial.tool_runs:
            assert process.returncode is None
            await asyncio.sleep(0.05)
        await asyncio.sleep(1)  # for the agent to save the call in its history
        os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
        stopped = await trial.ending_of(process)
    assert (stopped.tool_runs, stopped.attempts) == (1, 1)

    (trial.work / "hang").unlink()
    async with trial.started(*trial.agent.resume.split(), FOLLOW_UP) as process:
        resumed = await trial.ending_of(process)
    assert (resumed.exit_code, resumed.tool_runs) == (0, 1)
    assert resumed.attempts <= 2  # a waiting Cursor Run can take the message itself
    assert FOLLOW_UP.encode() in sent(trial.upstream.visits[-1])
    assert trial.replayed()[0][1] == ["interrupted"]
    assert ANSWER in trial.output


@pytest.mark.parametrize("fault", LASTING_FAULTS.values(), ids=LASTING_FAULTS)
async def test_a_fault_that_never_clears(trial, fault):
    assert await trial.run(*[fault] * 1000) == Seen(1, 0, 1 + BUDGET)
    assert "Reknit gave up" in trial.output
    assert trial.replayed()[0] == ("failed", [])


@pytest.mark.parametrize("trial", ["sse"], indirect=True)
async def test_nothing_left_to_say_after_the_tool(trial):
    seen = await trial.run([{"text": ANSWER}, trial.call, "finish"], *[["opening", "finish"]] * 9)
    assert (seen.exit_code, seen.tool_runs) == (0, 1)


@pytest.mark.parametrize("trial", ["sse"], indirect=True)
@pytest.mark.parametrize("agent", [Codex(), Claude()], ids=lambda agent: agent.name)
async def test_a_subscription_limit_is_shown_at_once_with_its_time(trial):
    resets_at = int(time.time()) + 3600
    if trial.agent.name == "claude":
        stated = {"status": "rejected", "representative-claim": "five_hour", "reset": str(resets_at)}
        limit = {f"anthropic-ratelimit-unified-{name}": value for name, value in stated.items()}
        trial.environment["CLAUDE_CODE_OAUTH_TOKEN"] = trial.environment.pop("ANTHROPIC_API_KEY")
        refusal = {"headers": limit, "type": "rate_limit_error"}
    else:
        refusal = {"body": json.dumps({"error": {"type": "usage_limit_reached", "resets_at": resets_at}})}
    assert await trial.run(*[[{"error": {"status": 429, **refusal}}]] * 99) == Seen(1, 0, 1)
    assert re.search(r"(?i)(resets|try again at).*\d\s?[ap]m", trial.output)
