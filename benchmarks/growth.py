"""How the engine's CPU grows with a tool's arguments and with parallel calls. Ten times the input should cost ten."""

import time
import tracemalloc
from collections.abc import Callable

from answers import DIALECTS, frames

from reknit.core.interface.events import Item
from reknit.policy.load import load_policy
from reknit.wire.dialect import ToolSpec
from reknit.wire.dialects import DIALECTS as CODECS
from reknit.wire.engine import Engine
from reknit.wire.inputs import Frame, Head, HostRequest

Calls = list[list[str]]  # each in its pieces


def long_argument(scale: int) -> Calls:
    text = '{"text": "' + "".join(f"{number:09} " for number in range(50_000 * scale)) + '"}'
    return [[text[at : at + 50] for at in range(0, len(text), 50)]]


def many_calls(scale: int) -> Calls:
    return [['{"n": ', f"{number}}}"] for number in range(500 * scale)]


def turn(dialect: str, calls: Calls, answer: list[Frame]) -> None:
    """The answer, and then the request that brings its results."""
    host, upstream = ("chat", "cursor") if dialect == "cursor" else (dialect, "sse")
    engine, codec = Engine(load_policy()), CODECS[host]
    history = codec.extended([], [Item("user", "Go")])

    def ask() -> None:
        body = {"model": "m", "stream": True, codec.history_field: history}
        body |= codec.host_fields([ToolSpec("run", "", {})])
        engine.feed(engine.now, HostRequest(dialect=host, body=body, seed="s", upstream=upstream))

    ask()
    engine.feed(0, Head(1, 200))
    for frame in answer:
        engine.feed(0, frame)
    list(engine.advance(1000))
    made = list(engine.machine.state.turn.tools) if engine.machine.state.turn else []
    assert [each.stage for each in made] == ["released"] * len(calls), made[:1]
    history = codec.extended(history, [Item("call", each.arguments, each.id, each.name) for each in made])
    history = codec.extended(history, [Item("result", "ok", each.id) for each in made])
    ask()


def seconds(dialect: str, calls: Calls) -> float:
    answer, took = frames(dialect, calls=calls), []
    for _ in range(2):
        began = time.process_time()
        turn(dialect, calls, answer)
        took.append(time.process_time() - began)
    return min(took)


def megabytes(dialect: str, calls: Calls) -> float:
    answer = frames(dialect, calls=calls)
    tracemalloc.start()
    turn(dialect, calls, answer)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak + sum(len(frame.data) for frame in answer)) / 1e6


def main() -> None:
    shapes: dict[str, Callable[[int], Calls]] = {"0.5 to 5 MB": long_argument, "500 to 5,000 calls": many_calls}
    for name, shape in shapes.items():
        for dialect in DIALECTS:
            if shape is many_calls or dialect != "cursor":  # there a call comes whole
                small, large = seconds(dialect, shape(1)), seconds(dialect, shape(10))
                growth = f"{small:6.2f} s to {large:6.2f} s, {large / small:5.1f} times"
                print(f"{name:20}{dialect:11}{growth}; {megabytes(dialect, shape(10)):4.0f} MB at the peak")


if __name__ == "__main__":
    main()
