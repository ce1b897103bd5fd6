"""Gemini's API: its events, its histories, and the three ways in which they travel."""

import json

import httpx
import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from proxy.files import outcomes, recordings
from proxy.kit import KEY, client
from reknit.standin.beats import End, Respond
from reknit.standin.mock import open_mock
from reknit.standin.sockets import StandIn
from reknit.transcript.opening import open_bytes, open_recording
from reknit.transcript.player import Player
from reknit.transcript.report import report
from reknit.transcript.scrub import scrub
from reknit.wire.dialects import dialect_at, parse
from reknit.wire.gemini.carrying import ARRAY, EVENTS
from reknit.wire.inputs import HostRequest
from sse.kit import ANSWER, CUT, classes, error, events, once, raw, sent, waits
from sse.kit import candidate as event
from support import play, policy, proxied, scenario

pytestmark = pytest.mark.anyio

MODEL = "/v1beta/models/gemini-2.5-pro"
STREAMED, LOGIN = f"{MODEL}:streamGenerateContent?alt=sse", "/v1internal:streamGenerateContent?alt=sse"
VERTEX = "/v1/projects/p/locations/l/publishers/google/models/gemini-2.5-pro:streamGenerateContent?alt=sse"
ASKED = {"contents": [{"role": "user", "parts": [{"text": "Count the zebras"}]}]}
CALL = {"functionCall": {"name": "run_command", "args": {"command": "feed okapis"}}, "thoughtSignature": "c2lnbmVk"}
RESULT = {"functionResponse": {"name": "run_command", "response": {"temperature": 39.625}}}
CANCELLED = {"error": {"code": 499, "message": "The operation was cancelled.", "status": "CANCELLED"}}


def gemini(*attempts, **fields):
    return play(*attempts, dialect="gemini", **fields)


def read(*contents, **fields):
    return parse(HostRequest(dialect="gemini", body={"contents": list(contents), **fields}, seed="1")).request


def answering(*bodies):
    """Each is a stream's bytes, and how it ends."""
    return StandIn(lambda visit: [Respond(200, {}), bodies[visit.number - 1][0], End(bodies[visit.number - 1][1])])


def as_sse(*documents):
    return b"".join(b"data: %b\r\n\r\n" % json.dumps(each).encode() for each in documents)


@pytest.mark.parametrize(
    "stream",
    [
        [event({"text": "Hm", "thought": True}, {"text": "One"}), event({"text": "Two"}, finish="STOP")],
        [event({"text": "Look"}, CALL, CALL, finish="STOP")],
        [event(CALL), event({"text": "", "thoughtSignature": "bGF0ZQ=="}, finish="STOP"), {"usageMetadata": {}}],
        [event({"text": "One"}, finish="STOP"), event(finish="STOP"), event({"text": "Two"}, finish="NEW_REASON")],
        [event({"inlineData": {"mimeType": "image/png", "data": "AA=="}}), {"candidates": [{"finishReason": "STOP"}]}],
        [event({"text": "One"}), event({"text": "Uno"}, index=1, finish="STOP"), event(finish="MAX_TOKENS")],
        [event({"text": "One"}), {"candidates": [{"finishReason": "RECITATION"}]}],
        [{"candidates": [{"finishReason": "SAFETY"}]}],
        [event(CALL, finish="STOP"), event({"text": "Uno"}, index=1, finish="SAFETY")],
        [{"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}],
        [event(CALL), event(finish="MALFORMED_FUNCTION_CALL")],
        [
            event({"functionCall": {"name": "run_command", "willContinue": True}}),
            event({"functionCall": {"partialArgs": [{"jsonPath": "$.a", "stringValue": "b"}], "willContinue": True}}),
            event({"functionCall": {}}, finish="STOP"),
        ],
    ],
)
def test_a_finished_stream_arrives_as_it_came_and_is_not_sent_again(stream):
    played = gemini([raw(*stream)], turns=once(rounds=[{"stop": True}]))
    assert (events(played.responses[0]), len(sent(played)), classes(played)) == (stream, 1, [])


def test_a_safety_stop_keeps_its_text_and_loses_its_call():
    played = gemini([raw(event({"text": "Look"}, CALL, finish="SAFETY"))])
    assert events(played.responses[0]) == [event({"text": "Look"}, finish="SAFETY")]


def test_a_streamed_call_that_never_closes_is_not_shown():
    begun = event({"functionCall": {"name": "run_command", "willContinue": True}})
    played = gemini([raw(begun, event(finish="STOP"))], ANSWER)
    assert (classes(played), played.responses[0].calls) == (["broken_call"], {})


@pytest.mark.parametrize("finish", [None, "STOP"])
def test_an_error_that_is_no_event_is_read(finish):
    lines = "".join(f"data: {line}\n" for line in json.dumps(CANCELLED, indent=2).split("\n"))  # sent with no `data:`
    failing = [raw(event({"text": "One"}, finish=finish)), {"raw": f"event: error\n{lines}\n"}]
    played = gemini(failing, turns=once())
    assert classes(played) == ["server_error"]
    assert json.loads(played.responses[0].raw.split(b"\r\n\r\n")[-1]) == CANCELLED


def test_a_keep_alive_is_an_event_since_googles_clients_choke_on_comments():
    (seen,) = gemini([{"wait": "75s"}, "ping", *ANSWER]).responses
    assert [line for line in seen.raw.split() if line.startswith(b":")] == []
    assert events(seen)[0]["candidates"][0]["content"]["parts"] == [{"text": ""}]


def test_a_stated_wait_is_kept():
    details = [{"violations": [{"quotaId": "GenerateRequestsPerMinutePerProject"}]}, {"retryDelay": "23s"}]
    played = gemini([error(429, body={"error": {"code": 429, "details": details}})], ANSWER)
    assert 23_000 <= waits(played)[0] < 30_000


def test_a_call_that_is_made_again_keeps_its_signature():
    malformed = [raw(event({"text": "Let me see."}), event(finish="MALFORMED_FUNCTION_CALL"))]
    again = [raw(event(CALL, finish="STOP"))]
    played = gemini(malformed, again, host="gemini-cli", turns=once(rounds=[{"stop": True}]))
    assert [each["role"] for each in sent(played)[1]["contents"]] == ["user", "model", "user"]
    assert [CALL] in [each["candidates"][0]["content"]["parts"] for each in events(played.responses[0])]


def test_calls_with_no_ids_are_steps_of_one_turn():
    played = gemini([raw(event(CALL, CALL, finish="STOP"))], ANSWER)
    assert [(turn.status, [tool.status for tool in turn.tools]) for turn in played.turns] == [
        ("completed", ["completed", "completed"])
    ]


async def test_a_host_that_drops_the_ids_of_its_calls_still_makes_steps_of_one_turn(tmp_path):
    contents = [*ASKED["contents"], {"role": "model", "parts": [CALL]}, {"role": "user", "parts": [RESULT]}]
    async with proxied(scenario([{"call": {"id": "a"}}, "finish"], ANSWER), tmp_path) as rig, client(rig.url) as http:
        for asked in (ASKED, {"contents": contents}):
            await http.post(STREAMED, json=asked)
    (turn,) = report(Player(open_recording(*recordings(tmp_path)), policy()).steps())
    assert (turn.status, [tool.status for tool in turn.tools]) == ("completed", ["completed"])


async def test_a_login_that_was_cut_for_good_is_told_why_when_it_asks_again(tmp_path):
    settings = ("budgets.transport=0", "identity.verdict_window=1h")
    asking = {"json": {"model": "m", "request": ASKED}, "headers": {"user-agent": "GeminiCLI/0.72.0"}}
    async with proxied(scenario(CUT), tmp_path, settings=settings) as rig, client(rig.url) as http:
        with pytest.raises(httpx.TransportError):
            await http.post(LOGIN, **asking)
        again = await http.post(LOGIN, **asking)
    assert (again.status_code, len(rig.upstream.visits)) == (400, 1)
    assert again.json()["error"]["message"].startswith("Reknit gave up after 1 attempt: the stream closed")


@pytest.mark.parametrize(("call_id", "result_id"), [({}, {}), ({"id": "a"}, {}), ({}, {"id": "a"})])
@pytest.mark.parametrize("spelling", [("functionCall", "functionResponse"), ("function_call", "function_response")])
def test_results_find_their_calls_by_name(call_id, result_id, spelling):
    calls = {"role": "model", "parts": [{spelling[0]: {"name": name, **call_id}} for name in "xy"]}
    results = {"role": "user", "parts": [{spelling[1]: {"name": name, **result_id}} for name in "yx"]}
    assert set(read(*ASKED["contents"], calls, results, calls, results).defects) <= {"duplicate_id"}


def test_a_result_under_another_name_still_answers_its_call():
    assert read({"role": "model", "parts": [CALL]}, {"parts": [{"functionResponse": {"name": "call_7"}}]}).defects == ()


def test_a_cached_history_may_hold_the_call():
    assert read({"parts": [{"functionResponse": {"name": "x"}}]}, cachedContent="cachedContents/1").defects == ()


@pytest.mark.parametrize(
    ("field", "value", "named"),
    [
        ("toolConfig", {"functionCallingConfig": {"mode": "ANY"}}, "toolConfig"),
        ("safetySettings", [{"category": "HARM_CATEGORY_HATE_SPEECH"}], "safetySettings"),
        ("cachedContent", "cachedContents/1", "cachedContent"),
        ("systemInstruction", {"parts": [{"text": "Be brief"}]}, "systemInstruction"),
        ("generationConfig", {"responseMimeType": "application/json"}, "generationConfig.responseMimeType"),
        ("generationConfig", {"responseJsonSchema": {"type": "object"}}, "generationConfig.responseJsonSchema"),
        ("generationConfig", {"candidateCount": 2}, "generationConfig.candidateCount"),
        ("tools", [{"googleSearch": {"on": True}}], "tools[0].googleSearch"),
        ("tools", [{"functionDeclarations": [{"name": "x"}]}], "tools[0].functionDeclarations"),
        ("contents", [{"parts": [{"text": "One"}, {"text": "Two"}]}], "contents[0].parts[1].text"),
        (
            "contents",
            [*ASKED["contents"], {"role": "model", "parts": [CALL]}, {"parts": [RESULT]}],
            "contents[1].parts[0].functionCall.args",
        ),
        ("login", {"project": "mine"}, "login.project"),
    ],
)
def test_no_mend_gives_up_what_the_user_asked_for(field, value, named):
    refusal = [error(400, message=f"Unknown field `{named}`.")]
    played = gemini(refusal, ANSWER, host="gemini-cli", turns=once(fields={field: value}))
    assert [each[field] for each in sent(played)] == [value]


def test_a_refused_setting_is_left_out():
    config = {"generationConfig": {"topK": 64, "temperature": 1}}
    refusal = [error(400, message="Unknown field `generationConfig.topK`.")]
    played = gemini(refusal, ANSWER, host="gemini-cli", turns=once(fields=config))
    assert sent(played)[1]["generationConfig"] == {"temperature": 1}


@pytest.mark.parametrize(
    ("url", "envelope"),
    [
        (f"{STREAMED}&key=k", ""),
        (VERTEX, ""),
        (f"{MODEL}:generateContent", ""),
        (f"{MODEL}:streamGenerateContent?key=k", "array"),
        (LOGIN, "login"),
        (f"{MODEL}:countTokens", None),
        (f"{MODEL}:generateContent?alt=sse", None),
        (f"{MODEL}:generateContent?fields=candidates.content", None),
        (f"{MODEL}:streamGenerateContent?%24alt=json%3Benum-encoding%3Dint", None),
    ],
)
def test_only_the_forms_that_it_knows_are_taken(url, envelope):
    assert getattr(dialect_at(url), "envelope", None) == envelope


@pytest.mark.parametrize("size", [1, 2, 3, 1000])
def test_the_last_event_needs_no_blank_line(size):
    data, cutter = as_sse(event({"text": "One"}), event(finish="STOP")).removesuffix(b"\r\n"), EVENTS.cutter()
    cut = [each for at in range(0, len(data), size) for each in cutter.feed(data[at : at + size])]
    assert cut == data.strip().split(b"\r\n\r\n")


@seed(1)
@given(st.lists(st.dictionaries(st.text('a{}[]",\\\n'), st.text('a{}[]",\\\n '))), st.integers(1, 9))
def test_an_array_is_cut_alike_however_it_is_read(objects, size):
    data, cutter = json.dumps(objects, indent=1).encode(), ARRAY.cutter()
    cut = [each for at in range(0, len(data), size) for each in cutter.feed(data[at : at + size])]
    assert [json.loads(each.removeprefix(b"data: ")) for each in cut] == objects


@pytest.mark.parametrize("url", [f"{STREAMED}&key={KEY}", VERTEX, LOGIN, f"{MODEL}:streamGenerateContent?key={KEY}"])
async def test_a_call_before_a_reset_is_hidden_and_the_recording_replays_even_when_scrubbed(url, tmp_path):
    stream, asked = [event({"text": "Eleven "}), event({"text": "quaggas"}, CALL, finish="STOP")], ASKED
    cut, whole = as_sse(event(CALL)), as_sse(*stream)
    if url == LOGIN:
        asked = {"model": "gemini-2.5-pro", "project": "savannah", "request": ASKED}
        cut, whole = as_sse({"response": event(CALL)}), as_sse(*({"response": each} for each in stream))
    elif "alt=sse" not in url:
        cut, whole = json.dumps([event(CALL)]).encode()[:-1], json.dumps(stream).encode().replace(b"]}, {", b"]},\r\n{")
    async with proxied(answering((cut, "reset"), (whole, "eof")), tmp_path) as rig, client(rig.url) as http:
        response = await http.post(url, json=asked, headers={"x-goog-api-key": KEY})
    assert response.content == whole
    assert [(each.path, each.body) for each in rig.upstream.visits] == [(url, response.request.content)] * 2
    (file,) = recordings(tmp_path)
    assert KEY not in file.read_text()
    (clean := tmp_path / "clean.jsonl").write_bytes(scrub(open_recording(file)).data)
    assert outcomes(file) == outcomes(clean) != []
    assert [word for word in ("zebras", "quaggas", "okapis", "savannah", "c2ln") if word in clean.read_text()] == []


@pytest.mark.parametrize(
    ("envelope", "url"), [("", VERTEX), ("array", f"{MODEL}:streamGenerateContent"), ("login", LOGIN)]
)
async def test_a_recording_is_served_by_the_mock(envelope, url, tmp_path):
    played = gemini([error(503)], ANSWER, envelope=envelope)
    (file := tmp_path / "a.jsonl").write_bytes(played.simulation.transcript())
    async with open_mock(file).stand_in().serving() as address, client(address) as http:
        busy, answered = [await http.post(url, json=sent(played)[0]) for _ in range(2)]
    assert (busy.status_code, answered.content) == (503, played.responses[0].raw)


async def test_scrubbing_keeps_nothing_of_a_tools_result(tmp_path):
    contents = [*ASKED["contents"], {"role": "model", "parts": [CALL]}, {"role": "user", "parts": [RESULT]}]
    async with proxied(scenario(ANSWER), tmp_path) as rig, client(rig.url) as http:
        await http.post(STREAMED, json={"contents": contents})
    assert b"39.625" not in scrub(open_recording(*recordings(tmp_path))).data


async def test_the_short_forms_of_a_request_go_up_as_they_came(tmp_path):
    asked = {"system_instruction": {"parts": {"text": "Be brief"}}, "contents": {"parts": {"text": "Hello"}}}
    async with proxied(scenario([error(503)], ANSWER), tmp_path) as rig, client(rig.url) as http:
        response = await http.post(f"{MODEL}:generateContent", json=asked)
    assert response.json()["candidates"][0]["content"]["parts"] == [{"text": "Hello, world."}]
    assert [each.body for each in rig.upstream.visits] == [response.request.content] * 2


async def test_an_edited_request_goes_back_into_its_login(tmp_path):
    orphan = {"role": "user", "parts": [{"functionResponse": {"name": "x", "response": {"output": "Eleven"}}}]}
    asked = {"model": "m", "project": "p", "request": {"contents": [orphan], "session_id": "s"}}
    async with proxied(scenario(ANSWER), tmp_path) as rig, client(rig.url) as http:
        await http.post(LOGIN, json=asked)
    went = json.loads(rig.upstream.visits[0].body)
    assert "Eleven" in went["request"].pop("contents")[0]["parts"][0]["text"]
    assert went == {"model": "m", "project": "p", "request": {"session_id": "s"}}


@pytest.mark.parametrize("form", [as_sse, lambda *each: json.dumps(each, indent=2).encode()], ids=["sse", "array"])
def test_what_curl_prints_is_imported(form):
    printed = form(event({"text": "Eleven "}), event({"text": "quaggas"}, finish="STOP"))
    (turn,) = report(Player(open_bytes("out.txt", printed), policy()).steps())
    assert (turn.status, turn.text) == ("completed", "Eleven quaggas")


@pytest.mark.parametrize("url", [STREAMED, VERTEX, f"{MODEL}:streamGenerateContent", f"{MODEL}:generateContent", LOGIN])
def test_a_capture_is_imported_without_its_key(url):
    answer, asked = event({"text": "Eleven"}, finish="STOP"), ASKED
    if url == LOGIN:
        answer, asked = {"response": answer}, {"model": "gemini-2.5-pro", "request": ASKED}
    text = as_sse(answer).decode() if "alt=sse" in url else json.dumps([answer] if "stream" in url else answer)
    address = f"https://example.com{url}{'&' if '?' in url else '?'}key={KEY}"
    request = {"method": "POST", "url": address, "postData": {"text": json.dumps(asked)}}
    entry = {"request": request, "response": {"status": 200, "content": {"text": text}}}
    recording = open_bytes("site.har", json.dumps({"log": {"entries": [entry]}}).encode())
    (turn,) = report(Player(recording, policy()).steps())
    assert (turn.status, turn.text, turn.model) == ("completed", "Eleven", "gemini-2.5-pro")
    assert KEY not in str(list(recording.records()))
