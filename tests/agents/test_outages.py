"""An upstream whose port is closed."""

import asyncio

import pytest

from agents import AGENTS, CODEX
from comparison import finished
from trial import UNKNOWN_HOSTS

pytestmark = pytest.mark.anyio


@pytest.mark.timeout(600)
@pytest.mark.parametrize("agent", [CODEX])
async def test_an_outage_of_seven_minutes(compare):
    """It outlasts the shipped budgets, and every agent's idle timer. The cases only wait, so they run side by side."""
    cases = {str(agent): {"agent": agent} for agent in AGENTS}
    cases |= {f"codex_{profile}": {"profile": profile} for profile in ("patient", "buffered")}
    cases["codex_unknown"] = {"profile": UNKNOWN_HOSTS}
    plays = (compare(label=f"{name}-", settings=(), outage=420, **case) for name, case in cases.items())
    for name, (direct, reknit) in zip(cases, await asyncio.gather(*plays), strict=True):
        assert finished(direct.last) == name.startswith("codex"), name
        if finished(direct.last):
            assert reknit.last.counts == (0, 1, 2), name


@pytest.mark.short
@pytest.mark.parametrize("agent", [CODEX])
async def test_an_outage_that_outlasts_the_budgets(compare):
    settings = ("backoff.initial=100ms", "backoff.max=100ms", "hold.headers=1s")
    direct, reknit = await compare(outage=8, settings=settings)
    assert finished(direct.last)
    assert reknit.last.counts == (0, 1, 2)
