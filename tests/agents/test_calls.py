"""Calls that cannot be run, in an answer that ends properly."""

import pytest

from comparison import finished, shows
from model import COMMAND, always, cut_short
from trial import UNKNOWN_HOSTS

pytestmark = pytest.mark.anyio

with_and_without_text = pytest.mark.parametrize("before", [[], [{"text": "Let me see."}]], ids=["bare", "after_text"])


def over_the_limit(agent):
    return [cut_short(agent.shell(COMMAND)), {"finish": "limit"}]


def broken(agent):
    return [{"call": cut_short(agent.shell(COMMAND))["cut_call"]}, "finish"]


def until_told(fault):
    """A model that is asked the same thing again makes the same mistake."""

    def script(requests):
        first, last = (each.json.get("messages") or each.json["input"] for each in (requests[0], requests[-1]))
        return first == last and fault

    return script


@with_and_without_text
async def test_a_token_limit_inside_a_call(compare, agent, before):
    _, reknit = await compare(until_told([*before, *over_the_limit(agent)]))
    assert finished(reknit.last)
    assert reknit.last.tool_runs == ["ran"]


@with_and_without_text
async def test_a_call_that_never_fits(compare, agent, before):
    _, reknit = await compare(always([*before, *over_the_limit(agent)]))
    assert (reknit.last.exit_code, reknit.last.tool_runs) == (1, [])
    assert shows(reknit.last, "token limit")


@with_and_without_text
async def test_broken_json_until_the_model_is_told(compare, agent, before):
    _, reknit = await compare(until_told([*before, *broken(agent)]))
    assert finished(reknit.last)
    assert reknit.last.tool_runs == ["ran"]


@pytest.mark.parametrize("fault", [over_the_limit, broken])
async def test_an_unknown_agent_has_the_call_made_again_too(compare, agent, fault):
    _, reknit = await compare(until_told(fault(agent)), profile=UNKNOWN_HOSTS)
    assert finished(reknit.last)
    assert reknit.last.tool_runs == ["ran"]


async def test_broken_json_that_stays_broken(compare, agent):
    _, reknit = await compare(always(broken(agent)))
    assert (reknit.last.exit_code, reknit.last.tool_runs) == (1, [])
    assert shows(reknit.last, "incomplete tool call")
