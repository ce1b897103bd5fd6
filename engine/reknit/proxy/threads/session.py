"""Drives one thread's engine with real sockets, timers and storage."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import replace
from email.utils import formatdate
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from reknit.basics import jsonio
from reknit.core.digests import digest
from reknit.core.interface.commands import Close
from reknit.core.interface.events import GiveUp, HostBlocked, HostLeft, Load, RetryNow, Stopping
from reknit.core.interface.notes import Began, Decision
from reknit.core.sending.route import on_route
from reknit.core.state import ThreadState, state_as_json, state_from_json
from reknit.policy.compiled import Policy
from reknit.proxy.clock import Alarm, Clock, ThreadClock
from reknit.proxy.state.stored_responses import Holder, StoredResponse
from reknit.proxy.state.stored_thread import StoredThread
from reknit.proxy.threads.response_queue import ResponseQueue
from reknit.proxy.threads.services import Services
from reknit.proxy.threads.telemetry import ThreadTelemetry
from reknit.proxy.upstream.cursor.run_link import RunLink
from reknit.proxy.upstream.forwarding import Origin
from reknit.proxy.upstream.http_link import HttpLink
from reknit.proxy.upstream.link import Link
from reknit.proxy.upstream.socket_link import SocketLink
from reknit.status import MOVED_ON, Flight, OrderName
from reknit.transcript.secrets import Secrets
from reknit.wire import effects as fx
from reknit.wire.cursor import replies
from reknit.wire.dialects import Parsed
from reknit.wire.engine import Engine
from reknit.wire.inputs import Closed, Frame, Head, Input
from reknit.wire.lane import Lane

_log = logging.getLogger("reknit")
_NOT_ON_OFFER = {"retry": "the turn is neither waiting nor silent", "give_up": "the agent is running its tools"}
_FAREWELL_SECONDS = 1  # for what was written before a connection is cut
_LONGEST_NAP = 1000  # ms; timers stand still while the machine sleeps, so a wait looks at the clock this often
_Arguments = ParamSpec("_Arguments")


class DriverError(Exception):
    """Reknit itself has failed. The cause has been logged."""


def _entry_point(
    method: Callable[Concatenate["Session", _Arguments], None],
) -> Callable[Concatenate["Session", _Arguments], None]:
    """For each way into a session. Whatever is raised inside ends its request, and it does nothing after that."""

    @wraps(method)
    def guarded(session: "Session", /, *args: _Arguments.args, **named: _Arguments.kwargs) -> None:
        if session.failure is None:
            try:
                method(session, *args, **named)
            except Exception as error:
                session.fail(error)

    return guarded


class Session:
    def __init__(self, services: Services, key: str, policy: Policy, on_rest: Callable[["Session"], None]) -> None:
        self.key = key
        self.claimed = False  # by a request, from its arrival to its ending
        self.failure: DriverError | None = None
        self.readable = asyncio.Event()
        self.readable.set()
        self.engine = Engine(policy)
        self._lane = Lane(self.engine)
        self._services = services
        self._on_rest = on_rest
        self._secrets = Secrets()
        self.telemetry = ThreadTelemetry(services, key, self._secrets, self._write_telemetry)
        self.clock = ThreadClock(services.running_time, self._end_of_wait)
        self._alarm = Alarm(self._ring)
        self._stored = StoredThread(services.storage, services.unsaved, key)
        self._serving: tuple[Parsed, Origin] | None = None
        self._to_host: ResponseQueue | None = None
        self._route: list[Hashable] = []
        self._asked_at = 0
        self._load: Load | None = None  # as the engine last heard it
        self._link: Link | None = None

    @property
    def holds_run(self) -> bool:
        return self._link is not None and self._to_host is None

    async def load(self) -> None:
        if (stored := await self._stored.newer_state(Clock()())) is None:
            return
        self._drop_run("another proxy has taken the thread over")
        try:
            self._restart(self.engine.machine.policy, state_from_json(jsonio.loads(stored)))
        except ValueError:
            self.telemetry.say(logging.WARNING, "the thread's stored state cannot be read, so it starts afresh")

    def begin(self, parsed: Parsed, origin: Origin, policy: Policy, to_host: ResponseQueue) -> None:
        if self.failure:  # of its held Run, while the state was being loaded
            raise self.failure
        effects = self._admit(parsed, origin, policy)
        self._to_host, self._load = to_host, None
        self._services.serving.add(self.key)
        self._carry_out(parsed.source, effects)

    def feed(self, given: Input) -> None:
        if not self.pass_token(given):
            self._take(given)

    def pass_token(self, given: Input) -> bool:
        """The lane needs no guard of its own: only a link brings frames, and its task has one."""
        to_host = self._to_host
        if type(given) is Frame and to_host and not to_host.is_full and (data := self._lane.take(self.clock(), given)):
            to_host.put_token(data)
            return True
        return False

    def host_left(self, to_host: ResponseQueue) -> None:
        if self._to_host is to_host:
            self.feed(HostLeft())

    def stop(self) -> None:
        if self._to_host:
            self.feed(Stopping())

    def flight(self, now: int) -> Flight | None:
        self._write_telemetry()  # which has the engine catch up with the lane
        return self.telemetry.story.flight(now, self.engine.machine.snapshot(), self.telemetry.recording)

    def take_order(self, name: OrderName, seen: str) -> str | None:
        """Returns why not, if it is refused. Only an order that is carried out becomes an input."""
        try:
            return self._obey(name, seen)
        except Exception as error:
            return str(self.fail(error))

    @_entry_point
    def drop_run(self, why: str) -> None:
        self._drop_run(why)

    def fail(self, error: Exception) -> DriverError:
        """After an exception, nothing in the session can be relied on. So it ends its request and is discarded."""
        if self.failure is None:
            self.failure = reported(error)
            if to_host := self._to_host:
                self._to_host = None
                to_host.fail(self.failure)
                to_host.give_up_after(_FAREWELL_SECONDS)
            self._on_rest(self)
        return self.failure

    def abandon(self) -> None:
        """Let go of the socket, timer and file without a word to the engine."""
        self._alarm.cancel()
        self._leave_load()
        for close in (self.telemetry.close, *([self._link.close] if self._link else [])):
            try:
                close()
            except Exception:  # it may be the very part that has failed
                _log.exception("a failed session could not be closed")

    @_entry_point
    def _take(self, given: Input) -> None:
        self._feed(given)

    def _feed(self, given: Input) -> None:
        self._hear_lane()
        if type(given) in (Head, Closed):
            self._report_load()
        now, engine = self.clock(), self.engine
        if type(given) is Head and "date" not in given.headers and (date := Clock()()) - now > _LONGEST_NAP:
            # A pause has left the engine's clock behind, so it would take a stated time to be further off than it is.
            given = replace(given, headers={**given.headers, "date": formatdate(date / 1000, usegmt=True)})
        if (due := engine.machine.wake_at) is not None and due <= now:
            self._catch_up(now)
        self._carry_out(given, engine.feed(now, given))

    def _obey(self, name: OrderName, seen: str) -> str | None:
        self._catch_up(now := self.clock())
        flight = self.flight(now)
        if flight and not seen:
            return _NOT_ON_OFFER[name]
        if flight is None or flight.orders.get(name) != seen:
            return MOVED_ON
        if name == "retry" and (objection := self.engine.machine.objection_to_retry()):
            return objection
        order = RetryNow() if name == "retry" else GiveUp()
        self.telemetry.say(logging.INFO, f"the user said: {name.replace('_', ' ')}", event="order", order=name)
        self._carry_out(order, self.engine.feed(now, order))
        return None

    def _drop_run(self, why: str) -> None:
        if (attempt := self.engine.machine.open_attempt) is not None and self.holds_run:
            self._feed(Closed(attempt, "lost", why))

    def _leave_load(self) -> None:
        self._services.serving.discard(self.key)
        self._services.retrying.discard(self.key)

    def _report_load(self) -> None:
        """As an input, so that it is recorded and a replay sees what the guards saw."""
        load = Load(len(self._services.retrying), len(self._services.serving))
        if self._to_host and load != self._load and (load.retrying or self._load):
            self._load = load
            self._feed(load)

    def _admit(self, parsed: Parsed, origin: Origin, policy: Policy) -> list[fx.Effect]:
        for secret in origin.secrets():
            self._secrets.add(secret)
        self._catch_up(self.clock())
        if policy.digest != self.engine.machine.policy.digest:
            self._change_policy(parsed, policy)
        self._follow(origin)
        at_rest = self._link is None
        if at_rest:
            self.clock = ThreadClock(self._services.running_time, self._end_of_wait)  # the old one may be behind
        engine, now = self.engine, self.clock()
        before = state_as_json(engine.machine.state) if at_rest else None
        self._serving, self._asked_at = (parsed, origin), now
        self._route = [
            (origin.account, each.upstream, each.model or parsed.request.model) for each in origin.route.targets
        ]
        # Read in the same turn of the loop as the attempt starts, so that only one request becomes the probe.
        parsed.request.health = parsed.source.health = self._services.health.of(self._route)
        self.telemetry.put_off(parsed)
        effects = engine.feed(now, parsed)
        if before is not None:
            self.telemetry.start(engine.now, engine.machine.policy, before, effects)
        return effects

    def _change_policy(self, parsed: Parsed, policy: Policy) -> None:
        """A turn under way keeps the policy that it began with."""
        if self.engine.machine.would_begin_turn(self.clock(), parsed.request):
            self._drop_run("the next turn has another policy")
            self._restart(policy, self.engine.machine.state)

    def _follow(self, origin: Origin) -> None:
        """The state knows upstreams by their place in a route, which an edit or another model can give to others."""
        targets, deployment = origin.route.targets, origin.address.model
        upstreams = tuple(digest(each.upstream.base, each.model or deployment)[:16] for each in targets)
        if upstreams != self.engine.machine.state.route:
            self._drop_run("the route has changed")
            self._restart(self.engine.machine.policy, on_route(self.engine.machine.state, upstreams))

    def _restart(self, policy: Policy, state: ThreadState) -> None:
        self.engine.start_from(policy, state)
        self.telemetry.break_off()

    def _hear_lane(self) -> None:
        if batch := self._lane.catch_up():
            self.telemetry.record_batch(batch)

    def _catch_up(self, now: int) -> None:
        self._hear_lane()
        for effects in self.engine.advance(now):
            self._carry_out(None, effects)

    def _carry_out(self, given: Input | None, effects: list[fx.Effect]) -> None:
        self.telemetry.record(self.engine.now, given, effects)
        self._lane.follow(given, effects)
        for effect in effects:
            if type(effect) is fx.HostData and self._to_host:
                self._to_host.put(effect)
            else:
                self._apply(effect)
        self._set_alarm()
        to_host = self._to_host
        if to_host is None and (effects or self._link is None):
            if self._link is None:
                self._come_to_rest()
            self._on_rest(self)
        elif to_host and to_host.is_full and not to_host.on_caught_up:
            self._set_blocked(to_host, True)

    def _come_to_rest(self) -> None:
        turn = self.engine.machine.state.turn
        self.telemetry.rest(is_answered=turn is not None and turn.outcome == "answered")
        self.engine.forget_request()
        self._serving = None

    def _apply(self, effect: fx.Effect) -> None:
        services = self._services
        services.health.note(self._route, effect, self.engine.now)
        match effect:
            case fx.OpenUpstream():
                self._link = self._connect(effect)
                self._spawn(self._link, self._run)
            case fx.SendUpstream(data, label) if self._link:
                self._link.send(data, tracked=bool(label))
            case fx.SendBlob() if self._link:
                self._spawn(self._link, lambda link: self._send_blob(link, effect))
            case Close() if self._link:
                self._link.close(at_once=effect.in_mid_answer)
                self._link = None
            case fx.SaveBlobs(blobs):
                self._stored.save_blobs(blobs)
            case fx.SaveState() if services.storage.shared and not self._to_host:
                pass  # our held Run has ended, and another proxy may be serving its thread by now
            case Decision(section="recover") | Began(kind="retry") if self._to_host:
                services.retrying.add(self.key)
            case fx.SaveResponse() | fx.SaveState():
                saved = self._save(effect)
                if self._to_host:
                    self._to_host.put(saved)
            case fx.HostHead() if self._to_host:
                self._to_host.put(effect)
                self.readable.clear()  # for one turn of the loop: the first output leaves before more is read
                asyncio.get_running_loop().call_soon(self._after_first_output, self.engine.now - self._asked_at)
            case fx.HostEnd() if self._to_host:
                self._end(self._to_host, effect)
            case Decision(section="classify") if self._serving and _refuses_token(effect):
                for secret in self._serving[1].secrets():
                    services.accounts.forget(secret)
        self.telemetry.announce(effect)

    @_entry_point
    def _after_first_output(self, waited: int) -> None:
        self._write_telemetry()
        self._services.metrics.first_byte.observe(waited / 1000)
        if not (self._to_host and self._to_host.on_caught_up):
            self.readable.set()

    def _end(self, to_host: ResponseQueue, end: fx.HostEnd) -> None:
        snapshot = self.engine.machine.snapshot()
        assert snapshot is not None
        to_host.put(end)
        to_host.give_up_after(_FAREWELL_SECONDS if end.abort else snapshot.settings.timeouts.host_read / 1000)
        to_host.on_caught_up, self._to_host, self.claimed = None, None, False
        self.readable.set()
        self._leave_load()
        self._services.metrics.duration.observe((self.engine.now - self._asked_at) / 1000)

    def _save(self, effect: fx.SaveResponse | fx.SaveState) -> asyncio.Future[Any]:
        if isinstance(effect, fx.SaveState):
            return self._stored.save(self._secrets.mask_json(effect.state))
        turn = self.engine.machine.state.turn
        assert self._serving is not None
        assert turn is not None
        (parsed, origin), services = self._serving, self._services
        upstream = origin.route.targets[0 if services.config.observe else turn.target].upstream
        holder = Holder.of(upstream, saw_host_key=origin.trusts(upstream))
        on_disk = not parsed.request.abilities.speaks_dialect and services.config.record != "off"
        response = StoredResponse(self.key, holder)
        return services.responses.save(origin.account, effect, response, parsed.request.size, on_disk=on_disk)

    def _connect(self, effect: fx.OpenUpstream) -> Link:
        assert self._serving is not None
        (parsed, origin), command, services = self._serving, effect.command, self._services
        target = origin.route.targets[command.target]
        upstream = target.upstream
        if command.target:
            text = f"trying {upstream.name}, the route's failover {command.target}"
            self.telemetry.say(logging.INFO, text, event="failover", upstream=upstream.name)
        if upstream.kind == "sse":
            origin, dialect = origin.with_headers(effect.headers), parsed.dialect
            request = origin.model_request(target, dialect, effect.request(), effect.body())
            post = HttpLink(self, command.attempt, services.network.pool_for(upstream), request, dialect.framing)
            if origin.socket is None:
                return post
            return SocketLink(self, command.attempt, origin.socket, upstream, post, effect.request(), command.settings)

        async def token() -> str:
            self._secrets.add(found := await services.accounts.token(upstream, origin.credential_for(upstream)))
            return found

        settings = command.settings.cursor
        link = RunLink(
            self, command.attempt, services.network, upstream, settings, token, lambda: self.engine.pending_execs
        )
        link.send(effect.body(), tracked=False)
        return link

    def _spawn(self, link: Link, work: Callable[[Link], Awaitable[None]]) -> None:
        async def guarded() -> None:
            try:
                await work(link)
            except Exception as error:
                if link is not self._link:
                    raise  # its attempt is over, so it is only logged
                self.fail(error)

        self._services.spawn(guarded())

    async def _run(self, link: Link) -> None:
        await self.telemetry.written()
        if self.failure is None:
            self._report_load()
            await link.run()

    async def _send_blob(self, link: Link, asked: fx.SendBlob) -> None:
        data = await self._services.storage.call(lambda store: store.blob(self.key, asked.blob_id), shows_health=False)
        link.send(replies.blob_found(asked.request_id, data), tracked=False)

    def _set_blocked(self, to_host: ResponseQueue, blocked: bool) -> None:
        to_host.on_caught_up = (lambda: self._host_caught_up(to_host)) if blocked else None
        self.readable.clear() if blocked else self.readable.set()
        self._feed(HostBlocked(blocked))

    @_entry_point
    def _host_caught_up(self, to_host: ResponseQueue) -> None:
        self._set_blocked(to_host, False)

    @_entry_point
    def _write_telemetry(self) -> None:
        self._hear_lane()
        self.telemetry.catch_up()

    @_entry_point
    def _ring(self) -> None:
        self._catch_up(self.clock())
        self._set_alarm()

    def _set_alarm(self) -> None:
        due = self.engine.machine.wake_at
        if due is not None and self._link is None:
            due = min(due, self.clock() + _LONGEST_NAP)
        self._alarm.set(due, self.clock)

    def _end_of_wait(self) -> int | None:
        return self.engine.machine.deadlines().get("backoff")


def reported(error: Exception) -> DriverError:
    """What the host is told of an exception. Its text may hold anything, so only the log has that."""
    if isinstance(error, DriverError):
        return error
    _log.error("Reknit failed, and ends the request", exc_info=error)
    return DriverError(f"Reknit failed with an internal error ({type(error).__name__}); its log has the details")


def _refuses_token(classified: Decision) -> bool:
    return classified.facts.get("error.code") == "unauthenticated" or classified.facts.get("error.status") == 401
