"""An interactive agent in a pseudo-terminal, used as a person would."""

import asyncio
import contextlib
import json
import os
import termios

import pytest

from agents import ClaudeOnAPlan, write
from comparison import finished
from model import ANSWER, FOLLOW_UP, RESET_TEXT, holds
from trial import PROMPT

pytestmark = pytest.mark.anyio

CTRL_C, RULE = "\x03", "─"
SLOW_PROMPT, SLOW_TEXT, LAST_ANSWER = "think-for-ever", "still-thinking", "summed-up"


class Terminal:
    def __init__(self, trial, device):
        self.trial, self.device = trial, device

    def resize(self, columns):
        termios.tcsetwinsize(self.device, (40, columns))

    def press(self, keys):
        os.write(self.device, keys.encode())

    async def see(self, text):
        await self.trial.wait_for(lambda: text in self.trial.output)

    async def send(self, message):
        self.press(message)
        await self.see(message.split()[-1])  # or Enter would count as part of a paste
        self.press("\r")


@contextlib.asynccontextmanager
async def in_a_terminal(trial):
    ours, theirs = os.openpty()
    terminal, loop = Terminal(trial, ours), asyncio.get_running_loop()
    terminal.resize(80)
    command = ["setsid", "--ctty", *trial.prefix, *trial.agent.interactive.split()]
    with (trial.folder / "output").open("wb", buffering=0) as output:
        loop.add_reader(ours, lambda: output.write(os.read(ours, 1 << 16)))
        try:
            async with trial.running(command, stdin=theirs, stdout=theirs):
                yield terminal
        finally:
            loop.remove_reader(ours)
            os.close(ours)
            os.close(theirs)


def script(requests):
    request = requests[-1]
    if not request.json.get("tools"):
        return [{"text": "A title"}, "finish"]
    if holds(request, FOLLOW_UP):
        return [{"text": LAST_ANSWER}, "finish"]
    if holds(request, SLOW_PROMPT):
        return [{"text": f"{SLOW_TEXT}\n\n"}, "pings"]
    return sum(bool(each.json.get("tools")) for each in requests) == 1 and RESET_TEXT


@pytest.mark.short
@pytest.mark.parametrize("agent", [ClaudeOnAPlan()])
async def test_a_reset_a_resize_and_ctrl_c(compare):
    async def play(trial):
        welcomed = {"hasCompletedOnboarding": True, "projects": {str(trial.work): {"hasTrustDialogAccepted": True}}}
        write(trial.home / ".claude.json", json.dumps(welcomed))
        trial.environment |= {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        async with in_a_terminal(trial) as terminal:
            await terminal.see(RULE * 80)
            await terminal.send(PROMPT)
            await terminal.see(ANSWER)

            terminal.resize(120)
            await terminal.see(RULE * 120)

            await terminal.send(SLOW_PROMPT)
            await terminal.see(SLOW_TEXT)
            terminal.press(CTRL_C)
            await trial.wait_for(trial.requests[-1].hung_up.is_set)
            await terminal.see("Interrupted")

            await terminal.send(FOLLOW_UP)
            await terminal.see(LAST_ANSWER)
            await terminal.send("/exit")

    _, reknit = await compare(script, play=play)
    assert finished(reknit.last)
    assert reknit.last.tool_runs == ["ran"]
    assert [status for status, _ in reknit.statuses() if status != "completed"] == ["cancelled"]
