"""A scripted host. It does no I/O: a driver sends what it asks for, and hands back what came."""

from collections.abc import Generator
from dataclasses import dataclass

from reknit import jsonio
from reknit.core.digests import digest
from reknit.core.events import CallSeen
from reknit.jsonio import Json
from reknit.standin.hosts import HOSTS, Seen
from reknit.standin.script import HostTurn, Round, Scenario
from reknit.wire.dialects import parse
from reknit.wire.inputs import HostRequest

MAX_ROUNDS = 200
_SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}


@dataclass
class Ask:
    request: HostRequest
    after: int = 0
    leave_after: int | None = None
    shutdown_after: int | None = None


class Agent:
    def __init__(self, scenario: Scenario) -> None:
        self.responses: list[list[Seen]] = []  # by turn
        self.host = HOSTS[scenario.host]
        self.dialect = scenario.dialect or self.host.dialect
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
            seen = (yield Ask(request, after, turn.leave_after, shutdown_after)).read(parse(request))
            self.responses[-1].append(seen)
            if seen.succeeded or seen.left or not retries_left or not self.host.retries(seen):
                break
            after = (seen.error and seen.error.retry_after) or 0
            if turn.notice and seen.status == 200:
                self._hear(seen.text, [])
                self._say(turn.notice)
        return seen

    def _request(self, turn: HostTurn) -> HostRequest:
        scenario, history = self._scenario, list(self._history)
        functions = [{"name": name, "description": name, "parameters": _SCHEMA} for name in turn.tools]
        shapes: dict[str, Json] = {
            "chat": {"messages": history, "tools": [{"type": "function", "function": each} for each in functions]},
            "responses": {
                "input": history,
                "tools": [{"type": "function", **each} for each in functions],
                "store": False,
            },
            "messages": {
                "messages": history,
                "tools": [{"name": name, "input_schema": _SCHEMA} for name in turn.tools],
                "max_tokens": 1024,
            },
        }
        identity = {"user-agent": self.host.user_agent, self.host.thread_header: digest(scenario.name)[:12]}
        return HostRequest(
            dialect=self.dialect,
            body={"model": scenario.model, "stream": scenario.stream, **shapes[self.dialect], **turn.fields},
            seed=digest(scenario.name, sum(map(len, self.responses))),
            headers=identity | {name.lower(): value for name, value in turn.headers.items()},
            upstream=scenario.upstream,
            upstream_name=scenario.upstream_name,
            models=(None,) * (scenario.fallbacks + 1),
        )

    def _say(self, parts: list[str]) -> None:
        kind = "input_text" if self.dialect == "responses" else "text"
        self._add("user", [{"type": kind, "text": part} for part in parts])

    def _hear(self, text: str, calls: list[CallSeen]) -> None:
        kind = "output_text" if self.dialect == "responses" else "text"
        blocks: list[Json] = [{"type": kind, "text": text}] if text else []
        if self.dialect == "messages":
            blocks += [
                {"type": "tool_use", "id": call.id, "name": call.name, "input": jsonio.object_in(call.arguments) or {}}
                for call in calls
            ]
        if self.dialect == "chat" and calls:
            listed = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in calls
            ]
            self._history.append({"role": "assistant", "content": text or None, "tool_calls": listed})
            return
        self._add("assistant", blocks)
        if self.dialect == "responses":
            self._history += [
                {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
                for call in calls
            ]

    def _result(self, call: CallSeen, output: str) -> None:
        if self.dialect == "messages":
            self._add("user", [{"type": "tool_result", "tool_use_id": call.id, "content": output}])
        elif self.dialect == "chat":
            self._history.append({"role": "tool", "tool_call_id": call.id, "content": output})
        else:
            self._history.append({"type": "function_call_output", "call_id": call.id, "output": output})

    def _add(self, role: str, blocks: list[Json]) -> None:
        last = self._history[-1] if self._history else {}
        if self.dialect == "messages" and last.get("role") == role and isinstance(last.get("content"), list):
            self._history[-1] = last | {"content": last["content"] + blocks}
        elif blocks:
            self._history.append({"role": role, "content": blocks})
