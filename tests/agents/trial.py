"""One side of a case: an agent in a scratch home, with its own stand-in."""

import asyncio
import contextlib
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from typer.testing import CliRunner

from agents import Agent, write
from model import NO_FAULTS, RESULT, Model
from network import Network
from reknit.core.interface.notes import Settled
from reknit.proxy.app import Proxy
from reknit.proxy.config.options import Config, Route, Target, Upstream
from reknit.proxy.server import serving
from reknit.transcript.opening import open_recording
from reknit.transcript.player import Player, policy_of
from reknit.transcript.report import report
from reknit_ui.cli.main import app
from support import NO_WAITING

PATIENCE = 120  # seconds, for one start of an agent on a busy machine
REKNIT = Path(sys.executable).with_name("reknit")
UNKNOWN_HOSTS = str(Path(__file__).with_name("unknown_hosts.yaml"))
PROMPT = "Run the tool"
TOOL = f'echo "ran$1" >> runs\nwhile [ -e hang ]; do sleep 0.1; done\necho "{RESULT}$1"\n'


@dataclass
class Case:
    agent: Agent
    script: Callable = NO_FAULTS
    profile: str = "default"
    settings: tuple[str, ...] = NO_WAITING
    turns: int = 1
    cursor: bool = False
    connect: bool = False  # a standing proxy and the settings of `reknit connect`, in place of `reknit run`
    outage: int = 0  # seconds for which the stand-in's port is closed at first
    max_requests: int = 12  # an agent that makes more is stopped, since some would never end


@dataclass
class Ending:
    exit_code: int | None  # None if it had to be stopped
    tool_runs: list[str]
    requests: int
    seconds: float  # from its first request, so that start-up does not count
    output: str
    interrupted: bool

    @property
    def counts(self):
        return self.exit_code, len(self.tool_runs), self.requests

    def __str__(self):
        how = "stopped" if self.exit_code is None else f"exit {self.exit_code}"
        return f"{how}, {len(self.tool_runs)} runs, {self.requests} requests, {self.seconds:.1f} s"


class Trial:
    def __init__(self, case, folder):
        self.case, self.agent, self.folder = case, case.agent, folder
        self.home, self.work, self.data = folder / "home", folder / "work", folder / "data"
        self.model = Model(case.agent, case.script, case.cursor)
        self.requests = self.model.requests
        self.endings = []
        self.entrance, self.prefix = [], []
        self.process, self._interrupted = None, False
        self.environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH")} | {"HOME": str(self.home)}
        self.home.mkdir(parents=True)
        write(self.work / "tool.sh", TOOL)
        write(self.work / "runs", "")

    @contextlib.asynccontextmanager
    async def upstream(self):
        async def serve(listener):
            await asyncio.sleep(self.case.outage)
            async with self.model.serving(listener):
                await asyncio.Event().wait()

        with socket.socket() as listener:
            listener.bind(("127.0.0.1", 0))  # it refuses connections until it listens
            async with asyncio.TaskGroup() as tasks:
                server = tasks.create_task(serve(listener))
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
                server.cancel()

    async def directly(self, play):
        async with self.upstream() as address:
            await self._play(play, self.agent.settings(address))

    async def through_reknit(self, play):
        case = self.case
        async with self.upstream() as address:
            upstream = f"cursor+{address}" if case.cursor else address
            if case.connect:
                routes = (Route((Target(Upstream.parse(upstream)),)),)
                config = Config(routes=routes, data_dir=self.data, profile=case.profile, settings=case.settings)
                async with serving(Proxy(config)) as url:
                    flags = ["--url", url, "--model", "stand-in", *["--shell"] * (self.agent.name == "claude")]
                    printed = CliRunner().invoke(app, ["connect", self.agent.name, *flags])
                    assert printed.exit_code == 0, printed.output
                    await self._play(play, printed.stdout)
            else:
                flags = [f"--set={each}" for each in case.settings] + [f"--upstream={upstream}"] * case.cursor
                self.prefix = [REKNIT, "run", "--data-dir", self.data, "--profile", case.profile, *flags, "--"]
                await self._play(play, self.agent.settings(address))

    async def _play(self, play, settings):
        self.environment |= self.agent.set_up(self.home, settings)
        try:
            await play(self)
        finally:
            (self.work / "hang").unlink(missing_ok=True)

    async def turn(self, prompt=PROMPT):
        async with self.started(prompt):
            pass

    async def all_turns(self):
        for prompt in (PROMPT, "Go on")[: self.case.turns]:
            await self.turn(prompt)

    @contextlib.asynccontextmanager
    async def started(self, prompt=PROMPT):
        """A later turn resumes the thread. At the end of the block, the agent is waited for."""
        resume = self.agent.resume.split() if self.endings else []
        command = [*self.prefix, *self.agent.command.split(), *resume, prompt]
        with (self.folder / "output").open("w") as output:
            async with self.running(command, stdin=asyncio.subprocess.DEVNULL, stdout=output, start_new_session=True):
                yield

    @contextlib.asynccontextmanager
    async def running(self, command, **how):
        self.process = await asyncio.create_subprocess_exec(
            *self.entrance, *command, env=self.environment, cwd=self.work, stderr=asyncio.subprocess.STDOUT, **how
        )
        self._interrupted = False
        first_request = asyncio.create_task(self._time_of_request(len(self.requests) + 1))
        try:
            async with asyncio.timeout(PATIENCE + self.case.outage):
                yield
                await until(lambda: self.process.returncode is not None or len(self.requests) > self.case.max_requests)
            seconds = time.monotonic() - first_request.result() if first_request.done() else 0
            code, requests = self.process.returncode, len(self.requests)
            self.endings.append(Ending(code, self.tool_runs, requests, seconds, self.output, self._interrupted))
        finally:
            first_request.cancel()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            await self.process.wait()
            print(f"--- {self.folder.name}\n{self.output}")

    async def _time_of_request(self, number):
        await until(lambda: len(self.requests) >= number)
        return time.monotonic()

    async def wait_for(self, condition):
        await until(lambda: condition() or self.process.returncode is not None)
        assert condition(), "the agent ended too soon"

    def interrupt(self):
        self._interrupted = True
        os.killpg(self.process.pid, signal.SIGINT)  # as Ctrl-C does

    @property
    def last(self):
        return self.endings[-1]

    @property
    def output(self):
        return (self.folder / "output").read_text(errors="replace")

    @property
    def tool_runs(self):
        return sorted((self.work / "runs").read_text().split())

    def replays(self):
        recordings = map(open_recording, sorted(self.data.glob("transcripts/*.jsonl")))
        return [list(Player(each, policy_of(each)).steps()) for each in recordings]

    def turns(self):
        return [turn for steps in self.replays() for turn in report(steps)]

    def statuses(self):
        """Of each turn in the recordings, and of each of its tools."""
        return [(turn.status, [tool.status for tool in turn.tools]) for turn in self.turns()]

    def outcomes(self):
        """How each request in the recordings ended, but for those by which Claude Code tries a cloud's models."""
        replays = (steps for steps in map(list, self.replays()) if steps[0].given.body.get("max_tokens") != 1)
        effects = (effect for steps in replays for step in steps for effect in step.effects)
        return [effect.outcome for effect in effects if isinstance(effect, Settled)]


class OnItsOwnAddress(Trial):
    """Its agent is a `Login`, which is told of no stand-in."""

    @contextlib.asynccontextmanager
    async def upstream(self):
        self.network = Network(
            self.folder, self.model.perform, websockets=self.agent.websockets, office=self.agent.office
        )
        self.entrance = self.network.entrance
        self.environment |= self.network.variables
        async with self.network.serving():
            yield self.network.office


async def until(condition):
    while not condition():  # noqa: ASYNC110 (files and exit codes send no event)
        await asyncio.sleep(0.02)
