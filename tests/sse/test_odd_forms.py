"""Healthy answers in unusual forms. They come the same way every time, so each must be read at the first attempt."""

import json
from unittest.mock import ANY

import pytest

from sse.kit import ANSWER, chunk, classes, error, events, every_dialect, frame, once, raw, types, with_roles
from support import play

DONE = {"raw": "data: [DONE]\n\n"}
COUNTS = {"prompt_tokens": 5, "completion_tokens": 9}
USAGE = {"id": "c1", "choices": [], "usage": COUNTS}
LS = '{"command":"ls"}'


def part(arguments="", name=None, id=None, index=0):
    function = {"arguments": arguments} | ({"name": name} if name else {})
    head = {"id": id, "type": "function"} if id else {}
    return chunk({"tool_calls": [{"index": index, "function": function} | head]})


def choice(index, delta, finish=None):
    return {"id": "c1", "choices": [{"index": index, "delta": delta, "finish_reason": finish}]}


def first_response(*script, **fields):
    played = play(list(script), ANSWER, **fields)
    assert classes(played) == []
    return played.responses[0]


def as_the_sdk_joins_them(seen):
    """It joins every text field of the fragments that share an index."""
    calls = {}
    for event in events(seen):
        for each in (each for one in event["choices"] for each in one["delta"].get("tool_calls", [])):
            pieces = (each.get("id"), each["function"].get("name"), each["function"].get("arguments"))
            calls[each["index"]] = tuple(
                a + (b or "") for a, b in zip(calls.get(each["index"], ("",) * 3), pieces, strict=True)
            )
    return calls


def assert_unchanged(*payloads, done=True, **fields):
    payloads = with_roles(*payloads)
    seen = first_response(raw(*payloads), *([DONE] if done else []), **fields)
    assert seen.raw.decode() == "".join(map(frame, payloads)) + (DONE["raw"] if done else "")


ONE_CALL = {
    "a new id on every fragment": [part("", "run", "a"), part(LS[:5], id="b"), part(LS[5:], id="c")],
    "an empty object first": [part("{}", "run", "a"), part(LS[:5]), part(LS[5:])],
    "an empty object last": [part(LS, "run", "a"), part("{}")],
    "the name on every fragment": [part("", "run", "a"), part(LS[:5], "run"), part(LS[5:], "run")],
    "the name on a later fragment": [part(LS[:5], id="a"), part(LS[5:], "run")],
    "the arguments twice": [part(LS[:5], "run", "a"), part(LS[5:]), part(LS)],
    "the call twice": [part(LS, "run", "a"), part(LS, "run", "a")],
    "the call under two indexes": [part(LS, "run", "a"), part(LS, "run", "a", index=1)],
    "announced under another index": [part("", "run", "a"), part(LS, "run", "a", index=1)],
    "announced twice": [part("", "run", "a"), part("", "run", "a", index=1), part(LS, index=1)],
    "announced again afterwards": [part(LS, "run", "a"), part("", "run", "a", index=1)],
    "twice with other spacing": [part(LS, "run", "a"), part('{ "command": "ls" }', "run", "a", index=1)],
    "an empty call before it": [part(), part(LS, "run", "a")],
    "an empty call after it": [part(LS, "run", "a"), part(index=1)],
    "a new index on every fragment": [part(LS[:5], "run", "a"), part(LS[5:], index=1)],
}


@pytest.mark.parametrize("parts", ONE_CALL.values(), ids=ONE_CALL)
def test_one_call_in_an_odd_form_arrives_once_in_the_usual_one(parts):
    seen = first_response(raw(*parts, chunk({}, "tool_calls")), DONE)
    assert as_the_sdk_joins_them(seen) == {0: ("a", "run", LS)}


@pytest.mark.parametrize(
    ("parts", "calls"),
    [
        ([part(LS, "run", "a"), part(LS, "run", "b", 1)], [("a", "run", LS), ("b", "run", LS)]),
        ([part(LS, "run", "a"), part("{}", "run", "a", 1)], [("a", "run", LS), ("a", "run", "{}")]),
        ([part(LS, "run"), part('{"a":1}', "run")], [(ANY, "run", LS), (ANY, "run", '{"a":1}')]),
        ([part(LS, "run"), part("{}", "list")], [(ANY, "run", LS), (ANY, "list", "{}")]),
        (
            [part(LS, "run", "a"), part(LS, "run", "a", 1), part("{}", "list", "b", 2)],
            [("a", "run", LS), ("b", "list", "{}")],
        ),
    ],
    ids=["equal but for the id", "one id", "no ids", "no ids and two names", "after a repeat"],
)
def test_two_calls_stay_two(parts, calls):
    assert as_the_sdk_joins_them(first_response(raw(*parts, chunk({}, "tool_calls")))) == dict(enumerate(calls))


@pytest.mark.parametrize("fragments", [["{}", '{"command":"rm -'], [LS, '{"command":"rm"}'], ['{"a":', '{"a":1}']])
def test_arguments_that_no_odd_form_explains_are_a_broken_call(fragments):
    parts = [part("", "run", "a"), *map(part, fragments)]
    assert classes(play([raw(*parts, chunk({}, "tool_calls"))], ANSWER)) == ["broken_call"]


@pytest.mark.parametrize("dialect", ["responses", "messages"])
@pytest.mark.parametrize("stream", [True, False])
def test_a_call_that_is_sent_twice_is_delivered_once_in_any_dialect(dialect, stream):
    twice = [{"call": {"id": "a"}}] * 2
    seen = first_response(*twice, {"call": {"id": "b"}}, "finish", dialect=dialect, stream=stream)
    assert [call.id for call in seen.calls.values()] == ["a", "b"]
    assert {each.get("index", each.get("output_index", 0)) for each in events(seen)} <= {0, 1}


@pytest.mark.parametrize(
    "chunks",
    [
        [chunk({"content": "Hi"}), USAGE],
        [chunk({"content": "H"}), chunk({"content": "i"}, usage=COUNTS)],
        [part(LS, "run", "a"), chunk({}, usage=COUNTS)],
        [chunk({"content": "Hi", "function_call": {"name": "", "arguments": ""}}), chunk({}, "stop")],
        [chunk({"audio": {"id": "a", "data": "UklG"}}), chunk({"audio": {"expires_at": 1}})],
        [chunk({"audio": {"id": "a", "data": "UklG"}}), chunk({}, "stop"), chunk({"audio": {"expires_at": 1}})],
        [chunk({"content": "Hi"}), chunk({}, "stop"), chunk({}, "stop", usage=COUNTS)],
        [part("null", "run", "a"), chunk({}, "tool_calls")],
        [chunk({"function_call": {"name": "run", "arguments": LS}}), chunk({}, "function_call")],
        [part(LS, "run", "a"), chunk({}, "length")],
        [chunk({"content": "Hi"}, error={"code": 0, "message": ""}), chunk({}, "stop")],
        [chunk({"content": "Hi"}, logprob=float("-inf")), chunk({}, "stop")],
        [chunk({"content": "H"}, usage=COUNTS), chunk({"content": "i"}, usage=COUNTS), USAGE],
        [chunk({"role": "assistant"}), chunk({"video": {"frames": [1]}}), chunk({}, "eos")],
    ],
    ids=[
        "usage for a finish",
        "usage on the last text",
        "usage after a call",
        "an empty function_call",
        "audio's end for a finish",
        "audio's end after the finish",
        "the finish twice",
        "null for no arguments",
        "the old kind of call",
        "a whole call and then the limit",
        "a blank error",
        "an infinite number",
        "a total after running counts",
        "a new kind of output",
    ],
)
def test_a_chat_stream_arrives_unchanged(chunks):
    assert_unchanged(*chunks)


@pytest.mark.parametrize(
    "script",
    [
        [raw(chunk({"content": "Hi"}), USAGE), "eof"],
        [raw(chunk({"content": "H"}, usage=COUNTS), chunk({"content": "i"}, usage=COUNTS)), DONE],
        [raw(USAGE, *[chunk({"content": "Hi"})] * 3), DONE],
        [raw(chunk({"content": "H"}, usage=COUNTS)), DONE],
        [raw(chunk({"role": "assistant"}), chunk({"content": "H"}, usage=COUNTS)), DONE],
        [raw(chunk({"role": "assistant"}, usage=COUNTS), part("", "run", "a") | {"usage": COUNTS}), DONE],
        [raw(*(chunk({"content": each}, usage=COUNTS) for each in ("H", "i", ""))), DONE],
    ],
    ids=[
        "no done",
        "usage on every chunk",
        "usage before the text",
        "usage on the only chunk",
        "usage on the only text",
        "usage on the head of a call",
        "usage on every chunk and an empty one",
    ],
)
def test_usage_that_does_not_mark_the_end_does_not_make_a_cut_whole(script):
    assert classes(play(script, ANSWER)) == ["eof"]


def test_notes_that_follow_the_finish_do_not_undo_it():
    chunks = with_roles(chunk({"content": "Hi"}), chunk({}, "stop"), chunk({"annotations": [{"type": "url_citation"}]}))
    assert events(first_response(raw(*chunks), "eof")) == chunks


@pytest.mark.parametrize("delta", [{"content": "!"}, {"audio": {"data": "UklG"}}], ids=str)
def test_output_that_follows_the_finish_does(delta):
    assert classes(play([raw(chunk({"content": "Hi"}), chunk({}, "stop"), chunk(delta)), "eof"], ANSWER)) == ["eof"]


def test_usage_and_done_do_not_make_a_cut_call_whole():
    assert classes(play([raw(part(LS[:5], "run", "a"), USAGE), DONE], ANSWER)) == ["broken_call"]


@every_dialect
@pytest.mark.parametrize("padding", ["data: null", "data: : keep-alive", "data: []", "event: ping\ndata: alive"])
def test_padding_between_events_is_left_out(dialect, padding):
    if dialect == "gemini" and padding.startswith("event:"):
        pytest.skip("its events have no names")
    seen = first_response({"text": "Hello, "}, {"raw": f"{padding}\n\n"}, *ANSWER[1:], dialect=dialect)
    assert (seen.text, padding.encode() in seen.raw) == ("Hello, world.", False)


class TestSeveralChoices:
    turns = once(fields={"n": 2})
    first = (choice(0, {"role": "assistant", "content": "One"}), choice(0, {}, "stop"))
    second = (choice(1, {"role": "assistant", "content": "Two"}), choice(1, {}, "stop"))

    def test_the_second_may_start_long_after_the_first_has_finished(self):
        seen = first_response(raw(*self.first), {"wait": "30s"}, raw(*self.second), DONE, turns=self.turns)
        assert events(seen) == [self.first[0], self.second[0], self.first[1], self.second[1]]

    def test_a_stream_that_ends_before_the_second_is_cut(self):
        assert classes(play([raw(*self.first), "eof"], turns=self.turns)) == ["eof"]

    def test_a_provider_may_give_only_one(self):
        assert_unchanged(*self.first, turns=self.turns)

    def test_its_total_shows_that_as_well_as_done_does(self):
        assert events(first_response(raw(*self.first, USAGE), "eof", turns=self.turns)) == [*self.first, USAGE]

    @pytest.mark.parametrize(("n", "chunks"), [(2, second), (3, first + second)])
    def test_done_does_not_hide_a_missing_one_where_the_provider_gives_several(self, n, chunks):
        assert classes(play([raw(*chunks), DONE], turns=once(fields={"n": n}))) == ["eof"]

    def test_one_that_is_cut_in_a_call_leaves_the_others_call_alone(self):
        whole, cut = (part(each, "run", "a")["choices"][0]["delta"] for each in (LS, LS[:5]))
        ends = choice(0, {}, "tool_calls"), choice(1, {}, "length")
        seen = first_response(raw(choice(0, whole), choice(1, cut), *ends), DONE, turns=self.turns)
        assert events(seen) == [choice(0, whole), *ends]


def responses(*items, placed=True):
    found = [{"type": "response.created", "response": {"id": "r"}}]
    for index, item in enumerate(items):
        where = {"output_index": index} if placed else {}
        found.append({"type": "response.output_item.added", **where, "item": item | {"status": "in_progress"}})
        if "arguments" in item:
            found.append({"type": "response.function_call_arguments.delta", "item_id": item["call_id"], "delta": LS})
        found.append({"type": "response.output_item.done", **where, "item": item})
    usage = {"input_tokens": 5, "output_tokens": 9, "total_tokens": 14}
    return [*found, {"type": "response.completed", "response": {"id": "r", "output": list(items), "usage": usage}}]


def function(call_id):
    return {"type": "function_call", "call_id": call_id, "name": "run", "arguments": LS}


def test_responses_calls_with_only_a_call_id_arrive_unchanged():
    assert_unchanged(*responses(function("a"), function("b"), placed=False), done=False, dialect="responses")


def test_the_arguments_of_such_a_call_are_held_with_it():
    cut = responses(function("a"), placed=False)[:3]
    (seen,) = play([{"text": "On it."}, raw(*cut[1:]), "eof"], dialect="responses", turns=once()).responses
    assert "response.function_call_arguments.delta" not in types(seen)


def left_open(arguments):
    created, added, delta, _, _ = responses(function("a"))
    done = {"type": "response.function_call_arguments.done", "item_id": "a", "arguments": arguments}
    return [created, added, delta, done, responses()[-1]]


def test_a_responses_call_whose_arguments_are_done_is_given_its_closing_event():
    closing = events(first_response(raw(*left_open(LS)), dialect="responses"))[-2]
    assert (closing["type"], closing["item"]) == ("response.output_item.done", function("a") | {"status": "completed"})


@pytest.mark.parametrize(("stream", "fault"), [(left_open(LS[:5]), "broken_call"), (left_open(LS)[:-1], "eof")])
def test_but_it_needs_whole_arguments_and_a_whole_response(stream, fault):
    assert classes(play([raw(*stream), "eof"], ANSWER, dialect="responses")) == [fault]


def test_the_final_output_keeps_the_copy_of_a_call_that_has_the_arguments():
    seen = first_response(raw(*responses(function("a") | {"arguments": ""}, function("a"))), dialect="responses")
    assert events(seen)[-1]["response"]["output"] == [function("a")]


def message(**fields):
    usage = {"input_tokens": 5, "output_tokens": 0}
    return {
        "type": "message_start",
        "message": {"id": "m", "role": "assistant", "content": [], "usage": usage, **fields},
    }


TOOL_USE = {"type": "tool_use", "id": "a", "name": "run", "input": json.loads(LS)}
STOP = {"type": "message_stop"}


def block(index, text):
    return [
        {"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": index},
    ]


def totals(reason):
    return {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 3}}


@pytest.mark.parametrize(
    "stream",
    [
        [message(content=[TOOL_USE], stop_reason="tool_use"), STOP],
        [message(content=[{"type": "text", "text": "Hi"}]), *block(1, "!"), totals("end_turn"), STOP],
        [message(), *block(0, "Hi"), totals(None), STOP],
        [message(), *block(0, "Hi"), *block(1, "!"), totals("end_turn"), {"type": "novel", "error": "none"}, STOP],
    ],
    ids=["a call in the opening", "text in the opening", "no stop reason", "a late event"],
)
def test_a_messages_stream_arrives_unchanged(stream):
    assert_unchanged(*stream, done=False, dialect="messages")


def tool_use(*fragments):
    start, delta, stop = block(0, "")
    deltas = [delta | {"delta": {"type": "input_json_delta", "partial_json": each}} for each in fragments]
    return raw(message(), start | {"content_block": TOOL_USE | {"input": {}}}, *deltas, stop, totals("tool_use"), STOP)


@pytest.mark.parametrize("fragments", [("{}", LS[:5], LS[5:]), (LS, LS)], ids=["an empty object first", "twice"])
def test_messages_arguments_in_an_odd_form_arrive_once(fragments):
    seen = first_response(tool_use(*fragments), dialect="messages")
    assert "".join(each.get("delta", {}).get("partial_json", "") for each in events(seen)) == LS


def test_messages_arguments_that_disagree_are_a_broken_call():
    assert classes(play([tool_use(LS, '{"command":"rm"}')], ANSWER, dialect="messages")) == ["broken_call"]


def test_a_call_in_the_opening_is_held_like_any_other():
    played = play([raw(message(content=[TOOL_USE], stop_reason="tool_use")), "reset"], ANSWER, dialect="messages")
    assert (played.responses[0].calls, played.turn.text) == ({}, "Hello, world.")


def test_message_stop_alone_does_not_make_a_cut_whole():
    cut = raw(message(stop_reason="end_turn"), *block(0, "Hi"), STOP)
    assert classes(play([cut], ANSWER, dialect="messages")) == ["eof"]


@every_dialect
def test_an_answer_that_stays_empty_is_passed_on(dialect):
    played = play(["finish"], dialect=dialect)
    assert (played.turn.status, played.turn.attempts, played.responses[0].succeeded) == ("completed", 3, True)


@pytest.mark.parametrize("host", ["sdk", "codex", "opencode", "claude-code"])
def test_an_empty_answer_after_results_is_not_asked_for_again(host):
    played = play([{"text": "All done."}, "call", "finish"], ["finish"], host=host)
    assert (played.turn.status, played.turn.attempts) == ("completed", 2)


@pytest.mark.parametrize(
    ("dialect", "fields", "script"),
    [
        ("messages", {}, [raw(message(), totals("stop_sequence"), STOP)]),
        ("messages", {"max_tokens": 0}, ["finish"]),
        ("chat", {"stop": ["\n"]}, ["finish"]),
        ("responses", {"prompt_cache_options": {"prewarm": True}}, ["finish"]),
        ("responses", {"background": True, "stream": False}, [error(200, body='{"status":"queued","output":[]}')]),
    ],
    ids=str,
)
def test_an_empty_answer_that_was_asked_for_is_no_fault(dialect, fields, script):
    assert first_response(*script, dialect=dialect, turns=once(fields=fields)).succeeded
