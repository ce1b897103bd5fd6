"""What recovery did for each turn, and what it cost. docs/tuning.md defines the figures."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from operator import add
from typing import NamedTuple

from reknit.core.notes import Began, Decision, Fault, Settled
from reknit.core.snapshot import Snapshot
from reknit.jsonio import as_count
from reknit.policy.actions import ACTIONS
from reknit.transcript.losses import is_users_wish, why_not_retried
from reknit.transcript.player import Step
from reknit.wire.effects import HostData, OpenUpstream

ENDED_WELL = ("completed", "incomplete")
_ENDED_BADLY = ("failed", "interrupted", "cancelled")
_WHY_BY_OUTCOME = {"retry": "the host did not retry", "host_left": "the host left before it was recovered"}
_VARYING = re.compile(r"(?<!HTTP )\b[\w.-]*\d[\w.-]*")  # ids, counts and times, which would set like errors apart


class Place(NamedTuple):
    model: str
    upstream: str


@dataclass
class Figures:
    turns: int = 0
    saved: int = 0
    lost: int = 0
    waited_ms: int = 0
    reported_tokens: int = 0
    estimated_tokens: int = 0
    unmeasured_attempts: int = 0  # they got no response, so nothing says whether the model ran

    def __add__(self, other: "Figures") -> "Figures":
        return Figures(*map(add, vars(self).values(), vars(other).values()))


@dataclass
class Setback:
    """A fault, for as long as no answer has made up for it."""

    fault: Fault
    place: Place
    file: str
    turn: int
    at: int
    is_waiting: bool = True
    cost: Figures = field(default_factory=Figures)
    is_retried: bool = False
    why: str = ""  # if it is not


@dataclass
class Unrecovered:
    count: int
    latest: Setback


@dataclass
class Entry:
    """One turn in the ledger."""

    figures: list[tuple[Place, Figures]]
    faults: list[tuple[str, Place]]
    loss: tuple[str, Place, str] | None  # the class, the place and why
    unrecovered: list[Setback]


class TurnAccount:
    def __init__(self, snapshot: Snapshot) -> None:
        request = snapshot.request
        self.place = Place(request.model, request.upstream_name or request.upstream)
        self.is_hypothetical = False  # observed or imported: the policy's retries were never made
        self.costs: defaultdict[Place, Figures] = defaultdict(Figures)
        self.faults: list[tuple[str, Place]] = []
        self.given_up: list[Setback] = []
        self.setback: Setback | None = None
        self.was_recovered = False
        self.outcome = ""
        self._number = 0
        self._is_answering = False

    def take(self, step: Step, snapshot: Snapshot, file: str) -> None:
        for effect in step.effects:
            match effect:
                case Began():
                    self._number = effect.turn
                case HostData():
                    self._is_answering |= bool(effect.text)
                case OpenUpstream():
                    self._open(step.at, effect, snapshot)
                case Fault():
                    self._stop_waiting(step.at)  # a stop can end a back-off
                    self.faults.append((effect.fault_class, self.place))
                    self.costs[self.place].waited_ms += effect.silence
                    self.setback, self._is_answering = Setback(effect, self.place, file, self._number, step.at), False
                case Decision(section="recover") if self.setback:
                    self._decide(self.setback, effect, snapshot)
                case Settled() if effect.turn == self._number:
                    self._settle(step.at, effect.outcome)

    def entry(self, status: str) -> Entry:
        """A turn counts where it last had a fault."""
        is_real, setback, loss = not self.is_hypothetical, self.setback, None
        unrecovered = list(self.given_up)
        if setback:
            is_cut_short = setback.is_retried and status in _ENDED_BADLY and is_real
            unrecovered += [setback] if is_cut_short else []
            if is_cut_short or status == "failed":
                why = setback.why or _WHY_BY_OUTCOME.get(self.outcome, "it was broken off before it was recovered")
                loss = setback.fault.fault_class, setback.place, why
        is_saved = status in ENDED_WELL and self.was_recovered and is_real
        place = self.faults[-1][1] if self.faults else self.place
        counts = Figures(turns=1, saved=int(is_saved), lost=int(loss is not None))
        return Entry([(place, counts), *(self.costs.items() if is_real else ())], self.faults, loss, unrecovered)

    def _open(self, now: int, opened: OpenUpstream, snapshot: Snapshot) -> None:
        target = opened.command.target
        unnamed = f"failover {target}" if target else snapshot.request.upstream
        self.place, self._is_answering = Place(opened.model, opened.upstream or unnamed), False
        if (setback := self.setback) and setback.is_retried:
            self._stop_waiting(now)
            self.costs[setback.place] += setback.cost
            setback.cost = Figures()

    def _decide(self, setback: Setback, decision: Decision, snapshot: Snapshot) -> None:
        setback.is_retried = ACTIONS[decision.result].tried_again_by is not None
        if setback.is_retried:
            setback.cost = _tokens_wasted(decision, snapshot)
        else:
            setback.why, setback.is_waiting = why_not_retried(decision), False
            self.given_up += [] if is_users_wish(decision) else [setback]

    def _settle(self, now: int, outcome: str) -> None:
        self.outcome = outcome
        if outcome in ("answered", "called_tools"):
            self.was_recovered = self.setback.is_retried if self.setback else self.was_recovered
            self.setback = None
        elif outcome == "host_left" and self._is_answering:
            self.setback = None  # somebody stopped an answer that was going well
        elif outcome != "retry":
            self._stop_waiting(now)

    def _stop_waiting(self, now: int) -> None:
        if (setback := self.setback) and setback.is_waiting:
            self.costs[setback.place].waited_ms += max(0, now - setback.at)
            setback.is_waiting = False


def _tokens_wasted(retry: Decision, snapshot: Snapshot) -> Figures:
    """By the attempt that failed. A cut stream has seldom said what it cost, so the rest is estimated from sizes."""
    facts, each = retry.facts, snapshot.settings.continuation.characters_per_token
    if "http.status" not in facts:
        return Figures(unmeasured_attempts=1)
    if as_count(facts["http.status"]) >= 300:
        return Figures()
    read, written = as_count(facts.get("usage.input")), as_count(facts.get("usage.output"))
    estimated = 0 if read else math.ceil(snapshot.request.size / each)
    if retry.result == "continue":
        written = 0  # the host keeps that text
    elif not (written and "finish" in facts):  # a count from before the finish may be far behind
        estimated += max(0, math.ceil(as_count(facts.get("output.size")) / each) - written)
    return Figures(reported_tokens=read + written, estimated_tokens=estimated)


@dataclass
class Ledger:
    places: defaultdict[Place, Figures] = field(default_factory=lambda: defaultdict(Figures))
    faults: Counter[tuple[str, Place]] = field(default_factory=Counter)
    losses: Counter[tuple[str, Place, str]] = field(default_factory=Counter)  # by class, place and why
    unrecovered: dict[tuple[str, Place, str], Unrecovered] = field(default_factory=dict)  # by class, place and wording

    @property
    def total(self) -> Figures:
        return sum(self.places.values(), Figures())

    def add(self, entry: Entry) -> None:
        self.faults.update(entry.faults)
        for place, figures in entry.figures:
            self.places[place] += figures
        if entry.loss:
            self.losses[entry.loss] += 1
        for setback in entry.unrecovered:
            self._note_unrecovered(setback)

    def _note_unrecovered(self, setback: Setback) -> None:
        key = setback.fault.fault_class, setback.place, _VARYING.sub("", setback.fault.cause[:200])
        known = self.unrecovered.setdefault(key, Unrecovered(0, setback))
        known.count, known.latest = known.count + 1, max(setback, known.latest, key=lambda each: each.at)
