"""A request that calls itself a first try is not the retry that another was asked for."""

import pytest

from proxy.kit import ask
from sse.kit import CUT
from support import NO_WAITING, proxied, scenario

pytestmark = pytest.mark.anyio

FIRST = {"x-stainless-retry-count": "0"}


@pytest.mark.parametrize(
    ("headers", "shares_the_budget"),
    [
        (FIRST, False),
        ({"x-stainless-retry-count": "1"}, True),
        (FIRST | {"x-session-id": "one"}, True),
        (FIRST | {"user-agent": "opencode/1"}, True),
    ],
    ids=str,
)
async def test_only_a_host_that_may_retry_above_its_sdk_is_doubted(tmp_path, headers, shares_the_budget):
    tools = [{"type": "function", "function": {"name": "run_command"}}] if "user-agent" in headers else []
    async with proxied(scenario(CUT), tmp_path, settings=(*NO_WAITING, "budgets.transport=1")) as rig:
        await ask(rig.url, headers=headers, tools=tools)
        assert ("Reknit gave up" in (await ask(rig.url, headers=headers, tools=tools)).text) is shares_the_budget
