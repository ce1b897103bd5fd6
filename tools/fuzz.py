"""Fuzz a parser through the engine. Needs atheris, which is not a dependency.

Usage: fuzz.py sse|connect|transcript [libFuzzer flags, such as -max_total_time=600]
"""

import contextlib
import importlib
import random
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

if __name__ == "__main__":  # before Reknit is imported, so that its code reports coverage
    atheris = importlib.import_module("atheris")
    with atheris.instrument_imports(include=["reknit"], enable_loader_override=False):
        for module in ("standin.virtual", "transcript.opening", "transcript.report"):
            importlib.import_module(f"reknit.{module}")

from reknit import jsonio, load_policy
from reknit.policy.compiled import Policy
from reknit.standin.cursor_beats import cursor_beats
from reknit.standin.script import Scenario
from reknit.standin.sse_beats import sse_beats
from reknit.standin.virtual import Simulation
from reknit.transcript.encode import Encoder, Secrets
from reknit.transcript.opening import open_bytes
from reknit.transcript.player import Player
from reknit.transcript.records import FORMAT, VERSION, RecordingError
from reknit.transcript.report import report
from reknit.wire.dialects import DIALECTS
from reknit.wire.effects import Effect, HostEnd, HostHead, OpenUpstream
from reknit.wire.engine import Engine
from reknit.wire.framing import ConnectFramer, HttpFramer
from reknit.wire.inputs import Head, HostRequest, Input

SCRIPTS = (
    [{"reasoning": "Hm."}, {"text": "Hello, "}, {"text": "world."}, "finish"],
    [{"text": "Look."}, "call", "finish"],
    ["ping", {"text": "Hel"}, "cut_call", {"error": {"code": "unavailable", "message": "Overloaded"}}],
)
CURSOR_SCRIPT = ["row", "native_exec", "query", {"checkpoint": "one"}, {"batch": 1}, "call", "unknown_frame"]
SHAPES = [(dialect, stream) for stream in (True, False) for dialect in DIALECTS]
_IMPATIENT = ("backoff.initial=1ms", "backoff.max=1ms", "budgets.transport=1", "budgets.server=1")
_VALUE = re.compile(rb'(?<=":)\s*("(?:[^"\\]|\\.)*"|[\w.-]+|\[[^][]*\]|\{[^{}]*\})')
_ODD_VALUES = rb'null true 0 -1 1.5 1e999 99999999999999999999999 "" "x" "\ud800" [] [[]] [{}] {} {"a":{}}'.split()


@cache
def policy() -> Policy:
    return load_policy("seamless", settings=_IMPATIENT)


def scenario(*attempts: object, **fields: object) -> Scenario:
    return Scenario.model_validate({"name": "fuzz", "attempts": attempts, **fields})


@cache
def request(upstream: str, dialect: str, stream: bool) -> HostRequest:
    played = Simulation(scenario(SCRIPTS[0], upstream=upstream, dialect=dialect, stream=stream), policy()).run()
    asked = played.steps[0].given
    assert isinstance(asked, HostRequest)
    return asked


def respond(upstream: str, data: bytes) -> None:
    """The first byte picks the request and the size of a read. The rest answers the first two attempts."""
    choice, data = int.from_bytes(data[:1]), data[1:]
    size = (1 << 16, 197)[choice >> 7]
    engine, encoder, seen = Engine(policy()), Encoder(0, Secrets()), list[Effect]()

    def feed(given: Input) -> None:
        seen.extend(effects := engine.feed(engine.now, given))
        encoder.step(engine.now, given, effects)

    feed(request(upstream, *SHAPES[choice % len(SHAPES)]))
    machine, attempts = engine.machine, 0
    while machine.is_serving:
        if (attempt := machine.open_attempt) is None:
            assert machine.wake_at is not None, "the request waits for nothing"
            seen.extend(next(engine.advance(machine.wake_at), []))
            continue
        attempts += 1
        assert attempts < 100, "the attempts have no end"
        assert next(each for each in reversed(seen) if isinstance(each, OpenUpstream)).body()
        framer = HttpFramer(attempt, 200) if upstream == "sse" else ConnectFramer(attempt)
        feed(Head(attempt, 200))
        for start in range(0, len(data) if attempts <= 2 else 0, size):
            for given in framer.feed(data[start : start + size]):
                feed(given)
        for given in framer.close("eof"):
            feed(given)
    assert [type(each) for each in seen if isinstance(each, HostHead | HostEnd)] == [HostHead, HostEnd]


def replay(data: bytes) -> None:
    with contextlib.suppress(RecordingError):
        report(Player(open_bytes("fuzz", data), policy()).steps())


TARGETS: dict[str, Callable[[bytes], None]] = {
    "sse": lambda data: respond("sse", data),
    "connect": lambda data: respond("cursor", data),
    "transcript": replay,
}


def seeds(target: str) -> Iterator[bytes]:
    upstream = "cursor" if target == "connect" else "sse"
    for number, (dialect, stream) in enumerate(SHAPES):
        for script in (*SCRIPTS, CURSOR_SCRIPT) if target == "connect" else SCRIPTS:
            cues, body = scenario(script).script_for(1), request(upstream, dialect, stream).body
            beats = cursor_beats(cues, 1) if target == "connect" else sse_beats(cues, DIALECTS[dialect], body, 1)
            prefix = b"" if target == "transcript" else bytes([number])  # a bare response can be imported
            yield prefix + b"".join(beat for beat in beats if isinstance(beat, bytes))
        for kind in ("sse", "cursor") if target == "transcript" else ():
            played = Simulation(scenario(*SCRIPTS[::-1], upstream=kind, dialect=dialect, stream=stream), policy()).run()
            header = jsonio.dumps({"type": FORMAT, "version": VERSION, "started": 0, "state": {"version": 1}})
            yield header + b"\n" + played.transcript().partition(b"\n")[2]


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Changed bytes seldom leave JSON valid, so half of the mutations give one value another type."""
    dice = random.Random(seed)
    if dice.random() < 0.5 and (values := list(_VALUE.finditer(data))):
        value = dice.choice(values)
        return (data[: value.start()] + dice.choice(_ODD_VALUES) + data[value.end() :])[:max_size]
    return bytes(atheris.Mutate(data, max_size))


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    corpus = Path(tempfile.gettempdir(), f"reknit-fuzz-{sys.argv[1]}")  # kept, so that the next run goes on from it
    corpus.mkdir(mode=0o700, exist_ok=True)
    for index, sample in enumerate(seeds(sys.argv[1])):
        (corpus / f"seed-{index}").write_bytes(sample)
    flags = ["-max_total_time=30", "-timeout=10", f"-artifact_prefix={corpus}-", *sys.argv[2:], str(corpus)]
    atheris.Setup([sys.argv[0], *flags], TARGETS[sys.argv[1]], custom_mutator=mutate)
    atheris.Fuzz()
