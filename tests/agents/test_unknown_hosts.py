"""How a host is known, and what becomes of one that is not."""

import pytest

from agents import CODEX, PI, OldPi, Pi
from comparison import finished
from model import COMMAND, CUT_TEXT, RESET_TEXT, cut_short, in_order, refusal
from trial import UNKNOWN_HOSTS

pytestmark = pytest.mark.anyio

TEXT = CUT_TEXT[:-1]
OWN_PROMPT = "--system-prompt Help."
APIS = ("openai-completions", "openai-responses", "anthropic-messages")


def faults(agent):
    return {
        "cut": CUT_TEXT,
        "reset": RESET_TEXT,
        "cut_call": [*TEXT, cut_short(agent.shell(COMMAND)), "eof"],
        "torn_frame": [*TEXT, {"raw": 'data: {"type": "'}, "eof"],
        "error_event": [*TEXT, {"error": {"type": "api_error", "code": "server_error", "message": "Internal error"}}],
        "503": refusal(503),
    }


def hosts_in(trial):
    return {each.result for turn in trial.turns() for _, each in turn.decisions if each.section == "identity.hosts"}


@pytest.mark.parametrize("fault", faults(CODEX))
async def test_an_unknown_agent_survives_what_it_would_alone(compare, agent, fault):
    _, reknit = await compare(in_order(faults(agent)[fault]), profile=UNKNOWN_HOSTS)
    assert hosts_in(reknit) == {"agent"}
    assert finished(reknit.last)
    assert reknit.last.tool_runs == ["ran"]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("kind", "host"), [(Pi, "pi"), (OldPi, "agent")])
@pytest.mark.parametrize("agent", [PI])
async def test_pi_with_a_prompt_of_the_users_own(compare, kind, host, api):
    """An old release then has no name, since its user agent is its SDK's."""
    _, reknit = await compare(in_order(CUT_TEXT), agent=kind(api=api, flags=OWN_PROMPT))
    assert hosts_in(reknit) == {host}
    assert finished(reknit.last)
    assert reknit.last.counts == (0, 1, 3)
