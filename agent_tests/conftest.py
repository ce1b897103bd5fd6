import socket

import pytest
from trial import Claude, Codex, OpenCode


@pytest.fixture(autouse=True)
def loopback_only():
    """The agents run without their sandboxes, and would call home if they could."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("these tests need a network namespace of their own: run `make test-agents`", returncode=2)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=[Codex(), OpenCode(), Claude()], ids=lambda agent: agent.name)
def agent(request):
    return request.param


@pytest.fixture
def record(request):
    return lambda *entry: request.node.user_properties.append(entry)


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("what was seen")
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for _, seen in report.user_properties:
            terminalreporter.line(f"{report.head_line}: {seen}")
