"""A marker in every string that a user, a model or a provider can choose."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from typer.testing import CliRunner

from reknit.policy.load import policy_from_text
from reknit.transcript.opening import open_bytes
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit.transcript.scrub import scrub
from reknit_ui.cli.main import app
from reknit_ui.view.library import trace_of
from reknit_ui.web.export import as_page
from support import DIALECTS, play

MARK = "Zqmark"
texts = st.text(' ab1_."<é', max_size=4).map(lambda text: text + MARK + text)
keys = texts | st.sampled_from(["name", "reason", "id", "type", "error", "message", "model", "failed_generation"])
values = st.recursive(
    texts, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3), max_leaves=5
)


def outcome(recording):
    turns = report(Player(recording, policy_of(recording)).steps())
    return [(each.section, each.rule, each.result) for turn in turns for _, each in turn.decisions]


def readable(data):
    frames = (json.loads(line).get("base64", "") for line in data.splitlines())
    return data + b"".join(map(base64.b64decode, frames))


def planted(value, extra):
    """Every object gains members that no codec knows."""
    if isinstance(value, list):
        return [planted(member, extra) for member in value]
    if not isinstance(value, dict):
        return value
    return {MARK: extra, "name": MARK, "reason": MARK} | {key: planted(member, extra) for key, member in value.items()}


def planted_record(line, extra):
    record = json.loads(line)
    if record["type"] == "content":
        record["value"] = planted(record["value"], extra)
    elif "text" in record and (start := record["text"].find("{")) >= 0:
        record["text"] = record["text"][:start] + json.dumps(planted(json.loads(record["text"][start:]), extra))
    elif record["type"] in ("request", "head"):
        record["headers"] |= {f"x-{MARK}": MARK, "content-type": MARK, "session-id": MARK}
        record |= {"project": MARK, "upstream_name": MARK}
    elif record["type"] == "closed":
        record["detail"] = f"https://{MARK}.example"
    return json.dumps(record | {MARK: MARK})


def assert_is_clean(original):
    recording = open_bytes(MARK, original)
    clean = scrub(recording).data
    page = as_page(trace_of(open_bytes("clean", clean))).encode()
    assert not [each for each in (MARK.encode(), MARK.lower().encode()) if each in readable(clean) + page]
    assert outcome(open_bytes("clean", clean)) == outcome(recording)


@settings(max_examples=12, deadline=None)
@given(
    st.sampled_from(DIALECTS),
    st.sampled_from(["sse", "cursor"]),
    st.booleans(),
    st.sampled_from([422, 429, 503]),
    texts,
    values,
)
def test_no_marker_is_left_and_the_decisions_stay(dialect, upstream, stream, status, text, extra):
    said, call = [{"reasoning": text}, {"text": text}], {"call": {"id": text, "name": text, "arguments": {text: extra}}}
    whole = [*said, call, *(["results", *said] if upstream == "cursor" else []), "finish"]
    attempts = [{"error": {"status": status, "message": f"bad {text}"}}], [*said, "eof"], whole, [*said, "finish"]
    played = play(*attempts, dialect=dialect, upstream=upstream, stream=stream, model=text, turns=[{"say": text}])
    lines = played.simulation.transcript().splitlines()
    assert_is_clean("\n".join(planted_record(line, extra) for line in lines).encode())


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


@pytest.fixture
def failed(tmp_path):
    rule = f"{{id: ours, why: {MARK}, when: {{error.message: {{pattern: teapot}}}}, class: refused}}"
    policy = policy_from_text(f"schema: reknit/v1\nextends: default\nclassify: [{rule}]", f"{MARK}.yaml")
    error = {"error": {"status": 503, "message": f"The server is busy with {MARK} teapot"}}
    (path := tmp_path / f"{MARK}.jsonl").write_bytes(play([error], profile=policy).simulation.transcript())
    return path


def test_the_command_shows_the_text_that_stays(failed):
    result = CliRunner().invoke(app, ["export", str(failed), "--scrub", "--html", "-o", "-"])
    assert MARK not in result.stdout
    assert "The server is busy with …teapot" in result.stderr
    assert "  ours\n" in result.stderr


def test_the_button_offers_a_scrubbed_page_and_shows_what_stays(start, page, failed):
    page.goto(start("web", failed))
    page.click("#export")
    expect(page.get_by_label("Scrubbed")).to_be_checked()
    expect(page.locator(".holds")).to_contain_text("The server is busy with …teapot")
    with page.expect_download() as download:
        page.get_by_text("Download page").click()
    assert MARK not in download.value.path().read_text()
