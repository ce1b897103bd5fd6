"""Anthropic's models at Vertex and Bedrock, as the official clients see them."""

import base64
import json
import struct
import zlib
from urllib.parse import quote

import anthropic
import httpx2
import pytest
from botocore.eventstream import EventStreamBuffer
from hypothesis import given
from hypothesis import strategies as st

from proxy.files import outcomes, recordings
from proxy.kit import KEY, answering, client, with_routes
from reknit.standin.live import stand_in_for
from reknit.standin.mock import open_mock
from reknit.transcript.opening import open_bytes, open_recording
from reknit.transcript.player import Player
from reknit.transcript.report import report
from reknit.transcript.scrub import scrub
from reknit.wire.framing import HttpFramer
from reknit.wire.inputs import Frame, Pulse
from reknit.wire.messages.event_stream import EVENT_STREAM
from reknit_ui.view.detail import detail_of
from reknit_ui.view.trace import Trace
from sse.kit import ANSWER, CUT, error, once
from support import NO_WAITING, play, policy, proxied, scenario

pytestmark = pytest.mark.anyio
on_both_clouds = pytest.mark.parametrize("cloud", ["vertex", "bedrock"])

MODEL = "arn:aws:bedrock:us-east-1:1:application-inference-profile/a1"
ASKED = {"max_tokens": 900, "messages": [{"role": "user", "content": "Count the zebras"}]}
BODY = ASKED | {"anthropic_version": "bedrock-2023-05-31"}
STREAMED = "/model/m/invoke-with-response-stream"
AT_AN_ARN = f"/model/{quote(MODEL, safe=':')}/invoke"
CALL = {"call": {"id": "c1", "arguments": {"command": "feed okapis"}}}


def sdk(cloud, url, **credentials):
    """Every credential is given, so that none is looked for."""
    common = {"max_retries": 0, "http_client": httpx2.AsyncClient(trust_env=False)}
    if cloud == "vertex":
        return anthropic.AsyncAnthropicVertex(
            base_url=f"{url}/v1", region="global", project_id="p", access_token=KEY, **common
        )
    return anthropic.AsyncAnthropicBedrock(
        base_url=url, aws_region="us-east-1", **credentials or {"api_key": KEY}, **common
    )


async def content_from(cloud, url, *, stream=True, **credentials):
    async with sdk(cloud, url, **credentials) as caller:
        if not stream:
            return said_in(await caller.messages.create(model=MODEL, **ASKED))
        async with caller.messages.stream(model=MODEL, **ASKED) as events:
            return said_in(await events.get_final_message())


def said_in(message):
    return [block.text if block.type == "text" else block.input for block in message.content]


def checked(data):
    return data + struct.pack(">I", zlib.crc32(data))


def frame(payload, headers=None, more=b""):
    named = headers or {":message-type": "event", ":event-type": "chunk"}
    head = more + b"".join(bytes([len(k), *k.encode(), 7, 0, len(v), *v.encode()]) for k, v in named.items())
    return checked(checked(struct.pack(">II", 16 + len(head) + len(payload), len(head))) + head + payload)


def chunk(event, **options):
    return frame(json.dumps({"bytes": base64.b64encode(event).decode(), "p": "abcd"}).encode(), **options)


def as_amazon_reads(data):
    (buffer := EventStreamBuffer()).add_data(data)
    return [(each.headers.get(":exception-type"), json.loads(each.payload)) for each in buffer]


def events_in(data):
    return [json.loads(base64.b64decode(payload["bytes"])) for kind, payload in as_amazon_reads(data) if not kind]


START = (
    b'{"type":"message_start","message":{"id":"m","role":"assistant","content":[],'
    b'"usage":{"input_tokens":1,"output_tokens":1}}}'
)
BEGUN = [
    START,
    b'{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}',
    b'{"type":"content_block_delta","index":0,\n"delta":{"type":"text_delta","text":"Gr\xc3\xbc\xc3\x9fe"}}',
]
WHOLE = [
    *BEGUN,
    b'{"type":"content_block_stop","index":0}',
    b'{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":2}}',
    b'{"type":"message_stop","amazon-bedrock-invocationMetrics":{"firstByteLatency":3}}',
]


@on_both_clouds
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("faults", [[], [[error(503)], [CALL, "reset"], ["opening", error(type="rate_limit_error")]]])
async def test_the_official_client_gets_the_answer_and_its_request_goes_as_it_came(cloud, stream, faults, tmp_path):
    healthy = [{"text": "Eleven quaggas"}, CALL, "finish"]
    async with stand_in_for(scenario(healthy)).serving() as url:
        alone = await content_from(cloud, url, stream=stream)
    async with proxied(scenario(*faults, healthy), tmp_path) as rig:
        assert (
            await content_from(cloud, rig.url, stream=stream) == alone == ["Eleven quaggas", {"command": "feed okapis"}]
        )
    ((path, body),) = {(each.path, each.body) for each in rig.upstream.visits}
    assert "inference-profile%2Fa1" in path
    assert ("model" in json.loads(body), "stream" in json.loads(body)) == (False, stream and cloud == "vertex")

    (file,) = recordings(tmp_path)
    (clean := tmp_path / "clean.jsonl").write_bytes(scrub(open_recording(file)).data)
    assert outcomes(file) == outcomes(clean) == [("completed", len(faults) + 1)]
    assert [word for word in ("zebras", "quaggas", "okapis", "us-east-1:1") if word in clean.read_text()] == []
    assert KEY not in file.read_text()


@on_both_clouds
async def test_a_recording_is_served_by_the_mock(cloud, tmp_path):
    fault = error(type="throttlingException", message="Slow down")
    (file := tmp_path / "a.jsonl").write_bytes(
        play([fault], ANSWER, dialect="messages", envelope=cloud).simulation.transcript()
    )
    async with open_mock(file).stand_in().serving() as url:
        with pytest.raises(anthropic.APIStatusError, match="throttlingException"):
            await content_from(cloud, url)
        assert await content_from(cloud, url) == ["Hello, world."]


@on_both_clouds
async def test_a_cut_is_an_error_or_else_is_continued_in_the_same_envelope(cloud, tmp_path):
    async with proxied(scenario(CUT), tmp_path / "a") as rig:
        with pytest.raises(anthropic.APIStatusError, match="no finish reason"):
            await content_from(cloud, rig.url)
    routes, main = "routes: [{upstream: main, profile: seamless}]", scenario(CUT, [{"text": "world."}, "finish"])
    async with with_routes(routes, tmp_path, {"main": stand_in_for(main)}) as rig:
        assert await content_from(cloud, rig.url) == ["Hello, world."]
    first, second = rig.stand_ins["main"].visits
    assert (first.path, json.loads(first.body).keys()) == (second.path, json.loads(second.body).keys())


@pytest.mark.parametrize(
    ("url", "path", "other"),
    [
        ("$spare", STREAMED, "/model/small/invoke-with-response-stream"),
        (
            "$spare/v1/projects/q/locations/eu",
            "/v1/projects/p/locations/us/publishers/anthropic/models/m:streamRawPredict",
            "/v1/projects/q/locations/eu/publishers/anthropic/models/small:streamRawPredict",
        ),
    ],
)
async def test_a_token_fails_over_to_another_region(url, path, other, tmp_path):
    routes = (
        f"upstreams: {{main: {{url: '$main'}}, spare: {{url: '{url}'}}}}\n"
        "routes: [{upstream: main, failover: [{upstream: spare, model: small}]}]"
    )
    stand_ins = {"main": answering(503, b"down"), "spare": stand_in_for(scenario(ANSWER))}
    async with with_routes(routes, tmp_path, stand_ins) as rig, client(rig.url) as http:
        response = await http.post(path, json=BODY | {"stream": True})
    assert (response.status_code, [each.path for each in stand_ins["spare"].visits]) == (200, [other])


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/model/amazon.nova-pro-v1:0/invoke-with-response-stream", {"messages": ASKED["messages"]}),
        ("/model/openai.gpt-oss-120b-1:0/invoke", ASKED | {"model": "openai.gpt-oss-120b-1:0"}),
        ("/model/anthropic.claude-v2/invoke", {"prompt": "Hi", "anthropic_version": "bedrock-2023-05-31"}),
        ("/model/anthropic.claude-sonnet-4-6/converse-stream", BODY),
        ("/model/anthropic.claude-sonnet-4-6/count-tokens", BODY),
        ("/v1/projects/p/locations/l/publishers/anthropic/models/count-tokens:rawPredict", BODY | {"model": "m"}),
        ("/v1/projects/p/locations/l/publishers/mistralai/models/m:streamRawPredict", BODY),
    ],
)
async def test_other_apis_and_publishers_pass_through(path, body, tmp_path):
    async with proxied(answering(503, b"down"), tmp_path) as rig, client(rig.url) as http:
        response = await http.post(path, json=body)
    assert (response.content, [each.path for each in rig.upstream.visits]) == (b"down", [path])
    assert recordings(tmp_path) == []


async def test_another_publishers_model_behind_an_arn_is_said_to_be_unprotected(tmp_path, caplog):
    async with proxied(answering(200, b"{}"), tmp_path) as rig, client(rig.url) as http:
        await http.post(AT_AN_ARN, json=ASKED)
    assert f"POST {AT_AN_ARN} names a model, and passes through with no recovery" in caplog.messages


async def bedrock_says(data, tmp_path):
    settings = (*NO_WAITING, "budgets.transport=1")
    async with proxied(answering(200, data), tmp_path, settings=settings) as rig, client(rig.url) as http:
        return await http.post(STREAMED, json=BODY)


async def test_events_reach_the_host_unchanged_whatever_else_their_frames_hold(tmp_path):
    stamped = b"\x01t\x08" + bytes(8) + b"\x01b\x00"
    unknown = frame(b"{}", {":message-type": "event", ":event-type": "novelty"})
    response = await bedrock_says(unknown.join(chunk(each, more=stamped) for each in WHOLE), tmp_path)
    assert response.headers["content-type"] == "application/vnd.amazon.eventstream"
    assert events_in(response.content) == list(map(json.loads, WHOLE))


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        (
            frame(b'{"message":"Oh","originalStatusCode":500}', {":message-type": "exception", ":exception-type": "x"}),
            ("x", {"message": "Oh", "originalStatusCode": 500}),
        ),
        (
            frame(b"", {":message-type": "error", ":error-code": "Gone", ":error-message": "Oh"}),
            ("Gone", {"message": "Oh"}),
        ),
    ],
)
async def test_an_exception_after_text_reaches_a_program_in_amazons_words(fault, told, tmp_path):
    response = await bedrock_says(b"".join(map(chunk, BEGUN)) + fault, tmp_path)
    assert as_amazon_reads(response.content)[len(BEGUN) :] == [told]


@pytest.mark.parametrize(
    ("flawed", "cause"),
    [
        (b"event: ping\ndata: {}\n\n", "not an Amazon event stream"),
        (chunk(START)[:-5] + b"?" + chunk(START)[-4:], "checksum is wrong"),
        (checked(struct.pack(">II", 25 << 20, 0)), "states a size"),
        (checked(struct.pack(">II", 1 << 20, 129 << 10)), "states a size"),
        (checked(struct.pack(">II", 0, 0)), "states a size"),
        (chunk(START, more=b"\x01a\x07\xff\xff"), "headers are cut"),
        (chunk(START, more=b"\x01a\x0a"), "unknown type"),
        (frame(b'{"bytes": "*"}'), "holds no event"),
        (frame(b'{"bytes": 1}'), "holds no event"),
        (chunk(b'{"type": "content_bl'), "not a JSON object"),
    ],
)
async def test_a_malformed_frame_gets_an_error_in_bedrocks_form(flawed, cause, tmp_path):
    early = await bedrock_says(flawed, tmp_path / "a")
    assert (early.status_code, cause in early.json()["message"]) == (502, True)
    late = await bedrock_says(b"".join(map(chunk, BEGUN)) + flawed, tmp_path / "b")
    ((kind, stated),) = as_amazon_reads(late.content)[len(BEGUN) :]
    assert (kind, cause in stated["message"]) == ("internalServerException", True)


@given(st.lists(st.integers(0, 1500)))
def test_frames_are_the_same_however_the_bytes_are_cut(cuts):
    def frames(*reads):
        framer = HttpFramer(1, 200, EVENT_STREAM)
        return [each for read in reads for each in framer.feed(read) if not isinstance(each, Pulse)]

    data, cuts = b"".join(map(chunk, WHOLE)), sorted(cuts)
    assert frames(*(data[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))) == frames(data)
    assert [type(each) for each in frames(data)] == [Frame] * len(WHOLE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dialect", "envelopes"), [("messages", ["vertex", "bedrock"]), ("gemini", ["array", "login"])]
)
@given(
    which=st.integers(0, 1),
    attempts=st.lists(
        st.lists(
            st.sampled_from(["opening", {"text": "a"}, {"reasoning": "b"}, "ping", {"wait": "70s"}]), max_size=3
        ).flatmap(
            lambda start: st.sampled_from(
                [
                    ["eof"],
                    ["reset"],
                    ["pings"],
                    ["cut_call"],
                    [CALL, "reset"],
                    [error(type="rate_limit_error")],
                    ["finish"],
                ]
            ).map(lambda ending: start + ending)
        ),
        max_size=3,
    ),
    host=st.sampled_from(["sdk", "claude-code"]),
    profile=st.sampled_from(["default", "seamless", "buffered"]),
)
def test_any_turn_goes_as_it_would_with_no_envelope(dialect, envelopes, which, attempts, host, profile):
    def course(envelope):
        played = play(*attempts, ANSWER, dialect=dialect, envelope=envelope, host=host, profile=profile, turns=once())
        return [each.rule for each in played.decided("recover")], [
            (each.text, each.finish) for each in played.responses
        ]

    assert course(envelopes[which]) == course("")


def test_the_debuggers_show_both_sides_frames_as_events():
    played = play(ANSWER, dialect="messages", envelope="bedrock")
    trace = Trace(open_bytes("a", played.simulation.transcript()), policy())
    details = [detail_of(trace, number) for number in range(len(trace.steps))]
    assert details[0].title == "Host request (messages in bedrock)"
    (token,) = [each for each in details if "world." in each.decoded]
    assert token.host.startswith("event: content_block_delta\ndata: {")
    assert "world." in token.host


def test_a_capture_of_binary_frames_is_imported_and_another_publishers_is_not():
    def entry(body, data):
        request = {"method": "POST", "url": f"https://b.example{STREAMED}", "postData": {"text": json.dumps(body)}}
        content = {"text": base64.b64encode(data).decode(), "encoding": "base64"}
        return {"request": request, "response": {"status": 200, "content": content}}

    entries = [entry(ASKED, chunk(b'{"messageStart": {}}')), entry(BODY, b"".join(map(chunk, WHOLE)))]
    recording = open_bytes("a.har", json.dumps({"log": {"entries": entries}}).encode())
    (turn,) = report(Player(recording, policy()).steps())
    assert (turn.status, turn.text, turn.model) == ("completed", "Grüße", "m")


def test_the_frames_that_curl_saves_are_imported():
    (turn,) = report(Player(open_bytes("out.bin", b"".join(map(chunk, WHOLE))), policy()).steps())
    assert (turn.status, turn.text) == ("completed", "Grüße")
