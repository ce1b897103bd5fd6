"""An editor starts its agent with none of the shell's variables, so all must be in the files that the agent reads."""

import json

import pytest
from typer.testing import CliRunner

from agents import CREDENTIAL, Claude, Codex, CodexOnAPlan, write
from model import ANSWER, in_order, refusal
from reknit.proxy.app import Proxy
from reknit.proxy.config.options import Config
from reknit.proxy.server import serving
from reknit_ui.cli.main import app
from support import NO_WAITING
from trial import Case, Trial

pytestmark = pytest.mark.anyio

ROUTES = """
schema: reknit-routes/v1
upstreams: {{openai: {{url: "{codex}", exact_url: true}}, anthropic: {{url: "{claude}"}}}}
routes: [{{apis: [responses], upstream: openai}}, {{apis: [messages], upstream: anthropic}}]
"""


class CodexWithAStoredKey(Codex):
    def log_in(self, home):
        write(home / ".codex/auth.json", json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": CREDENTIAL}))
        return {}


def printed(*words):
    return CliRunner().invoke(app, ["connect", *words, "--model", "stand-in"]).stdout


@pytest.mark.parametrize(("login", "flag"), [(CodexWithAStoredKey(), "--stored-key"), (CodexOnAPlan(), "--login")])
async def test_one_proxy_serves_codex_and_claude_code_from_their_files(tmp_path, login, flag):
    trials = codex, claude = [
        Trial(Case(each, in_order(refusal(503))), tmp_path / each.name) for each in (login, Claude())
    ]
    async with codex.model.serving() as openai, claude.model.serving() as anthropic:
        write(routes := tmp_path / "routes.yaml", ROUTES.format(codex=openai + login.base, claude=anthropic))
        async with serving(Proxy(Config(routes_file=routes, data_dir=codex.data, settings=NO_WAITING))) as url:
            accounts = f'chatgpt_base_url = "{openai.replace("127.0.0.1", "localhost")}/backend-api"\n'
            codex.environment |= login.set_up(codex.home, accounts + printed("codex", flag, "--url", url))
            claude.environment |= claude.agent.set_up(claude.home, "")
            write(claude.home / ".claude/settings.json", printed("claude", "--url", url))
            for trial in trials:
                await trial.turn()
    assert [(trial.last.counts, ANSWER in trial.output) for trial in trials] == [((0, 1, 3), True)] * 2
    assert [status for status, _ in codex.statuses()] == ["completed"] * 2
