"""What no plain retry clears: a bad request, a refused history and a spent limit."""

import time

import pytest

from agents import CLAUDE, ON_PLANS, OPENCODE, Claude, Codex, OldPi, OpenCode, Pi
from comparison import RESET_TIME, finished, shows
from model import CAUSE, COMMAND, always, holds, in_order, refusal

pytestmark = pytest.mark.anyio

FOREIGN_ID = "run-" + "0123456789" * 5
QUICK_KEEP_ALIVES = ("hold.headers=500ms", "hold.keep_alive=500ms")
# Claude Code takes no shorter limit than this.
IDLE_SECONDS = 10
IMPATIENT = [kind(idle_limit=IDLE_SECONDS * 1000) for kind in (Codex, Claude, OpenCode, Pi, OldPi)]
HOPELESS = {"400": refusal(400), "401": refusal(401), "no_credit": refusal(429, code="insufficient_quota")}


def spent(resets_in):
    error = {"type": "usage_limit_reached", "message": f"Usage limit reached: {CAUSE}", "resets_in_seconds": resets_in}
    return refusal(429, body={"error": error}, headers={"x-should-retry": "false"})


@pytest.mark.parametrize("fault", HOPELESS)
async def test_a_hopeless_request_is_not_retried(compare, agent, fault):
    """With the shipped waits and budgets, so that the times are those that a user would see."""
    is_slow = (agent, fault) in {(CLAUDE, "401"), (CLAUDE, "no_credit"), (OPENCODE, "no_credit")}  # minutes of retries
    direct, reknit = await compare(always(HOPELESS[fault]), settings=(), max_requests=2 if is_slow else 12)
    assert reknit.last.exit_code != 0
    plainer_forms = fault == "400" and isinstance(agent, Pi)  # the error names nothing, and its text comes in parts
    assert reknit.last.requests <= direct.last.requests + plainer_forms


@pytest.mark.short
@pytest.mark.parametrize("agent", ON_PLANS)
async def test_a_plans_limit_is_shown_at_once_with_its_time(compare, agent):
    resets_at = int(time.time()) + 3600
    if agent.name == "claude":
        stated = {"status": "rejected", "representative-claim": "five_hour", "reset": str(resets_at)}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in stated.items()}
        limit = refusal(429, type="rate_limit_error", headers=headers)
    else:
        limit = refusal(429, body={"error": {"type": "usage_limit_reached", "resets_at": resets_at}})
    _, reknit = await compare(always(limit), settings=())
    assert reknit.last.counts == (1, 0, 1)
    assert shows(reknit.last, RESET_TIME)


@pytest.mark.short
async def test_a_refused_history_is_mended_and_paid_for_once(compare, agent):
    def script(requests):
        if len(requests) == 1:
            return [{"call": agent.shell(COMMAND) | {"id": FOREIGN_ID}}, "finish"]
        return holds(requests[-1], FOREIGN_ID) and refusal(400, message="Invalid 'input[3].call_id': string too long.")

    direct, reknit = await compare(script, turns=2, max_requests=30)
    assert [each.exit_code for each in direct.endings] == [1, 1]
    assert [each.counts for each in reknit.endings] == [(0, 1, 3), (0, 1, 4)]
    assert finished(reknit.last)


def spent_for(seconds):
    """The limit holds on the clock, however often it is tried."""
    first_asked = {}

    def script(requests):
        left = first_asked.setdefault(id(requests), time.monotonic()) + seconds - time.monotonic()
        return left > 0 and spent(int(left) + 1)

    return script


@pytest.mark.parametrize("agent", IMPATIENT)
async def test_patient_waits_longer_than_the_agent_would(compare):
    """The agent's idle timer is shorter than the wait, so it would leave but for the keep-alives."""
    script = spent_for(IDLE_SECONDS + 3)
    direct, reknit = await compare(script, profile="patient", settings=QUICK_KEEP_ALIVES, max_requests=3)
    assert not finished(direct.last)
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 3)
    assert reknit.outcomes() == ["called_tools", "answered"]


@pytest.mark.parametrize("agent", IMPATIENT[:3])
async def test_an_agent_that_reconnects_goes_on_with_the_same_wait(compare):
    settings = ("hold.headers=500ms", "hold.keep_alive=1h")
    _, reknit = await compare(spent_for(IDLE_SECONDS + 6), profile="patient", settings=settings, max_requests=3)
    assert reknit.last.counts == (0, 1, 3)
    assert reknit.outcomes() == ["host_left", "called_tools", "answered"]
    assert reknit.statuses() == [("completed", ["completed"])]


async def test_patient_finishes_after_a_limit_in_mid_answer(compare):
    limit = {"error": {"code": "usage_limit_reached", "message": "Usage limit reached. Resets in 2s"}}
    _, reknit = await compare(in_order([{"text": "Let me"}, limit]), profile="patient")
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 3)
    assert reknit.outcomes() == ["retry", "called_tools", "answered"]


async def test_stopping_the_agent_ends_the_wait(compare):
    async def play(trial):
        async with trial.started():
            if trial.prefix:  # with no proxy there is no wait to stop
                await trial.wait_for(
                    lambda: any(each.section == "recover" for turn in trial.turns() for _, each in turn.decisions)
                )
                trial.interrupt()

    script = always(spent(5 * 3600))
    _, reknit = await compare(script, play=play, profile="patient", settings=QUICK_KEEP_ALIVES, max_requests=1)
    assert reknit.last.requests == 1
    assert reknit.statuses() == [("cancelled", [])]
