"""One turn laid out in time: lanes for the host's requests, the attempts and the tools."""

from dataclasses import dataclass
from typing import Literal

from reknit.basics.plaintext import one_line
from reknit.core.interface.commands import Close
from reknit.core.interface.notes import Began, Decision, Fault, ToolChanged
from reknit.policy.units import show_duration
from reknit.transcript.report import TurnReport
from reknit.wire.effects import HostEnd, OpenUpstream
from reknit_ui.view.flights import now_in_ms
from reknit_ui.view.trace import Trace

Lane = Literal["host", "attempts", "tools"]
Shape = Literal["request", "attempt", "failed", "tool", "silence", "backoff", "fault", "barrier", "checkpoint"]

LANES: tuple[Lane, ...] = ("host", "attempts", "tools")
MARKS: dict[Shape, str] = {"silence": "┄", "backoff": "░", "checkpoint": "◆", "barrier": "▲", "fault": "✗"}
_SHORTEST_SILENCE = 200


@dataclass
class Span:
    """Times are milliseconds since the turn began. A mark has no length."""

    lane: Lane
    shape: Shape
    start: int
    end: int
    step: int
    label: str


@dataclass
class Timeline:
    length: int
    spans: list[Span]  # in the order to draw them


def timeline_of(trace: Trace, turn: TurnReport) -> Timeline:
    steps, origin = trace.steps, trace.steps.times[turn.first_step]
    is_live = trace.is_live and turn is trace.turns[-1]
    length = max(1, steps.times[turn.last_step] - origin, now_in_ms() - origin if is_live else 0)
    bars: dict[object, Span] = {}  # those still open
    spans: list[Span] = []
    over: list[Span] = []
    heard_at = 0

    def begin(key: object, lane: Lane, shape: Shape, label: str) -> None:
        spans.append(bars.setdefault(key, Span(lane, shape, now, length, number, one_line(label, 60))))

    def mark(shape: Shape, label: str, start: int | None = None, end: int | None = None) -> None:
        over.append(Span("attempts", shape, now if start is None else start, end or now, number, one_line(label, 60)))

    def end(key: object) -> None:
        if bar := bars.pop(key, None):
            bar.end = now

    def mark_silence() -> None:
        if "request" in bars and "attempt" in bars and now - heard_at >= max(_SHORTEST_SILENCE, length // 20):
            mark("silence", f"silent for {show_duration(now - heard_at)}", heard_at)

    for number in range(turn.first_step, turn.last_step + 1):
        now, effects = steps.times[number] - origin, step.effects if (step := steps.notable.get(number)) else ()
        if steps.is_heard[number] or Close in map(type, effects):
            mark_silence()
            heard_at = now
        for effect in effects:
            match effect:
                case Began():
                    begin("request", "host", "request", f"{effect.kind} request".replace("_", "-"))
                    heard_at = now
                case HostEnd():
                    end("request")
                case OpenUpstream(command):
                    begin("attempt", "attempts", "attempt", f"#{command.attempt} {command.mode}")
                    heard_at = now
                case Close():
                    end("attempt")
                case Fault():
                    mark("fault", effect.fault_class)
                    for failed in [span for span in spans if span.lane == "attempts"][-1:]:
                        failed.shape = "failed"
                case Decision(section="barriers"):
                    mark("barrier", f"barrier {effect.rule}")
                case ToolChanged(status="running") if effect.serial not in bars:
                    begin(effect.serial, "tools", "tool", effect.name)
                case ToolChanged() if effect.status != "running" and effect.stage != "released":
                    end(effect.serial)
    for setback in turn.setbacks:
        if wait := setback.backed_off:
            number, now = setback.step, setback.at - origin
            mark("backoff", f"back-off {show_duration(wait)}", end=min(now + wait, length))
    if is_live:
        now = length
        mark_silence()
    for row in trace.rows_of(turn):
        if "kind:checkpoint" in row.marks:
            number, now = row.first, steps.times[row.first] - origin
            mark("checkpoint", "checkpoint")
    return Timeline(
        length, _with_parallel_tools_joined(spans) + sorted(over, key=lambda span: list(MARKS).index(span.shape))
    )


def _with_parallel_tools_joined(spans: list[Span]) -> list[Span]:
    """Calls that overlap share one bar, so that none is hidden under another."""
    batches: list[Span] = []
    for span in (span for span in spans if span.lane == "tools"):
        if batches and span.start < batches[-1].end:
            batches[-1].end = max(batches[-1].end, span.end)
            batches[-1].label = one_line(f"{batches[-1].label}, {span.label}", 120)
        else:
            batches.append(span)
    return [span for span in spans if span.lane != "tools"] + batches
