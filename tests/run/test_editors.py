"""An editor that starts its own agent, from a launcher that may return at once."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from proxy.kit import body
from reknit.standin.live import stand_in_for
from sse.kit import ANSWER
from support import scenario

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

REKNIT = Path(sys.executable).with_name("reknit")
EDITOR = """
import os, sys, urllib.error, urllib.request
if os.fork():
    sys.exit(os.wait()[1] if "--wait" in sys.argv else 0)
os.setsid()
sys.stdin.readline()
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", sys.argv[1].encode())
try:
    print(urllib.request.urlopen(request).status)
except urllib.error.HTTPError as error:
    print(error.code)
"""


@pytest.mark.parametrize(
    ("flags", "status", "closing"), [(["--wait"], b"200\n", b"1 turn recovered"), ([], b"503\n", b"reknit connect")]
)
async def test_it_is_protected_while_its_launcher_runs_and_keeps_its_network_after(tmp_path, flags, status, closing):
    keys, keyboard = os.pipe()
    async with stand_in_for(scenario([{"error": {"status": 503}}], ANSWER)).serving() as url:
        process = await asyncio.create_subprocess_exec(
            *(REKNIT, "run", "--data-dir", tmp_path, "--set=backoff.initial=1ms", "--"),
            *(sys.executable, "-c", EDITOR, json.dumps(body("chat")), *flags),
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "OPENAI_BASE_URL": f"{url}/v1"},
            stdin=keys,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        said = b"" if flags else await process.stderr.readline()  # the run is over
        os.close(keyboard)
        os.close(keys)
        answer, errors = await process.communicate()
    assert (answer, closing in said + errors) == (status, True)
