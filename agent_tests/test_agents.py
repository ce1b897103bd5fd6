"""The real agents, set up by `reknit connect`, through a real proxy to a stand-in."""

import asyncio
import contextlib
import itertools
import json
import os
import re
import shlex
import signal
import time
from typing import NamedTuple

import pytest
from typer.testing import CliRunner

from reknit.standin.beats import Respond, Wait
from reknit.standin.cursor_beats import cursor_beats, framed
from reknit.standin.live import NOT_FOUND
from reknit.standin.sockets import StandIn
from reknit.standin.sse_beats import sse_beats
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.dialects import DIALECTS
from reknit_ui.cli.main import app
from support import NO_WAITING, proxied, scenario

pytestmark = pytest.mark.anyio

BUDGET = 2
PATIENCE = 90  # seconds, for one start of an agent on a busy machine
KEY = "dummy-key"
COMMAND = "sh tool.sh"
RESULT, ANSWER, FOLLOW_UP = "tool-says-hello", "The work is done.", "Leave that and sum up"
TOOL = f"echo ran >> runs\nwhile [ -e hang ]; do sleep 0.1; done\necho {RESULT}\n"
CUT_TEXT = [{"text": "Let me "}, {"wait": "200ms"}, "eof"]
LASTING_FAULTS = {"cut": CUT_TEXT, "503": [{"error": {"status": 503}}], "429": [{"error": {"status": 429}}]}
DONE = [{"text": ANSWER}, "finish"]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Codex:
    name = "codex"
    call = {"name": "exec_command", "arguments": {"cmd": COMMAND, "yield_time_ms": 30_000}}
    command = "codex exec --skip-git-repo-check -s danger-full-access"
    resume = "resume --last"

    def set_up(self, home, settings):
        features = ("plugins", "apps", "api_key_model_discovery", "daemon_auto_start")
        off = ("check_for_update_on_startup", "analytics.enabled", "feedback.enabled")
        quiet = "".join(f"{key} = false\n" for key in (*off, *(f"features.{each}" for each in features)))
        write(home / ".codex/config.toml", quiet + settings)
        return {"OPENAI_API_KEY": KEY}


class OpenCode:
    name = "opencode"
    call = {"name": "bash", "arguments": {"command": COMMAND, "description": "Run the tool"}}
    command = "opencode run --pure --title test"
    resume = "-c"

    def set_up(self, home, settings):
        folder = home / ".config/opencode"
        quiet = {"autoupdate": False, "share": "disabled", "enabled_providers": ["reknit"]}
        write(folder / "opencode.json", json.dumps(json.loads(settings) | quiet | {"permission": {"bash": "allow"}}))
        # Unless its plugin package seems to be there, it starts to install it.
        package = {"dependencies": {"@opencode-ai/plugin": "1.19.5"}}
        write(folder / "package.json", json.dumps(package))
        write(folder / "package-lock.json", json.dumps({"packages": {"": package}}))
        (folder / "node_modules").mkdir()
        off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return {"OPENAI_API_KEY": KEY, "npm_config_offline": "true"} | {f"OPENCODE_DISABLE_{each}": "1" for each in off}


class Claude:
    name = "claude"
    call = {"name": "Bash", "arguments": {"command": COMMAND}}
    command = "claude --allowedTools Bash --permission-mode default -p"
    resume = "-c"

    def set_up(self, home, settings):
        exported = dict(shlex.split(line)[1].split("=", 1) for line in settings.splitlines())
        off = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        return {"ANTHROPIC_API_KEY": KEY} | exported | dict.fromkeys((*off, "DISABLE_ERROR_REPORTING"), "1")


class Seen(NamedTuple):
    exit_code: int
    tool_runs: int
    attempts: int


def sent(visit):
    return visit.body + b"".join(message.SerializeToString() for message in visit.messages)


def fetch_history(visit):
    """A Run names its history by ids, and the server asks for each part."""
    roots = pb.ConversationState.FromString(visit.messages[0].run_request.state).roots
    yield Respond(200, {"content-type": "application/connect+proto"})
    for number, root in enumerate(roots):
        yield framed(pb.ServerMessage(kv=pb.Kv(id=number, get=pb.Blob(id=root))))
    while sum(each.HasField("kv_result") for each in visit.messages) < len(roots):
        yield Wait(10)


class Trial:
    """One agent in a scratch home, and a stand-in that starts with given faults."""

    def __init__(self, agent, cursor, folder, record):
        self.agent, self.cursor, self.folder, self.record = agent, cursor, folder, record
        self.call = {"call": agent.call}
        self.home, self.work = folder / "home", folder / "work"
        self.faults = []
        self.upstream = StandIn(self._perform, http2=cursor)
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        self.home.mkdir()
        write(self.work / "tool.sh", TOOL)
        write(self.work / "runs", "")

    def _perform(self, visit):
        """Like a model, it asks for the tool whenever it has not been told the outcome. So a lost result shows."""
        if not visit.number:
            yield from NOT_FOUND
        elif visit.number <= len(self.faults):
            yield from self._beats(self.faults[visit.number - 1], visit)
        else:
            if self.cursor:
                yield from fetch_history(visit)
            is_told = RESULT.encode() in sent(visit) or FOLLOW_UP.encode() in sent(visit)
            script = DONE if is_told else [self.call, "results", *DONE] if self.cursor else [self.call, "finish"]
            yield from itertools.islice(self._beats(script, visit), self.cursor, None)  # a Run has its headers

    def _beats(self, script, visit):
        cues = scenario(script).script_for(1)
        if self.cursor:
            return cursor_beats(cues, visit.number)
        return sse_beats(cues, DIALECTS[visit.dialect], visit.json, visit.number)

    def connect(self, url):
        printed = CliRunner().invoke(app, ["connect", self.agent.name, "--url", url, "--model", "stand-in"])
        assert printed.exit_code == 0, printed.output
        self.environment |= self.agent.set_up(self.home, printed.stdout)

    @property
    def output(self):
        return (self.folder / "output").read_text()

    @property
    def tool_runs(self):
        return len((self.work / "runs").read_text().split())

    @contextlib.asynccontextmanager
    async def started(self, *arguments):
        with (self.folder / "output").open("w") as output:
            process = await asyncio.create_subprocess_exec(
                *self.agent.command.split(),
                *arguments,
                env=self.environment,
                cwd=self.work,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            async with asyncio.timeout(PATIENCE):  # an agent that does not exit by itself fails the test here
                yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
            print(self.output)

    async def ending_of(self, process):
        seen = Seen(await process.wait(), self.tool_runs, sum(bool(each.number) for each in self.upstream.visits))
        self.record("seen", str(seen))
        return seen

    async def run(self, *faults):
        self.faults = faults
        async with self.started("Run the tool") as process:
            return await self.ending_of(process)

    def replayed(self):
        """The status of each turn in the recordings, and of each of its tools."""
        recordings = map(open_recording, sorted((self.folder / "data/transcripts").iterdir()))
        turns = (turn for each in recordings for turn in report(Player(each, policy_of(each)).steps()))
        return [(turn.status, [tool.status for tool in turn.tools]) for turn in turns]

    def attempts(self, *, sse, cursor):
        return cursor if self.cursor else sse


@pytest.fixture(params=[Codex(), OpenCode(), Claude()], ids=lambda agent: agent.name)
def agent(request):
    return request.param


@pytest.fixture(params=["sse", "cursor"])
async def trial(request, agent, tmp_path):
    trial = Trial(agent, request.param == "cursor", tmp_path, lambda *entry: request.node.user_properties.append(entry))
    settings = (*NO_WAITING, f"budgets.transport={BUDGET}", f"budgets.server={BUDGET}", f"budgets.rate_limit={BUDGET}")
    async with proxied(trial.upstream, tmp_path / "data", cursor=trial.cursor, settings=settings) as rig:
        trial.connect(rig.url)
        try:
            yield trial
        finally:
            (trial.work / "hang").unlink(missing_ok=True)


async def test_a_healthy_tool_turn(trial):
    assert await trial.run() == Seen(0, 1, trial.attempts(sse=2, cursor=1))
    assert RESULT.encode() in sent(trial.upstream.visits[-1])
    assert trial.replayed() == [("completed", ["completed"])]
    assert ANSWER in trial.output


async def test_a_cut_in_text(trial):
    assert await trial.run(CUT_TEXT) == Seen(0, 1, trial.attempts(sse=3, cursor=2))
    assert ANSWER in trial.output


async def test_a_cut_in_tool_arguments(trial):
    cut = trial.agent.call | {"arguments": json.dumps(trial.agent.call["arguments"])[:18]}
    seen = await trial.run([{"cut_call": cut}, "eof"])
    if trial.cursor:  # Cursor keeps the half-made call, so the policy fails the turn
        assert seen == Seen(1, 0, 1)
        assert "Reknit gave up" in trial.output
        async with trial.started(*trial.agent.resume.split(), "Try again") as process:
            seen = await trial.ending_of(process)
        assert len({each.messages[0].run_request.conversation_id for each in trial.upstream.visits}) == 2
    assert seen == Seen(0, 1, trial.attempts(sse=3, cursor=2))
    assert ANSWER in trial.output


async def test_a_reset_after_a_whole_call(trial):
    """On SSE the call is still held, and is asked for again. On Cursor the agent has it, and the Run is rebuilt."""
    seen = await trial.run([trial.call, {"wait": "500ms"}, "reset"])
    assert seen == Seen(0, 1, trial.attempts(sse=3, cursor=2))
    assert ANSWER in trial.output


async def test_a_stop_in_the_middle_of_a_tool(trial):
    write(trial.work / "hang", "")
    async with trial.started("Run the tool") as process:
        while not trial.tool_runs:
            assert process.returncode is None
            await asyncio.sleep(0.05)
        await asyncio.sleep(1)  # for the agent to save the call in its history
        os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
        stopped = await trial.ending_of(process)
    assert (stopped.tool_runs, stopped.attempts) == (1, 1)

    (trial.work / "hang").unlink()
    async with trial.started(*trial.agent.resume.split(), FOLLOW_UP) as process:
        resumed = await trial.ending_of(process)
    assert (resumed.exit_code, resumed.tool_runs) == (0, 1)
    assert resumed.attempts <= 2  # a waiting Cursor Run can take the message itself
    assert FOLLOW_UP.encode() in sent(trial.upstream.visits[-1])
    assert trial.replayed()[0][1] == ["interrupted"]
    assert ANSWER in trial.output


@pytest.mark.parametrize("fault", LASTING_FAULTS.values(), ids=LASTING_FAULTS)
async def test_a_fault_that_never_clears(trial, fault):
    assert await trial.run(*[fault] * 1000) == Seen(1, 0, 1 + BUDGET)
    assert "Reknit gave up" in trial.output
    assert trial.replayed()[0] == ("failed", [])


@pytest.mark.parametrize("trial", ["sse"], indirect=True)
async def test_nothing_left_to_say_after_the_tool(trial):
    seen = await trial.run([{"text": ANSWER}, trial.call, "finish"], *[["opening", "finish"]] * 9)
    assert (seen.exit_code, seen.tool_runs) == (0, 1)


@pytest.mark.parametrize("trial", ["sse"], indirect=True)
@pytest.mark.parametrize("agent", [Codex(), Claude()], ids=lambda agent: agent.name)
async def test_a_subscription_limit_is_shown_at_once_with_its_time(trial):
    resets_at = int(time.time()) + 3600
    if trial.agent.name == "claude":
        stated = {"status": "rejected", "representative-claim": "five_hour", "reset": str(resets_at)}
        limit = {f"anthropic-ratelimit-unified-{name}": value for name, value in stated.items()}
        trial.environment["CLAUDE_CODE_OAUTH_TOKEN"] = trial.environment.pop("ANTHROPIC_API_KEY")
        refusal = {"headers": limit, "type": "rate_limit_error"}
    else:
        refusal = {"body": json.dumps({"error": {"type": "usage_limit_reached", "resets_at": resets_at}})}
    assert await trial.run(*[[{"error": {"status": 429, **refusal}}]] * 99) == Seen(1, 0, 1)
    assert re.search(r"(?i)(resets|try again at).*\d\s?[ap]m", trial.output)
