"""Makes the debuggers' recording of a real agent: `tests/agents/run.sh -o python_files=record_conversation.py`."""

import json
import re
import struct
import textwrap
import zlib
from pathlib import Path

import pytest

from agents import Pi, write
from model import in_order
from reknit.proxy.app import Proxy
from reknit.proxy.config.options import Config, Route, Target, Upstream
from reknit.proxy.server import serving
from trial import Case, Trial

RECORDING = Path(__file__).parents[1] / "debugger" / "conversation.jsonl"
SYSTEM = """You look after a small web shop's code.

Read before you change anything, and run the tests after each change.
Keep money in whole cents. Say what you did in a few plain sentences."""
CART = '''"""What a basket costs."""


def total(lines, discount=0):
    cents = 0
    for price, count in lines:
        cents += int(price * count * (1 - discount))
    return cents
'''
CHECKS = """for n in $(seq 1 60); do echo "basket $n ... ok"; done
grep -q 'round(' cart.py && echo "61 passed" && exit
echo "basket 61 ... FAILED: expected 2697, got 2695"; exit 1
"""
NOTES = "\n".join(f"- Order {1040 + n} was charged {2 + n % 2} cents less than its invoice says." for n in range(30))
PROMPTS = (
    "The checkout total is a few cents short when a basket has a discount. Find out why, and fix it.",
    "Look at refunds.png. Did the fault cost us much?",
    f"Write a note for the support team. These are the orders that they asked about:\n\n{NOTES}\n\nKeep it short.",
    "Thanks. Run the checks once more.",
)


def streamed(kind, text):
    pieces = re.findall(r"(?:\S+\s*){1,4}", textwrap.dedent(text))
    return [cue for piece in pieces for cue in ({kind: piece}, {"wait": "15ms"})]


def thought(text):
    """Signed, or the agent would send it back as plain text."""
    signed = {"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": "c2lnbmVk"}}
    return [*streamed("reasoning", text), {"raw": f"event: content_block_delta\ndata: {json.dumps(signed)}\n\n"}]


def call(name, **arguments):
    return {"call": {"name": name, "arguments": arguments}}


def error(status, kind, message):
    return [{"wait": "150ms"}, {"error": {"status": status, "type": kind, "message": message}}]


FIX = call(
    "edit",
    path="cart.py",
    edits=[
        {
            "oldText": "cents += int(price * count * (1 - discount))\n    return cents",
            "newText": "cents += price * count\n    return round(cents * (1 - discount))",
        }
    ],
)
ATTEMPTS = (
    [
        *thought("A few cents, and only with a discount: that smells of rounding. I need the code first."),
        *streamed("text", "I will read the cart's code and run the checks."),
        call("read", path="cart.py"),
        call("bash", command="sh checks.sh"),
        "finish",
    ],
    [{"cut_call": {"name": "edit", "arguments": '{"path": "cart.py", "edits": [{"oldText": "cents += in'}}, "reset"],
    [
        *thought("`int` cuts off each line's fraction, so the loss grows with the number of lines."),
        FIX,
        "finish",
    ],
    [
        *streamed("text", "The discount was taken from each line, and each result was rounded down. A basket of "),
        {"wait": "200ms"},
        "eof",
    ],
    [
        *streamed(
            "text",
            """\
            A basket of three lines could so lose up to three cents.

            `total` now adds up the lines in whole cents, takes the discount from the sum, and rounds once:

                return round(cents * (1 - discount))

            Baskets with no discount cost what they did before. Invoices were always worked out from the sum, which \
is why they disagreed with the checkout. Orders that are already paid are not changed by this.""",
        ),
        "finish",
    ],
    error(529, "overloaded_error", "Overloaded"),
    [call("read", path="refunds.png"), "finish"],
    [
        *thought("Seven bars, one for each day. The fifth is about three times as tall as the rest."),
        *streamed("text", "Not much. Corrections were level all week, but for Friday, when the sale began."),
        "finish",
    ],
    error(400, "invalid_request_error", "messages.10.content.0.cache_control: Extra inputs are not permitted"),
    [
        *streamed("text", "Orders 1040 to 1069 were charged up to 3 cents too little. Nobody needs to pay more."),
        "finish",
    ],
    [call("bash", command="sh checks.sh | tail -1"), "finish"],
    [*streamed("text", "All 61 checks pass."), "finish"],
)


class PiWithEyes(Pi):
    def settings(self, url):
        settings = json.loads(super().settings(url))
        settings["providers"]["mine"]["models"][0] |= {"reasoning": True, "input": ["text", "image"]}
        return json.dumps(settings)


def bar_chart(heights=(30, 36, 28, 34, 104, 40, 32), width=280, height=120):
    def pixel(x, y):
        return b"\x3b\x82\xc4" if 6 <= x % 40 < 34 and height - y <= heights[x // 40] else b"\xf4\xf1\xea"

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + b"".join(pixel(x, y) for x in range(width)) for y in range(height))
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def fit_to_share(recording, work):
    """Without this machine's paths, or the prose that the agent wrote into its requests."""
    for pattern, ours in {
        re.escape(str(work)): "/shop",
        r'"description":"(?:[^"\\]|\\.)*"': '"description":"Left out of this recording."',
        r"<model>.*?</model>(?:\\n)*": "",
        r"Read image file [^\"]*": "refunds.png",
        r"Successfully replaced [^\"]*": "cart.py is changed.",
        r"Command exited with code": "exit",
    }.items():
        recording = re.sub(pattern, ours, recording)
    return recording


@pytest.mark.anyio
async def test_record(tmp_path):
    agent = PiWithEyes(api="anthropic-messages", flags="--system-prompt ../system.txt --tools read,bash,edit")
    trial = Trial(Case(agent, in_order(*ATTEMPTS), max_requests=len(ATTEMPTS)), tmp_path)
    write(tmp_path / "system.txt", SYSTEM)
    write(trial.work / "cart.py", CART)
    write(trial.work / "checks.sh", CHECKS)
    (trial.work / "refunds.png").write_bytes(bar_chart())
    async with trial.upstream() as address:
        routes = (Route((Target(Upstream.parse(address)),)),)
        async with serving(Proxy(Config(routes=routes, data_dir=trial.data, profile="seamless"))) as url:
            trial.environment |= agent.set_up(trial.home, agent.settings(url))
            for prompt in PROMPTS:
                await trial.turn(prompt)
    assert [turn.status for turn in trial.turns()] == ["completed"] * len(PROMPTS)
    (recorded,) = trial.data.glob("transcripts/*.jsonl")
    RECORDING.write_text(fit_to_share(recorded.read_text(), trial.work))
