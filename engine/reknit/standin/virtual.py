"""Plays a scenario's two sides against an engine on a virtual clock: ten minutes of silence take no time."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from reknit.core.interface.commands import Close
from reknit.core.interface.events import HostLeft, Load, Order, Stopping
from reknit.policy.compiled import Policy
from reknit.policy.facts import CONNECTION_FAILURES
from reknit.standin.agent import Agent, Ask
from reknit.standin.beats import AwaitWrites, Beat, End, Respond, Stall, StopReading, Wait
from reknit.standin.cursor_beats import cursor_beats
from reknit.standin.hosts import Seen
from reknit.standin.script import Provider, Scenario
from reknit.standin.sse_beats import sse_beats
from reknit.transcript.encode import Encoder
from reknit.transcript.player import Step
from reknit.transcript.secrets import Secrets
from reknit.wire import effects as fx
from reknit.wire.dialects import dialect_named
from reknit.wire.engine import Engine
from reknit.wire.framing import ConnectFramer, HttpFramer
from reknit.wire.health import HealthBook
from reknit.wire.inputs import Closed, Head, HostRequest, Input, Pulse, UpstreamInput, Wrote

MAX_ATTEMPTS = 500  # where a policy that never gives up is cut off, with its turn still running
_PING_INTERVAL = 5000


@dataclass
class _Upstream:
    number: int
    beats: Iterator[Beat]
    framer: HttpFramer | ConnectFramer
    due: int | None  # of the next beat; None while it waits for the proxy
    pulse_at: int | None  # a live HTTP/2 connection answers pings whatever its stream does
    inputs: list[UpstreamInput] = field(default_factory=list)
    credit: int = 0  # writes received, less those awaited
    stall: Stall | None = None
    reading: bool = True


class Simulation:
    def __init__(self, scenario: Scenario, policy: Policy) -> None:
        self.steps: list[Step] = []
        self.agent = Agent(scenario)
        self.engine = Engine(policy)
        self._scenario = scenario
        self._provider = Provider(scenario)
        self._health, self._route = HealthBook(), range(scenario.fallbacks + 1)
        self._now = self._attempts = 0
        self._upstream: _Upstream | None = None
        self._shutdown_at: int | None = None
        self._orders: list[tuple[int, Order]] = []  # the next is last
        self._request: HostRequest | None = None
        self._seen: Seen | None = None
        self._received: list[bytes] = []

    def run(self) -> "Simulation":
        script = self.agent.play()
        with contextlib.suppress(StopIteration):
            ask = next(script)
            while seen := self._ask(ask):
                ask = script.send(seen)
        return self

    def transcript(self) -> bytes:
        encoder = Encoder(0, Secrets())
        lines = (encoder.step(step.at, step.given, step.effects) for step in self.steps)
        return encoder.header(self.engine.machine.policy, {"version": 1}) + b"".join(lines)

    def beats(self, request: HostRequest, opened: fx.OpenUpstream, attempt: int) -> Iterator[Beat]:
        """What the upstream does in one attempt. The fuzzer replaces it."""
        if self._scenario.upstream == "cursor":
            return cursor_beats(self._scenario.script_for(attempt), attempt)
        body, dialect = opened.request(), dialect_named(request.dialect, request.envelope)
        return sse_beats(self._provider.script_for(attempt, body), dialect, body, attempt)

    def _ask(self, ask: Ask) -> Seen | None:
        until = self._now + ask.after
        while self._move(until):
            pass
        self._now, self._request = until, ask.request
        if ask.shutdown_after is not None:
            self._shutdown_at = until + ask.shutdown_after
        if ask.orders:
            self._orders = sorted(((until + after, order) for after, order in ask.orders), key=lambda each: -each[0])
        seen = self._seen = Seen()
        ask.request.health = self._health.of(self._route)
        self._feed(ask.request)
        if others := self._scenario.others_retrying:
            self._feed(Load(others, others + 1))
        leaves_at = None if ask.leave_after is None else self._now + ask.leave_after
        while self._seen is not None:
            if self._attempts > MAX_ATTEMPTS:
                return None
            if not self._move(leaves_at):
                seen.left, self._now = True, leaves_at or self._now
                self._feed(HostLeft())
        return seen

    def _move(self, until: int | None) -> bool:
        """Make the next thing happen, unless it would come after `until`."""
        upstream, timer = self._upstream, self.engine.machine.wake_at
        beat_at = (self._now if upstream.inputs else upstream.due) if upstream else None
        pulse_at = upstream.pulse_at if upstream else None
        order_at = self._orders[-1][0] if self._orders else None
        times = [time for time in (timer, beat_at, self._shutdown_at, order_at, pulse_at) if time is not None]
        if not times or (until is not None and min(times) > until):
            return False
        self._now = max(self._now, min(times))
        if timer is not None and timer <= self._now:
            if effects := next(self.engine.advance(self._now), None):
                self._take(None, effects)
        elif upstream and upstream.inputs:
            self._feed(upstream.inputs.pop(0))
        elif upstream and beat_at is not None and beat_at <= self._now:
            self._beat(upstream, upstream.stall or next(upstream.beats))
        elif self._shutdown_at is not None and self._shutdown_at <= self._now:
            self._shut_down()
        elif order_at is not None and order_at <= self._now:
            self._feed(self._orders.pop()[1])
        elif upstream:
            upstream.pulse_at = self._now + 2 * _PING_INTERVAL
            self._feed(Pulse(upstream.number, on_stream=False))
        return True

    def _shut_down(self) -> None:
        self._shutdown_at = None
        if self._seen:
            self._feed(Stopping())
        elif self._upstream:
            self._feed(Closed(self._upstream.number, "lost", "the proxy is stopping"))

    def _beat(self, upstream: _Upstream, beat: Beat) -> None:
        match beat:
            case Respond(status, headers):
                upstream.framer = upstream.framer if status == 200 else HttpFramer(upstream.number, status)
                upstream.inputs.append(
                    Head(upstream.number, status, {name.lower(): value for name, value in headers.items()})
                )
            case bytes():
                upstream.inputs += upstream.framer.feed(beat)
            case Wait(milliseconds):
                upstream.due = self._now + milliseconds
            case AwaitWrites(count):
                upstream.credit -= count
                upstream.due = self._now if upstream.credit >= 0 else None
            case StopReading():
                upstream.reading = False
            case Stall(ping):
                upstream.stall, upstream.due = beat, self._now + _PING_INTERVAL if ping else None
                upstream.inputs += upstream.framer.feed(ping) if ping else []
            case End(unreachable=why) if why:
                upstream.due = None
                upstream.inputs.append(Closed(upstream.number, "unreachable", CONNECTION_FAILURES[why], why=why))
            case End(how, stale=True):
                upstream.due = None
                upstream.inputs.append(Closed(upstream.number, how, stale=True))
            case End(how):
                upstream.due = None
                upstream.inputs += upstream.framer.close(how)

    def _feed(self, given: Input) -> None:
        self._take(given, self.engine.feed(self._now, given))

    def _take(self, given: Input | None, effects: list[fx.Effect]) -> None:
        self.steps.append(Step(self.engine.now, given, effects))
        for effect in effects:
            upstream, seen = self._upstream, self._seen
            self._health.note(self._route, effect, self._now)
            match effect:
                case fx.OpenUpstream():
                    self._open(effect)
                case Close():
                    self._upstream = None
                case fx.SendUpstream(_, label) if label and upstream and upstream.reading:
                    upstream.inputs.append(Wrote(upstream.number))
                    upstream.credit += 1
                    upstream.due = (
                        self._now
                        if upstream.credit == 0 and upstream.due is None and not upstream.stall
                        else upstream.due
                    )
                case fx.HostHead(status, headers) if seen:
                    seen.status, seen.headers = status, headers
                case fx.HostData(data) if seen:
                    self._received.append(data)
                case fx.HostEnd(abort) if seen:
                    seen.raw, seen.aborted = b"".join(self._received), abort
                    self._seen, self._received = None, []

    def _open(self, opened: fx.OpenUpstream) -> None:
        assert self._request is not None
        self._attempts += 1
        number, beats = opened.command.attempt, self.beats(self._request, opened, self._attempts)
        if self._scenario.upstream == "cursor":
            self._upstream = _Upstream(number, beats, ConnectFramer(number), self._now, self._now + 2 * _PING_INTERVAL)
        else:
            framer = HttpFramer(number, 200, dialect_named(self._request.dialect, self._request.envelope).framing)
            self._upstream = _Upstream(number, beats, framer, self._now, None)
