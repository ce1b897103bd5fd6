"""Gemini CLI, on the faults that it does not survive alone and on those that it does."""

import json

import pytest

from agents import GEMINI
from comparison import finished, shows
from logins import gemini, gemini_plan, gemini_vertex
from model import CAUSE, COMMAND, CUT_TEXT, RESET_TEXT, always, in_order, refusal
from network import FIN
from support import NO_WAITING
from trial import OnItsOwnAddress

pytestmark = pytest.mark.anyio


def event(**candidate):
    return {"raw": f"data: {json.dumps({'candidates': [candidate]})}\n\n"}


SHELL = GEMINI.shell(COMMAND)
CALL = event(
    content={"role": "model", "parts": [{"functionCall": {"name": SHELL["name"], "args": SHELL["arguments"]}}]}
)
MALFORMED = [event(finishReason="MALFORMED_FUNCTION_CALL")]


@pytest.fixture
def agent():
    return GEMINI


@pytest.mark.short
async def test_a_reset_after_a_call(compare):
    _, reknit = await compare(in_order([CALL, {"wait": "200ms"}, "reset"], [CALL, "finish"]))
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 3)
    assert reknit.statuses()[-1][0] == "completed"
    assert len(reknit.turns()) == 1


@pytest.mark.short
async def test_four_malformed_calls(compare):
    direct, reknit = await compare(in_order(*[MALFORMED] * 4))
    assert (finished(direct.last), finished(reknit.last)) == (False, True)
    assert reknit.last.counts == (0, 1, 6)


@pytest.mark.parametrize(("agent", "how"), [(GEMINI, {"connect": True}), (gemini_plan, {"kind": OnItsOwnAddress})])
async def test_cuts_before_and_after_the_tool(compare, how):
    _, reknit = await compare(in_order(RESET_TEXT, None, CUT_TEXT), **how)
    assert finished(reknit.last)
    assert reknit.outcomes() == ["retry", "called_tools", "retry", "answered"]


@pytest.mark.parametrize("agent", [gemini, gemini_vertex])
async def test_an_early_close_in_text_and_after_a_call(compare):
    direct, reknit = await compare(
        in_order([*CUT_TEXT[:-1], FIN], [CALL, {"wait": "200ms"}, FIN]), kind=OnItsOwnAddress
    )
    assert (direct.last.counts, shows(direct.last, "terminated")) == ((1, 0, 1), True)
    assert (reknit.last.counts, finished(reknit.last)) == ((0, 1, 4), True)


@pytest.mark.parametrize("agent", [gemini_plan])
@pytest.mark.parametrize("fault", [CUT_TEXT[-1], {"error": {"status": 400, "message": CAUSE}}], ids=["cut", "refusal"])
async def test_a_login_is_told_why_its_answer_stops(compare, fault):
    _, reknit = await compare(
        lambda requests: requests[1:] and [*CUT_TEXT[:-1], fault],
        kind=OnItsOwnAddress,
        settings=(*NO_WAITING, "budgets.transport=1"),
    )
    assert reknit.last.counts[:2] == (1, 1)
    assert shows(reknit.last, f"Reknit gave up|{CAUSE}")


async def test_a_daily_quota(compare):
    violations = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]}
    _, reknit = await compare(
        always(refusal(429, body={"error": {"code": 429, "message": CAUSE, "details": [violations]}}))
    )
    assert reknit.last.requests == 1
    assert shows(reknit.last, "daily quota")
