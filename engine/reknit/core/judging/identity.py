"""Who is asking, in which thread, and how the request relates to the turn under way."""

from functools import cached_property
from itertools import takewhile
from typing import Literal

from reknit.basics import jsonio
from reknit.core.digests import RunningDigest, digest
from reknit.core.interface.events import Item, Request
from reknit.core.judging.decisions import Output, decide
from reknit.core.state import Turn
from reknit.policy.compiled import Policy
from reknit.policy.facts import FIELD_PREFIX, HEADER_PREFIX, Value, as_value
from reknit.policy.match import captured

Relation = Literal["new", "step", "retry", "follow_up"]

MODEL_SIDE = ("assistant", "reasoning", "call")
_SYSTEM_FACT_LENGTH = 2000
_PART_FACT_LENGTH = 1_000_000
_OPENING_ITEMS = 16
_LONGEST_PROJECT = 500
_SEPARATOR = b"\0\1"


class Caller:
    """One request, as the policy's `identity` section reads it."""

    def __init__(self, policy: Policy, request: Request) -> None:
        self.request = request
        self.decisions: list[Output] = []
        self.policy = policy
        self._roles: dict[int, str | None] = {}
        self._fingerprints: dict[int, str] = {}
        self._opening = ""
        self.facts = _arrival_facts(policy, request)
        host = decide(policy.hosts, self.facts, lambda rule: rule.host, self.decisions)
        self.host = self.facts["host"] = host.host if host else "unknown"
        self.wants_events = host is not None and host.keep_alive == "event"
        helper = decide(policy.isolated, self.facts, lambda _: "isolated", self.decisions)
        self.isolated = self.facts["request.isolated"] = helper is not None or request.overlapping
        self.facts["request.names_thread"] = bool(self.named_thread)
        history = request.history
        self.tail_from = next((at + 1 for at in reversed(range(len(history))) if history[at].kind in MODEL_SIDE), 0)
        self.results = [item for item in history[self.tail_from :] if item.kind == "result"]
        self.facts["request.results"] = len(self.results)
        self.turn_key = self._header(policy.document.identity.turn)
        self._first_decisions = len(self.decisions)

    def afresh(self, policy: Policy) -> "Caller":
        """With its digests, but not what was decided in finding its thread, which a replay does not do."""
        if policy is not self.policy:
            return Caller(policy, self.request)
        self.isolated = self.facts["request.isolated"] = self.isolated or self.request.overlapping
        self.decisions = self.decisions[: self._first_decisions]
        self._roles = {at: role for at, role in self._roles.items() if role is None}  # the others are decisions
        return self

    @property
    def named_thread(self) -> str:
        """The thread as the host's headers name it; empty if they do not."""
        identity = self.policy.document.identity
        thread = self._header(identity.thread)
        return thread and digest(thread, self._header(identity.subagent))

    @property
    def opening(self) -> str:
        """A digest of the history up to the user's first words, for hosts that name no thread."""
        if not self._opening:
            history = self.request.history
            own_words = (at for at, item in enumerate(history) if item.kind == "user" and not self._role(at))
            self._opening = digest(*map(_print_of, history[: next(own_words, len(history)) + 1]))
        return self._opening

    @property
    def project(self) -> str:
        places = self.policy.document.identity.project.values()
        texts = [(place, self._header([place.header])) for place in places if place.header]
        texts += [(place, text) for text in _prompts(self.request) for place in places if not place.header]
        found = (captured(place.pattern, text).strip() for place, text in texts)
        return next(filter(None, found), "")[:_LONGEST_PROJECT]

    def hash_ahead(self) -> None:
        """Does now what takes long in `opening`, `anchor` and `exact`, so that a worker can."""
        if not self.named_thread:
            _ = self.opening
        self._fingerprint(ignoring=("notice", "reminder"))

    @property
    def anchor(self) -> str:
        return self._fingerprint(ignoring=("notice", "reminder"))

    @property
    def exact(self) -> str:
        return digest(self.request.model, self._fingerprint(ignoring=("reminder",)))

    @cached_property
    def sampling(self) -> str:
        """A digest of the system prompt, and of every field that a retry would leave as it was."""
        ignored = self.policy.document.identity.ignored_fields
        fields = sorted((name, value) for name, value in self.request.fields.items() if name not in ignored)
        return digest(*self._system_prompt(), jsonio.dumps(fields).decode())

    def prefix(self, items: int) -> str:
        return digest(self.request.model, *map(_print_of, self.request.history[:items]))

    @cached_property
    def setup(self) -> str:
        """A digest of the model and the system prompt."""
        return digest(self.request.model, *self._system_prompt())

    def results_on_offer(self) -> list[Item]:
        """A host may file a slow call's result next to the call, or add words of its own after a stopped one.

        Only a Run's call ids are known to be unique in the history, so elsewhere the last round alone counts.
        """
        history = self.request.history
        if not self.request.abilities.waits_for_results:
            history = [*takewhile(lambda item: item.kind != "call", reversed(history))][::-1]
        return [item for item in history if item.kind == "result"]

    def said_after_tools(self) -> list[Item]:
        """Everything in the tail that is not a result."""
        return [item for item in self.request.history[self.tail_from :] if item.kind != "result"]

    @property
    def has_message(self) -> bool:
        """Whether the tail holds something from the user, as opposed to the host's own notes."""
        history = self.request.history
        return any(
            history[at].kind == "attachment" or (history[at].kind == "user" and self._role(at) in (None, "notice"))
            for at in range(self.tail_from, len(history))
        )

    def relation(self, turn: Turn | None, now: int, *, run_is_held: bool) -> Relation:
        if turn is None or (turn.key and self.turn_key and turn.key != self.turn_key and not run_is_held):
            return "new"
        if turn.outcome in ("called_tools", "abandoned"):
            return self._relation_to_tools(turn, run_is_held)
        return "retry" if turn.outcome != "answered" and self._repeats(turn, now - turn.outcome_at) else "new"

    def has_compacted(self, turn: Turn) -> bool:
        """Whether the host has replaced the history in mid-turn, the round of tools that we wait for included."""
        if self._mentions(_released(turn)):
            return False
        is_summary = any(self._role(at) == "summary" for at in range(self.tail_from, len(self.request.history)))
        return bool(turn.key and turn.key == self.turn_key) or (is_summary and not self.has_message)

    def _repeats(self, turn: Turn, waited: int) -> bool:
        identity = self.policy.document.identity
        if turn.was_refused and self.named_thread and self.host != "unknown":
            # With the turn's id it is the same request, even if the host tries it with other fields or another model.
            is_same = self.anchor == turn.anchor if turn.key and self.turn_key else self.exact == turn.exact
            return is_same and waited < identity.refusal_window
        if turn.sampling and turn.sampling != self.sampling:
            return False
        count = self._header(identity.retry_count)
        if turn.outcome == "retry":
            # By its own word it is a first try. An agent retries above its SDK, but shows that in other ways.
            if count == "0" and not self.named_thread and self.host == "unknown" and self.exact == turn.exact:
                return False
            is_same_model = bool(self.named_thread) or turn.model == self.request.model
            return self.anchor == turn.anchor and is_same_model and waited <= identity.retry_window
        # Nobody asked for this retry, and where no thread is named, another caller's request can look just the same.
        is_known = bool(self.named_thread) or count not in ("", "0")
        if turn.outcome == "final":  # an agent's request holds its folder and all that it has done
            is_same = self.exact == turn.exact and (is_known or self.host != "unknown")
            return is_same and waited <= identity.verdict_window and turn.verdict is not None
        return is_known and self.exact == turn.exact and waited <= identity.retry_window

    def _relation_to_tools(self, turn: Turn, run_is_held: bool) -> Relation:
        released = _released(turn)
        if self.has_compacted(turn):
            return "step"
        if self.has_message:
            is_ours = self._mentions(released) and turn.model == self.request.model
            return "follow_up" if run_is_held and is_ours else "new"
        if any(_is_among(result, released) for result in self.results):
            return "step"
        return "step" if turn.key and turn.key == self.turn_key and turn.run is None else "new"

    def _mentions(self, call_ids: set[str]) -> bool:
        return any(
            _is_among(item, call_ids) for item in reversed(self.request.history) if item.kind in ("call", "result")
        )

    def _system_prompt(self) -> list[str]:
        return [item.text for item in takewhile(lambda item: item.kind == "system", self.request.history)]

    def _fingerprint(self, ignoring: tuple[str, ...]) -> str:
        history = self.request.history
        end = len(history)
        while end and (
            history[end - 1].kind in ("assistant", "reasoning", "system") or self._role(end - 1) in ignoring
        ):
            end -= 1
        if end not in self._fingerprints:
            said = [item for item in history[:end] if item.kind != "system"]
            running = self.request.running_digest or RunningDigest[Item]()
            self._fingerprints[end] = running.of(said, _as_text, _SEPARATOR)
        return self._fingerprints[end]

    def _role(self, at: int) -> str | None:
        if at not in self._roles:
            item, rule = self.request.history[at], None
            if item.kind == "user":
                facts = self.facts | {"part.text": _ends_of(item.text)}
                rule = decide(self.policy.parts, facts, lambda rule: rule.is_, self.decisions)
            self._roles[at] = rule.is_ if rule else None
        return self._roles[at]

    def _header(self, names: list[str]) -> str:
        return next((str(value) for name in names if (value := self.facts.get(HEADER_PREFIX + name.lower()))), "")


def _ends_of(text: str) -> str:
    """Every pattern costs a pass over the text, and what a host writes into a part stands at one of its ends."""
    half = _PART_FACT_LENGTH // 2
    return text if len(text) <= _PART_FACT_LENGTH else text[:half] + text[-half:]


def _prompts(request: Request) -> list[str]:
    opening = takewhile(lambda item: item.kind not in MODEL_SIDE, request.history[:_OPENING_ITEMS])
    return [_ends_of(item.text) for item in opening if item.kind in ("system", "user")]


def _released(turn: Turn) -> set[str]:
    return {tool.id for tool in turn.tools if tool.stage == "released"}


def _is_among(item: Item, call_ids: set[str]) -> bool:
    """A call that came with no id may have been given any by the host, and one with an id may have lost it."""
    return item.call_id in call_ids or "" in call_ids or (item.has_made_up_id and bool(call_ids))


def _print_of(item: Item) -> str:
    return digest(_as_text(item))


def _as_text(item: Item) -> str:
    return "\0".join((item.kind, item.call_id, item.name, item.text, *item.media))


def _arrival_facts(policy: Policy, request: Request) -> dict[str, Value]:
    system = "\n".join(item.text for item in request.history[:8] if item.kind == "system")
    facts: dict[str, Value] = {
        "upstream": request.upstream,
        "upstream.name": request.upstream_name or None,
        "upstream.keeps_conversation": request.abilities.keeps_conversation,
        "dialect": request.dialect,
        "model": request.model,
        "request.stream": request.stream,
        "request.signed": request.signed,
        "request.tools": request.tools,
        "request.tool_kinds": request.tool_kinds or None,
        "request.size": request.size,
        "request.system": system[:_SYSTEM_FACT_LENGTH],
        "request.prompts": "\n".join(_prompts(request)),
    }
    for path in policy.members_read(FIELD_PREFIX):
        facts[FIELD_PREFIX + path] = as_value(jsonio.at_path(request.fields, path))
    for name, value in request.headers.items():
        facts[HEADER_PREFIX + name] = value
        if value.startswith("{"):
            for field, member in (jsonio.object_in(value) or {}).items():
                if isinstance(member, str | int):
                    facts[f"{HEADER_PREFIX}{name}.{field.lower()}"] = str(member)
    return facts
