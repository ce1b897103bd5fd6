"""Captures that hold more, or less, than a model's answers."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from reknit.transcript.opening import open_recording
from reknit.transcript.records import RecordingError
from reknit_ui.cli.main import app
from reknit_ui.view.library import trace_of

SKIPPED = "requests, which are not model calls"
ANSWERS = {
    "/v1/chat/completions": (200, {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}),
    "/telemetry": (500, {"error": {"message": "down"}}),
    "/rooms/1/messages": (200, {"type": "message", "text": "Lunch?"}),
}
CALLS = """async (paths) => {
  const ask = { model: "m", messages: [{ role: "user", content: "Hello" }] };
  for (const path of paths) {
    const body = JSON.stringify(path.includes("v1") ? ask : { text: "x" });
    await (await fetch(path, { method: "POST", body })).text();
  }
}"""


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = ANSWERS.get(self.path, (200, ""))
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(status)
        self.send_header("content-type", "application/json" if body else "text/html")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_POST(self):
        self.do_GET()


@pytest.fixture
def export_har(browser, tmp_path):
    def export_har(**options):
        with browser.new_context(record_har_path=tmp_path / "site.har", **options) as context:
            page = context.new_page()
            page.goto(f"http://127.0.0.1:{server.server_port}/")
            page.evaluate(CALLS, list(ANSWERS))
        return tmp_path / "site.har"

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield export_har
        server.shutdown()


def test_only_the_model_call_opens(export_har):
    recording = open_recording(export_har())
    assert [(turn.status, turn.text, turn.faults) for turn in trace_of(recording).turns] == [("completed", "Hi", [])]
    assert SKIPPED in recording.warnings[-1]


def test_a_har_with_no_bodies_says_so(export_har):
    with pytest.raises(RecordingError, match="its response body was not saved"):
        open_recording(export_har(record_har_content="omit"))


def test_the_command_and_the_page_say_what_was_skipped(export_har, start, page):
    path = export_har()
    assert SKIPPED in CliRunner().invoke(app, ["replay", str(path)]).stderr
    page.goto(start("web", path))
    expect(page.get_by_text(SKIPPED)).to_be_visible()
