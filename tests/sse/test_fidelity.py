"""What Reknit does not understand passes through, however the bytes were cut and spelt."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reknit.wire import framing
from reknit.wire.inputs import Closed, Frame
from reknit.wire.sse import fields
from sse.kit import candidate, chunk, error, every_dialect, frame
from support import play

TEXT = "naïve 日本語 🧶\u2028"
NOVEL = {"novel": {"big": 10**25, "small": 1.10}}
USAGE = {"usage": {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}}
PLACE = {"output_index": 1, "item_id": "m", "content_index": 0}
MESSAGE = {"id": "m", "type": "message", "role": "assistant", "content": [{"type": "output_text", "text": TEXT}]}
EVENTS = {
    "chat": [
        {"id": "", "choices": [], "prompt_filter_results": []},
        chunk({"role": "assistant"}, **NOVEL),
        chunk({"content": TEXT, **NOVEL}),
        {"type": "novel.event", **NOVEL},
        chunk({}, "stop", **NOVEL),
        {"id": "c1", "choices": [], "usage": {"prompt_tokens": 1}},
    ],
    "responses": [
        {"type": "response.created", "response": {"id": "r", **NOVEL}},
        {"type": "response.output_item.added", "output_index": 0, "item": {"id": "w", "type": "web_search_call"}},
        {"type": "response.output_item.added", "output_index": 1, "item": MESSAGE | {"content": []}},
        {"type": "response.content_part.added", **PLACE, "part": {"type": "output_text", "text": ""}},
        {"type": "response.output_text.delta", **PLACE, "delta": TEXT, **NOVEL},
        {"type": "response.novel", **NOVEL},
        {"type": "response.output_item.done", "output_index": 1, "item": MESSAGE},
        {"type": "response.completed", "response": {"id": "r", "output": [MESSAGE], **USAGE, **NOVEL}},
    ],
    "messages": [
        {"type": "message_start", "message": {"id": "m", "role": "assistant", "content": [], **USAGE, **NOVEL}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "novel_block"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": TEXT}, **NOVEL},
        {"type": "ping"},
        {"type": "novel_event", **NOVEL},
        {"type": "content_block_stop", "index": 1},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, **USAGE, **NOVEL},
        {"type": "message_stop", **NOVEL},
    ],
    "gemini": [candidate(NOVEL), candidate({"text": TEXT}, **NOVEL), NOVEL, candidate(finish="STOP") | NOVEL],
}
STREAMS = {
    dialect: "".join(map(frame, listed)) + ("data: [DONE]\n\n" if dialect == "chat" else "")
    for dialect, listed in EVENTS.items()
}
BODIES = {
    "chat": {
        "choices": [
            {"index": 0, "message": {"role": "assistant", "content": TEXT, "tool_calls": None}, "finish_reason": "stop"}
        ],
        **NOVEL,
    },
    "responses": {"id": "r", "status": "completed", "error": None, "output": [MESSAGE], **NOVEL},
    "messages": {
        "role": "assistant",
        **USAGE,
        "content": [{"type": "text", "text": TEXT}],
        "stop_reason": "end_turn",
        **NOVEL,
    },
    "gemini": candidate({"text": TEXT}, finish="STOP") | NOVEL,
}
EVENT_STREAM = {"content-type": "text/event-stream"}
SPELLINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no space": lambda text: text.replace("data: ", "data:").replace("event: ", "event:"),
    "BOM": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n\n", "\n\n\n"),
    "comments and ids": lambda text: text.replace("data: ", ": note\nid: 1\ndata: "),
    "data over two lines": lambda text: text.replace("data: {", "data: {\ndata: "),
}


def framed(*reads):
    framer = framing.HttpFramer(1, 200)
    return [fields(each.data) for read in reads for each in framer.feed(read) if isinstance(each, Frame)]


@every_dialect
@pytest.mark.parametrize("profile", ["default", "buffered"])
def test_unknown_fields_and_events_pass_byte_for_byte(dialect, profile):
    expected = STREAMS[dialect].replace(frame({"type": "ping"}), "") if profile == "buffered" else STREAMS[dialect]
    expected = expected.replace("\n", "\r\n") if dialect == "gemini" else expected  # as its stand-in sends it
    assert play([{"raw": STREAMS[dialect]}], dialect=dialect, profile=profile).responses[0].raw.decode() == expected


@every_dialect
def test_a_whole_body_passes_byte_for_byte(dialect):
    body = json.dumps(BODIES[dialect], indent=3)
    assert play([error(200, body=body)], dialect=dialect, stream=False).responses[0].raw.decode() == body


@every_dialect
def test_a_whole_body_in_answer_to_a_streaming_request_becomes_a_stream(dialect):
    (seen,) = play([error(200, body=json.dumps(BODIES[dialect]))], dialect=dialect).responses
    assert (seen.text, seen.succeeded, seen.raw.endswith((b"\n\n", b"\r\n\r\n"))) == (TEXT, True, True)


@every_dialect
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_valid_spelling_of_a_stream_gives_the_same_answer(dialect, spelling):
    played = play([error(200, body=SPELLINGS[spelling](STREAMS[dialect]), headers=EVENT_STREAM)], dialect=dialect)
    assert (played.responses[0].text, played.turn.status, played.turn.attempts) == (TEXT, "completed", 1)


@given(st.sampled_from(list(SPELLINGS)), st.integers(1, 40))
def test_events_do_not_depend_on_where_the_bytes_were_split(spelling, size):
    data = SPELLINGS[spelling](STREAMS["messages"]).encode()
    found = framed(*(data[at : at + size] for at in range(0, len(data), size)))
    assert [(name, json.loads(payload)) for name, payload in found] == [
        (each["type"], each) for each in EVENTS["messages"]
    ]


def test_half_a_surrogate_pair_in_a_delta_is_relayed():
    stream = 'data: {"choices":[{"index":0,"delta":{"role":"assistant","content":"\\ud83e"}}]}\n\n' + frame(
        chunk({}, "stop")
    )
    assert play([{"raw": stream}]).responses[0].raw.startswith(stream.encode())


@pytest.mark.parametrize("start", [b"data: ", b'{"a": "', b"      "])
def test_a_frame_has_a_size_limit(start, monkeypatch):
    monkeypatch.setattr(framing, "MAX_FRAME", 100)
    (closed,) = framing.HttpFramer(1, 200).feed(start + b" " * 100)
    assert (type(closed), closed.how) == (Closed, "oversize")
