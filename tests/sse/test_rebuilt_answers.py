"""An answer that changes its form keeps the fields that Reknit does not know, at every level."""

import json

import httpx2
import pytest
from anthropic import Anthropic
from openai import OpenAI

from sse.kit import ANSWER, candidate, chunk, classes, error, events, every_dialect, once, raw
from support import play

pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")  # of the unknown items

X = {"x": {"unknown": [1]}}
CALL = {"id": "a", "type": "function", "function": {"name": "run", "arguments": '{"a":1}', **X}, **X}
MESSAGE = {"role": "assistant", "content": "Hi", "reasoning_content": "Hm", "tool_calls": [CALL], **X}
TEXT = {"type": "output_text", "text": "Hi", "annotations": [X], **X}
BODIES = {
    "chat": {
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": MESSAGE, "logprobs": None, "finish_reason": "tool_calls", **X}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3, **X},
    },
    "messages": {
        "type": "message",
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Hm", "signature": "signed", **X},
            {"type": "redacted_thinking", "data": "sealed"},
            {"type": "text", "text": "Hi", **X},
            {"type": "new_kind", **X},
            {"type": "tool_use", "id": "a", "name": "run", "input": {"a": 1}, **X},
        ],
        "stop_reason": "tool_use",
        "stop_sequence": None,
        "usage": {"input_tokens": 1, "output_tokens": 2, "cache_read_input_tokens": 4, **X},
    },
    "responses": {
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "output": [
            {"type": "reasoning", "id": "rs", "summary": [{"type": "summary_text", "text": "Hm", **X}], **X},
            {"type": "message", "id": "msg", "role": "assistant", "content": [TEXT], **X},
            {"type": "new_kind", "id": "new", **X},
            {"type": "function_call", "id": "fc", "call_id": "a", "name": "run", "arguments": '{"a":1}', **X},
        ],
        "usage": {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3, **X},
    },
}
BODIES["gemini"] = candidate(
    {"text": "Hm", "thought": True},
    {"text": "Hi", "thoughtSignature": "c2ln"},
    X,
    {"functionCall": {"id": "a", "name": "run", "args": {"a": 1}, **X}, **X},
    finish="STOP",
    **X,
)
BODIES = {dialect: {"id": "theirs", "model": "theirs", **body, **X} for dialect, body in BODIES.items()}


def answer(script, dialect, stream, **fields):
    (seen,) = play(script, dialect=dialect, stream=stream, turns=once(rounds=[{"stop": True}], fields=fields)).responses
    return seen


def streamed(body, dialect, **fields):
    return answer([error(200, body=json.dumps(body))], dialect, True, **fields)


def made_whole(stream, dialect):
    return json.loads(answer([error(200, body=stream["raw"])], dialect, False).raw)


def within(part, whole):
    """`part`, as far as `whole` has it."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return {name: within(value, whole[name]) for name, value in part.items() if name in whole}
    return list(map(within, part, whole)) if isinstance(part, list) and len(part) == len(whole) else whole


def as_the_sdk_reads(data, dialect):
    """Google's joins no events, and drops the fields that it does not know."""
    if dialect == "gemini":
        return json.loads(data.removeprefix(b"data: "))
    return final_answer(data, dialect).model_dump(warnings=False)


def final_answer(data, dialect):
    response = httpx2.Response(200, content=data, headers={"content-type": "text/event-stream"})
    client = {"api_key": "k", "http_client": httpx2.Client(transport=httpx2.MockTransport(lambda _: response))}
    if dialect == "chat":
        with OpenAI(**client).chat.completions.stream(model="m", messages=[]) as stream:
            return stream.get_final_completion()
    if dialect == "responses":
        with OpenAI(**client).responses.stream(model="m", input="") as stream:
            return stream.get_final_response()
    with Anthropic(**client).messages.stream(model="m", messages=[], max_tokens=1) as stream:
        return stream.get_final_message()


@every_dialect
@pytest.mark.parametrize("fields", [{}, {"stream_options": {"include_usage": True}}], ids=["plain", "usage"])
def test_a_body_that_is_made_a_stream(dialect, fields):
    body = BODIES[dialect]
    read = as_the_sdk_reads(streamed(body, dialect, **fields).raw, dialect)
    assert within(body, read) == body


@every_dialect
def test_a_stream_that_is_made_a_body(dialect):
    body = BODIES[dialect]
    assert within(body, made_whole({"raw": streamed(body, dialect).raw.decode()}, dialect)) == body


@every_dialect
@pytest.mark.parametrize("stream", [True, False])
def test_an_answer_from_which_a_repeated_call_is_withheld(dialect, stream):
    body = BODIES[dialect]
    doubled = json.loads(json.dumps(body))
    holder = doubled["candidates"][0]["content"] if dialect == "gemini" else doubled
    calls = holder.get("parts") or holder.get("content") or holder.get("output")
    calls = calls or doubled["choices"][0]["message"]["tool_calls"]
    calls.append(calls[-1])
    data = answer([error(200, body=json.dumps(doubled))], dialect, stream).raw
    read = as_the_sdk_reads(data, dialect) if stream else json.loads(data)
    assert within(body, read) == body


def test_chat_fields_that_come_in_parts_are_joined_and_those_that_repeat_are_not():
    def part(text):
        delta = {"role": "assistant", "content": "ha", "channel": "final", "notes": [{"index": 0, "text": text}]}
        return chunk(delta, provider="p")

    body = made_whole(raw(part("a"), part("b"), chunk({}, "stop")), "chat")
    message = {"role": "assistant", "content": "haha", "channel": "final", "notes": [{"index": 0, "text": "ab"}]}
    assert (body["provider"], body["choices"][0]["message"]) == ("p", message)


def test_citations_reach_their_block():
    stream = events(streamed({"content": [{"type": "text", "text": "Hi"}]}, "messages"))
    stream.insert(2, {"type": "content_block_delta", "index": 0, "delta": {"type": "citations_delta", "citation": X}})
    assert made_whole(raw(*stream), "messages")["content"] == [{"type": "text", "text": "Hi", "citations": [X]}]


def test_output_that_the_last_event_leaves_out_is_found_in_the_others():
    *stream, last = events(streamed(BODIES["responses"], "responses"))
    last["response"]["output"] = []
    assert made_whole(raw(*stream, last), "responses")["output"] == BODIES["responses"]["output"]
    deltas = [event for event in stream if event["type"] == "response.output_text.delta"]
    assert made_whole(raw(*deltas, last), "responses")["output"][0]["content"][0]["text"] == "Hi"


def test_a_body_that_ends_in_a_fault_is_retried_unseen():
    body = {"choices": [{"message": {"content": "Half"}, "finish_reason": "error"}]}
    played = play([error(200, body=json.dumps(body))], ANSWER)
    assert (len(classes(played)), [seen.text for seen in played.responses]) == (1, ["Hello, world."])
