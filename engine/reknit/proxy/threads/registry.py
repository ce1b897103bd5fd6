"""Finds each request its session, and keeps the number of idle ones bounded."""

import time
from collections import OrderedDict
from pathlib import Path
from weakref import WeakKeyDictionary

from reknit.core.digests import digest
from reknit.core.judging.identity import Caller
from reknit.core.judging.trail import Trail
from reknit.core.state import ThreadState
from reknit.policy.compiled import Policy
from reknit.proxy.threads.services import Services
from reknit.proxy.threads.session import Session
from reknit.status import Flight
from reknit.wire.dialects import Parsed

_MAX_IDLE = 128
_IDLE_SECONDS = 600
# A forgotten session's next request starts a new recording with the whole history, so long threads are kept longer.
_LONG_HISTORY, _MAX_LONG, _LONG_SECONDS = 1 << 20, 32, 24 * 3600
_MAX_UNFINISHED = 10_000


class Registry:
    def __init__(self, services: Services, kind: type[Session] = Session) -> None:
        self.is_stopping = False
        self._services = services
        self._kind = kind
        self._all: dict[str, Session] = {}
        self._thread_of: dict[str, str] = {}  # for each session that runs beside its thread's own
        self._trails = WeakKeyDictionary[Session, Trail]()  # of each one's last request, if no header named it
        self._idle: OrderedDict[str, float] = OrderedDict()  # all oldest first
        self._idle_long: OrderedDict[str, float] = OrderedDict()
        self._held: OrderedDict[str, None] = OrderedDict()
        self._unfinished: OrderedDict[str, Policy] = OrderedDict()  # of forgotten sessions whose turn may go on
        services.metrics.held_runs.set_function(lambda: len(self._held))
        services.metrics.active.set_function(
            lambda: len(self._all) - len(self._idle) - len(self._idle_long) - len(self._held)
        )

    def claim(self, parsed: Parsed, caller: Caller, account: str, earlier_thread: str | None) -> Session:
        """A helper, or a request that finds its thread taken, gets a thread of its own beside the real one."""
        thread = digest(account, parsed.request.upstream, caller.named_thread or caller.opening)
        if earlier_thread and not caller.named_thread:
            thread = earlier_thread
        awaiting = self._awaiting(thread, caller)
        own = None if awaiting or earlier_thread else self._likest(thread, caller)
        key = awaiting or own or self._free_key(thread, caller)
        parsed.source.overlapping = parsed.request.overlapping = not (own or caller.isolated) and self._is_busy(thread)
        parsed.source.project = caller.project
        return self._claim(key, thread, caller)

    def part_if_other(self, session: Session, parsed: Parsed, caller: Caller) -> Session:
        """Once its state is loaded: the session, or a new one if the request is of another conversation."""
        dialect, body = parsed.dialect, parsed.source.body
        if (
            not self._goes_by_history(caller)
            or body.get(dialect.previous_field)
            or body.get(dialect.conversation_field)
        ):
            return session
        trail, state = Trail.of(caller.request.history), session.engine.machine.state
        if not trail.may_follow(self._trail_of(session)) and not _is_awaiting(session, caller):
            thread, session.claimed = self._thread_of.get(session.key, session.key), False
            self.rest(session)
            session = self._claim(digest(thread, caller.request.seed), thread, caller)
            # What an upstream refused of one, it will refuse of the other.
            session.engine.start_from(caller.policy, ThreadState(route=state.route, mends=dict(state.mends)))
        self._trails[session] = trail
        return session

    def _goes_by_history(self, caller: Caller) -> bool:
        """Another proxy on the same store would not find a parted thread, and so would not know its retries."""
        return not (caller.named_thread or caller.isolated or self._services.storage.shared)

    def _trail_of(self, session: Session) -> Trail:
        trail, machine = self._trails.get(session, Trail()), session.engine.machine
        is_answered = machine.state.turn and machine.state.turn.outcome in ("answered", "called_tools")
        return trail.answered(machine.last_answer) if is_answered else trail

    def _likest(self, thread: str, caller: Caller) -> str | None:
        """Of the conversations that began as this one did, the one that its history goes on from, if that is free."""
        if not self._goes_by_history(caller) or all(each.key == thread for each in self._family(thread)):
            return None
        trail = Trail.of(caller.request.history)
        known = {each: earlier for each in self._family(thread) if trail.may_follow(earlier := self._trail_of(each))}
        likest = max(known, key=lambda each: trail.likeness(known[each]), default=None)
        return likest.key if likest and trail.start and not self._is_taken(likest.key, caller) else None

    def _family(self, thread: str) -> list[Session]:
        keys = [thread, *(key for key, each in self._thread_of.items() if each == thread)]
        return [self._all[key] for key in keys if key in self._all]

    def _claim(self, key: str, thread: str, caller: Caller) -> Session:
        if key not in self._all:
            self._all[key] = self._kind(self._services, key, self._unfinished.pop(key, caller.policy), self.rest)
            if key != thread and not caller.isolated:
                self._thread_of[key] = thread
        session = self._all[key]
        session.claimed = True
        self._idle.pop(key, None)
        self._idle_long.pop(key, None)
        self._held.pop(key, None)
        return session

    def _awaiting(self, thread: str, caller: Caller) -> str | None:
        """Of the sessions that share a thread's key, the one whose turn the request goes on with."""
        family = [] if caller.isolated else self._family(thread)
        if all(each.key == thread for each in family):
            return None
        return next((each.key for each in family if not each.claimed and _is_awaiting(each, caller)), None)

    def _free_key(self, thread: str, caller: Caller) -> str:
        if not caller.isolated and not self._is_taken(thread, caller):
            return thread
        key = digest(thread, caller.anchor)  # so that the host's retry finds the same budget
        while self._is_taken(key, caller):
            key = digest(key)
        return key

    def _is_taken(self, key: str, caller: Caller) -> bool:
        """Where no header names the thread, a Run that waits for other results belongs to another caller."""
        session = self._all.get(key)
        if session is None or session.claimed:
            return session is not None
        return session.holds_run and not caller.named_thread and not _is_awaiting(session, caller)

    def rest(self, session: Session) -> None:
        key = session.key
        if session.failure:
            self.discard(session)
        if session.claimed or self._all.get(key) is not session:
            return
        if session.holds_run:
            self._held[key] = None
            if len(self._held) > self._services.config.max_held_runs:
                self._all[next(iter(self._held))].drop_run("too many Runs are held")
        else:
            self._held.pop(key, None)
            if not self._is_idle(key):
                # A checkpoint must not stay in memory after the store has dropped its blobs.
                is_long = session.telemetry.history_size > _LONG_HISTORY and not session.engine.machine.state.checkpoint
                (self._idle_long if is_long else self._idle)[key] = time.monotonic()
            self.forget_idle()

    def discard(self, session: Session) -> None:
        """It may be in any state, so the thread's next request starts from the store."""
        if self._all.get(session.key) is session:
            for known in (self._all, self._idle, self._idle_long, self._held, self._thread_of):
                known.pop(session.key, None)
            session.abandon()

    def forget_idle(self) -> None:
        """Their state is in the store, or waits for it. They lose only the chance to go on in the same recording."""
        self._forget(self._idle, _MAX_IDLE, _IDLE_SECONDS)
        self._forget(self._idle_long, _MAX_LONG, _LONG_SECONDS)

    def _forget(self, idle: OrderedDict[str, float], most: int, seconds: float) -> None:
        oldest_kept = time.monotonic() - seconds
        while idle and (len(idle) > most or next(iter(idle.values())) < oldest_kept):
            session = self._all.pop(idle.popitem(last=False)[0])
            self._thread_of.pop(session.key, None)
            machine = session.engine.machine
            if machine.state.turn and machine.state.turn.outcome != "answered":
                self._unfinished[session.key] = machine.policy
                if len(self._unfinished) > _MAX_UNFINISHED:
                    self._unfinished.popitem(last=False)

    def recordings_in_use(self) -> set[Path]:
        active = (each for key, each in self._all.items() if not self._is_idle(key))
        return {path for each in active if (path := each.telemetry.recording)}

    def flights(self) -> list[Flight]:
        return [flight for each in self._all.values() if (flight := each.flight(each.clock()))]

    def flying(self, turn: str) -> Session | None:
        return next((each for each in self._all.values() if each.telemetry.story.id == turn), None)

    def end_requests(self) -> None:
        self.is_stopping = True
        for session in list(self._all.values()):
            session.stop()

    def drop_held_runs(self) -> None:
        for key in list(self._held):
            self._all[key].drop_run("the proxy is stopping")

    def _is_idle(self, key: str) -> bool:
        return key in self._idle or key in self._idle_long

    def _is_busy(self, key: str) -> bool:
        return key in self._all and self._all[key].claimed


def _is_awaiting(session: Session, caller: Caller) -> bool:
    return session.engine.machine.is_awaiting(session.clock(), caller)
