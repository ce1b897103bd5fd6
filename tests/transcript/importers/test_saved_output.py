"""A file that holds several responses gives a turn for each."""

import codecs
import json

import pytest

from reknit.transcript.opening import open_bytes
from reknit.transcript.summary import summary_of


def chat(name):
    deltas = [{"role": "assistant", "content": ""}, {"content": "Hé"}, {"content": "llo"}, {}]
    return [
        {"id": name, "choices": [{"index": 0, "delta": each, "finish_reason": None if each else "stop"}]}
        for each in deltas
    ]


def messages(name):
    return [
        {"type": "message_start", "message": {"id": name, "role": "assistant", "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "Hé"}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "llo"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
        {"type": "message_stop"},
    ]


def responses(name):
    return [
        {"type": "response.created", "response": {"id": name}},
        {"type": "response.output_item.added", "output_index": 0, "item": {"type": "message", "id": "a"}},
        {"type": "response.output_text.delta", "output_index": 0, "item_id": "a", "delta": "Héllo"},
        {"type": "response.completed", "response": {"id": name, "status": "completed", "output": []}},
    ]


def gemini(name):
    said = [{"content": {"role": "model", "parts": [{"text": text}]}} for text in ("H", "é", "l", "lo")]
    said[-1]["finishReason"] = "STOP"
    return [{"candidates": [each]} | ({"responseId": name} if name else {}) for each in said]


def sse(events):
    return "".join(f"data: {json.dumps(each, ensure_ascii=False)}\n\n" for each in events)


def lines(events):
    return "".join(json.dumps(each) + "\n" for each in events)


def curl_i(body, status="200 OK"):
    return f"HTTP/1.1 100 Continue\n\nHTTP/1.1 {status}\nRetry-After: 7\n\n{body}"


def curl_v(body, status="200 ", path="/v1/chat/completions"):
    asking = f"*   Trying 127.0.0.1:80...\n> POST {path} HTTP/2\n> Authorization: Bearer made-up\n> \n"
    head = f"}} [9 bytes data]\n< HTTP/2 {status}\n< retry-after: 7\n< \n{{ [5 bytes data]\n"
    return f"{asking}{head}{body}* Connection #0 to host a.example left intact\n"


def with_meter(body, status="200 OK"):
    heading = "  % Total    % Received % Xferd  Average Speed\n        Dload  Upload   Total   Spent    Left  Speed\n"
    meter = "\r100   412    0   410  100     2  74694    364 --:--:--  0:00:01 --:--:-- 82400"
    return heading + meter + curl_i(meter + body, status)


DIALECTS = [chat, messages, responses, gemini]
BODY = {"object": "chat.completion", "choices": [{"message": {"content": "Héllo"}, "finish_reason": "stop"}]}
BUSY = json.dumps({"error": {"message": "Overloaded"}})
HEALTHY, CUT = ("completed", []), ("interrupted", ["eof"])


def turns(text):
    """The same however the file was saved."""
    crlf, padded = text.replace("\n", "\r\n"), text.replace("\n", "   \n")
    forms = [*map(str.encode, (text, text.rstrip(), padded)), codecs.BOM_UTF8 + crlf.encode(), crlf.encode("utf-16")]
    first, *others = ([(t.status, t.faults) for t in summary_of(open_bytes("a", data), 0).turns] for data in forms)
    assert others == [first] * 4
    return first


@pytest.mark.parametrize("names", ["abc", "aaa", ["", "", ""]], ids=["own ids", "one id", "no ids"])
@pytest.mark.parametrize("form", [sse, lines, lambda events: curl_i(sse(events))], ids=["sse", "lines", "curl"])
@pytest.mark.parametrize("events", DIALECTS)
def test_healthy_responses_do_not_hide_a_broken_one(events, form, names):
    a, b, c = map(events, names)
    assert turns(form(a) + form(b) + form(c[:3])) == [HEALTHY, HEALTHY, CUT]


@pytest.mark.parametrize("events", [chat, messages, responses])
def test_a_stream_that_restarts_in_mid_answer_is_one_response_with_that_fault(replay, events):
    (turn,) = replay(sse(events("a")[:3] + events("b")).encode())
    assert [fault.end for _, fault in turn.faults] == ["restarted"]


def test_dialects_may_be_mixed():
    assert turns(sse(chat("a")) + "data: [DONE]\n\n" + "".join(sse(each("b")) for each in DIALECTS)) == [HEALTHY] * 5


def test_what_follows_a_finish_reason_in_the_same_answer_stays_with_it():
    usage = {"id": "other", "choices": [], "usage": {"completion_tokens": 2}}
    assert turns(sse([*chat("a"), *chat("a")[1:], usage]) + "data: [DONE]\n\n" + sse([usage])) == [HEALTHY]


@pytest.mark.parametrize("between", ["", "\n"])
@pytest.mark.parametrize("indent", [None, 2])
def test_bodies_and_arrays_are_a_turn_each(between, indent):
    whole, array, cut = (json.dumps(each, indent=indent) for each in (BODY, gemini("a"), gemini("b")[:2]))
    assert turns(between.join([whole, whole, BUSY])) == [HEALTHY, HEALTHY, ("unknown", ["server_error"])]
    assert turns(between.join([array, cut[:-1]])) == [HEALTHY, CUT]


@pytest.mark.parametrize("printed", [curl_i, curl_v, with_meter])
def test_curl_gives_each_response_its_status_and_headers(replay, printed):
    text = printed(BUSY, "503 ") + printed(sse(chat("a")[:3])) + printed("<html>", "502 ") + printed(json.dumps(BODY))
    text = f"$ curl https://a.example\n{text}"
    assert [faults for _, faults in turns(text)] == [["server_error"], ["eof"], ["server_error"], []]
    assert replay(text.encode())[-1].text == "Héllo"
    records = repr(list(open_bytes("a", text.encode()).records()))
    assert ("'retry-after': '7'" in records, "made-up" in records) == (True, False)


@pytest.mark.parametrize("events", DIALECTS)
def test_a_response_that_called_a_tool_is_healthy_though_its_result_is_not_in_the_file(events):
    call = {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "ls", "arguments": "{}"}}]}
    calling = sse([{"id": "z", "choices": [{"index": 0, "delta": call, "finish_reason": "tool_calls"}]}])
    assert turns(calling + sse(events("a"))) == [HEALTHY, HEALTHY]
