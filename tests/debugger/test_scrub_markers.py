"""A marker in every string that a user, a model or a provider can choose."""

import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from planting import MARK, NUMBER, STRUCTURE, Planter, holds_marker, outcome, readable
from reknit.standin.live import play_host
from reknit.standin.virtual import Simulation
from reknit.transcript.opening import open_bytes
from reknit.transcript.scrub import scrub
from reknit_ui.view.library import trace_of
from reknit_ui.web.export import as_page
from support import DIALECTS, policy, proxied, scenario

texts = st.text(' ab1_."<é', max_size=4).map(lambda text: text + MARK + text)
keys = texts | st.sampled_from(["name", "reason", "id", "type", "error", "message", "model", "failed_generation"])
values = st.recursive(
    texts | st.just(NUMBER),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=5,
)
marked_structure = st.frozensets(st.sampled_from(sorted(STRUCTURE)), max_size=2)


def assert_is_clean(original):
    recording = open_bytes(MARK, original)
    clean = scrub(recording)
    assert not holds_marker(readable(clean.data))
    assert not holds_marker(as_page(trace_of(clean.recording)).encode())
    assert outcome(clean.recording) == outcome(recording)


def eventful(text, arguments, status, **fields):
    """An error, a cut, a tool call and an answer."""
    said, call = [{"reasoning": text}, {"text": text}], {"call": {"id": text, "name": text, "arguments": arguments}}
    rest_of_run = ["results", *said] if fields["upstream"] == "cursor" else []
    whole = [*said, {"checkpoint": text}, call, *rest_of_run, "finish"]
    attempts = [{"error": {"status": status, "message": f"bad {text}"}}], [*said, "eof"], whole, [*said, "finish"]
    turn = {"say": text, "history": [{"role": "system", "content": text}]}
    return scenario(*attempts, model=text, turns=[turn], **fields)


def exchange(*arguments, **fields):
    return Simulation(eventful(*arguments, **fields), policy()).run().transcript()


@pytest.mark.slow
@pytest.mark.parametrize("upstream", ["sse", "cursor"])
@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=4, phases=[Phase.generate])  # shrinking would take minutes
@given(st.booleans(), st.sampled_from([503, 429, 422]), texts, values, marked_structure)
def test_no_marker_is_left_and_the_decisions_stay(dialect, upstream, stream, status, text, extra, marked):
    original = exchange(text, {text: extra}, status, dialect=dialect, upstream=upstream, stream=stream)
    assert_is_clean(Planter(extra, spared=STRUCTURE - marked).transcript(original))


@pytest.mark.parametrize("upstream", ["sse", "cursor"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_planted_exchange_is_still_played_to_its_end(dialect, upstream):
    """What is never played is never written, and would pass for clean."""
    planted = Planter().transcript(exchange("Hi", {}, 503, dialect=dialect, upstream=upstream, stream=False))
    [(status, attempts, _)] = outcome(open_bytes("planted", planted))[1]
    assert (status, attempts >= 3) == ("completed", True)


@pytest.mark.slow
@pytest.mark.anyio
@pytest.mark.parametrize("upstream", ["sse", "cursor"])
@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_recording_that_the_proxy_made(dialect, upstream, tmp_path):
    script = eventful(MARK, {MARK: NUMBER}, 503, dialect=dialect, upstream=upstream)
    async with proxied(script, tmp_path) as rig:
        await play_host(script, rig.url)
    [path] = (tmp_path / "transcripts").glob("*.jsonl")
    assert_is_clean(path.read_bytes())
    assert b"127.0.0.1" not in scrub(open_bytes("live", path.read_bytes())).data


def test_a_failed_call_that_the_provider_ran_loses_its_error():
    item = {"type": "mcp_call", "id": "1", "name": "read", "server_label": MARK, "error": MARK, "output": MARK}
    assert_is_clean(json.dumps({"object": "response", "status": "completed", "output": [item]}).encode())


@pytest.mark.parametrize(
    "body",
    [
        {"detail": [{"loc": ["body", MARK], "msg": "Field required", "input": {"messages": [{"content": MARK}]}}]},
        {"error": {"code": "tool_use_failed", "message": f"Failed: '{MARK}'", "failed_generation": MARK}},
        {"error": {"message": f"conversation {MARK} exceeds the {MARK} context window; try again in 20s"}},
    ],
)
def test_an_imported_error_loses_what_it_echoes(body):
    request = {"method": "POST", "url": f"https://{MARK}.example/v1/chat/completions"}
    response = {"status": 422, "content": {"text": json.dumps(body)}}
    assert_is_clean(json.dumps({"log": {"entries": [{"request": request, "response": response}]}}).encode())


def test_a_capture_that_runs_out_in_mid_turn_still_does():
    def call(prompt):
        body = json.dumps({"model": "m", "stream": True, "messages": [{"role": "user", "content": prompt}]})
        request = {"url": "https://example.com/v1/chat/completions", "postData": {"text": body}}
        chunk = json.dumps({"choices": [{"delta": {"role": "assistant"}}]})
        return {"request": request, "response": {"status": 200, "content": {"text": f"data: {chunk}\n\n"}}}

    har = json.dumps({"log": {"entries": [call(f"{MARK} 1"), call(f"{MARK} 2")]}}).encode()
    assert outcome(open_bytes("har", har))[1] == [("unknown", 1, [])] * 2
    assert_is_clean(har)
