"""A request pays only for its own turn's faults, however much it looks like another."""

import asyncio
import json

import pytest

from proxy.kit import ask, body, client, path
from reknit.standin.cursor_beats import cursor_beats
from reknit.standin.sockets import StandIn
from sse.kit import ANSWER, CUT, error
from support import NO_WAITING, proxied, scenario

pytestmark = pytest.mark.anyio

ONE_RETRY = (*NO_WAITING, "budgets.server=1", "budgets.transport=1", "identity.verdict_window=1h")
THREAD = {"x-session-id": "one"}
SYSTEM = {"messages": [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hello"}]}


@pytest.mark.parametrize(
    ("first", "second", "fields", "status"),
    [
        ({}, {}, {}, 200),
        ({}, {"x-stainless-retry-count": "0"}, {}, 200),
        ({}, {"x-stainless-retry-count": "1"}, {}, 500),
        ({}, {"x-stainless-retry-count": "1"}, {"seed": 2}, 200),
        (THREAD, THREAD, {}, 500),
        (THREAD, THREAD, {"stream": False}, 500),
        (THREAD, THREAD, {"temperature": 1}, 200),
        (THREAD, THREAD, SYSTEM, 200),
    ],
    ids=str,
)
async def test_a_verdict_is_repeated_only_to_a_retry(tmp_path, first, second, fields, status):
    async with proxied(scenario([error(500)], [error(500)], ANSWER), tmp_path, settings=ONE_RETRY) as rig:
        assert (await ask(rig.url, headers=first)).status_code == 500
        assert (await ask(rig.url, headers=second, **fields)).status_code == status


@pytest.mark.parametrize(("fields", "is_final"), [({}, True), ({"temperature": 1}, False), ({"model": "b"}, False)])
async def test_a_retry_that_we_asked_for_shares_its_budget_only_with_the_same_request(tmp_path, fields, is_final):
    async with proxied(scenario(CUT), tmp_path, settings=ONE_RETRY) as rig:
        await ask(rig.url)
        assert ("Reknit gave up" in (await ask(rig.url, **fields)).text) is is_final


async def test_parallel_cursor_agents_with_one_prompt_each_keep_their_run(tmp_path):
    def perform(visit):
        script = ["call", "results", {"text": f"Run {visit.number}"}, "finish"]
        return cursor_beats(scenario(script).script_for(1), visit.number)

    tools = [{"type": "function", "function": {"name": "run_command"}}]
    asking = body(stream=False, tools=tools)

    async def answer(http, said):
        result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "ok"}
        reply = await http.post(path(), json=asking | {"messages": [*asking["messages"], said, result]})
        return json.loads(reply.text)["choices"][0]["message"]["content"]

    async with proxied(StandIn(perform, http2=True), tmp_path, cursor=True) as rig, client(rig.url) as http:
        calls = [(await http.post(path(), json=asking)).json()["choices"][0]["message"] for _ in range(3)]
        texts = [await answer(http, calls[1]), *await asyncio.gather(answer(http, calls[2]), answer(http, calls[0]))]
    assert (texts, len(rig.upstream.visits)) == (["Run 2", "Run 3", "Run 1"], 3)
