"""A scripted host. It does no I/O: a driver sends what it asks for, and hands back what came."""

from collections.abc import Generator
from dataclasses import dataclass

from reknit.basics.jsonio import Json
from reknit.core.digests import digest
from reknit.core.interface.events import CallSeen, Item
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
    begins: HostTurn | None = None  # on the first request of a turn


class Agent:
    def __init__(self, scenario: Scenario) -> None:
        self.responses: list[list[Seen]] = []  # by turn
        self.host = HOSTS[scenario.host]
        self.dialect = dialect_named(scenario.dialect or self.host.dialect, scenario.envelope)
        self._scenario = scenario
        self.history: list[Json] = []

    def play(self) -> Generator[Ask, Seen, None]:
        for turn in self._scenario.turns:
            self.responses.append([])
            self.history += turn.history
            self.say([turn.say])
            yield from self._turn(turn)

    def _turn(self, turn: HostTurn) -> Generator[Ask, Seen, None]:
        rounds, owed, after = iter(turn.rounds), list[CallSeen](), turn.after
        for _ in range(MAX_ROUNDS):
            seen = yield from self._step(turn, after)
            if not seen.succeeded:
                return
            self.hear(seen.text, list(seen.calls.values()))
            plan = next(rounds, Round())
            if not seen.calls or plan.stop:
                return
            calls, after = [*owed, *seen.calls.values()], plan.after
            owed = [call for call in calls if {call.id, call.name} & set(plan.unanswered)]
            for call in calls:
                if call not in owed:
                    self.result(call, plan.results.get(call.id, plan.results.get(call.name, "ok")))
            if plan.summary is not None:
                self.history, owed = [], []
                self.say([plan.summary])
            self.say(plan.say)

    def _step(self, turn: HostTurn, after: int) -> Generator[Ask, Seen, Seen]:
        for retries_left in range(turn.retries, -1, -1):
            request = self.request(turn)
            seen = (yield Ask(request, after, turn.leave_after, None if self.responses[-1] else turn)).read(
                parse(request)
            )
            self.responses[-1].append(seen)
            if seen.succeeded or seen.left or not retries_left or not self.host.retries(seen):
                break
            after = (seen.error and seen.error.retry_after) or 0
            if turn.notice and seen.status == 200:
                self.hear(seen.text, [])
                self.say(turn.notice)
        return seen

    def request(self, turn: HostTurn) -> HostRequest:
        scenario, dialect = self._scenario, self.dialect
        body = {
            "model": scenario.model,
            "stream": scenario.stream,
            dialect.history_field: list(self.history),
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

    def say(self, parts: list[str]) -> None:
        self._add([Item("user", part) for part in parts])

    def hear(self, text: str, calls: list[CallSeen]) -> None:
        made = [Item("call", call.arguments, call.id, call.name) for call in calls]
        self._add([Item("assistant", text), *made] if text else made)

    def result(self, call: CallSeen, output: str) -> None:
        self._add([Item("result", output, call.id)])

    def _add(self, items: list[Item]) -> None:
        if items:
            self.history = self.dialect.extended(self.history, items)
