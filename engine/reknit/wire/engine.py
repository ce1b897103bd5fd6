"""The core joined to the codecs: inputs from a driver in, effects for it out.

The live proxy, replay, scenarios and the debugger all drive this one class.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from reknit.core.interface import commands as do
from reknit.core.interface import events as ev
from reknit.core.judging.decisions import Output
from reknit.core.judging.identity import Caller
from reknit.core.machine import Machine
from reknit.core.state import ThreadState, state_as_json
from reknit.policy.compiled import Policy
from reknit.wire.attempt import AttemptCodec, Decoded, SseAttempt
from reknit.wire.cursor.run import CursorRun
from reknit.wire.dialect import Gathered
from reknit.wire.dialects import Parsed, parse
from reknit.wire.effects import Effect, HostEnd, OpenUpstream, SaveBlobs, SaveState, SendBlob, SendUpstream
from reknit.wire.headers import without_secrets
from reknit.wire.inputs import Closed, Frame, Head, HostRequest, Input, Pulse, UpstreamInput, Wrote
from reknit.wire.reply import Reply

_CODECS: dict[str, Callable[[Parsed, do.Open], AttemptCodec]] = {"sse": SseAttempt, "cursor": CursorRun}
_TICK = ev.Tick()
_FOR_THE_DRIVER = (SendUpstream, SendBlob, SaveBlobs)


class Engine:
    def __init__(self, policy: Policy, state: ThreadState | None = None) -> None:
        self.machine = Machine(policy, state)
        self.now = 0
        self.heard: Sequence[Decoded] = ()  # what the last frame held, whether or not the host gets it
        self._parsed: Parsed | None = None
        self._reply: Reply | None = None
        self._upstream: AttemptCodec | None = None
        self._gathered = Gathered()
        self._usage = ev.Usage()  # as the core last heard it
        self._attempt: int | None = None

    @property
    def pending_execs(self) -> list[int]:
        return self._upstream.pending_execs if self._upstream else []

    @property
    def unread_fields(self) -> tuple[str, ...] | None:
        """None while events are written anew, even if they come out as the upstream spelt them."""
        is_relaying = self._gathered.relayable and self._reply and not self._reply.is_renumbering
        return self._upstream.unread_fields if self._upstream and is_relaying else None

    def advance(self, now: int) -> Iterator[list[Effect]]:
        """Fire the deadlines up to `now`, each at its own due time, so that a late timer changes nothing."""
        while (due := self.machine.wake_at) is not None and due <= now:
            if effects := self.feed(due, _TICK):
                yield effects

    def feed(self, now: int, given: Input | Parsed) -> list[Effect]:
        """Take one input, after `advance` to the same time. Input for an attempt that is over is ignored."""
        if now > self.now:
            self.now = now
        effects: list[Effect] = []
        upstream = self._upstream
        if type(given) is Frame and upstream and given.attempt == self._attempt:
            events = self.heard = upstream.read(given, self.now)
            if self._gathered.usage != self._usage:
                self._usage = replace(self._gathered.usage)
                self._tell(self._usage, effects)
            for decoded in events:
                if upstream is not self._upstream:
                    break  # an earlier part of the frame ended the attempt
                if type(decoded) is not ev.Piece and isinstance(decoded, _FOR_THE_DRIVER):
                    effects.append(decoded)
                else:
                    self._tell(decoded, effects)
        elif isinstance(given, UpstreamInput):
            if given.attempt == self._attempt:
                self._from_upstream(given, effects)
        elif isinstance(given, HostRequest | Parsed):
            self._parsed = parse(given) if isinstance(given, HostRequest) else given
            self._reply = Reply(self._parsed, self.now)
            self._tell(self._parsed.caller or self._parsed.request, effects)
            if self._upstream:
                self._upstream.follow(self._parsed)
        else:
            self._tell(given, effects)
        return effects

    def start_from(self, policy: Policy, state: ThreadState) -> None:
        self.forget_request()
        self.machine.policy, self.machine.state, self.now = policy, state, 0

    def forget_request(self) -> None:
        self.machine.forget_request()
        self._parsed = self._reply = self._upstream = self._attempt = None
        self._gathered, self.heard = Gathered(), ()

    def _from_upstream(self, given: UpstreamInput, effects: list[Effect]) -> None:
        upstream = self._upstream
        assert upstream is not None
        match given:
            case Head(_, status, headers):
                upstream.status, upstream.headers = status, headers
                if self._reply and self._parsed and self._parsed.request.abilities.speaks_dialect:
                    self._reply.upstream_headers = headers
                self._tell(ev.Connected(status, without_secrets(headers)), effects)  # as a recording has them
            case Pulse(_, on_stream):
                self._tell(ev.Alive(on_stream), effects)
            case Wrote():
                self._tell(ev.Written(), effects)
            case Closed() if upstream.has_succeeded:
                self._tell(ev.Ended("finished"), effects)
            case Closed(_, how, detail, unsent, stale, why):
                failure = ev.Failure(detail) if detail else None
                self._tell(ev.Ended(how, failure, unsent=unsent, stale=stale, why_unreachable=why), effects)

    def _tell(self, event: ev.Event | Caller, effects: list[Effect]) -> None:
        for output in self.machine.handle(self.now, event):
            if type(output) is do.Deliver and self._reply:
                effects += self._reply.deliver(output.pieces, self._gathered)
            else:
                effects += self._carry_out(output)

    def _carry_out(self, output: Output) -> list[Effect]:
        reply, upstream = self._reply, self._upstream
        assert reply is not None
        match output:
            case do.Open():
                return [*reply.begin_attempt(output), self._open(output)]
            case do.Close():
                self._upstream = self._attempt = None
                return [output]
            case do.SendResult() | do.FollowUp():
                assert upstream is not None
                return [upstream.write(output)]
            case do.Withhold():
                reply.withhold(output, self._gathered)
                return []
            case do.KeepAlive(as_event):
                return reply.keep_alive(as_event=as_event)
            case do.Commit(state):
                return [SaveState(state_as_json(state))]
            case do.Complete():
                return reply.complete(output, self._gathered)
            case do.Fail():
                return reply.fail(output)
            case do.Drop():
                return [HostEnd(abort=True)]
            case do.Deliver(pieces):
                return reply.deliver(pieces, self._gathered)
            case _:
                return [output]

    def _open(self, command: do.Open) -> OpenUpstream:
        parsed = self._parsed
        assert parsed is not None
        self._upstream = _CODECS[parsed.source.upstream](parsed, command)
        self._attempt, self._gathered = command.attempt, self._upstream.gathered
        self._usage = ev.Usage()
        names = dict(enumerate((parsed.source.upstream_name, *parsed.source.fallback_names)))
        headers, model = parsed.editor.headers(command.plan), parsed.editor.model(command.plan)
        codec = self._upstream
        return OpenUpstream(command, codec.request, codec.request_body, headers, model, names.get(command.target, ""))
