"""A real `reknit serve` with turns that are stuck, for the tests of `status` and the debuggers."""

import contextlib
import json
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from proxy.kit import WHOLE, body, path
from reknit.status import survey

REKNIT = [sys.executable, "-c", "from reknit_ui.cli.main import main; main()"]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class _Upstream(BaseHTTPRequestHandler):
    """The first request that says `busy` is refused, and the first that says `hang` gets no answer."""

    def do_POST(self):
        asked, seen = self.rfile.read(int(self.headers["content-length"])), self.server.seen
        is_first = asked not in seen
        seen.add(asked)
        self.send_response(503 if is_first and b"busy" in asked else 200)
        self.end_headers()
        if is_first and b"hang" in asked:
            self.rfile.read()
        else:
            self.wfile.write(self.server.refusal if is_first and b"busy" in asked else WHOLE.encode())

    def log_message(self, *_):
        pass


@dataclass
class Flying:
    data_dir: Path
    process: subprocess.Popen
    url: str
    pool: ThreadPoolExecutor

    def flights(self):
        mine = (each for each in survey(self.data_dir) if each.entry.pid == self.process.pid)
        return [flight for each in mine for flight in each.flights or ()]

    def stick(self, say, state, project="/home/me/shop", headers=None):
        """Returns the turn once it is in that state, and the response to come."""
        before = {each.id for each in self.flights()}
        asked = body(say=f"{say} <cwd>{project}</cwd>")
        headers = {"user-agent": "codex/1", **(headers or {})}
        answer = self.pool.submit(
            httpx.post, self.url + path(), json=asked, headers=headers, trust_env=False, timeout=90
        )
        return eventually(lambda: [f for f in self.flights() if f.id not in before and f.state == state])[0], answer


@contextlib.contextmanager
def flying(data_dir, *flags, complaint="Overloaded"):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Upstream) as upstream, ThreadPoolExecutor() as pool:
        upstream.seen, upstream.refusal = set(), json.dumps({"error": {"message": complaint}}).encode()
        threading.Thread(target=upstream.serve_forever, args=[0.02], daemon=True).start()
        command = [*REKNIT, "serve", "--upstream", f"http://127.0.0.1:{upstream.server_port}", "--port", "0"]
        waits = ["--set", "backoff.initial=100s", "--set", "backoff.max=100s", "--set", "backoff.jitter=0"]
        with subprocess.Popen([*command, "--data-dir", data_dir, *waits, *flags], stderr=subprocess.PIPE) as process:
            try:
                url = re.search(r"http://[\d.:]+", process.stderr.readline().decode())[0]
                eventually(lambda: process.pid in [each.entry.pid for each in survey(data_dir)])
                yield Flying(data_dir, process, url, pool)
            finally:
                process.kill()
                upstream.shutdown()
