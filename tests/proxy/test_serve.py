"""`reknit serve` as a real process."""

import asyncio
import contextlib
import re
import socket
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from proxy.kit import ask
from reknit.standin.live import stand_in_for
from reknit_ui.cli.main import app
from sse.kit import CUT
from support import scenario


@contextlib.asynccontextmanager
async def killed_afterwards(upstream, data_dir):
    flags = ["--port", "0", "--data-dir", data_dir, "--set", "budgets.transport=2", "--set", "backoff.initial=1ms"]
    program = Path(sys.executable).with_name("reknit")
    process = await asyncio.create_subprocess_exec(
        program, "serve", "--upstream", upstream, *flags, stderr=asyncio.subprocess.PIPE
    )
    try:
        yield re.search(r"http://127\.0\.0\.1:\d+", (await process.stderr.readline()).decode())[0]
    finally:
        process.kill()
        await process.communicate()


@pytest.mark.anyio
@pytest.mark.slow
async def test_a_budget_survives_kill_9(tmp_path):
    async with stand_in_for(scenario(CUT)).serving() as upstream:
        async with killed_afterwards(upstream, tmp_path) as url:
            assert ["gave up" in (await ask(url)).text for _ in range(2)] == [False, False]
        async with killed_afterwards(upstream, tmp_path) as url:
            assert "gave up after 3 attempts" in (await ask(url)).text


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--upstream", "opnai"], "opnai"),
        (["--profile", "seemless"], "seamless"),
        (["--load", "missing.yaml"], "missing.yaml"),
        (["--set", "timeouts.headers=soon"], "timeouts.headers"),
        (["--set", "nonsense"], "nonsense"),
        (["--max-request", "big"], "--max-request"),
        (["--keep-for", "ever"], "--keep-for"),
        (["--key-env", "REKNIT_TEST_UNSET"], "--key-env"),
        (["--ca-file", "missing.pem"], "missing.pem"),
        (["--record", "some"], "some"),
        ([], "choose another with --port"),
    ],
    ids=str,
)
def test_a_bad_flag_or_a_taken_port_gets_a_message_that_names_it(flags, named):
    # The port is taken, so that a flag that is wrongly accepted cannot leave a server running.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = CliRunner().invoke(app, ["serve", "--upstream", f"http://127.0.0.1:{port}", "--port", port, *flags])
    assert isinstance(result.exception, SystemExit)
    assert named in " ".join(result.output.split())
