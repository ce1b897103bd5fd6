import asyncio
import socket

import pytest

from agents import AGENTS, Agent
from comparison import harms
from trial import Case, Trial


@pytest.fixture(autouse=True)
def loopback_only():
    """The agents run without their sandboxes, and would call home if they could."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("these tests need a network namespace of their own: run `make test-agents`", returncode=2)


@pytest.fixture(params=AGENTS)
def agent(request):
    return request.param


@pytest.fixture
def compare(agent, tmp_path, record_property):
    """Plays a case with no proxy and through Reknit, fails if the second is worse, and returns both trials.

    A test that plays several cases gives each a `label`.
    """

    async def compare(*script, play=Trial.all_turns, agent=agent, label="", kind=Trial, **options):
        case = Case(agent, *script, **options)
        direct, reknit = kind(case, tmp_path / f"{label}direct"), kind(case, tmp_path / f"{label}reknit")
        async with asyncio.TaskGroup() as sides:  # at once, so that both bear the same load
            sides.create_task(reknit.through_reknit(play))
            if not case.cursor:  # no agent can talk to Cursor by itself
                sides.create_task(direct.directly(play))
        for side in (direct, reknit):
            record_property(side.folder.name, "; ".join(map(str, side.endings)) or "none")
        if not case.cursor:
            assert direct.requests or case.outage, "the agent never reached the stand-in: nothing can be compared"
            assert [harm for pair in zip(direct.endings, reknit.endings, strict=True) for harm in harms(*pair)] == []
        return direct, reknit

    return compare


def pytest_make_parametrize_id(val):
    return str(val) if isinstance(val, Agent) else None


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("what was seen")
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        if report.user_properties:
            terminalreporter.line(report.head_line)
        for side, seen in report.user_properties:
            terminalreporter.line(f"    {side}: {seen}")
