"""What a user sees of an outage."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from proxy.kit import body
from reknit.standin.live import stand_in_for
from reknit_ui.running.outage import Lines, Outages, Title
from sse.kit import ANSWER
from support import scenario

REKNIT = Path(sys.executable).with_name("reknit")
AGENT = """
import os, sys, urllib.request
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
urllib.request.urlopen(urllib.request.Request(url, sys.argv[1].encode())).read()
print("done")
"""
DOWN = [{"error": {"status": 503, "message": "busy\x07\x1b[2J\x9c"}}]
TITLES = re.compile("\x1b\\[22;2t(\x1b]2;reknit: [^\x00-\x1f\x80-\x9f]+\x07)+\x1b]2;\x07\x1b\\[23;2t")


async def through_an_outage(folder, output):
    async with stand_in_for(scenario(DOWN, ANSWER)).serving() as url:
        process = await asyncio.create_subprocess_exec(
            *(REKNIT, "run", "--data-dir", folder, "--upstream", url, "--set=backoff.initial=2s", "--"),
            *(sys.executable, "-c", AGENT, json.dumps(body("chat"))),
            env={"PATH": os.environ["PATH"], "TERM": "xterm"},
            stdout=subprocess.PIPE,
            stderr=output,
        )
        out, errors = await process.communicate()
    assert (process.returncode, out) == (0, b"done\n")
    return errors


@pytest.mark.anyio
@pytest.mark.slow
async def test_a_terminal_gets_the_wait_in_its_title_and_then_the_old_title(tmp_path):
    screen, terminal = os.openpty()
    await through_an_outage(tmp_path, terminal)
    os.set_blocking(screen, False)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    titles = TITLES.match(shown)
    assert re.search(r"retry 1 in \ds, after server_error: busy", titles[0])
    assert re.fullmatch(r"reknit: 1 turn recovered[ -~]*\r\n", shown[titles.end() :])


@pytest.mark.anyio
@pytest.mark.slow
async def test_with_no_terminal_there_is_a_line(tmp_path):
    waiting, closing = (await through_an_outage(tmp_path, subprocess.PIPE)).decode().splitlines()
    assert re.fullmatch(r"reknit: retry 1 in \ds, after server_error: busy[ -~]*", waiting)
    assert closing.startswith("reknit: 1 turn recovered")


def retry(seconds, thread="a"):
    return {"event": "recovery", "thread": thread, "retried_by": "reknit", "cause": "down", "wait_ms": seconds * 1000}


def shown(display, timeline):
    outages = Outages()
    for now, event in timeline:
        outages.note(event, now)
        if text := display.update(outages.longest(now), now):
            yield text


def test_a_thousand_retries_make_a_few_lines():
    lines = list(shown(Lines(), ((now, retry(1)) for now in range(1000))))
    assert [int(line.split()[2]) for line in lines] == [1, 61, 121, 241, 481, 961]


def test_a_much_longer_wait_is_told_at_once_and_only_once():
    timeline = [(0, retry(2)), (2, retry(3 * 3600)), (3, {}), (4, {})]
    assert list(shown(Lines(), timeline)) == [f"reknit: retry {each}, after down\n" for each in ("1 in 2s", "2 in 3h")]


def test_a_blip_is_not_shown():
    assert list(shown(Title({}), [(0, retry(0.2)), (0.5, {})])) == []


def test_the_title_stays_until_the_last_turn_is_out_of_trouble():
    ended = [(now, {"event": "turn", "thread": thread}) for now, thread in ((1, "a"), (2, "b"))]
    *_, before, last = shown(Title({"WT_SESSION": "1"}), [(0, retry(9)), (0, retry(5, "b")), *ended])
    assert before == "\x1b]2;reknit: retry 1 in 4s, after down\x07\x1b]9;4;3\x07"
    assert last == "\x1b]9;4;0\x07\x1b]2;\x07\x1b[23;2t"
