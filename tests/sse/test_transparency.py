"""Generated healthy exchanges, full of things that Reknit has never heard of, pass through unchanged."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reknit.wire.effects import HostData, HostEnd, HostHead, OpenUpstream
from reknit.wire.engine import Engine
from reknit.wire.framing import HttpFramer
from reknit.wire.inputs import Head, HostRequest
from sse.kit import candidate, every_dialect, frame, spoken
from support import policy

USAGE = {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}
words = st.text(min_size=1, max_size=8)
new_name = st.sampled_from(["x_novel", "hologram", "beta_9"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 10**20) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(new_name, inner, max_size=2),
    max_leaves=3,
)
extras = st.dictionaries(new_name, values, max_size=2)
parts = st.lists(st.sampled_from(["text", "reasoning", "call", "novel"]), max_size=4).map(lambda more: ["text", *more])
answers = parts.flatmap(st.permutations)


def fragments(draw):
    text = json.dumps({"path": draw(words)})
    cut = draw(st.integers(0, len(text)))
    return text[:cut], text[cut:]


def chat_history(draw, id):
    call = {"id": id, "type": "function", "function": {"name": "run", "arguments": "{}"}}
    return [
        {"role": draw(st.sampled_from(["user", "developer", "narrator"])), "content": [{"type": draw(new_name)}]},
        {"role": "assistant", "tool_calls": [call | draw(extras)]},
        {"role": "tool", "tool_call_id": id, "content": draw(words)},
    ]


def chat_stream(draw):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish} | draw(extras)
        return {"id": "c", "choices": [choice]} | draw(extras)

    found, calls = [chunk({"role": "assistant"} | draw(extras))], 0
    for kind in draw(answers):
        if kind == "call":
            head, tail = fragments(draw)
            first = {"index": calls, "id": f"call_{calls}", "type": "function"}
            first["function"] = {"name": "run", "arguments": head}
            rest = {"index": calls, "function": {"arguments": tail}}
            found += [chunk({"tool_calls": [each | draw(extras)]}) for each in (first, rest)]
            calls += 1
        else:
            key = {"text": "content", "reasoning": "reasoning_content"}.get(kind)
            found.append(chunk(({key: draw(words)} if key else {}) | draw(extras)))
    usage = {"id": "c", "choices": [], "usage": {"completion_tokens": 1}}
    finish = chunk({}, draw(st.sampled_from(["stop", "tool_calls", "length", "x_novel"])))
    return found + draw(st.sampled_from([[finish], [usage], [finish, usage]]))


def responses_history(draw, id):
    novel = draw(new_name)
    return [
        {"type": "reasoning", "summary": []},
        {"type": draw(st.sampled_from([novel, f"{novel}_call"])), "call_id": f"{id}_novel"},
        {"type": "function_call", "call_id": id, "name": "run", "arguments": "{}"},
        *draw(st.permutations([{"type": f"{novel}_output", "call_id": f"{id}_novel"}, {"type": novel}])),
        {"type": "function_call_output", "call_id": id, "output": draw(words)},
    ]


def responses_stream(draw):
    found, output, first_index = [("created", {"response": {"id": "r"}})], [], draw(st.sampled_from([None, 0, 5]))
    for number, kind in enumerate(draw(answers)):
        pieces, novel = fragments(draw), draw(new_name)
        item, delta = {
            "text": (
                {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ""}]},
                "output_text",
            ),
            "reasoning": ({"type": "reasoning", "summary": []}, "reasoning_summary_text"),
            "call": (
                {"type": "function_call", "call_id": f"item_{number}", "name": "run", "arguments": "".join(pieces)},
                "function_call_arguments",
            ),
            "novel": ({"type": draw(st.sampled_from([novel, f"{novel}_call"]))}, novel),
        }[kind]
        item |= draw(extras) | ({} if kind == "call" and draw(st.booleans()) else {"id": f"item_{number}"})
        where = {} if first_index is None else {"output_index": first_index + number}
        found.append(("output_item.added", where | {"item": item}))
        found += [(f"{delta}.delta", where | {"item_id": f"item_{number}", "delta": each}) for each in pieces]
        found += [("output_item.done", where | {"item": item}), *([(novel, {})] if draw(st.booleans()) else [])]
        output.append(item)
    found.append(("completed", {"response": {"id": "r", "output": output, "usage": USAGE} | draw(extras)}))
    return [{"type": f"response.{kind}", **fields} | draw(extras) for kind, fields in found]


def messages_history(draw, id):
    novel = {"type": draw(new_name)} | draw(extras)
    said = [{"type": "thinking", "thinking": "Hm"}, novel, {"type": "tool_use", "id": id, "name": "run", "input": {}}]
    return [
        {"role": "assistant", "content": draw(st.permutations(said))},
        {"role": "user", "content": draw(st.permutations([novel, {"type": "tool_result", "tool_use_id": id}]))},
    ]


def messages_stream(draw):
    found = [
        ("message_start", {"message": {"id": "m", "role": "assistant", "content": [], "usage": USAGE} | draw(extras)})
    ]
    for index, kind in enumerate(draw(answers)):
        block, key = {
            "text": ({"type": "text", "text": ""}, "text"),
            "reasoning": ({"type": "thinking", "thinking": ""}, "thinking"),
            "call": ({"type": "tool_use", "id": f"call_{index}", "name": "run", "input": {}}, "partial_json"),
            "novel": ({"type": draw(new_name)}, draw(new_name)),
        }[kind]
        found.append(("content_block_start", {"index": index, "content_block": block | draw(extras)}))
        named = {"type": "input_json_delta" if kind == "call" else f"{key}_delta"}
        found += [("content_block_delta", {"index": index, "delta": named | {key: each}}) for each in fragments(draw)]
        found += [("content_block_stop", {"index": index}), *([(draw(new_name), {})] if draw(st.booleans()) else [])]
    reason = draw(st.sampled_from(["end_turn", "tool_use", "max_tokens", "pause_turn", "x_novel", None]))
    found += [
        ("message_delta", {"delta": {"stop_reason": reason}, "usage": USAGE}),
        (draw(new_name), {}),
        ("message_stop", {}),
    ]
    return [{"type": kind, **fields} | draw(extras) for kind, fields in found]


def gemini_history(draw, id):
    call, result = ({"name": "run"} | draw(st.sampled_from([{}, {"id": id}])) for _ in range(2))
    novel, said = {draw(new_name): {}}, [{"text": "Hm", "thought": True}, {"functionCall": call} | draw(extras)]
    return [
        {"role": "model", "parts": draw(st.permutations([novel, *said]))},
        {"role": "user", "parts": draw(st.permutations([novel, {"functionResponse": result}]))},
    ]


def gemini_stream(draw):
    found = [[]]
    for kind in draw(answers):
        part = {
            "text": {"text": draw(words)},
            "reasoning": {"text": draw(words), "thought": True},
            "call": {"functionCall": {"name": "run", "args": {"path": draw(words)}} | draw(extras)},
            "novel": {draw(new_name): {"on": True}},
        }[kind]
        found[-1].append(part | draw(st.sampled_from([{}, {"thoughtSignature": "c2ln"}])))
        found += [[]] * draw(st.booleans())
    reasons = [None] * (len(found) - 1) + [draw(st.sampled_from(["STOP", "X_NOVEL"]))]
    listed = [candidate(*each, finish=reason, **draw(extras)) for each, reason in zip(found, reasons, strict=True)]
    return [each | draw(extras) for each in listed + draw(st.sampled_from([[], [{"usageMetadata": {}}]]))]


GENERATORS = {
    "gemini": ("contents", gemini_history, gemini_stream),
    "chat": ("messages", chat_history, chat_stream),
    "responses": ("input", responses_history, responses_stream),
    "messages": ("messages", messages_history, messages_stream),
}


@pytest.mark.slow
@every_dialect
@pytest.mark.parametrize("profile", ["default", "buffered", "seamless"])
@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_a_healthy_exchange_is_unchanged_after_one_attempt(dialect, profile, data):
    draw, (key, history_round, stream) = data.draw, GENERATORS[dialect]
    history = spoken(dialect, [{"role": "user", "content": "Go"}])
    for id in draw(st.lists(st.sampled_from(["a", "b"]), max_size=3)):
        history += [entry | draw(extras) for entry in history_round(draw, id)]
    body = {"model": "m", "stream": True, key: history} | draw(extras)
    asked = json.dumps(body, indent=1).encode()
    answered = ("".join(map(frame, stream(draw))) + ("data: [DONE]\n\n" if dialect == "chat" else "")).encode()
    answered = answered.replace(b"\n", b"\r\n") if dialect == "gemini" else answered

    engine, framer = Engine(policy(profile)), HttpFramer(1, 200)
    request = HostRequest(dialect=dialect, body=body, raw=asked, seed="seed")
    inputs = [request, Head(1, 200, {"x-novel": "1"}), *framer.feed(answered), *framer.close("eof")]
    effects = [effect for each in inputs for effect in engine.feed(0, each)]

    def of(kind):
        return [effect for effect in effects if isinstance(effect, kind)]

    assert [opened.body() for opened in of(OpenUpstream)] == [asked]
    assert [(head.status, head.headers["x-novel"]) for head in of(HostHead)] == [(200, "1")]
    assert b"".join(each.data for each in of(HostData)) == answered
    assert of(HostEnd) == [HostEnd()]
