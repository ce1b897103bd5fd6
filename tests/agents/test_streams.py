"""Streams that break, once or for ever."""

import asyncio

import pytest

from agents import AGENTS, CODEX, ON_PLANS, write
from comparison import MARGIN, finished
from model import ANSWER, COMMAND, CUT_TEXT, FOLLOW_UP, RESET_TEXT, RESULT, always, cut_short, holds, in_order, refusal
from support import NO_WAITING

pytestmark = pytest.mark.anyio

BUDGET = 2
SMALL_BUDGETS = (*NO_WAITING, *(f"budgets.{name}={BUDGET}" for name in ("transport", "server", "rate_limit")))
LASTING_FAULTS = {"cut": CUT_TEXT, "503": refusal(503), "429": refusal(429)}

on_both_upstreams = pytest.mark.parametrize("cursor", [False, True], ids=["sse", "cursor"])


@on_both_upstreams
async def test_a_healthy_tool_turn(compare, cursor):
    _, reknit = await compare(cursor=cursor)
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 1 if cursor else 2)
    assert holds(reknit.requests[-1], RESULT)
    assert reknit.statuses() == [("completed", ["completed"])]


@on_both_upstreams
async def test_a_cut_in_text(compare, cursor):
    _, reknit = await compare(in_order(CUT_TEXT), cursor=cursor)
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 2 if cursor else 3)


@pytest.mark.short
@pytest.mark.parametrize("agent", [*AGENTS, *ON_PLANS])
async def test_a_reset_in_text(compare):
    _, reknit = await compare(in_order(RESET_TEXT))
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 3)
    assert reknit.outcomes() == ["retry", "called_tools", "answered"]


@pytest.mark.parametrize("profile", ["buffered", "seamless"])
async def test_a_cut_that_the_agent_never_learns_of(compare, profile):
    _, reknit = await compare(in_order(CUT_TEXT), profile=profile)
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 3)
    assert reknit.outcomes() == ["called_tools", "answered"]
    assert holds(reknit.requests[-1], "Let me") == (profile == "seamless")


async def test_the_settings_that_connect_prints(compare):
    _, reknit = await compare(in_order(RESET_TEXT), connect=True)
    assert finished(reknit.last)
    assert reknit.outcomes() == ["retry", "called_tools", "answered"]


async def test_a_cut_in_tool_arguments(compare, agent):
    _, reknit = await compare(in_order([cut_short(agent.shell(COMMAND)), "eof"]))
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 3)


async def test_a_cut_in_tool_arguments_on_cursor(compare, agent):
    """Cursor keeps the half-made call, so the turn fails, and the next has a new conversation."""
    _, reknit = await compare(in_order([cut_short(agent.shell(COMMAND)), "eof"]), cursor=True, turns=2)
    assert [each.counts for each in reknit.endings] == [(1, 0, 1), (0, 1, 2)]
    assert "Reknit gave up" in reknit.endings[0].output
    assert finished(reknit.last)
    assert len({each.messages[0].run_request.conversation_id for each in reknit.requests}) == 2


@on_both_upstreams
async def test_a_reset_after_a_whole_call(compare, agent, cursor):
    """On SSE the call is still held, and is asked for again. On Cursor the agent has it, and the Run is rebuilt."""
    _, reknit = await compare(in_order([{"call": agent.shell(COMMAND)}, {"wait": "500ms"}, "reset"]), cursor=cursor)
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 2 if cursor else 3)


@pytest.mark.short
async def test_a_reset_between_parallel_calls(compare, agent):
    calls = {name: agent.shell(f"{COMMAND} {name}") for name in ("-first", "-second")}

    def script(requests):
        if len(requests) == 1:
            return [{"call": calls["-first"]}, cut_short(calls["-second"]), {"wait": "500ms"}, "reset"]
        untold = [{"call": call} for name, call in calls.items() if not holds(requests[-1], RESULT + name)]
        return untold and [*untold, "finish"]

    _, reknit = await compare(script)
    assert finished(reknit.last)
    assert (reknit.last.tool_runs, reknit.last.requests) == (["ran-first", "ran-second"], 3)


async def test_nothing_left_to_say_after_the_tool(compare, agent):
    first = [{"text": ANSWER}, {"call": agent.shell(COMMAND)}, "finish"]
    direct, reknit = await compare(in_order(first, *[["opening", "finish"]] * 9))
    assert reknit.last.counts == (0, 1, direct.last.requests)


@pytest.mark.parametrize("way", ["run", "serve", "cursor"])
async def test_a_stop_in_the_middle_of_a_tool(compare, way):
    """Only a standing proxy hears what became of the tool, and still holds the Cursor Run for the new message."""
    cursor = way == "cursor"

    async def play(trial):
        write(trial.work / "hang", "")
        async with trial.started():
            await trial.wait_for(lambda: trial.tool_runs)
            await asyncio.sleep(1)  # for the agent to save the call in its history
            trial.interrupt()
        (trial.work / "hang").unlink()
        await trial.turn(FOLLOW_UP)

    direct, reknit = await compare(play=play, cursor=cursor, connect=way != "run")
    assert cursor or reknit.endings[0].exit_code == direct.endings[0].exit_code
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 1 if cursor else 2)
    assert holds(reknit.requests[-1], FOLLOW_UP)
    assert way == "run" or reknit.statuses()[0][1] == ["interrupted"]


@on_both_upstreams
@pytest.mark.parametrize("fault", LASTING_FAULTS)
async def test_a_fault_that_never_clears(compare, fault, cursor):
    script = always(LASTING_FAULTS[fault])
    _, reknit = await compare(script, cursor=cursor, settings=SMALL_BUDGETS, max_requests=1 + BUDGET)
    assert reknit.last.counts == (1, 0, 1 + BUDGET)
    assert "Reknit gave up" in reknit.last.output
    assert reknit.statuses()[0] == ("failed", [])


@pytest.mark.parametrize("agent", [CODEX])
async def test_endless_outlasts_the_agents_own_retries(compare):
    """It takes the higher limit in the settings that `connect` prints, since `run` changes none of Codex's."""
    direct, reknit = await compare(in_order(*[CUT_TEXT] * 7), profile="endless", connect=True)
    assert not finished(direct.last)
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 9)
    assert reknit.last.seconds < direct.last.seconds + MARGIN  # left to itself, Codex would wait 19 s more
