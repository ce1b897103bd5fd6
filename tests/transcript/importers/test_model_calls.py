"""Only calls to a model are opened, and the rest is accounted for."""

import json

import pytest

from reknit.transcript.opening import open_bytes
from reknit.transcript.records import Asked, RecordingError

ASK = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
ANSWER = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
ERROR = {"error": {"message": "down"}}


def entry(path, body, status, answer, method="POST", **content):
    request = {"method": method, "url": f"https://example.com{path}"}
    if body is not None:
        request["postData"] = {"text": json.dumps(body)}
    if answer is not None:
        content["text"] = json.dumps(answer)
    return {"request": request, "response": {"status": status, "content": content}}


def har(*entries):
    return open_bytes("site.har", json.dumps({"log": {"entries": entries}}).encode())


def dialects(recording):
    return [each.request.dialect for _, each in recording.records() if isinstance(each, Asked)]


GOOD = entry("/v1/chat/completions", ASK, 200, ANSWER)
OTHER_TRAFFIC = {
    "telemetry": entry("/collect", {"event": "click"}, 500, ERROR),
    "a chat app": entry("/v1/messages", {"to": "1", "messages": [{"type": "text"}]}, 400, ERROR),
    "a chat app, with no request saved": entry("/rooms/1/messages", None, 500, ERROR),
    "a form": entry("/forms/1/responses", {"input": "Yes"}, 200, {"object": "response", "id": 1}),
    "a poll": entry("/vote", {"for": 1}, 200, {"choices": [{"message": "Yes", "votes": 3}]}),
    "embeddings": entry("/v1/embeddings", {"model": "e", "input": "Hello"}, 429, ERROR),
    "a count of tokens": entry("/v1/messages/count_tokens", ASK, 400, ERROR),
    "the older completions": entry("/v1/completions", {}, 200, {"choices": [{"text": "a", "finish_reason": "stop"}]}),
    "a damaged image": entry("/logo.png", None, 200, None, "GET", encoding="base64", text="abc"),
}
FAILED_CALLS = {
    "through a gateway": ("chat", entry("/api/ask", ASK, 503, ERROR)),
    "with no request saved": ("messages", entry("/v1/messages", None, 529, ERROR)),
    "after a stored response": ("responses", entry("/responses", {"model": "m", "previous_response_id": "r"}, 500, {})),
    "with a stored prompt": ("responses", entry("/responses", {"prompt": {"id": "p"}}, 500, ERROR)),
}


@pytest.mark.parametrize("other", OTHER_TRAFFIC.values(), ids=OTHER_TRAFFIC)
def test_other_traffic_is_counted_and_left_out(other):
    recording = har(other, GOOD)
    assert dialects(recording) == ["chat"]
    assert recording.warnings == ["skipped 1 of 2 requests, which are not model calls"]


@pytest.mark.parametrize(("dialect", "failed"), FAILED_CALLS.values(), ids=FAILED_CALLS)
def test_a_call_that_failed_is_still_a_call(dialect, failed):
    assert dialects(har(failed)) == [dialect]


def test_calls_with_the_same_flaw_share_one_warning():
    unsaved = entry("/v1/chat/completions", ASK, 200, None)
    assert har(GOOD, *[unsaved] * 30).warnings == [
        "requests 2, 3, 4, 5, 6 and 25 more: model call skipped, because its response body was not saved"
    ]


@pytest.mark.parametrize(
    "lines",
    [
        [{"level": "error", "error": "boom"}],
        [ERROR, ERROR],
        [{"log": "up"}, {"choices": [{"message": "a"}]}],
        [{"sequence_number": 1, "type": "error", "message": "down"}, {"sequence_number": 2, "type": "info"}],
        [{"type": "response.sent", "response": {"status": 200}}],
        [{"type": "message", "text": "Hi"}],
        [{"type": "session"}, {"type": "message", "role": "assistant", "content": []}],
    ],
)
def test_an_ordinary_log_is_refused(lines):
    with pytest.raises(RecordingError, match="not a recording of a model's answer"):
        open_bytes("app.log", "\n".join(map(json.dumps, lines)).encode())


@pytest.mark.parametrize(
    ("dialect", "events"),
    [
        ("messages", [{"type": "ping"}, {"type": "error", "error": {"type": "overloaded_error"}}]),
        ("messages", [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}, {"type": "message_stop"}]),
        ("chat", [{"id": "1", "provider": "p", **ERROR}]),
        ("chat", [{"error": "model not loaded"}]),
        ("chat", [{"choices": [], "prompt_filter_results": []}]),
    ],
)
def test_a_stream_that_broke_before_any_output_opens(dialect, events):
    stream = "".join(f"data: {json.dumps(each)}\n\n" for each in events)
    assert dialects(open_bytes("stream", stream.encode())) == [dialect]
