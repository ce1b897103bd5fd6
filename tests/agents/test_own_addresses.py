"""Each agent on its default address and login, where `run` must change nothing but what becomes of a fault."""

import re

import pytest

from comparison import asked, finished, form_of
from logins import LOGINS, UNPROTECTED
from model import FORBIDDEN_TOOL, RESET_TEXT, in_order, refusal
from trial import OnItsOwnAddress

pytestmark = pytest.mark.anyio

SHORT = {"codex_websocket", "codex_in_a_script", "claude_plan", "claude_bedrock", "claude_vertex", "pi_openrouter"}
CASES = [pytest.param(each, marks=[pytest.mark.short] * (each.label in SHORT)) for each in LOGINS]


@pytest.mark.parametrize("agent", CASES)
async def test_it_asks_the_same_of_the_same_hosts(compare, agent):
    direct, reknit = await compare(
        in_order(RESET_TEXT, refusal(503, message="Service unavailable")), kind=OnItsOwnAddress
    )
    assert finished(direct.last)
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 4)
    assert {each.headers["host"] for each in reknit.requests} == {agent.host}
    assert asked(reknit) == asked(direct)
    assert not agent.label.endswith("websocket") or reknit.requests[0].headers[":method"] == "GET"
    assert form_of(reknit.requests[0]) == form_of(direct.requests[0])

    if agent.agent.name == "claude":  # its organisation has a say only on Anthropic's own address
        tools = {each["name"] for each in reknit.requests[0].json["tools"]}
        assert (FORBIDDEN_TOOL in tools) == (agent.host != "api.anthropic.com")

    closing = "\n".join(re.findall(r"(?m)^reknit: .*", reknit.output))
    if agent.warning:
        assert agent.warning in closing
        assert reknit.outcomes() == []
    else:
        assert reknit.outcomes() == ["retry", "called_tools", "answered"]  # the agent never saw the 503
        assert "1 turn recovered" in closing
        assert UNPROTECTED not in closing
