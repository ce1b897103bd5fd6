"""A call reaches the host whole, once, or not at all."""

import pytest

from reknit.wire.dialect import ToolSpec
from reknit.wire.dialects import DIALECTS
from sse.kit import ANSWER, chunk, classes, error, events, every_dialect, once, raw, sent, types
from support import play


def part(index, id=None, name=None, arguments=""):
    named = {"name": name} if name else {}
    return {
        "tool_calls": [{"index": index, "function": {**named, "arguments": arguments}} | ({"id": id} if id else {})]
    }


def calls_of(seen):
    return [(call.id, call.name, call.arguments) for call in seen.calls.values()]


@every_dialect
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("before", [[], [{"text": "On it."}], ["call"]], ids=["alone", "after text", "after a call"])
def test_a_call_cut_by_the_token_limit_is_withheld_and_the_limit_is_the_reason(dialect, stream, before):
    turns = [{"rounds": [{"stop": True}]}]
    played = play([*before, "cut_call", {"finish": "limit"}], dialect=dialect, stream=stream, turns=turns)
    (seen,) = played.responses
    assert (seen.finish, played.turn.status, played.turn.attempts) == ("limit", "incomplete", 1)
    assert [call.id for call in seen.calls.values()] == (["call_1_1"] if before == ["call"] else [])
    assert b"rm -" not in seen.raw


@every_dialect
def test_only_the_last_call_is_doubted_for_having_no_arguments_at_a_limit(dialect):
    blank = {"call": {"arguments": "{}"}}
    seen = play([blank, blank, {"finish": "limit"}], ANSWER, dialect=dialect).responses[0]
    assert [call.id for call in seen.calls.values()] == ["call_1_1"]


def declaring(dialect, schema):
    return [{"fields": DIALECTS[dialect].host_fields([ToolSpec("now", "", schema)]), "rounds": [{"stop": True}]}]


@every_dialect
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("arguments", ["", "{}"])
@pytest.mark.parametrize(
    ("schema", "is_whole"),
    [
        ({}, True),
        ({"type": "object", "properties": {}, "required": [], "additionalProperties": False}, True),
        ({"type": "object", "properties": {"zone": {"type": "string"}}}, False),
        ({"type": "object", "additionalProperties": {}}, False),
        ({"$ref": "#/$defs/arguments"}, False),
    ],
)
def test_a_call_without_arguments_at_a_limit_is_whole_if_its_tool_has_none(
    dialect, stream, arguments, schema, is_whole
):
    script = [{"call": {"name": "now", "arguments": arguments}}, {"finish": "limit"}]
    (seen,) = play(script, dialect=dialect, stream=stream, turns=declaring(dialect, schema)).responses
    assert (seen.finish, [call.name for call in seen.calls.values()]) == ("limit", ["now"] * is_whole)


@every_dialect
def test_a_call_that_is_cut_in_its_arguments_is_withheld_though_its_tool_has_none(dialect):
    script = [{"cut_call": {"name": "now", "arguments": '{"zo'}}, {"finish": "limit"}]
    (seen,) = play(script, dialect=dialect, turns=declaring(dialect, {})).responses
    assert (seen.finish, seen.calls) == ("limit", {})


@pytest.mark.parametrize("native", ["length", "max_tokens", "MAX_TOKENS", "max_output_tokens"])
def test_a_limit_that_only_the_providers_own_reason_names_is_the_finish_reason(native):
    last = {
        "id": "c1",
        "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls", "native_finish_reason": native}],
    }
    played = play([raw(chunk(part(0, "a", "run", '{"x')), last)], ANSWER)
    (seen,) = played.responses
    assert (seen.finish, seen.calls, played.turn.attempts) == ("limit", {}, 1)
    assert events(seen)[-1]["choices"][0]["native_finish_reason"] == native

    whole = play([raw(chunk(part(0, "a", "run", '{"x":1}')), last)], ANSWER).responses[0]
    assert events(whole)[-1] == last


@every_dialect
@pytest.mark.parametrize("stream", [True, False])
def test_a_cut_call_in_an_answer_that_used_all_its_tokens_was_cut_by_the_limit(dialect, stream):
    limits = {"responses": {"max_output_tokens": 7}, "gemini": {"generationConfig": {"maxOutputTokens": 7}}}
    turns = [{"fields": limits.get(dialect, {"max_tokens": 7, "stream_options": {"include_usage": True}})}]
    played = play(["cut_call", "finish"], ANSWER, dialect=dialect, stream=stream, turns=turns)
    (seen,) = played.responses
    assert (seen.finish, seen.calls, played.turn.attempts) == ("limit", {}, 1)


@every_dialect
@pytest.mark.parametrize("arguments", ["", "{}"])
def test_a_call_without_arguments_is_not_a_cut_call(dialect, arguments):
    played = play([{"call": {"arguments": arguments}}, "finish"], ANSWER, dialect=dialect)
    assert (played.responses[0].finish, classes(played)) == ("tool_calls", [])


@every_dialect
@pytest.mark.parametrize("call", ["call", "cut_call"])
@pytest.mark.parametrize("ending", ["eof", "reset", "silence", error(code="server_error")], ids=str)
def test_a_call_in_a_failed_attempt_never_reaches_the_host(dialect, call, ending):
    played = play([{"text": "On it."}, call, ending], ["call", "finish"], ANSWER, dialect=dialect)
    assert b"call_1_1" not in played.responses[0].raw
    assert [(tool.id, tool.status) for tool in played.turn.tools] == [("call_2_1", "completed")]
    assert played.turn.status == "completed"


@every_dialect
def test_a_fault_after_a_tool_step_resends_the_result_and_not_the_call(dialect):
    played = play(["call", "finish"], ["reset"], ANSWER, dialect=dialect)
    assert [len(seen.calls) for seen in played.responses] == [1, 0]
    assert sent(played)[1] == sent(played)[2]


def test_an_error_chunk_inside_a_call_keeps_its_code_and_message():
    failing = chunk({}, "error", error={"code": "provider_down", "message": "Provider disconnected"})
    script = [raw(chunk({"content": "Hi"}), chunk(part(0, "a", "run", '{"x')), failing)]
    (seen,) = play(script, turns=once()).responses
    assert (seen.calls, seen.error.code) == ({}, "provider_down")
    assert "Provider disconnected" in seen.error.message


def test_parallel_calls_that_share_an_index_stay_apart():
    parts = [part(0, "a", "read", '{"p":'), part(0, arguments="1}"), part(0, "b", "list", '{"p":2}')]
    seen = play([raw(*map(chunk, parts), chunk({}, "tool_calls"))], ANSWER).responses[0]
    assert calls_of(seen) == [("a", "read", '{"p":1}'), ("b", "list", '{"p":2}')]
    assert [event["choices"][0]["delta"]["tool_calls"][0]["index"] for event in events(seen)[:3]] == [0, 0, 1]


def test_interleaved_calls_are_put_together_by_index():
    parts = [part(0, "a", "read", '{"p":'), part(1, "b", "list", "{"), part(0, arguments="1}"), part(1, arguments="}")]
    seen = play([raw(*map(chunk, parts), chunk({}, "tool_calls"))], ANSWER).responses[0]
    assert calls_of(seen) == [("a", "read", '{"p":1}'), ("b", "list", "{}")]


def test_a_call_that_follows_the_first_finish_reason_is_delivered_before_the_only_finish():
    chunks = [chunk(part(0, "a", "read", "{}"), "tool_calls"), chunk(part(1, "b", "list", "{}"), "tool_calls")]
    seen = play([raw(*chunks)], ANSWER).responses[0]
    assert [event["choices"][0]["finish_reason"] for event in events(seen)] == [None, None, "tool_calls"]


def test_calls_that_finish_with_stop_are_delivered_with_that_reason():
    seen = play([raw(chunk(part(0, "a", "read", "{}")), chunk({}, "stop"))], ANSWER).responses[0]
    assert (calls_of(seen), events(seen)[-1]["choices"][0]["finish_reason"]) == ([("a", "read", "{}")], "stop")


@pytest.mark.parametrize(
    ("dialect", "closing"), [("responses", "response.output_item.done"), ("messages", "content_block_stop")]
)
@pytest.mark.parametrize(("ending", "is_kept"), [("reset", False), ({"finish": "limit"}, True)], ids=str)
def test_reasoning_before_a_cut_call_is_closed_only_in_a_finished_answer(dialect, closing, ending, is_kept):
    (seen,) = play([{"reasoning": "Hm"}, "cut_call", ending], dialect=dialect, turns=once()).responses
    assert b"Hm" in seen.raw
    assert (closing in types(seen)) is is_kept
