"""Faults in what an agent asks for beside its main thread: sub-agents and compaction."""

import json
import re

import pytest

from agents import CLAUDE, CODEX, OLD_PI, OPENCODE
from comparison import finished, shows
from model import ANSWER, DONE, RESET_TEXT, RESULT, holds, in_order, refusal
from trial import PROMPT

pytestmark = pytest.mark.anyio

TASK, SUMMARY = "a-task-for-the-sub-agent", "a-summary-of-the-thread"


def codex_call(name, **arguments):
    """Its tools for sub-agents are in a namespace, which a script's `call` cannot name."""
    item = {"type": "function_call", "id": f"fc_{name}", "call_id": name, "namespace": "multi_agent_v1", "name": name}
    about = {"output_index": 0, "item": item | {"arguments": json.dumps(arguments)}}
    events = ({"type": f"response.output_item.{end}", **about} for end in ("added", "done"))
    return ["opening", *({"raw": f"data: {json.dumps(each)}\n\n"} for each in events), "finish"]


def delegation(agent, request):
    if agent is CODEX:
        spawned = re.search(rb'agent_id\\":\\"([\w-]+)', request.body)
        return (
            codex_call("wait_agent", targets=[spawned[1].decode()])
            if spawned
            else codex_call("spawn_agent", message=TASK)
        )
    name, arguments = {
        CLAUDE: ("Agent", {"subagent_type": "general-purpose", "run_in_background": False}),
        OPENCODE: ("task", {"subagent_type": "general"}),
    }[agent]
    return [{"call": {"name": name, "arguments": {"description": "A test", "prompt": TASK, **arguments}}}, "finish"]


@pytest.mark.parametrize("agent", [CODEX, CLAUDE, OPENCODE])  # pi has none
async def test_a_reset_in_a_sub_agent(compare, agent):
    def script(requests):
        if holds(requests[-1], PROMPT):
            return DONE if holds(requests[-1], ANSWER) else delegation(agent, requests[-1])
        return sum(not holds(each, PROMPT) for each in requests) == 1 and RESET_TEXT

    _, reknit = await compare(script)
    assert finished(reknit.last)
    assert reknit.last.tool_runs == ["ran"]
    assert sum(not holds(each, PROMPT) for each in reknit.requests) == 3
    assert {status for status, _ in reknit.statuses()} == {"completed"}
    assert len(reknit.replays()) == 2  # each has a thread of its own


def asks_for_a_summary(request):
    return not holds(request, SUMMARY) and (not request.json.get("tools") or holds(request, "<summary>"))


def overflows(request):
    return holds(request, RESULT) and not holds(request, SUMMARY) and not asks_for_a_summary(request)


def overflowing(error, *first_summaries):
    def script(requests):
        if asks_for_a_summary(requests[-1]):
            fault = in_order(*first_summaries)(list(filter(asks_for_a_summary, requests)))
            return fault or [{"text": f"<summary>{SUMMARY}</summary>"}, "finish"]
        return error if overflows(requests[-1]) else holds(requests[-1], SUMMARY) and DONE

    return script


async def test_a_reset_in_a_compaction(compare, agent):
    """Codex and old pi compact only when the next message comes."""
    error = refusal(400, code="context_length_exceeded", message="prompt is too long: 9000 tokens > 8192 maximum")
    _, reknit = await compare(overflowing(error, RESET_TEXT), turns=2 if agent in (CODEX, OLD_PI) else 1)
    assert sum(map(asks_for_a_summary, reknit.requests)) == 2
    assert reknit.last.tool_runs == ["ran"]
    assert shows(reknit.last, ANSWER)


async def test_an_overflow_sent_as_a_500_is_not_retried_as_it_was(compare, agent):
    """The error names the output limit, so a request that has one is tried once more with a lower one."""
    error = refusal(500, message="`inputs` tokens + `max_new_tokens` must be <= 8192")
    direct, reknit = await compare(overflowing(error), max_requests=5)
    assert sum(map(overflows, direct.requests)) >= 4
    refused = [each.body for each in reknit.requests if overflows(each)]
    assert len(set(map(bytes, refused))) == len(refused) <= 2
    if agent is not OLD_PI:  # which exits in silence on any overflow
        assert shows(reknit.last, "context window" if agent is CODEX else ANSWER)
