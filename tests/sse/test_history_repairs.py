"""Histories that a provider would refuse are mended on the way up."""

import json

import pytest

from reknit.wire.effects import OpenUpstream
from reknit.wire.engine import Engine
from reknit.wire.inputs import HostRequest
from sse.kit import every_dialect
from support import policy

UNKNOWN = "[no result was recorded for this call; whether it ran is unknown]"
THOUGHT = {"type": "thinking", "thinking": "Hm", "signature": "c2ln"}


def user(text):
    return {"role": "user", "content": text}


def calls(dialect, *ids):
    if dialect == "responses":
        return [{"type": "function_call", "call_id": id, "name": "run", "arguments": "{}"} for id in ids]
    if dialect == "messages":
        blocks = [{"type": "tool_use", "id": id, "name": "run", "input": {}} for id in ids]
        return [{"role": "assistant", "content": blocks}]
    listed = [{"id": id, "type": "function", "function": {"name": "run", "arguments": "{}"}} for id in ids]
    return [{"role": "assistant", "tool_calls": listed}]


def result(dialect, id, text):
    return {
        "chat": {"role": "tool", "tool_call_id": id, "content": text},
        "responses": {"type": "function_call_output", "call_id": id, "output": text},
        "messages": user([{"type": "tool_result", "tool_use_id": id, "content": text}]),
    }[dialect]


def upstream_body(dialect, body, raw=None):
    effects = Engine(policy()).feed(0, HostRequest(dialect=dialect, body=body, seed="seed", raw=raw))
    return next(effect for effect in effects if isinstance(effect, OpenUpstream)).body()


def mended(dialect, history, **more):
    key = "input" if dialect == "responses" else "messages"
    once = json.loads(upstream_body(dialect, {key: history, **more}))
    assert json.loads(upstream_body(dialect, once)) == once, "mending twice must change nothing more"
    return once[key]


def outline(history):
    """Calls, results and text in order, whatever the dialect."""
    found = []
    for entry in history:
        blocks = entry["content"] if isinstance(entry.get("content"), list) else entry.get("tool_calls") or [entry]
        for block in blocks:
            said = block.get("output") or block.get("content") or block.get("text")
            id = block.get("tool_use_id") or block.get("tool_call_id") or block.get("call_id") or block.get("id")
            found.append((id, said) if id and said else id or said)
    return found


@every_dialect
def test_a_sound_request_goes_up_byte_for_byte(dialect):
    history = [user("Go"), *calls(dialect, "a"), result(dialect, "a", "ok")]
    body = {"input" if dialect == "responses" else "messages": history, "novel": 10**30}
    spelt = json.dumps(body, indent=3).encode()
    assert upstream_body(dialect, body, spelt) == spelt


@every_dialect
@pytest.mark.parametrize("after", [["Stop"], []], ids=["then a message", "at the end"])
def test_a_call_with_no_result_gets_a_placeholder(dialect, after):
    history = [user("Go"), *calls(dialect, "a"), *map(user, after)]
    assert outline(mended(dialect, history)) == ["Go", "a", ("a", UNKNOWN), *after]


@every_dialect
def test_a_placeholder_leaves_the_real_result_beside_it_alone(dialect):
    history = [user("Go"), *calls(dialect, "a", "b"), result(dialect, "b", "real"), user("Stop")]
    assert outline(mended(dialect, history)) == ["Go", "a", "b", ("a", UNKNOWN), ("b", "real"), "Stop"]


def test_a_messages_placeholder_is_an_error_that_leads_the_very_next_message():
    content = mended("messages", [user("Go"), *calls("messages", "a"), user("Stop")])[2]["content"]
    assert [(block["type"], block.get("is_error")) for block in content] == [("tool_result", True), ("text", None)]


@every_dialect
def test_a_result_whose_call_is_gone_becomes_text(dialect):
    history = [user("Summary"), result(dialect, "gone", "42 files")]
    assert outline(mended(dialect, history)) == ["Summary", "[Output of an earlier tool call]\n42 files"]


@every_dialect
def test_a_second_result_for_one_call_becomes_text(dialect):
    history = [user("Go"), *calls(dialect, "a"), result(dialect, "a", "one"), result(dialect, "a", "two")]
    assert outline(mended(dialect, history))[2:] == [("a", "one"), "[Output of an earlier tool call]\ntwo"]


@pytest.mark.parametrize("kept", [{"previous_response_id": "resp_1"}, {"conversation": "conv_1"}], ids=str)
def test_a_result_whose_call_may_be_on_the_server_is_left_alone(kept):
    history = [result("responses", "earlier", "ok")]
    assert mended("responses", history, **kept) == history


@pytest.mark.parametrize("dialect", ["chat", "messages"])
def test_a_result_that_comes_after_text_is_moved_to_its_call(dialect):
    history = [user("Go"), *calls(dialect, "a"), user("Wait"), result(dialect, "a", "late")]
    assert outline(mended(dialect, history)) == ["Go", "a", ("a", "late"), "Wait"]


@every_dialect
def test_colliding_ids_are_renamed_in_pairs_and_alike_on_every_request(dialect):
    rounds = [[*calls(dialect, "same"), result(dialect, "same", text)] for text in ("one", "two", "three")]
    shorter = outline(mended(dialect, [user("Go"), *rounds[0], *rounds[1]]))
    longer = outline(mended(dialect, [user("Go"), *rounds[0], *rounds[1], *rounds[2]]))
    ids = longer[1::2]
    assert (ids[0], len(set(ids))) == ("same", 3)
    assert longer[2::2] == list(zip(ids, ("one", "two", "three"), strict=True))
    assert longer[:5] == shorter


def test_an_unsigned_thinking_block_is_left_out_and_a_signed_one_kept():
    text = {"type": "text", "text": "Hi"}
    finished, cut = (
        {"role": "assistant", "content": each} for each in ([THOUGHT, text], [THOUGHT | {"signature": ""}])
    )
    history = [user("Go"), finished, user("More"), cut, user("Again")]
    assert mended("messages", history) == [user("Go"), finished, user("More"), user("Again")]


def test_a_reasoning_item_that_nothing_followed_is_left_out():
    kept, dangling = ({"type": "reasoning", "id": id, "summary": []} for id in ("rs_1", "rs_2"))
    sound = [user("Go"), kept, *calls("responses", "a"), result("responses", "a", "ok")]
    assert mended("responses", [*sound, dangling, user("Again")]) == [*sound, user("Again")]
