"""A scripted host. It does no I/O: a driver sends what it asks for, and hands back what came."""

from collections.abc import Generator
from dataclasses import dataclass

from reknit.basics.jsonio import Json
from reknit.core.digests import digest
from reknit.core.interface.events import CallSeen, GiveUp, Item, Order, RetryNow
from reknit.standin.hosts import HOSTS, Seen
from reknit.standin.script import HostTurn, Round, Scenario
from reknit.wire.dialect import ToolSpec
from reknit.wire.dialects import dialect_named, parse
from reknit.wire.inputs import HostRequest

MAX_ROUNDS = 200
_SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}


@dataclass
class Ask:
    request: HostRequest
    after: int = 0
    leave_after: int | None = None
    shutdown_after: int | None = None
    orders: tuple[tuple[int, Order], ...] = ()  # each with how long after the request it is given


def _orders(turn: HostTurn) -> tuple[tuple[int, Order], ...]:
    planned: list[tuple[int | None, Order]] = [(turn.retry_now_after, RetryNow()), (turn.give_up_after, GiveUp())]
    return tuple((after, order) for after, order in planned if after is not None)


class Agent:
    def __init__(self, scenario: Scenario) -> None:
        self.responses: list[list[Seen]] = []  # by turn
        self.host = HOSTS[scenario.host]
        self.dialect = dialect_named(scenario.dialect or self.host.dialect, scenario.envelope)
        self._scenario = scenario
        self._history: list[Json] = []

    def play(self) -> Generator[Ask, Seen, None]:
        for turn in self._scenario.turns:
            self.responses.append([])
            self._history += turn.history
            self._say([turn.say])
            yield from self._turn(turn)

    def _turn(self, turn: HostTurn) -> Generator[Ask, Seen, None]:
        rounds, owed, after = iter(turn.rounds), list[CallSeen](), turn.after
        for _ in range(MAX_ROUNDS):
            seen = yield from self._step(turn, after)
            if not seen.succeeded:
                return
            self._hear(seen.text, list(seen.calls.values()))
            plan = next(rounds, Round())
            if not seen.calls or plan.stop:
                return
            calls, after = [*owed, *seen.calls.values()], plan.after
            owed = [call for call in calls if {call.id, call.name} & set(plan.unanswered)]
            for call in calls:
                if call not in owed:
                    self._result(call, plan.results.get(call.id, plan.results.get(call.name, "ok")))
            if plan.summary is not None:
                self._history, owed = [], []
                self._say([plan.summary])
            self._say(plan.say)

    def _step(self, turn: HostTurn, after: int) -> Generator[Ask, Seen, Seen]:
        for retries_left in range(turn.retries, -1, -1):
            request = self._request(turn)
            shutdown_after = None if self.responses[-1] else turn.shutdown_after
            orders = () if self.responses[-1] else _orders(turn)
            seen = (yield Ask(request, after, turn.leave_after, shutdown_after, orders)).read(parse(request))
            self.responses[-1].append(seen)
            if seen.succeeded or seen.left or not retries_left or not self.host.retries(seen):
                break
            after = (seen.error and seen.error.retry_after) or 0
            if turn.notice and seen.status == 200:
                self._hear(seen.text, [])
                self._say(turn.notice)
        return seen

    def _request(self, turn: HostTurn) -> HostRequest:
        scenario, dialect = self._scenario, self.dialect
        body = {
            "model": scenario.model,
            "stream": scenario.stream,
            dialect.history_field: list(self._history),
            **dialect.host_fields([ToolSpec(name, name, _SCHEMA) for name in turn.tools]),
        }
        identity = {"user-agent": self.host.user_agent, self.host.thread_header: digest(scenario.name)[:12]}
        return HostRequest(
            dialect=dialect.name,
            envelope=dialect.envelope,
            body=body | turn.fields,
            seed=digest(scenario.name, sum(map(len, self.responses))),
            headers=identity | {name.lower(): value for name, value in turn.headers.items()},
            signed=scenario.signed,
            upstream=scenario.upstream,
            upstream_name=scenario.upstream_name,
            models=(None,) * (scenario.fallbacks + 1),
        )

    def _say(self, parts: list[str]) -> None:
        self._add([Item("user", part) for part in parts])

    def _hear(self, text: str, calls: list[CallSeen]) -> None:
        made = [Item("call", call.arguments, call.id, call.name) for call in calls]
        self._add([Item("assistant", text), *made] if text else made)

    def _result(self, call: CallSeen, output: str) -> None:
        self._add([Item("result", output, call.id)])

    def _add(self, items: list[Item]) -> None:
        if items:
            self._history = self.dialect.extended(self._history, items)
