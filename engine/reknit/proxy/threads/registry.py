"""Finds each request its session, and keeps the number of idle ones bounded."""

import time
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from weakref import WeakKeyDictionary

from reknit.core.digests import digest
from reknit.core.judging.identity import Caller
from reknit.core.judging.trail import Trail
from reknit.core.state import ThreadState, Turn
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
_MAX_ALIKE = 16  # conversations with one beginning that are kept apart


class Registry:
    def __init__(self, services: Services, kind: type[Session] = Session) -> None:
        self.is_stopping = False
        self._services = services
        self._kind = kind
        self._all: dict[str, Session] = {}
        self._thread_of: dict[str, str] = {}  # for each session that runs beside its thread's own
        self._recalled: set[str] = set()  # threads of which the store knows no conversation that we lack
        self._trails = WeakKeyDictionary[Session, Trail]()  # of each one's last request, if no header named it
        self._idle: OrderedDict[str, float] = OrderedDict()  # all oldest first
        self._idle_long: OrderedDict[str, float] = OrderedDict()
        self._held: OrderedDict[str, None] = OrderedDict()
        self._unfinished: OrderedDict[str, Policy] = OrderedDict()  # of forgotten sessions whose turn may go on
        services.metrics.held_runs.set_function(lambda: len(self._held))
        services.metrics.active.set_function(
            lambda: len(self._all) - len(self._idle) - len(self._idle_long) - len(self._held)
        )

    async def recall(self, parsed: Parsed, caller: Caller, account: str) -> None:
        """Brings back from the store the conversations that began as this one did, for `claim` to choose from."""
        thread = _thread_for(parsed, caller, account)
        if thread in self._recalled or not self._goes_by_history(parsed, caller) or self._awaiting(thread, caller):
            return
        for key in _keys_of_alike(thread):
            if key not in self._all:
                session = self._new_session(key, caller)
                await session.load()
                is_known = session.engine.machine.state.turn is not None
                if key not in self._all and (is_known or key == thread):
                    self._add(session, thread, caller)
                    self._idle[key] = time.monotonic()
                if not is_known:
                    break
        if thread in self._all and self._services.storage.healthy:
            self._recalled.add(thread)

    def claim(self, parsed: Parsed, caller: Caller, account: str, earlier_thread: str | None) -> Session:
        """A helper, or a request that finds its thread taken, gets a thread of its own beside the real one."""
        own = thread = (not caller.named_thread and earlier_thread) or _thread_for(parsed, caller, account)
        awaiting, trail = self._awaiting(thread, caller), None
        if not earlier_thread and self._goes_by_history(parsed, caller):
            trail = Trail.of(caller.request.history)
            own = awaiting or self._likest(thread, trail, caller) or self._part(thread, caller)
        key = awaiting or self._free_key(own, caller)
        parsed.source.overlapping = parsed.request.overlapping = not caller.isolated and self._is_busy(own)
        session = self._all.get(key) or self._add(self._new_session(key, caller), thread, caller)
        if trail:
            self._trails[session] = trail
        session.claimed = True
        for resting in (self._idle, self._idle_long, self._held):
            resting.pop(key, None)
        return session

    def _new_session(self, key: str, caller: Caller) -> Session:
        return self._kind(self._services, key, self._unfinished.get(key, caller.policy), self.rest)

    def _add(self, session: Session, thread: str, caller: Caller) -> Session:
        self._all[session.key] = session
        self._unfinished.pop(session.key, None)
        if session.key != thread and not caller.isolated:
            self._thread_of[session.key] = thread
        return session

    def _goes_by_history(self, parsed: Parsed, caller: Caller) -> bool:
        """Not on a shared store, where what we know of a thread may be out of date."""
        dialect, body = parsed.dialect, parsed.source.body
        is_named = caller.named_thread or body.get(dialect.previous_field) or body.get(dialect.conversation_field)
        return not (is_named or caller.isolated or self._services.storage.shared)

    def _likest(self, thread: str, trail: Trail, caller: Caller) -> str | None:
        """Of the conversations that began as this one did, the one that its history goes on from."""
        ranks = {}
        for each in self._family(thread):
            machine, earlier = each.engine.machine, self._trails.get(each, Trail())
            turn = machine.state.turn or Turn(0)
            if turn.outcome in ("answered", "called_tools"):
                earlier = earlier.answered(machine.last_answer)
            if trail.may_follow(earlier):
                is_spare = turn.outcome != "retry" and not self._is_taken(each.key, caller)
                ranks[each.key] = trail.likeness(earlier), is_spare, turn.outcome_at
        return max(ranks, key=ranks.__getitem__, default=None)

    def _part(self, thread: str, caller: Caller) -> str:
        """A key for one more conversation. If none is left, it shares that of the one which ended longest ago."""
        key = next((key for key in _keys_of_alike(thread) if key not in self._all), None)
        if key is None:
            turns = {key: self._all[key].engine.machine.state.turn or Turn(0) for key in _keys_of_alike(thread)}
            return min(turns, key=lambda key: (turns[key].outcome != "answered", turns[key].outcome_at))
        if key != thread:  # what an upstream refused of one, it will refuse of the other
            first = self._all[thread].engine.machine.state
            session = self._add(self._new_session(key, caller), thread, caller)
            session.engine.start_from(caller.policy, ThreadState(route=first.route, mends=dict(first.mends)))
        return key

    def _family(self, thread: str) -> list[Session]:
        keys = [thread, *(key for key, each in self._thread_of.items() if each == thread)]
        return [self._all[key] for key in keys if key in self._all]

    def _awaiting(self, thread: str, caller: Caller) -> str | None:
        """Of the sessions that share a thread's key, the one whose turn the request goes on with."""
        family = [] if caller.isolated else self._family(thread)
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
            self._recalled.discard(self._thread_of.pop(session.key, session.key))
            for known in (self._all, self._idle, self._idle_long, self._held):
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
            self._recalled.discard(self._thread_of.pop(session.key, session.key))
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


def _thread_for(parsed: Parsed, caller: Caller, account: str) -> str:
    return digest(account, parsed.request.upstream, caller.named_thread or caller.opening)


def _keys_of_alike(thread: str) -> Iterator[str]:
    """Numbered, so that a proxy which has forgotten them finds their states again."""
    yield thread
    yield from (digest(thread, number) for number in range(1, _MAX_ALIKE))


def _is_awaiting(session: Session, caller: Caller) -> bool:
    return session.engine.machine.is_awaiting(session.clock(), caller)
