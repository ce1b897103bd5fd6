"""Files that other tools saved."""

import base64
import codecs
import gzip
import json
import os
import threading

import pytest

from reknit.transcript import opening
from reknit.transcript.records import RecordingError

URL = "https://provider.example/v1/chat/completions"
REQUEST = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
CHAT = [
    {"model": "m", "choices": [{"index": 0, "delta": {"content": "Hé"}}]},
    {"choices": [{"index": 0, "delta": {"content": "llo"}}]},
    {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
]
MESSAGES = [
    {"type": "message_start", "message": {"id": "msg", "model": "m", "role": "assistant", "content": []}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Héllo"}},
    {"type": "content_block_stop", "index": 0},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
    {"type": "message_stop"},
]
RESPONSES = [
    {"type": "response.created", "response": {"id": "resp", "model": "m"}},
    {"type": "response.output_item.added", "output_index": 0, "item": {"type": "message", "id": "a", "content": []}},
    {"type": "response.output_text.delta", "output_index": 0, "item_id": "a", "content_index": 0, "delta": "Héllo"},
    {"type": "response.completed", "response": {"id": "resp", "status": "completed", "output": []}},
]
WHOLE = {
    "object": "chat.completion",
    "choices": [{"index": 0, "message": {"role": "assistant", "content": "Héllo"}, "finish_reason": "stop"}],
}


def lines(events):
    return "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events)


def sse(events):
    return "".join(
        (f"event: {each['type']}\n" if "type" in each else "") + f"data: {lines([each])}\n" for each in events
    )


def entry(text, status=200, **content):
    headers = [{"name": "Authorization", "value": "Bearer made-up-key"}]
    request = {"method": "POST", "url": URL, "headers": headers, "postData": {"text": json.dumps(REQUEST)}}
    return {"request": request, "response": {"status": status, "content": {"text": text, **content}}}


def har(*entries):
    unrelated = {"request": {"method": "GET", "url": "https://provider.example/"}, "response": {"status": 200}}
    return json.dumps({"log": {"entries": [unrelated, *entries]}}, indent=1)


def cassette(body):
    return f"""\
interactions:
- request:
    method: POST
    uri: {URL}
    body: '{json.dumps(REQUEST)}'
  response:
    status: {{code: 200, message: OK}}
    body:
      string: {body}
version: 1
"""


def t3code(*frames, provider="cursor"):
    start = {"type": "run.start", "message": "Hi", "options": {"model": {"id": "composer-2"}}}
    records = [{"type": "transcript_start", "provider": provider}, {"type": "expect_outbound", "frame": start}]
    return lines(records + [{"type": "emit_inbound", "frame": frame} for frame in frames])


def update(**fields):
    return {"type": "interaction.update", "update": fields}


PACKED = base64.b64encode(gzip.compress(sse(CHAT).encode())).decode()
FILES = {
    "chat sse": ("sse", ": ping\n\n" + sse(CHAT) + "data: [DONE]\n\n"),
    "messages sse": ("sse", sse(MESSAGES)),
    "responses sse": ("sse", sse(RESPONSES)),
    "chat events": ("events", lines(CHAT)),
    "messages events": ("events", lines(MESSAGES)),
    "responses events": ("events", lines(RESPONSES)),
    "body": ("body", json.dumps(WHOLE, indent=1)),
    "body on one line": ("body", json.dumps(WHOLE)),
    "har": ("har", har(entry(sse(CHAT)))),
    "har with its status as text": ("har", har(entry(sse(CHAT), "200"))),
    "har with a point in its status": ("har", har(entry(sse(CHAT), 200.0))),
    "har in base64": ("har", har(entry(PACKED, encoding="base64"))),
    "vcr": ("vcr", cassette(json.dumps(sse(CHAT)))),
    "vcr with gzip": ("vcr", cassette(f"!!binary {PACKED}")),
    "vcr with a python tag": ("vcr", cassette(f"!!python/unicode {json.dumps(sse(CHAT))}")),
    "t3code": (
        "t3code",
        t3code(update(type="text-delta", text="Héllo"), {"type": "run.completed", "result": {"status": "finished"}}),
    ),
}


@pytest.mark.parametrize(("kind", "text"), FILES.values(), ids=FILES)
def test_each_format_is_known_by_its_content_however_it_was_saved(replay, kind, text):
    for data in (
        text.encode(),
        text.rstrip().encode(),
        codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        ("\n" + text.replace("\n", "\n\n")).encode(),
        text.replace("\n\n", "\n").encode(),
        text.replace("\n", "\r").encode(),
        text.encode("utf-16"),
    ):
        assert opening.open_bytes("misleading.txt", data).kind == kind
        assert [(turn.status, turn.text) for turn in replay(data)] == [("completed", "Héllo")], data


def test_a_stream_cut_in_an_event_is_not_a_success(replay):
    (turn,) = replay(sse(CHAT).encode()[:-20])
    assert (turn.status, turn.text) == ("interrupted", "Héllo")


def test_a_retry_in_a_capture_belongs_to_the_same_turn(replay):
    (turn,) = replay(har(entry('{"error": {"message": "busy"}}', 503), entry(sse(CHAT))).encode())
    assert (turn.status, turn.attempts, turn.text) == ("completed", 2, "Héllo")


def test_a_capture_with_no_response_runs_out(replay):
    (turn,) = replay(har(entry("", 0)).encode())
    assert (turn.status, [fault.fault_class for _, fault in turn.faults]) == ("unknown", ["connection"])


def test_a_captured_credential_is_dropped_on_reading():
    assert "made-up-key" not in repr(list(opening.open_bytes("a", har(entry(sse(CHAT))).encode()).records()))


def test_a_t3code_run_stopped_in_a_command_is_interrupted_with_it(replay):
    started = update(type="tool-call-started", callId="a", toolCall={"type": "shell", "args": {"command": "ls"}})
    (turn,) = replay(t3code(started, {"type": "run.cancel"}).encode())
    assert (turn.status, [(tool.name, tool.status) for tool in turn.tools]) == (
        "interrupted",
        [("shell", "interrupted")],
    )


BAD_FILES = {
    "empty": (b"\n \n", "is empty"),
    "prose": (b"Dear diary", "Reknit opens"),
    "binary": (bytes(range(256)), "Reknit opens"),
    "other json": (b'{"a": 1}', "Reknit opens"),
    "cut header": (b'{"type":"reknit-transcript","ver', "line 1"),
    "cut har": (har(entry("")).encode()[:-30], "cannot be read.*line"),
    "har of other traffic": (har().encode(), "holds no Chat"),
    "bad base64": (har(entry("a", encoding="base64")).encode(), "cannot be read"),
    "bad yaml": (b"interactions:\n- [", "cannot be read"),
    "bad yaml version": (b"%YAML 1.9\n---\ninteractions: []", "cannot be read"),
    "bad yaml escape": (b'interactions: "\\UFFFFFFFF"', "cannot be read"),
    "bad yaml flag": (b"interactions: !!bool perhaps", "cannot be read"),
    "deep json": (b'{"a":' * 100_000, "cannot be read"),
    "other provider": (t3code(provider="codex").encode(), "only those of Cursor"),
}


@pytest.mark.parametrize(("data", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_refused_with_its_name_and_cause(replay, data, cause):
    with pytest.raises(RecordingError, match=f"^recording.*{cause}"):
        replay(data)


@pytest.mark.parametrize(("limit", "file"), [("MAX_IMPORT", "chat sse"), ("MAX_CASSETTE", "vcr")])
def test_an_import_above_its_limit_is_refused(replay, monkeypatch, limit, file):
    monkeypatch.setattr(opening, limit, 100)
    with pytest.raises(RecordingError, match="limited to"):
        replay(FILES[file][1].encode())


def test_a_pipe_can_be_opened(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[sse(CHAT).encode()], daemon=True)
    writer.start()
    assert opening.open_recording(pipe).kind == "sse"
    writer.join()
