"""Conversations that begin alike, with no header to name them, are told apart by their histories."""

import json

import pytest

from proxy.kit import ask
from reknit.proxy.threads import registry
from reknit.transcript.index import Index
from reknit.transcript.opening import open_bytes
from reknit.transcript.summary import summary_of
from reknit.transcript.threads import turns_of
from sse.kit import CUT
from support import NO_WAITING, proxied, scenario

pytestmark = pytest.mark.anyio


def history(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


def answers(*texts):
    return [[{"text": text}, "finish"] for text in texts]


def threads(turns):
    found = {}
    for turn in reversed(turns):
        found.setdefault(turn.thread, []).append((turn.facts.number, turn.facts.prompt))
    return list(found.values())


def listed(data_dir):
    return threads(Index(data_dir / "transcripts").turns())


A, B = ("hi", "Hello", "apples"), ("hi", "Good day", "bananas")
APART = [[(1, "hi"), (2, "apples")], [(1, "hi"), (2, "bananas")]]


@pytest.mark.parametrize("order", ["aabb", "abab", "abba"])
@pytest.mark.parametrize("stream", [True, False])
async def test_each_goes_on_in_a_thread_of_its_own(tmp_path, order, stream):
    said = [{"a": A, "b": B}[who][: 3 if who in order[:at] else 1] for at, who in enumerate(order)]
    replies = [{"a": A, "b": B}[who][1] for who in order]
    async with proxied(scenario(*answers(*replies)), tmp_path) as rig:
        for texts in said:
            await ask(rig.url, messages=history(*texts), stream=stream)
    assert listed(tmp_path) == APART


async def test_a_later_proxy_does_not_add_to_an_earlier_ones_conversation(tmp_path):
    for texts in (A, B):
        async with proxied(scenario(*answers(texts[1])), tmp_path) as rig:
            for length in (1, 3):
                await ask(rig.url, messages=history(*texts[:length]))
    assert listed(tmp_path) == APART


async def test_a_retry_keeps_its_budget_while_the_other_conversation_goes_on(tmp_path):
    attempts = scenario(*answers("Hello"), CUT, *answers("Fine"), CUT)
    async with proxied(attempts, tmp_path, settings=(*NO_WAITING, "budgets.transport=1")) as rig:
        replies = [await ask(rig.url, messages=history(*texts)) for texts in (A[:1], B[:1], A, B[:1])]
    assert ["Reknit gave up" in each.text for each in replies] == [False, False, False, True]
    assert listed(tmp_path) == [APART[0], [(1, "hi")]]


@pytest.mark.parametrize(
    "third",
    [("hi", "Hello", "pears"), ("hi", "We spoke of fruit", "apples", "Yes", "pears")],
    ids=["edited", "trimmed"],
)
async def test_a_history_that_the_host_rewrites_stays_one_conversation(tmp_path, third):
    async with proxied(scenario(*answers("Hello")), tmp_path) as rig:
        for texts in (A[:1], A, third):
            await ask(rig.url, messages=history(*texts))
    assert listed(tmp_path) == [[(1, "hi"), (2, "apples"), (3, "pears")]]


async def test_the_log_names_no_host_for_a_plain_program(logged, tmp_path):
    async with proxied(scenario(*answers("Hello")), tmp_path) as rig:
        await ask(rig.url)
    assert "completed  model m  1 attempt" in logged("completed")[-1]


async def test_a_header_outweighs_the_history(tmp_path):
    async with proxied(scenario(*answers("Hello")), tmp_path) as rig:
        for _ in range(2):
            await ask(rig.url, messages=history("hi"), headers={"x-session-id": "one"})
    assert listed(tmp_path) == [[(1, "hi"), (2, "hi")]]


def test_the_list_parts_conversations_that_share_a_file():
    def entry(texts):
        asked = {"text": json.dumps({"model": "m", "messages": history(*texts)})}
        answer = {"text": json.dumps({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]})}
        request = {"method": "POST", "url": "https://a.example/v1/chat/completions", "postData": asked}
        return {"request": request, "response": {"status": 200, "content": answer}}

    har = json.dumps({"log": {"entries": [entry(texts) for texts in (A[:1], B[:1], A, B)]}})
    turns = turns_of([summary_of(open_bytes("a.har", har.encode()), 0)])
    assert threads(turns) == [[(1, "hi"), (3, "apples")], [(2, "hi"), (4, "bananas")]]


async def test_each_keeps_its_budget_over_a_restart(tmp_path):
    settings, replies = (*NO_WAITING, "budgets.transport=1"), []
    for attempts, said in (
        (scenario(*answers("Hello", "Good day"), CUT), (A[:1], B[:1], A, B)),
        (scenario(CUT), (B, A)),
    ):
        async with proxied(attempts, tmp_path, settings=settings) as rig:
            replies += [await ask(rig.url, messages=history(*texts)) for texts in said]
    assert ["Reknit gave up" in each.text for each in replies[2:]] == [False, False, True, True]
    assert listed(tmp_path) == APART


@pytest.mark.parametrize("waiting", [A, B], ids=["first", "second"])
async def test_one_that_was_forgotten_keeps_its_budget(tmp_path, monkeypatch, waiting):
    monkeypatch.setattr(registry, "_MAX_IDLE", 1)
    attempts = scenario(*answers("Hello", "Good day"), CUT, *answers("Fine"), CUT)
    async with proxied(attempts, tmp_path, settings=(*NO_WAITING, "budgets.transport=1")) as rig:
        said = (A[:1], B[:1], waiting, B if waiting is A else A, waiting)
        replies = [await ask(rig.url, messages=history(*texts)) for texts in said]
    assert ["Reknit gave up" in each.text for each in replies] == [False] * 4 + [True]


async def test_a_first_message_that_is_sent_all_day_takes_few_threads_and_spares_one_that_waits(tmp_path):
    attempts = scenario(*answers("Hello"), CUT, *answers(*["Good day"] * 40), CUT)
    async with proxied(attempts, tmp_path, settings=(*NO_WAITING, "budgets.transport=1")) as rig:
        replies = [await ask(rig.url, messages=history(*texts)) for texts in (A[:1], A, *[B[:1]] * 40, A)]
        assert len(rig.proxy.registry._all) == registry._MAX_ALIKE
    assert "Reknit gave up" in replies[-1].text
    assert len(listed(tmp_path)) == 41
