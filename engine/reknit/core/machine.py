"""One thread's state machine: events and the time go in, commands and notes come out.

A thread serves one request at a time, and has at most one attempt open. `lifecycle` lists its states and moves,
`arrival` takes a request in, `recovery` judges the end of an attempt, and `endings` says the last word.
"""

from reknit.core import arrival, endings
from reknit.core.answer import tools
from reknit.core.context import Attempt, Context
from reknit.core.deadlines import deadlines
from reknit.core.interface import events as ev
from reknit.core.interface.commands import KeepAlive
from reknit.core.interface.snapshot import Snapshot, take_snapshot
from reknit.core.judging.barriers import lift_barriers, note_activity
from reknit.core.judging.decisions import Output
from reknit.core.judging.identity import Caller
from reknit.core.lifecycle import Phase, check_thread_move
from reknit.core.recovery import NOT_JOINED, end_attempt, end_silence, objection_to_retry, watch
from reknit.core.sending import conversation
from reknit.core.state import ThreadState, Turn
from reknit.policy.compiled import Policy

_ARRIVALS = (ev.Request, Caller)


class Machine:
    """Evaluates a policy for one thread. It does no I/O, reads no clock and draws no random numbers."""

    def __init__(self, policy: Policy, state: ThreadState | None = None) -> None:
        self.wake_at: int | None = None
        """When to send a `Tick`. It may come early, in which case the tick does nothing."""
        self.policy = policy
        self.state = state or ThreadState()
        self._context: Context | None = None
        self._last_answer = ""

    @property
    def last_answer(self) -> str:
        """How the text for the last request began. A history that goes on from it repeats that."""
        return self._context.last_answer if self._context else self._last_answer

    @property
    def phase(self) -> Phase:
        return self._context.phase if self._context else "idle"

    @property
    def is_serving(self) -> bool:
        return self.phase in ("attempt", "backoff")

    @property
    def open_attempt(self) -> int | None:
        return self._context.attempt.number if self._context and self._context.attempt else None

    def snapshot(self) -> Snapshot | None:
        """None before the first request, and once it is forgotten."""
        return take_snapshot(self._context) if self._context else None

    def deadlines(self) -> dict[str, int]:
        return deadlines(self._context) if self._context else {}

    def objection_to_retry(self) -> str | None:
        """Why `RetryNow` would do nothing."""
        return objection_to_retry(self._context) if self._context else "no request is under way"

    def room_for_text(self) -> int:
        """How many more characters of the output under way would go to the host unjudged, until `wake_at`."""
        if not (context := self._context) or not (attempt := context.attempt) or not context.response:
            return 0
        is_free = context.gate.flowing and not (context.gate.held or attempt.splice or attempt.is_lingering)
        unjudged = attempt.written.size - attempt.written.judged_at
        return context.settings.watching.every - unjudged - 1 if is_free else 0

    def count_tokens(self, more: int) -> None:
        """The last piece of text was a batch, and stood for this many more."""
        if self._context:
            self._context.gate.joined += more

    def would_begin_turn(self, now: int, request: ev.Request) -> bool:
        return not self.is_awaiting(now, Caller(self.policy, request))

    def is_awaiting(self, now: int, caller: Caller) -> bool:
        """Whether the request goes on with the turn under way."""
        return caller.relation(self.state.turn, now, run_is_held=self.open_attempt is not None) != "new"

    def handle(self, now: int, event: ev.Event | Caller) -> list[Output]:
        """Take one event. `now` is in milliseconds and never goes back."""
        context = self._context
        if isinstance(event, _ARRIVALS):
            return self._admit(now, event)
        if context is None:
            return []
        context.now, context.out = now, []
        attempt, before = context.attempt, context.phase
        if type(event) is ev.Piece and attempt:
            was_flowing = context.gate.flowing
            _take_piece(context, attempt, event)
            if was_flowing and context.attempt:
                return context.out  # a token can only push deadlines later, so the early tick will do
        elif isinstance(event, ev.Tick | ev.DriverEvent):
            _take_driver_event(context, event)
        elif attempt:
            _take_attempt_event(context, attempt, event)
        return self._rest(context, before, event)

    def forget_request(self) -> None:
        """A thread at rest needs only its state, and a history can take megabytes."""
        self._last_answer = self.last_answer
        self._context = self.wake_at = None

    def leave_to_host(self) -> None:
        """For a driver that only watches: the host makes its own retry, at a time of its own choosing."""
        if turn := self.state.turn:
            turn.outcome, turn.not_before = "retry" if self.is_serving else turn.outcome, 0
        self.forget_request()

    def forget_turn(self) -> None:
        """For a replay that cannot know how the turn went on. The next request begins a new one."""
        self.state.turn = Turn(self.state.turn.number if self.state.turn else 0, outcome="answered")
        self.forget_request()

    def _admit(self, now: int, asked: ev.Request | Caller) -> list[Output]:
        if self.is_serving:
            raise RuntimeError("a machine serves one request at a time; give an overlapping request its own")
        before = self.phase
        caller = asked.afresh(self.policy) if isinstance(asked, Caller) else Caller(self.policy, asked)
        self._context = arrival.admit(self.policy, self.state, self._context, caller, now)
        return self._rest(self._context, before, caller.request)

    def _rest(self, context: Context, before: Phase, event: ev.Event) -> list[Output]:
        check_thread_move(before, context.phase, event)
        self.wake_at = min(deadlines(context).values(), default=None)
        return context.out


def _take_piece(context: Context, attempt: Attempt, piece: ev.Piece) -> None:
    attempt.last_byte = attempt.last_pulse = context.now
    kind, gate = piece.kind, context.gate
    if kind != "frame" and kind != "filler":
        attempt.last_progress = context.now
        attempt.produced = True
        if piece.text:
            attempt.written.add(kind, piece.text)
        attempt.answered = attempt.answered or (kind != "reasoning" and kind != "bound")
        if kind == "call":
            tools.add_fragment(context, attempt, piece.key, piece.text)
    if attempt.adds and kind not in attempt.adds:  # the response already has its opening and its reasoning
        if kind == "other":
            end_attempt(context, attempt, ev.Ended("restarted", ev.Failure("the continuation is not plain text")))
        return
    if splice := attempt.splice:
        text = splice.feed(piece.text) if kind == "text" else splice.flush()
        if splice.failed:
            end_attempt(context, attempt, ev.Ended("restarted", ev.Failure(NOT_JOINED)))
            return
        endings.deliver(context, gate.offer(ev.Piece("text", text, size=len(text))) if text else [])
    if not splice or kind != "text":
        endings.deliver(context, gate.offer(piece))
    if gate.held_size > context.settings.hold.max_size:
        end_attempt(context, attempt, ev.Ended("oversize"))
    elif attempt.written.size - attempt.written.judged_at >= context.settings.watching.every:
        watch(context, attempt)


def _take_attempt_event(context: Context, attempt: Attempt, event: ev.Event) -> None:
    now = context.now
    if isinstance(event, ev.Ended):
        end_attempt(context, attempt, event)
        return
    if isinstance(event, ev.Written):
        attempt.unwritten = max(0, attempt.unwritten - 1)
        context.turn.checkpoint = None  # the cut-off: an earlier state would ask for that result again
        return
    if isinstance(event, ev.Usage):
        attempt.usage = event
        return
    attempt.last_pulse = now
    if not isinstance(event, ev.Alive) or event.on_stream:
        attempt.last_byte = now
    match event:
        case ev.Connected(status, headers):
            attempt.status, attempt.headers = status, headers
        case ev.Finishing(finish) if finish and context.response is None:
            # The Run will read no more results, so its finish cannot answer the request that brings them.
            end_attempt(context, attempt, ev.Ended("eof"))
            return
        case ev.Finishing(finish, raw, names_limit):
            attempt.finish, attempt.raw_finish, attempt.names_limit, attempt.finished_at = finish, raw, names_limit, now
        case ev.Failing(ended):
            attempt.failing, attempt.finished_at = ended, now
        case ev.CallSeen():
            tools.see_call(context, attempt, event)
            if event.native and context.gate.behind_call:
                endings.deliver(context, context.gate.stop_holding(event.key))
        case ev.CallClosed():
            tools.close_call(context, event)
        case ev.BatchSize(calls):
            attempt.batch_size = calls
        case ev.Activity(kind, name, answered):
            attempt.unwritten += answered
            attempt.execs += answered
            attempt.last_progress = now if answered else attempt.last_progress
            note_activity(context, kind, name)
            if event.from_history:
                lift_barriers(context, "result")
        case ev.Checkpointed():
            conversation.take_checkpoint(context, attempt, event)
        case ev.FollowUpRejected():
            lift_barriers(context, "rejection")
            context.turn.checkpoint = None
            failure = ev.Failure("the upstream did not take the user's message", code="follow_up_rejected")
            end_attempt(context, attempt, ev.Ended("error", failure))
            return
    if attempt.batch_size is not None and attempt.execs >= attempt.batch_size:
        attempt.batch_size, attempt.execs = None, 0
        if context.response and not attempt.finish and "ready" in context.turn.tools.open_stages:
            endings.release_batch(context, attempt)


def _take_driver_event(context: Context, event: ev.Tick | ev.DriverEvent) -> None:
    response, attempt, now = context.response, context.attempt, context.now
    if isinstance(event, ev.Tick):
        _run_out(context)
    elif isinstance(event, ev.Load):
        context.load = event
    elif response and isinstance(event, ev.HostLeft):
        endings.host_left(context)
    elif response and isinstance(event, ev.Stopping):
        _stop(context)
    elif response and isinstance(event, ev.GiveUp):
        end_attempt(context, _open_or_coming(context), ev.Ended("given_up"))
    elif isinstance(event, ev.RetryNow) and objection_to_retry(context) is None:
        _retry_now(context)
    elif (response or attempt) and isinstance(event, ev.Died):
        endings.abandon(context)
    elif response and isinstance(event, ev.HostBlocked):
        response.blocked_since, response.last_write = now if event.blocked else None, now
        if attempt:  # the upstream was waiting for us
            attempt.last_byte = attempt.last_pulse = attempt.last_progress = attempt.finished_at = now


def _stop(context: Context) -> None:
    context.is_stopping = True
    failure = ev.Failure(retry_after=max(0, context.turn.not_before - context.now) or None)
    end_attempt(context, _open_or_coming(context), ev.Ended("shutdown", failure))


def _open_or_coming(context: Context) -> Attempt:
    """An ending from outside is judged as that of the open attempt or, in a back-off, of the one to come."""
    now = context.now
    return context.attempt or Attempt(context.state.attempts, "send", now, now, now, now)


def _retry_now(context: Context) -> None:
    if context.attempt:
        end_silence(context, context.attempt)
    else:
        context.turn.not_before = context.now
        arrival.start_attempt(context)


def _run_out(context: Context) -> None:
    due = deadlines(context)
    name = min(due, key=due.__getitem__, default=None)
    if name is None or due[name] > context.now:
        return
    if name == "backoff":
        arrival.start_attempt(context)
    elif name == "host_read":
        endings.host_left(context)
    elif name == "keep_alive":
        assert context.response is not None
        context.response.headers_sent, context.response.last_write = True, context.now
        context.out.append(KeepAlive(context.caller.wants_events))
    elif attempt := context.attempt:
        if name == "batch":
            endings.release_batch(context, attempt)
        else:
            end_attempt(context, attempt, ev.Ended(name))
