"""Histories that a provider would refuse are mended on the way up."""

import json

import pytest

from reknit.wire.effects import OpenUpstream
from reknit.wire.engine import Engine
from reknit.wire.inputs import HostRequest
from sse.kit import ANSWER, HISTORY, error, every_dialect, once, sent, spoken
from support import play, policy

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
    if dialect == "gemini":
        return [{"role": "model", "parts": [{"functionCall": {"id": id, "name": "run", "args": {}}} for id in ids]}]
    listed = [{"id": id, "type": "function", "function": {"name": "run", "arguments": "{}"}} for id in ids]
    return [{"role": "assistant", "tool_calls": listed}]


def result(dialect, id, text):
    return {
        "chat": {"role": "tool", "tool_call_id": id, "content": text},
        "responses": {"type": "function_call_output", "call_id": id, "output": text},
        "messages": user([{"type": "tool_result", "tool_use_id": id, "content": text}]),
        "gemini": user([{"functionResponse": {"id": id, "name": "run", "response": {"output": text}}}]),
    }[dialect]


def upstream_body(dialect, body, raw=None, to=""):
    effects = Engine(policy()).feed(0, HostRequest(dialect=dialect, body=body, seed="seed", raw=raw, upstream_name=to))
    return next(effect for effect in effects if isinstance(effect, OpenUpstream)).body()


def mended(dialect, history, to="", **more):
    key = HISTORY[dialect]
    first = json.loads(upstream_body(dialect, {key: spoken(dialect, history), **more}, to=to))
    assert json.loads(upstream_body(dialect, first, to=to)) == first, "mending twice must change nothing more"
    return first[key]


def outline(history):
    """Calls, results and text in order, whatever the dialect."""
    found = []
    for entry in history:
        blocks = entry["content"] if isinstance(entry.get("content"), list) else entry.get("tool_calls") or [entry]
        for part in entry.get("parts", blocks):
            block = part.get("functionCall") or part.get("functionResponse") or part
            said = block.get("output") or block.get("content") or block.get("text")
            said = said or next(iter(block.get("response", {}).values()), None)
            id = block.get("tool_use_id") or block.get("tool_call_id") or block.get("call_id") or block.get("id")
            found.append((id, said) if id and said else id or said)
    return found


@every_dialect
def test_a_sound_request_goes_up_byte_for_byte(dialect):
    history = [user("Go"), *calls(dialect, "a"), result(dialect, "a", "ok")]
    body = {HISTORY[dialect]: spoken(dialect, history), "novel": 10**30}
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


@pytest.mark.parametrize("dialect", ["chat", "messages", "gemini"])
def test_a_second_result_for_one_call_becomes_text(dialect):
    history = [user("Go"), *calls(dialect, "a"), result(dialect, "a", "one"), result(dialect, "a", "two")]
    assert outline(mended(dialect, history))[2:] == [("a", "one"), "[Output of an earlier tool call]\ntwo"]


@pytest.mark.parametrize("kept", [{"previous_response_id": "resp_1"}, {"conversation": "conv_1"}], ids=str)
def test_a_result_whose_call_may_be_on_the_server_is_left_alone(kept):
    history = [result("responses", "earlier", "ok")]
    assert mended("responses", history, **kept) == history


@pytest.mark.parametrize("dialect", ["chat", "messages", "gemini"])
def test_a_result_that_comes_after_text_is_moved_to_its_call(dialect):
    history = [user("Go"), *calls(dialect, "a"), user("Wait"), result(dialect, "a", "late")]
    assert outline(mended(dialect, history)) == ["Go", "a", ("a", "late"), "Wait"]


@every_dialect
def test_colliding_ids_are_renamed_in_pairs_and_alike_on_every_request(dialect):
    rounds = [[*calls(dialect, "same"), result(dialect, "same", text)] for text in ("one", "two", "three")]
    shorter = outline(mended(dialect, [user("Go"), *rounds[0], *rounds[1]], to="anthropic"))
    longer = outline(mended(dialect, [user("Go"), *rounds[0], *rounds[1], *rounds[2]], to="anthropic"))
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
    assert mended("messages", history, to="anthropic") == [user("Go"), finished, user("More"), user("Again")]


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def with_status(status, text):
    return user([{"type": "tool_result", "tool_use_id": "a", "content": text, "status": status}])


def item(kind, **fields):
    return {"type": kind, "call_id": "a", **fields}


REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
(FUNCTION,), OUTPUT = calls("responses", "a"), result("responses", "a", "ok")
CONTAINER = {"environment": {"type": "container_reference"}}
VALID = {
    "a thread that the provider holds": ("messages", [result("messages", "a", "ok")], {"thread": {"type": "continue"}}),
    "no new messages in such a thread": ("messages", [], {"thread": {"type": "continue"}}),
    "a background tool's later results": (
        "messages",
        [*calls("messages", "a"), with_status("running", "1"), assistant(), result("messages", "a", "2")],
        {},
    ),
    "a result for the provider's own tool": (
        "messages",
        [assistant({"type": "server_tool_use", "id": "a"}), result("messages", "a", "ok")],
        {},
    ),
    "a new kind of result": ("messages", [*calls("messages", "a"), user([{"type": "novel_result"}])], {}),
    "a new kind of block before a result": (
        "messages",
        [*calls("messages", "a"), user([{"type": "novel"}]), result("messages", "a", "ok")],
        {},
    ),
    "a program's output": ("responses", [REASONING, item("program"), item("program_output")], {}),
    "a pending async call": ("responses", [FUNCTION | {"async": True}, user("Meanwhile")], {}),
    "a local shell call": ("responses", [item("local_shell_call"), {"type": "local_shell_call_output", "id": "a"}], {}),
    "a local shell call with a function's output": ("responses", [item("local_shell_call"), OUTPUT], {}),
    "a hosted shell call": ("responses", [item("shell_call", **CONTAINER), item("shell_call_output")], {}),
    "a new kind of call": ("responses", [item("novel"), OUTPUT], {}),
    "a new kind of output": ("responses", [FUNCTION, user("Wait"), item("novel_output")], {}),
    "a new kind of output alone": ("responses", [item("novel_output")], {}),
    "two outputs for one call": ("responses", [FUNCTION, OUTPUT, OUTPUT], {}),
    "an output for a call that is referred to": ("responses", [{"id": "fc_1"}, OUTPUT], {}),
    "instructions and no input": ("responses", [], {"instructions": "Greet the user"}),
    "a result with no id": ("chat", [*calls("chat", "a"), {"role": "tool", "name": "run", "content": "ok"}], {}),
    "a result under another role": ("chat", [*calls("chat", "a"), {"role": "ipython", "content": "ok"}], {}),
}
ONLY_SOME_REFUSE = {
    "unsigned thinking": (
        "messages",
        [user("Go"), assistant(THOUGHT | {"signature": ""}, {"type": "text", "text": "Hi"})],
        "messages.1.content.0: Invalid `signature` in `thinking` block",
    ),
    "reasoning that nothing followed": (
        "responses",
        [user("Go"), REASONING],
        "Item 'rs_1' of type 'reasoning' was provided without its required following item.",
    ),
    "one id in two rounds": (
        "chat",
        [user("Go"), *[*calls("chat", "a"), result("chat", "a", "ok")] * 2],
        "Duplicate value for 'tool_call_id'",
    ),
}


@pytest.mark.parametrize(("dialect", "history", "fields"), VALID.values(), ids=VALID)
def test_a_history_that_providers_accept_is_left_alone(dialect, history, fields):
    assert mended(dialect, history, **fields) == history


def test_a_call_beside_a_web_search_still_gets_its_placeholder():
    history = [assistant({"type": "server_tool_use", "id": "s"}, *calls("messages", "a")[0]["content"]), user("Stop")]
    assert outline(mended("messages", history)) == ["s", "a", ("a", UNKNOWN), "Stop"]


def histories(played, length):
    return [(body.get("messages") or body["input"])[:length] for body in sent(played)]


@pytest.mark.parametrize(("dialect", "history", "refusal"), ONLY_SOME_REFUSE.values(), ids=ONLY_SOME_REFUSE)
class TestAHistoryThatOnlySomeProvidersRefuse:
    def test_goes_up_as_it_is(self, dialect, history, refusal):
        assert mended(dialect, history) == history

    def test_is_amended_at_once_and_stays_so_in_the_next_turn(self, dialect, history, refusal):
        refused = [error(400, message=refusal, retryable=False)]
        played = play(refused, ANSWER, dialect=dialect, turns=[{"history": history}, {"say": "More"}])
        as_sent, amended, later = histories(played, len(history))
        assert as_sent == history != amended == later
        assert [(turn.status, turn.attempts, turn.waited) for turn in played.turns] == [
            ("completed", 2, 0),
            ("completed", 1, 0),
        ]

    def test_is_refused_in_the_first_words_if_the_mend_does_not_help(self, dialect, history, refusal):
        attempts = [error(400, message=refusal)], [error(400, message="Still no")]
        played = play(*attempts, dialect=dialect, turns=[*once(history=history), *once(say="More")])
        assert played.responses[0].error.message == refusal
        assert histories(played, len(history))[played.turns[0].attempts] == history

    def test_is_not_amended_for_another_refusal(self, dialect, history, refusal):
        turns = once(history=history, fields={"temperature": 3})
        played = play([error(400, message="Bad temperature")], dialect=dialect, turns=turns)
        assert played.turn.attempts == 1


def test_a_refusal_with_nothing_to_mend_is_not_sent_again():
    played = play([error(400, message="Invalid signature in thinking block")], dialect="messages", turns=once())
    reasons = [each.reason for each in played.decided("recover")[0].skipped if each.vetoed]
    assert played.turn.attempts == 1
    assert "amend: its edits change nothing: {drop: reasoning}, {drop: item_id} (with `may_lose: nothing`)" in reasons


@pytest.mark.parametrize("entry", [*calls("messages", "a"), result("messages", "a", "Done")], ids=["call", "result"])
def test_a_block_that_is_in_no_list_is_left_alone(entry):
    history = [user("Go"), entry | {"content": entry["content"][0]}, user("On")]
    assert mended("messages", history) == history


def test_a_placeholder_keeps_a_block_that_is_in_no_list():
    block = {"type": "text", "text": "On"}
    placeholder, kept = mended("messages", [user("Go"), *calls("messages", "a"), user(block)])[-1]["content"]
    assert (placeholder["content"], kept) == (UNKNOWN, block)
