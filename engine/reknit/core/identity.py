"""Who is asking, in which thread, and how the request relates to the turn under way."""

from functools import cached_property
from itertools import takewhile
from typing import Literal

from reknit import jsonio
from reknit.core.events import Item, Request
from reknit.core.judge import Output, decide
from reknit.core.seeds import digest
from reknit.core.state import Turn
from reknit.policy.compiled import Policy
from reknit.policy.facts import HEADER_PREFIX, Value

Relation = Literal["new", "step", "retry", "follow_up"]

MODEL_SIDE = ("assistant", "reasoning", "call")
_SYSTEM_FACT_LENGTH = 2000
_SEPARATOR = "\0\1"


class Caller:
    """One request, as the policy's `identity` section reads it."""

    def __init__(self, policy: Policy, request: Request) -> None:
        self.request = request
        self.decisions: list[Output] = []
        self._policy = policy
        self._roles: dict[int, str | None] = {}
        self._fingerprints: dict[int, str] = {}
        self.facts = _arrival_facts(request)
        host = decide(policy.hosts, self.facts, lambda rule: rule.host, self.decisions)
        self.host = self.facts["host"] = host.host if host else "unknown"
        self.wants_events = host is not None and host.keep_alive == "event"
        helper = decide(policy.isolated, self.facts, lambda _: "isolated", self.decisions)
        self.isolated = self.facts["request.isolated"] = helper is not None or request.overlapping
        history = request.history
        self.tail_from = next((at + 1 for at in reversed(range(len(history))) if history[at].kind in MODEL_SIDE), 0)
        self.results = [item for item in history[self.tail_from :] if item.kind == "result"]
        self.facts["request.results"] = len(self.results)
        self.turn_key = self._header(policy.document.identity.turn)

    @property
    def named_thread(self) -> str:
        """The thread as the host's headers name it; empty if they do not."""
        identity = self._policy.document.identity
        thread = self._header(identity.thread)
        return thread and digest(thread, self._header(identity.subagent))

    @property
    def opening(self) -> str:
        """A digest of the history up to the user's first words, for hosts that name no thread."""
        history = self.request.history
        first = next(
            (at for at, item in enumerate(history) if item.kind == "user" and not self._role(at)), len(history)
        )
        return digest(*map(_print_of, history[: first + 1]))

    @cached_property
    def anchor(self) -> str:
        return self._fingerprint(ignoring=("notice", "reminder"))

    @cached_property
    def exact(self) -> str:
        return digest(self.request.model, self._fingerprint(ignoring=("reminder",)))

    def prefix(self, items: int) -> str:
        return digest(self.request.model, *map(_print_of, self.request.history[:items]))

    @cached_property
    def setup(self) -> str:
        """A digest of the model and the system prompt."""
        system = takewhile(lambda item: item.kind == "system", self.request.history)
        return digest(self.request.model, *(item.text for item in system))

    def results_on_offer(self) -> list[Item]:
        """A host may file a slow call's result next to the call, or add words of its own after a stopped one.

        Only a Run's call ids are known to be unique in the history, so elsewhere the last round alone counts.
        """
        history = self.request.history
        if not self.request.duplex:
            history = [*takewhile(lambda item: item.kind != "call", reversed(history))][::-1]
        return [item for item in history if item.kind == "result"]

    def said_after_tools(self) -> list[Item]:
        """Everything in the tail that is not a result."""
        return [item for item in self.request.history[self.tail_from :] if item.kind != "result"]

    @cached_property
    def has_message(self) -> bool:
        """Whether the tail holds something from the user, as opposed to the host's own notes."""
        history = self.request.history
        return any(
            history[at].kind == "attachment" or (history[at].kind == "user" and self._role(at) != "reminder")
            for at in range(self.tail_from, len(history))
        )

    def relation(self, turn: Turn | None, now: int, *, run_is_held: bool) -> Relation:
        if turn is None or (turn.key and self.turn_key and turn.key != self.turn_key and not run_is_held):
            return "new"
        if turn.outcome in ("called_tools", "abandoned"):
            return self._relation_to_tools(turn, run_is_held)
        identity, waited = self._policy.document.identity, now - turn.outcome_at
        if turn.outcome == "retry":
            repeated = self.anchor == turn.anchor and waited <= identity.retry_window
        elif turn.outcome == "final":
            repeated = self.exact == turn.exact and waited <= identity.verdict_window and turn.verdict is not None
        else:
            repeated = turn.outcome != "answered" and self.exact == turn.exact and waited <= identity.retry_window
        return "retry" if repeated else "new"

    def _relation_to_tools(self, turn: Turn, run_is_held: bool) -> Relation:
        released = {tool.id for tool in turn.tools if tool.stage == "released"}
        if self.has_message:
            ours = any(item.call_id in released for item in self.request.history)
            return "follow_up" if run_is_held and ours and turn.model == self.request.model else "new"
        if any(result.call_id in released for result in self.results):
            return "step"
        # Compaction in mid-turn rewrites the history, and leaves only the turn's key to go by.
        return "step" if turn.key and turn.key == self.turn_key and turn.run is None else "new"

    def _fingerprint(self, ignoring: tuple[str, ...]) -> str:
        history = self.request.history
        end = len(history)
        while end and (
            history[end - 1].kind in ("assistant", "reasoning", "system") or self._role(end - 1) in ignoring
        ):
            end -= 1
        if end not in self._fingerprints:
            said = [item for item in history[:end] if item.kind != "system"]
            self._fingerprints[end] = digest(_SEPARATOR.join(map(_as_text, said)))
        return self._fingerprints[end]

    def _role(self, at: int) -> str | None:
        if at not in self._roles:
            item, rule = self.request.history[at], None
            if item.kind == "user":
                facts = self.facts | {"part.text": item.text}
                rule = decide(self._policy.parts, facts, lambda rule: rule.is_, self.decisions)
            self._roles[at] = rule.is_ if rule else None
        return self._roles[at]

    def _header(self, names: list[str]) -> str:
        return next((str(value) for name in names if (value := self.facts.get(HEADER_PREFIX + name.lower()))), "")


def _print_of(item: Item) -> str:
    return digest(_as_text(item))


def _as_text(item: Item) -> str:
    return "\0".join((item.kind, item.call_id, item.name, item.text, *item.media))


def _arrival_facts(request: Request) -> dict[str, Value]:
    system = "\n".join(item.text for item in request.history[:8] if item.kind == "system")
    facts: dict[str, Value] = {
        "upstream": request.upstream,
        "dialect": request.dialect,
        "model": request.model,
        "request.stream": request.stream,
        "request.tools": request.tools,
        "request.system": system[:_SYSTEM_FACT_LENGTH],
    }
    for name, value in request.headers.items():
        facts[HEADER_PREFIX + name] = value
        if value.startswith("{"):
            for field, member in (jsonio.object_in(value) or {}).items():
                if isinstance(member, str | int):
                    facts[f"{HEADER_PREFIX}{name}.{field.lower()}"] = str(member)
    return facts
