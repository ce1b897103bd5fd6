"""Plays a scenario's two sides against an engine on a virtual clock: ten minutes of silence take no time."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from reknit.core.interface.commands import Close, Open
from reknit.core.interface.events import GiveUp, HostLeft, Load, Order, RetryNow, Stopping
from reknit.policy.compiled import Policy
from reknit.standin.agent import Agent, Ask
from reknit.standin.beats import AwaitWrites, Beat, End, Stall, StopReading, Wait
from reknit.standin.hosts import Seen
from reknit.standin.script import Scenario
from reknit.standin.socket_beats import socket_beats
from reknit.standin.upstream import Provider, Receiver, upstream_dialect
from reknit.transcript.player import Step, transcript_of
from reknit.wire import effects as fx
from reknit.wire.engine import Engine
from reknit.wire.health import HealthBook
from reknit.wire.inputs import Closed, HostRequest, Input, Pulse, UpstreamInput, Wrote
from reknit.wire.responses.socket import SocketFramer

MAX_ATTEMPTS = 500  # where a policy that never gives up is cut off, with its turn still running
TIMED: dict[type, str] = {Stopping: "shutdown_after", RetryNow: "retry_now_after", GiveUp: "give_up_after"}
_PING_INTERVAL = 5000


@dataclass
class _Upstream:
    receiver: Receiver
    beats: Iterator[Beat]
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
        self._has_socket = scenario.socket and scenario.upgrade == 101 and scenario.upstream == "sse"
        self._last_socket: tuple[int, SocketFramer] | None = None  # with the upstream that it led to
        self._timed: list[tuple[int, Stopping | Order]] = []  # the next is first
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
        return transcript_of(self.engine.machine.policy, self.steps)

    def beats(self, request: HostRequest, opened: fx.OpenUpstream, attempt: int) -> Iterator[Beat]:
        """What the upstream does in one attempt. The fuzzer replaces it."""
        dialect = upstream_dialect(request)
        beats = self._provider.beats(dialect, opened.request() if dialect else {}, attempt)
        return socket_beats(beats) if self._has_socket else beats

    def _ask(self, ask: Ask) -> Seen | None:
        until = self._now + ask.after
        while self._move(until):
            pass
        self._now, self._request = until, ask.request
        delays = {kind: getattr(ask.begins, key) for kind, key in TIMED.items()} if ask.begins else {}
        self._timed += ((until + after, kind()) for kind, after in delays.items() if after is not None)
        self._timed.sort(key=lambda each: each[0])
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
        event_at = self._timed[0][0] if self._timed else None
        times = [time for time in (timer, beat_at, event_at, pulse_at) if time is not None]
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
        elif event_at is not None and event_at <= self._now:
            self._happen(self._timed.pop(0)[1])
        elif upstream:
            upstream.pulse_at = self._now + 2 * _PING_INTERVAL
            self._feed(Pulse(upstream.receiver.attempt, on_stream=False))
        return True

    def _happen(self, event: Stopping | Order) -> None:
        if self._seen or not isinstance(event, Stopping):
            self._feed(event)
        elif self._upstream:
            self._feed(Closed(self._upstream.receiver.attempt, "lost", "the proxy is stopping"))

    def _beat(self, upstream: _Upstream, beat: Beat) -> None:
        upstream.inputs += upstream.receiver.take(beat)
        match beat:
            case Wait(milliseconds):
                upstream.due = self._now + milliseconds
            case AwaitWrites(count):
                upstream.credit -= count
                upstream.due = self._now if upstream.credit >= 0 else None
            case StopReading():
                upstream.reading = False
            case Stall(ping):
                upstream.stall, upstream.due = beat, self._now + _PING_INTERVAL if ping else None
            case End():
                upstream.due = None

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
                    upstream.inputs.append(Wrote(upstream.receiver.attempt))
                    upstream.credit += 1
                    if upstream.credit == 0 and upstream.due is None and not upstream.stall:
                        upstream.due = self._now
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
        dialect, beats = upstream_dialect(self._request), self.beats(self._request, opened, self._attempts)
        pulse_at = None if dialect else self._now + 2 * _PING_INTERVAL
        receiver = Receiver(dialect, opened.command.attempt, self._socket(opened.command) if self._has_socket else None)
        self._upstream = _Upstream(receiver, beats, self._now, pulse_at)

    def _socket(self, command: Open) -> SocketFramer:
        """One is open from the host's handshake, and stays so for as long as it brings answers."""
        target, last = self._last_socket or (0, None)
        is_reused = target == command.target and (last is None or last.is_answered)
        framer = SocketFramer(command.attempt, command.settings.reading.socket_errors, is_reused=is_reused)
        self._last_socket = command.target, framer
        return framer
