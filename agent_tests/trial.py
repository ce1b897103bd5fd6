"""A real agent, set up by `reknit connect`, and the stand-in that it talks to."""

import asyncio
import contextlib
import itertools
import json
import os
import shlex
import signal
from typing import NamedTuple

from typer.testing import CliRunner

from reknit.core.notes import Settled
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
from support import scenario

PATIENCE = 90  # seconds, for one start of an agent on a busy machine
KEY = "dummy-key"
COMMAND = "sh tool.sh"
RESULT, ANSWER, FOLLOW_UP = "tool-says-hello", "The work is done.", "Leave that and sum up"
TOOL = f"echo ran >> runs\nwhile [ -e hang ]; do sleep 0.1; done\necho {RESULT}\n"
DONE = [{"text": ANSWER}, "finish"]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Codex:
    name = "codex"
    call = {"name": "exec_command", "arguments": {"cmd": COMMAND, "yield_time_ms": 30_000}}
    command = "codex exec --skip-git-repo-check -s danger-full-access"
    resume = "resume --last"

    def set_up(self, home, settings, idle_limit):
        features = ("plugins", "apps", "api_key_model_discovery", "daemon_auto_start")
        off = ("check_for_update_on_startup", "analytics.enabled", "feedback.enabled")
        quiet = "".join(f"{key} = false\n" for key in (*off, *(f"features.{each}" for each in features)))
        write(
            home / ".codex/config.toml",
            quiet + settings + (f"stream_idle_timeout_ms = {idle_limit}" if idle_limit else ""),
        )
        return {"OPENAI_API_KEY": KEY}


class OpenCode:
    name = "opencode"
    call = {"name": "bash", "arguments": {"command": COMMAND, "description": "Run the tool"}}
    command = "opencode run --pure --title test"
    resume = "-c"

    def set_up(self, home, settings, idle_limit):
        folder = home / ".config/opencode"
        quiet = {"autoupdate": False, "share": "disabled", "enabled_providers": ["reknit"]}
        config = json.loads(settings)
        config["provider"]["reknit"]["options"] |= {"chunkTimeout": idle_limit} if idle_limit else {}
        write(folder / "opencode.json", json.dumps(config | quiet | {"permission": {"bash": "allow"}}))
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

    def set_up(self, home, settings, idle_limit):
        exported = dict(shlex.split(line)[1].split("=", 1) for line in settings.splitlines())
        if idle_limit:
            exported |= {f"CLAUDE_{each}_IDLE_TIMEOUT_MS": str(idle_limit) for each in ("STREAM", "BYTE_STREAM")}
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
        self.idle_limit = None  # ms of silence after which the agent hangs up, in place of its own limit
        self.objection = lambda _: None  # returns a script in place of the usual one, to refuse a request
        self.upstream = StandIn(self._perform, http2=cursor)
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        self.home.mkdir()
        write(self.work / "tool.sh", TOOL)
        write(self.work / "runs", "")

    def _perform(self, visit):
        """Like a model, it asks for the tool whenever it has not been told the outcome. So a lost result shows."""
        if not visit.number:
            yield from NOT_FOUND
        elif refusal := self.objection(visit):
            yield from self._beats(refusal, visit)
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
        self.environment |= self.agent.set_up(self.home, printed.stdout, self.idle_limit)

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

    def outcomes(self):
        """How each request ended."""
        recordings = map(open_recording, sorted((self.folder / "data/transcripts").iterdir()))
        steps = (step for each in recordings for step in Player(each, policy_of(each)).steps())
        return [effect.outcome for step in steps for effect in step.effects if isinstance(effect, Settled)]

    def attempts(self, *, sse, cursor):
        return cursor if self.cursor else sse
