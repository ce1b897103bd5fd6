"""A real `reknit run`, in front of a small program that does as it is told on its standard input."""

import asyncio
import contextlib
import fcntl
import json
import os
import shlex
import signal
import struct
import subprocess
import sys
import termios
from pathlib import Path

import psutil
import pytest

from proxy.kit import body, until
from reknit.standin.live import stand_in_for
from sse.kit import ANSWER
from support import scenario

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

REKNIT = Path(sys.executable).with_name("reknit")
PUPPET = """
import json, os, signal, sys, threading, urllib.error, urllib.request
def say(*words): os.write(1, (json.dumps(words) + "\\n").encode())
def hear(signals):  # a handler would not run for a signal that comes just before a read
    while True:
        say(signal.sigwait(signals).name)
signal.pthread_sigmask(signal.SIG_BLOCK, signals := {signal.SIGINT, signal.SIGUSR1, signal.SIGWINCH})
threading.Thread(target=hear, args=[signals], daemon=True).start()
def post(variable, path, body):
    request = urllib.request.Request(os.environ[variable] + path, json.dumps(body).encode(), {"x-api-key": variable})
    try:
        return urllib.request.urlopen(request).read().decode()
    except urllib.error.HTTPError as error:
        return error.code
say(os.getpid())
for line in sys.stdin:
    say(eval(line))
"""
CHAT = f"post('OPENAI_BASE_URL', '/chat/completions', {body('chat')!r})"
MESSAGES = f"post('ANTHROPIC_BASE_URL', '/v1/messages', {body('messages')!r})"


class Run:
    def __init__(self, process, keyboard):
        self.process, self._keyboard = process, keyboard

    async def hear(self):
        return json.loads(await self.process.stdout.readline())[0]

    async def ask(self, expression):
        self.process.stdin.write(f"{expression}\n".encode())
        return await self.hear()

    def type(self, keys):
        os.write(self._keyboard, keys)

    def resize(self):
        fcntl.ioctl(self._keyboard, termios.TIOCSWINSZ, struct.pack("HHHH", 30, 100, 0, 0))

    async def end(self):
        said = (await self.process.communicate(b""))[1].decode()
        return self.process.returncode, said

    @property
    def helpers(self):
        """The engine and the gate, in the order in which they were started."""
        children = psutil.Process(self.process.pid).children()
        return sorted(each.pid for each in children if each.pid != self.command and is_alive(each.pid))

    @property
    def proxy(self):
        return self.helpers[0]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.fixture
def running(tmp_path):
    @contextlib.asynccontextmanager
    async def start(*flags, on_terminal=False, **variables):
        keyboard, terminal = os.openpty()
        process = await asyncio.create_subprocess_exec(
            *(REKNIT, "run", "--data-dir", tmp_path / "my data", *flags, "--", sys.executable, "-c", PUPPET),
            env={name: value for name, value in os.environ.items() if "_proxy" not in name.lower()} | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=(lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)) if on_terminal else None,
        )
        run = Run(process, keyboard)
        try:
            run.command = await run.hear()
            yield run
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
            os.close(keyboard)
            os.close(terminal)

    return start


def upstream(*attempts):
    return stand_in_for(scenario(*attempts))


def reknit_run(tmp_path, *arguments, **variables):
    command = [REKNIT, "run", "--data-dir", tmp_path, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)


async def test_each_api_goes_to_its_own_upstream_and_a_healthy_run_says_nothing(running, tmp_path):
    openai, anthropic = upstream(ANSWER), upstream(ANSWER)
    async with openai.serving() as first, anthropic.serving() as second:
        unreachable = "http://127.0.0.1:1"  # for the command; Reknit uses no proxy on loopback
        async with running(OPENAI_BASE_URL=f"{first}/api", ANTHROPIC_BASE_URL=second, http_proxy=unreachable) as run:
            assert "[DONE]" in await run.ask(CHAT)
            assert "message_stop" in await run.ask(MESSAGES)
            proxy = run.proxy
            assert await run.end() == (0, "")
    seen = [[(visit.path, visit.headers["x-api-key"]) for visit in each.visits] for each in (openai, anthropic)]
    assert seen == [[("/api/chat/completions", "OPENAI_BASE_URL")], [("/v1/messages", "ANTHROPIC_BASE_URL")]]
    assert not is_alive(proxy)
    (log,) = (tmp_path / "my data/logs").iterdir()
    assert (log.read_text().count("completed"), log.stat().st_mode & 0o777) == (2, 0o600)


async def test_two_runs_share_a_data_folder_and_each_tells_of_its_own_turns(running):
    async with (
        upstream([{"error": {"status": 503}}], ANSWER).serving() as flaky,
        upstream([{"error": {"status": 401}}]).serving() as refusing,
        running("--set", "backoff.initial=1ms", OPENAI_BASE_URL=f"{flaky}/v1") as first,
        running("--upstream", refusing) as second,
    ):
        assert "[DONE]" in await first.ask(CHAT)
        assert await second.ask(MESSAGES) == 401
        endings = [(await each.end())[1] for each in (first, second)]
    for said, verdict, status in zip(endings, ("recovered", "failed"), ("completed", "failed"), strict=True):
        words, opener = said.split(". Open it with: ")
        assert (words, said.count("\n")) == (f"reknit: 1 turn {verdict}", 1)
        replay = [REKNIT, "replay", "--json", *shlex.split(opener)[2:]]
        assert json.loads(await asyncio.to_thread(subprocess.check_output, replay))["turns"][0]["status"] == status


@pytest.mark.parametrize("on_terminal", [True, False])
async def test_each_signal_arrives_once_and_the_proxy_goes_on(running, on_terminal):
    async with upstream(ANSWER).serving() as url, running("--upstream", url, on_terminal=on_terminal) as run:
        if on_terminal:
            run.resize()
            assert await run.hear() == "SIGWINCH"
            run.type(b"\x03")
        else:
            os.killpg(run.process.pid, signal.SIGINT)
        assert await run.hear() == "SIGINT"
        for number in (signal.SIGUSR1, signal.SIGINT, signal.SIGUSR1):  # a repeat of the first would come between these
            run.process.send_signal(number)
            assert await run.hear() == number.name
        assert "[DONE]" in await run.ask(CHAT)
        run.process.terminate()
        assert await run.process.wait() == -signal.SIGTERM


async def test_a_shell_can_suspend_and_resume_it(tmp_path):
    keyboard, terminal = os.openpty()
    agent = shlex.quote("kill -STOP $$; echo awake")  # as an agent that reads Ctrl-Z for itself does
    script = f'"$0" run --data-dir "$1" -- sh -c {agent}; echo suspended; fg >/dev/null; echo ended $?'
    shell = await asyncio.create_subprocess_exec(
        *("bash", "-m", "-c", script, REKNIT, tmp_path),
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0),
    )
    assert (await shell.communicate())[0].decode().split() == ["suspended", "awake", "ended", "0"]
    os.close(keyboard)
    os.close(terminal)


async def test_a_closed_standard_input_does_not_take_the_proxys_socket(tmp_path):
    fetch = "import os, urllib.request as r; print(r.urlopen(os.environ['ANTHROPIC_BASE_URL'] + '/healthz').status)"
    flags = ["--data-dir", tmp_path, "--upstream", "http://127.0.0.1:1"]
    words = shlex.join(map(str, [REKNIT, "run", *flags, "--", sys.executable, "-c", fetch]))
    assert await asyncio.to_thread(subprocess.getoutput, f"{words} <&- 2>/dev/null") == "200"


async def test_a_killed_run_leaves_no_process(running):
    async with running() as run:
        left = [*run.helpers, run.command]
        assert all(map(is_alive, left))
        run.process.kill()
        await until(lambda: not any(map(is_alive, left)))


@pytest.mark.parametrize("which", [0, 1], ids=["engine", "gate"])
async def test_a_proxy_that_dies_is_replaced_on_the_same_port(running, which):
    async with upstream(ANSWER).serving() as url, running("--upstream", url) as run:
        assert "[DONE]" in await run.ask(CHAT)
        os.kill(first := run.helpers[which], signal.SIGKILL)
        await until(lambda: len(set(run.helpers) - {first}) == 2)
        assert "[DONE]" in await run.ask(CHAT)


@pytest.mark.parametrize(("script", "code"), [("exit 7", 7), ("kill -INT $$", -2), ("ulimit -c 0; kill -SEGV $$", 139)])
def test_the_commands_ending_is_ours(tmp_path, script, code):
    ended = reknit_run(tmp_path, "sh", "-c", f"yes | head -1; {script}")  # `yes` complains if SIGPIPE is ignored
    assert (ended.returncode, ended.stdout, ended.stderr.count("\n")) == (code, "y\n", 1)
    assert ended.stderr.startswith("reknit: no model call came through")


@pytest.mark.parametrize(
    ("arguments", "variables", "code", "cause"),
    [
        (["--", "no-such-agent"], {}, 127, "there is no command `no-such-agent` on the PATH"),
        (["--", __file__], {}, 126, "is not a program that can be run"),
        (["--profile", "defualt", "--", "echo", "ran"], {}, 1, "defualt"),
        (["--store", "nowhere", "--", "sleep", "200"], {}, 2, "--store takes a URL"),
        (["--ca-file", __file__, "--", "echo", "ran"], {}, 2, "cannot read certificates"),
        (["--intercept", "a b", "--", "echo", "ran"], {}, 2, "--intercept takes a host"),
        (["--key-env", "PATH", "--", "echo", "ran"], {}, 2, "--upstream"),
        (["--upstream", "openai", "--", "echo"], {"https_proxy": "socks5://127.0.0.1:1", "no_proxy": ""}, 2, "socks5"),
    ],
)
def test_what_cannot_work_is_said_plainly(tmp_path, arguments, variables, code, cause):
    ended = reknit_run(tmp_path, *arguments, **variables)
    assert (ended.returncode, ended.stdout, cause in ended.stderr) == (code, "", True), ended.stderr


@pytest.mark.parametrize("odd", [{"OPENAI_BASE_URL": "nowhere"}, {"https_proxy": "socks5://127.0.0.1:1"}])
def test_a_setting_that_reknit_cannot_use_reaches_the_command_as_it_is(tmp_path, odd):
    ended = reknit_run(tmp_path, "--", "printenv", *odd, **odd)
    assert (ended.returncode, ended.stdout.split()) == (0, [*odd.values()])
