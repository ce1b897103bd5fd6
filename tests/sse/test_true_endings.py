"""What was cut never passes as whole, and what the provider ran never runs again."""

import pytest

from sse.kit import ANSWER, chunk, classes, error, events, every_dialect, once, raw, sent, types
from support import play

START = {"text": "The quick brown fox jumps "}


@pytest.mark.parametrize("reason", ["abort", "server_error", "error", "network_error"])
@pytest.mark.parametrize("dialect", ["chat", "messages"])
def test_a_finish_reason_that_names_a_fault_is_an_error(dialect, reason):
    ending = {
        "chat": chunk({}, reason, id=None),
        "messages": {"type": "message_delta", "delta": {"stop_reason": reason}},
    }
    played = play([START, raw(ending[dialect])], ANSWER, dialect=dialect)
    assert [(seen.succeeded, seen.finish) for seen in played.responses] == [(False, None), (True, "stop")]
    assert played.decided("classify")[0].facts["finish.raw"] == reason


def items(*listed):
    ends = ("added", "done")
    return raw(*({"type": f"response.output_item.{end}", "item": item} for item in listed for end in ends))


def block(kind, name):
    return raw({"type": "content_block_start", "index": 0, "content_block": {"type": kind, "id": "s", "name": name}})


def answered(kind, **fields):
    return items({"type": kind, "call_id": "a", **fields}, {"type": f"{kind}_output", "call_id": "a"})


WITH_EFFECTS = {
    "remote MCP": ("responses", items({"type": "mcp_call", "id": "m", "name": "web_search"})),
    "hosted shell": ("responses", items({"type": "shell_call", "call_id": "a", "environment": {"type": "container"}})),
    "a shell that shows it only by its output": ("responses", answered("shell_call")),
    "a function that the gateway ran": ("responses", answered("function_call", name="pay", arguments="{}")),
    "code interpreter": ("responses", items({"type": "code_interpreter_call", "id": "c"})),
    "a new kind of tool": ("responses", items({"type": "robot_call", "id": "r"})),
    "remote MCP on Messages": ("messages", block("mcp_tool_use", "web_search")),
    "code execution": ("messages", block("server_tool_use", "bash_code_execution")),
    "a tool in a Chat delta": ("chat", raw(chunk({"executed_tools": [{"type": "python"}]}, id=None))),
}
READ_ONLY = {
    "web search": ("responses", items({"type": "web_search_call", "id": "w"})),
    "the clock": ("responses", answered("clock_call")),
    "a list of MCP tools": ("responses", items({"type": "mcp_list_tools", "id": "l"})),
    "web fetch": ("messages", block("server_tool_use", "web_fetch")),
}


@pytest.mark.parametrize("profile", ["default", "buffered", "seamless"])
@pytest.mark.parametrize(("dialect", "tool"), WITH_EFFECTS.values(), ids=WITH_EFFECTS)
def test_a_cut_after_a_tool_that_the_provider_ran_is_final(dialect, tool, profile):
    played = play(["opening", tool, "reset"], ANSWER, dialect=dialect, profile=profile)
    assert (played.turn.attempts, played.turn.status, len(played.responses)) == (1, "failed", 1)


@pytest.mark.parametrize(("dialect", "tool"), READ_ONLY.values(), ids=READ_ONLY)
def test_a_cut_after_one_that_only_reads_is_retried(dialect, tool):
    played = play(["opening", tool, "reset"], ANSWER, dialect=dialect, profile="buffered")
    assert [seen.text for seen in played.responses] == ["Hello, world."]


@pytest.mark.parametrize("name", ["hosted shell", "a function that the gateway ran"])
def test_text_does_not_wait_behind_such_a_tool(name):
    script = ["opening", WITH_EFFECTS[name][1], START, "silence"]
    assert play(script, dialect="responses", turns=once(leave_after="1s")).turn.text == START["text"]


@pytest.mark.parametrize("profile", ["default", "buffered", "seamless"])
@pytest.mark.parametrize("fault", [["opening", "reset"], [START, "eof"], ["reset"], ["stale"], ["finish"]], ids=str)
def test_a_background_response_is_posted_once(fault, profile):
    played = play(fault, ANSWER, dialect="responses", profile=profile, turns=[{"fields": {"background": True}}])
    assert played.turn.attempts == 1


def test_the_id_of_a_background_response_reaches_the_host_before_any_output():
    (seen,) = play(["opening", "reset"], dialect="responses", turns=once(fields={"background": True})).responses
    assert events(seen)[0]["response"]["id"] == "resp_standin1"


@every_dialect
@pytest.mark.parametrize(
    ("cut", "continuation"),
    [
        ([], []),
        ([], [{"text": " \n"}]),
        ([], [START]),
        ([], [{"text": "brown fox jumps"}]),
        ([], [{"text": "The quick brown"}]),
        (["cut_call"], [{"text": "and I am running it."}]),
        (["cut_call"], [{"call": {"name": "Task"}}]),
        (["call", "cut_call"], ["call"]),
    ],
    ids=["nothing", "a blank", "all again", "the end again", "the start again", "no call", "another call", "one call"],
)
def test_a_continuation_that_does_not_supply_what_was_cut_is_left_to_the_host(dialect, cut, continuation):
    played = play([START, *cut, "eof"], [*continuation, "finish"], ANSWER, dialect=dialect, profile="seamless")
    first, second = played.responses
    assert (first.succeeded, first.calls, second.text) == (False, {}, "Hello, world.")


def test_a_cut_call_is_still_owed_after_a_second_cut():
    attempts = [START, "cut_call", "eof"], [{"text": "over "}, "eof"], [{"text": "it."}, "finish"]
    assert not play(*attempts, profile="seamless", turns=once()).responses[0].succeeded


@pytest.mark.parametrize(
    ("dialect", "field"),
    [
        ("chat", "max_tokens"),
        ("chat", "max_completion_tokens"),
        ("responses", "max_output_tokens"),
        ("messages", "max_tokens"),
    ],
)
def test_a_continuation_gets_what_is_left_of_the_token_limit(dialect, field):
    attempts = [{"text": "x" * 40}, "eof"], [*[{"text": "y"}] * 19, "eof"], [{"text": "."}, "finish"]
    played = play(*attempts, dialect=dialect, profile="seamless", turns=once(fields={field: 100}))
    assert [body[field] for body in sent(played)] == [100, 90, 80]


def test_with_nothing_left_of_the_limit_there_is_no_continuation():
    played = play([START, "eof"], ANSWER, profile="seamless", turns=once(fields={"max_tokens": 5}))
    assert (played.turn.attempts, played.turn.status) == (1, "interrupted")


def test_a_responses_continuation_is_made_of_typed_items():
    played = play([START, "eof"], [{"text": "high."}, "finish"], dialect="responses", profile="seamless")
    assert [item["type"] for item in sent(played)[1]["input"][1:]] == ["message", "message"]


def test_a_continuation_closes_an_item_that_had_no_index():
    cut = raw(
        {"type": "response.output_item.added", "item": {"type": "message", "id": "m", "content": []}},
        {"type": "response.output_text.delta", "item_id": "m", "delta": "One, "},
    )
    (seen,) = play([cut, "eof"], [{"text": "two."}, "finish"], dialect="responses", profile="seamless").responses
    (message,) = events(seen)[-1]["response"]["output"]
    assert (message["content"][0]["text"], types(seen).count("response.output_item.added")) == ("One, two.", 1)


def test_prefill_is_kept_up_while_llama_cpp_restarts():
    attempts = [{"headers": {"server": "llama.cpp"}}, START, "reset"], [error(503)], [{"text": " high."}, "finish"]
    played = play(*attempts, profile="seamless", turns=once(tools=[]))
    assert [body["messages"][-1]["role"] for body in sent(played)] == ["user", "assistant", "assistant"]
    assert (classes(played), played.turn.text) == (["connection", "server_error"], "The quick brown fox jumps high.")


def test_a_call_that_its_tool_says_is_hosted_stays_when_a_cut_call_is_left_out():
    hosted = {"type": "shell_call", "id": "s", "call_id": "a"}
    cut = {"type": "function_call", "id": "f", "call_id": "b", "name": "run", "arguments": '{"x'}
    ending = {"type": "response.incomplete", "response": {"status": "incomplete", "output": [hosted, cut]}}
    turns = once(fields={"tools": [{"type": "shell", "environment": {"type": "container"}}]})
    (seen,) = play(["opening", items(hosted, cut), raw(ending)], dialect="responses", turns=turns).responses
    assert events(seen)[-1]["response"]["output"] == [hosted]
