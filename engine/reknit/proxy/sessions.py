"""Finds each request its session, and keeps the number of idle ones bounded."""

import time
from collections import OrderedDict
from pathlib import Path

from reknit.core.identity import Caller
from reknit.core.seeds import digest
from reknit.policy.compiled import Policy
from reknit.proxy.services import Services
from reknit.proxy.session import Session
from reknit.wire.dialects import Parsed

_MAX_IDLE = 128
_IDLE_SECONDS = 600
_MAX_UNFINISHED = 10_000


class Sessions:
    def __init__(self, services: Services, kind: type[Session] = Session) -> None:
        self.is_stopping = False
        self._services = services
        self._kind = kind
        self._all: dict[str, Session] = {}
        self._idle: OrderedDict[str, float] = OrderedDict()  # both oldest first
        self._held: OrderedDict[str, None] = OrderedDict()
        self._unfinished: OrderedDict[str, Policy] = OrderedDict()  # of forgotten sessions whose turn may go on
        services.metrics.held_runs.set_function(lambda: len(self._held))
        services.metrics.active.set_function(lambda: len(self._all) - len(self._idle) - len(self._held))

    def claim(self, parsed: Parsed, policy: Policy, account: str, earlier_thread: str | None) -> Session:
        """A helper, or a request that finds its thread busy, gets a thread of its own beside the real one."""
        caller = Caller(policy, parsed.request)
        key = digest(account, parsed.request.upstream, caller.named_thread or caller.opening)
        if earlier_thread and not caller.named_thread:
            key = earlier_thread
        if caller.isolated or self._is_busy(key):
            parsed.source.overlapping = parsed.request.overlapping = not caller.isolated
            key = digest(key, caller.anchor)  # so that the host's retry finds the same budget
            while self._is_busy(key):
                key = digest(key)
        if key not in self._all:
            self._all[key] = self._kind(self._services, key, self._unfinished.pop(key, policy), self.rest)
        session = self._all[key]
        session.claimed = True
        self._idle.pop(key, None)
        self._held.pop(key, None)
        return session

    def rest(self, session: Session) -> None:
        key = session.key
        if session.claimed or self._all.get(key) is not session:
            return
        if session.holds_run:
            self._held[key] = None
            if len(self._held) > self._services.config.max_held_runs:
                self._all[next(iter(self._held))].drop_run("too many Runs are held")
        else:
            self._held.pop(key, None)
            self._idle.setdefault(key, time.monotonic())
            self.forget_idle()

    def discard(self, session: Session) -> None:
        """A request failed before it got going, so the next one starts from the store."""
        self._all.pop(session.key, None)
        self._idle.pop(session.key, None)
        session.abandon()

    def forget_idle(self) -> None:
        """Their state is in the store, or waits for it. They lose only the chance to go on in the same recording."""
        oldest_kept = time.monotonic() - _IDLE_SECONDS
        while self._idle and (len(self._idle) > _MAX_IDLE or next(iter(self._idle.values())) < oldest_kept):
            session = self._all.pop(self._idle.popitem(last=False)[0])
            machine = session.engine.machine
            if machine.state.turn and machine.state.turn.outcome != "answered":
                self._unfinished[session.key] = machine.policy
                if len(self._unfinished) > _MAX_UNFINISHED:
                    self._unfinished.popitem(last=False)

    def recordings_in_use(self) -> set[Path]:
        return {path for key, each in self._all.items() if key not in self._idle and (path := each.chronicle.recording)}

    def end_requests(self) -> None:
        self.is_stopping = True
        for session in list(self._all.values()):
            session.stop()

    def drop_held_runs(self) -> None:
        for key in list(self._held):
            self._all[key].drop_run("the proxy is stopping")

    def _is_busy(self, key: str) -> bool:
        return key in self._all and self._all[key].claimed
