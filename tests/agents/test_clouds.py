"""Claude Code on Vertex and Bedrock, at their own addresses."""

import pytest

from comparison import finished
from logins import claude_bedrock, claude_vertex
from model import CAUSE, COMMAND, CUT_TEXT, always, cut_short, in_order, refusal
from support import NO_WAITING
from trial import OnItsOwnAddress

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("agent", [claude_vertex, claude_bedrock])]

SMALL_BUDGETS = (*NO_WAITING, "budgets.transport=2")


def in_the_stream(kind):
    return {"error": {"type": kind, "message": CAUSE}}


async def test_faults_one_after_another(compare, agent):
    faults = [
        ["opening", in_the_stream("rate_limit_error")],
        refusal(429),
        [cut_short(agent.shell(COMMAND)), "eof"],
        [{"call": agent.shell(COMMAND)}, {"wait": "500ms"}, "reset"],
        [*CUT_TEXT[:-1], in_the_stream("api_error")],
    ]
    _, reknit = await compare(in_order(*faults), kind=OnItsOwnAddress, settings=NO_WAITING)
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, len(faults) + 2)
    assert reknit.outcomes() == ["retry", "called_tools", "answered"]


async def test_a_call_that_is_cut_by_the_token_limit(compare, agent):
    _, reknit = await compare(in_order([cut_short(agent.shell(COMMAND)), {"finish": "limit"}]), kind=OnItsOwnAddress)
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 3)


async def test_a_cut_that_never_clears(compare):
    _, reknit = await compare(always(CUT_TEXT), kind=OnItsOwnAddress, settings=SMALL_BUDGETS, max_requests=3)
    assert reknit.last.counts == (1, 0, 3)
    assert "Reknit gave up" in reknit.last.output
