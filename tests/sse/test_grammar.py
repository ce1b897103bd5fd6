"""Whole answers that break their API's grammar. The official clients judge what the host gets."""

import copy
import json
import random

import anthropic
import httpx2
import openai
import pytest

from sse.kit import ANSWER, classes, events, every_dialect, frame, once, raw
from support import play

every_grammar = pytest.mark.parametrize("dialect", ["chat", "responses", "messages"])  # Gemini's events stand alone
SDK = {"x-stainless-lang": "python"}
TEXT, CALLS = ("Let me ", "look."), {"a": ('{"command"', ':"ls"}'), "b": ('{"command"', ':"pwd"}')}
MEANT = ("Let me look.", [("run_command", {"command": "ls"}), ("run_command", {"command": "pwd"})])
DONE = "data: [DONE]\n\n"


def chat():
    deltas = [{"role": "assistant", "content": ""}, *({"content": each} for each in TEXT)]
    for index, (call_id, pieces) in enumerate(CALLS.items()):
        head = {"index": index, "id": call_id, "type": "function", "function": {"name": "run_command", "arguments": ""}}
        parts = [head, *({"index": index, "function": {"arguments": each}} for each in pieces)]
        deltas += [{"tool_calls": [part]} for part in parts]
    choices = [{"index": 0, "delta": each, "finish_reason": None if each else "tool_calls"} for each in [*deltas, {}]]
    return [{"id": "c", "object": "chat.completion.chunk", "model": "m", "choices": [each]} for each in choices]


def messages():
    blocks = [({"type": "text", "text": ""}, [{"type": "text_delta", "text": each} for each in TEXT])]
    for call_id, pieces in CALLS.items():
        head = {"type": "tool_use", "id": call_id, "name": "run_command", "input": {}}
        blocks.append((head, [{"type": "input_json_delta", "partial_json": each} for each in pieces]))
    message = {"id": "m", "role": "assistant", "content": [], "usage": {"input_tokens": 5, "output_tokens": 0}}
    stream = [{"type": "message_start", "message": message}]
    for index, (head, deltas) in enumerate(blocks):
        stream.append({"type": "content_block_start", "index": index, "content_block": head})
        stream += [{"type": "content_block_delta", "index": index, "delta": each} for each in deltas]
        stream.append({"type": "content_block_stop", "index": index})
    totals = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}}
    return [*stream, totals, {"type": "message_stop"}]


def responses():
    part = {"type": "output_text", "text": "".join(TEXT), "annotations": []}
    output = [{"type": "message", "id": "msg", "role": "assistant", "content": [part]}]
    where = {"output_index": 0, "item_id": "msg", "content_index": 0}
    steps = [
        ("created", {"response": {"id": "r", "output": []}}),
        ("output_item.added", {"output_index": 0, "item": output[0] | {"content": []}}),
        ("content_part.added", where | {"part": part | {"text": ""}}),
        *(("output_text.delta", where | {"delta": each}) for each in TEXT),
        ("output_text.done", where | {"text": part["text"]}),
        ("content_part.done", where | {"part": part}),
        ("output_item.done", {"output_index": 0, "item": output[0]}),
    ]
    for index, (call_id, pieces) in enumerate(CALLS.items(), 1):
        item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": "run_command"}
        output.append(item | {"arguments": "".join(pieces)})
        where = {"output_index": index, "item_id": item["id"]}
        steps.append(("output_item.added", {"output_index": index, "item": item | {"arguments": ""}}))
        steps += [("function_call_arguments.delta", where | {"delta": each}) for each in pieces]
        steps.append(("output_item.done", {"output_index": index, "item": output[-1]}))
    usage = {"input_tokens": 5, "output_tokens": 9, "total_tokens": 14}
    steps.append(("completed", {"response": {"id": "r", "output": output, "usage": usage}}))
    return json.loads(json.dumps([{"type": f"response.{kind}", **fields} for kind, fields in steps]))


HEALTHY = {"chat": chat, "messages": messages, "responses": responses}


def relayed(dialect, stream, headers=SDK, **fields):
    script = [raw(*stream), {"raw": DONE} if dialect == "chat" else "eof"]
    return play(script, ANSWER, dialect=dialect, turns=once(headers=headers), **fields)


@pytest.fixture(scope="module")
def as_the_sdk_reads():
    """From a stream's bytes to its text and calls. It raises where the client does."""
    body = []
    reply = httpx2.MockTransport(
        lambda _: httpx2.Response(200, content=body[-1], headers={"content-type": "text/event-stream"})
    )
    gpt = openai.OpenAI(api_key="k", http_client=httpx2.Client(transport=reply))
    claude = anthropic.Anthropic(api_key="k", http_client=httpx2.Client(transport=reply))

    def read(dialect, data):
        body.append(data)
        if dialect == "chat":
            with gpt.chat.completions.stream(model="m", messages=[]) as stream:
                message = stream.get_final_completion().choices[0].message
            role, text = message.role, message.content
            calls = [(each.id, each.function.name, json.loads(each.function.arguments)) for each in message.tool_calls]
        elif dialect == "messages":
            with claude.messages.stream(model="m", messages=[], max_tokens=9) as stream:
                message = stream.get_final_message()
            role, text = message.role, "".join(each.text for each in message.content if each.type == "text")
            calls = [(each.id, each.name, each.input) for each in message.content if each.type == "tool_use"]
        else:
            with gpt.responses.stream(model="m", input="") as stream:
                text = "".join(each.delta for each in stream if each.type == "response.output_text.delta")
                output = stream.get_final_response().output
            role = next(each.role for each in output if each.type == "message")
            made = [each for each in output if each.type == "function_call"]
            calls = [(each.call_id, each.name, json.loads(each.arguments)) for each in made]
        assert role == "assistant"
        assert len({call[0] for call in calls if call[0]}) == len(calls)
        return text, [call[1:] for call in calls]

    return read


def holders(value, name):
    if isinstance(value, dict):
        yield from [value] if name in value else []
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from holders(each, name)


def mutations(stream):
    """Each changes the form, and leaves what the answer says."""

    def change(name, places, value):
        def apply(events):
            for at in places:
                for holder in list(holders(events[at], name)):
                    holder.pop(name) if value is ... else holder.update({name: value(holder[name])})

        return apply

    everywhere = range(len(stream))
    fields = ("index", "output_index", "content_index", "item_id", "id", "call_id", "role", "usage", "output", "object")
    for name in fields:
        if places := [at for at in everywhere if any(holders(stream[at], name))]:
            for some in [places, *([at] for at in places if len(places) > 1)]:
                yield f"no {name} in {some}", change(name, some, ...)
    for name in ("index", "output_index", "content_index"):
        if any(holders(stream, name)):
            yield f"every {name} 0", change(name, everywhere, lambda _: 0)
            yield f"every {name} as text", change(name, everywhere, str)
            if "type" in stream[0]:
                yield f"every {name} from 1", change(name, everywhere, lambda index: int(index) + 1)
    if "response" in stream[0]:
        yield "one id for both calls", change("call_id", everywhere, lambda _: "a")
        yield "objects", change("arguments", everywhere, lambda text: json.loads(text or "null"))
        for at in everywhere:
            yield f"another id in {at}", change("id", [at], lambda given: f"{given}x")
    for at, event in enumerate(stream):
        kind = event.get("type", "")
        if kind.endswith(("_start", "block_stop", "created", "added", "done")):
            yield f"{kind} {at} twice", lambda events, at=at: events[at].update(times=2)
            if event.get("content_block", {}).get("type") != "tool_use":
                yield f"no {kind} {at}", lambda events, at=at: events[at].update(times=0)


def mutated(dialect, chosen):
    stream = HEALTHY[dialect]()
    for _, apply in chosen:
        apply(stream)
    return [each for event in stream for each in [event] * event.pop("times", 1)]


def test_a_blank_role_or_type_of_call_is_left_out():
    stream = chat()
    for delta in holders(stream, "delta"):
        for holder, name in [
            (delta["delta"], "role"),
            *((call, "type") for call in delta["delta"].get("tool_calls", [])),
        ]:
            holder.setdefault(name, "")
    assert events(relayed("chat", stream, {}).responses[0]) == chat()


def test_events_without_their_envelope_are_given_one():
    bare = [(each.pop("type"), each.get("response", each)) for each in responses()]
    text = "".join(f"event: {kind}\ndata: {json.dumps(data)}\n\n" for kind, data in bare)
    assert events(play([{"raw": text}], ANSWER, dialect="responses").responses[0]) == responses()


@every_grammar
@pytest.mark.parametrize("headers", [SDK, {}], ids=["strict", "lenient"])
def test_a_well_formed_stream_keeps_its_bytes(dialect, headers, as_the_sdk_reads):
    stream = HEALTHY[dialect]()
    seen = relayed(dialect, stream, headers).responses[0]
    assert as_the_sdk_reads(dialect, seen.raw) == MEANT
    if dialect != "chat":
        assert seen.raw.decode() == "".join(map(frame, stream))
    assert events(seen) == stream


@every_grammar
def test_any_one_oddity_is_put_right_at_the_first_attempt(dialect, as_the_sdk_reads):
    for mutation in mutations(HEALTHY[dialect]()):
        played = relayed(dialect, mutated(dialect, [mutation]))
        assert classes(played) == [], mutation[0]
        assert as_the_sdk_reads(dialect, played.responses[0].raw) == MEANT, mutation[0]


@every_grammar
def test_several_oddities_give_the_answer_or_a_fault_but_never_another_answer(dialect, as_the_sdk_reads):
    choices, draw, mended = list(mutations(HEALTHY[dialect]())), random.Random(5), 0
    for _ in range(50):
        chosen = draw.sample(choices, 3)
        played, names = relayed(dialect, mutated(dialect, chosen)), [name for name, _ in chosen]
        if classes(played):
            assert not played.responses[0].calls, names
        else:
            mended += 1
            assert as_the_sdk_reads(dialect, played.responses[0].raw) == MEANT, names
    assert mended >= 45


@every_grammar
def test_no_cut_is_made_whole(dialect):
    stream = HEALTHY[dialect]()[1:]
    for length in range(1, len(stream) - 1):
        played = relayed(dialect, stream[:length])
        assert (classes(played)[:1], played.responses[0].calls) == (["eof"], {})


@every_grammar
def test_a_call_that_never_gets_a_name_is_not_run(dialect):
    stream = HEALTHY[dialect]()
    for holder in list(holders(stream, "name")):
        del holder["name"]
    played = relayed(dialect, stream)
    assert (classes(played), played.responses[0].calls) == (["broken_call"], {})


@pytest.mark.parametrize("where", ["done", "completed"])
def test_a_copy_of_a_call_that_has_no_id_is_not_made_a_second_call(where):
    call = {"type": "function_call", "id": "fc1", "name": "run_command", "arguments": "{}"}
    done = {"type": "response.output_item.done", "output_index": 0, "item": call}
    again = [done | {"item": call | {"status": "completed"}}] if where == "done" else []
    response = {"id": "r", "status": "completed", "output": [call | {"id": "fc1" if again else "other"}]}
    stream = [responses()[0], done, *again, {"type": "response.completed", "response": response}]
    assert len(relayed("responses", stream).responses[0].calls) == 1


def test_arguments_whose_start_was_lost_are_not_given_to_another_call():
    stream = messages()
    del stream[6:10]
    played = relayed("messages", stream)
    assert (classes(played), played.responses[0].calls) == (["malformed"], {})


def test_a_name_that_comes_with_a_second_start_is_in_the_first(as_the_sdk_reads):
    stream = messages()
    stream.insert(7, copy.deepcopy(stream[5]))
    del stream[5]["content_block"]["name"]
    assert as_the_sdk_reads("messages", relayed("messages", stream).responses[0].raw) == MEANT


def test_thinking_inside_a_text_block_gets_its_own_and_leaves_no_blank_one(as_the_sdk_reads):
    stream = messages()
    stream.insert(2, stream[2] | {"delta": {"type": "thinking_delta", "thinking": "Hm"}})
    seen = relayed("messages", stream).responses[0]
    kinds = [each["content_block"]["type"] for each in events(seen) if "content_block" in each]
    assert (kinds, as_the_sdk_reads("messages", seen.raw)) == (["thinking", "text", "tool_use", "tool_use"], MEANT)


def test_a_habit_that_agents_accept_is_put_right_only_for_a_strict_host():
    stream = responses()
    for holder in list(holders(stream, "output_index")):
        del holder["output_index"]
    assert events(relayed("responses", stream, {}).responses[0]) == stream
    assert events(relayed("responses", stream).responses[0]) == responses()


LS = {"command": "ls"}
BODIES = {
    "chat": {"choices": [{"message": {"tool_calls": [{"function": {"name": "run_command", "arguments": LS}}]}}]},
    "messages": {"content": [{"type": "tool_use", "name": "run_command", "input": json.dumps(LS)}]},
    "responses": {"output": [{"type": "function_call", "name": "run_command", "arguments": LS}]},
}


@every_grammar
@pytest.mark.parametrize("stream", [True, False])
def test_a_whole_body_is_held_to_the_same_shapes(dialect, stream):
    script = [{"error": {"status": 200, "body": BODIES[dialect]}}]
    seen = play(script, ANSWER, dialect=dialect, stream=stream, turns=once()).responses[0]
    (call,) = seen.calls.values()
    assert (bool(call.id), call.name, json.loads(call.arguments)) == (True, "run_command", LS)


HERMES = '<tool_call>\n{"name": "run_command", "arguments": {"command": "ls"}}\n</tool_call>'


def after_a_plain_stop(text, dialect="chat", **turn):
    return classes(play([{"text": text}, "finish"], ANSWER, dialect=dialect, turns=once(**turn)))


@every_dialect
@pytest.mark.parametrize(
    "text",
    [
        HERMES,
        f"Let me look at `src`.\n\n{HERMES}\n",
        HERMES.removesuffix("</tool_call>"),
        '<invoke name="run_command">\n<parameter name="command">ls</parameter>\n</invoke>',
        "<function=run_command>\n<parameter=command>ls</parameter>\n</function>",
        '[TOOL_CALLS]run_command[ARGS]{"command": "ls"}',
        '[TOOL_CALLS] [{"name": "run_command", "arguments": {}}]',
        "<|tool_call_begin|>functions.run_command:0<|tool_call_argument_begin|>{}<|tool_call_end|>",
    ],
)
def test_a_call_written_as_text_is_a_bad_sample(dialect, text):
    assert after_a_plain_stop(text, dialect) == ["bad_sample"]


@pytest.mark.parametrize(
    ("text", "turn"),
    [
        (f"```xml\n{HERMES}\n```", {}),
        (f"{HERMES}\nis what the parser missed.", {}),
        (f"A call looks like this:\n{HERMES}", {}),
        ("Wrap run_command in `<tool_call>` and `</tool_call>`", {}),
        (HERMES.replace("run_command", "get_weather"), {}),
        (HERMES, {"tools": []}),
        (HERMES, {"fields": {"tool_choice": "none"}}),
    ],
)
def test_markup_that_is_no_attempt_at_a_call_is_an_answer(text, turn):
    assert after_a_plain_stop(text, **turn) == []
