"""The one record of a turn, from which the list, the statistics, a replay, a verdict and a comparison derive."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise, starmap

from reknit.basics.jsonio import Json, as_count, as_objects, as_text
from reknit.core.interface.commands import Open
from reknit.core.interface.events import Died
from reknit.core.interface.notes import Began, Decision, Edited, Fault, Settled, ToolChanged
from reknit.core.interface.plan import Change, Mended
from reknit.policy.actions import ACTIONS
from reknit.policy.facts import TURN_STATUSES
from reknit.transcript.player import Step
from reknit.transcript.records import Asked, Entry, Noted, Opened
from reknit.wire.effects import Effect, HostData, OpenUpstream
from reknit.wire.inputs import HostRequest

ANSWERED = ("answered", "called_tools")


@dataclass
class Setback:
    """A fault, and what came of it."""

    fault: Fault
    step: int
    at: int
    asked: Opened
    sent: Open | None  # only a replay knows this, and `sent_next`
    sent_next: Open | None = None
    decision: Decision | None = None
    waited: int | None = None  # until the next attempt or the end, once either has come
    was_tried_again: bool = False
    is_made_up_for: bool = False  # by an answer, with no other fault between
    is_moot: bool = False  # somebody stopped the next answer, which was going well

    @property
    def is_retried(self) -> bool:
        """By the policy's decision. The host may not oblige."""
        return self.decision is not None and ACTIONS[self.decision.result].tried_again_by is not None

    @property
    def backed_off(self) -> int:
        """The wait that was decided, unless a person or the host ended it early."""
        wait = self.decision.wait if self.decision else 0
        return wait if self.waited is None else min(wait, self.waited)

    def stop_waiting(self, now: int) -> None:
        self.waited = max(0, now - self.at) if self.waited is None else self.waited


@dataclass
class TurnReport:
    """`status` is a terminal status, `running`, or `unknown`. `reason` explains that, or that the proxy died."""

    number: int
    host: str
    model: str
    protocol: str  # `sse` or `cursor`
    asked: list[Opened]  # what the host asked for, and then each attempt
    began_earlier: bool = False  # than the recording did
    started: int = 0
    ended: int = 0
    status: str = "running"
    outcome: str = ""
    reason: str = ""
    assumed: str = ""
    """Where the recording ran out, if the rest of the turn was supposed."""
    attempts: int = 0
    decisions: list[tuple[int, Decision]] = field(default_factory=list)
    """Each with the number of its step."""
    setbacks: list[Setback] = field(default_factory=list)
    edits: list[Edited] = field(default_factory=list)
    last_opened: OpenUpstream | None = field(default=None, repr=False)
    first_step: int = 0
    last_step: int = 0
    _texts: list[list[str]] = field(default_factory=list, repr=False)
    _tools: dict[int, ToolChanged] = field(default_factory=dict, repr=False)

    @property
    def faults(self) -> list[tuple[int, Fault]]:
        return [(each.step, each.fault) for each in self.setbacks]

    @property
    def waited(self) -> int:
        """Milliseconds spent backing off, and in silences that timed out."""
        return sum(each.fault.silence + each.backed_off for each in self.setbacks)

    @property
    def open_setback(self) -> Setback | None:
        last = self.setbacks[-1] if self.setbacks else None
        return None if last is None or last.is_made_up_for or last.is_moot else last

    @property
    def mends(self) -> list[Change]:
        """Each once, though every request of the turn may make it again."""
        return list(dict.fromkeys(change for each in self.edits for change in each.changes))

    @property
    def mended(self) -> list[Mended]:
        """An amendment restates what still holds of the edits before it."""
        last = [each for each, after in pairwise(self.edits) if not after.is_amendment] + self.edits[-1:]
        return list(dict.fromkeys(mended for each in last for mended in each.mended))

    @property
    def text(self) -> str:
        """What the host received, less the answers that it replaced by retrying."""
        return "".join(part for response in self._texts for part in response)

    @property
    def answered_by(self) -> str:
        """The model that was last asked, with its upstream if that is not the route's first."""
        return self.asked[-1].destination

    @property
    def tools(self) -> list[ToolChanged]:
        """Without the calls that a retry discarded before the host saw them."""
        return [tool for tool in self._tools.values() if tool.status != "discarded"]

    @property
    def discarded_tools(self) -> list[ToolChanged]:
        return [tool for tool in self._tools.values() if tool.status == "discarded"]

    def copy(self) -> "TurnReport":
        """It stays as it is while the reporter goes on."""
        return replace(
            self,
            asked=[*self.asked],
            decisions=[*self.decisions],
            setbacks=list(map(replace, self.setbacks)),
            edits=[*self.edits],
            _texts=[["".join(response)] for response in self._texts],
            _tools=dict(self._tools),
        )

    def as_json(self) -> Json:
        return {
            "turn": self.number,
            "host": self.host,
            "model": self.model,
            "answered_by": self.answered_by,
            "status": self.status,
            "reason": self.reason,
            **({"assumed": True, "assumed_because": self.assumed} if self.assumed else {}),
            "attempts": self.attempts,
            "waited_ms": self.waited,
            "classes": [fault.fault_class for _, fault in self.faults],
            "text": self.text,
            "tools": [_tool_json(tool) for tool in self.tools],
            "discarded_tools": [_tool_json(tool) for tool in self.discarded_tools],
            "edits": [asdict(each) for each in self.edits],
            "decisions": [{"step": step, **asdict(decision)} for step, decision in self.decisions],
        }


class Reporter:
    """It takes the steps of a replay or, far more quickly, what a transcript noted at the time."""

    def __init__(self) -> None:
        self.turns: list[TurnReport] = []
        self.left_behind: Settled | None = None  # what became of the turn before the first of these
        self._steps = 0
        self._just_opened = self._is_answering = False

    def add(self, step: Step) -> None:
        for effect in step.effects:
            if type(effect) is HostData and self.turns:
                self.turns[-1]._texts[-1].append(effect.text)
                self._is_answering |= bool(effect.text)
            elif isinstance(effect, Began) and isinstance(step.given, HostRequest):
                self._begin(Asked.of(step.given, step.effects), step.at)
            elif self.turns:
                self._note(self.turns[-1], effect, step.at)
        if self.turns:
            turn = self.turns[-1]
            turn.last_step, turn.ended, turn.assumed = self._steps, step.at, step.assumed or turn.assumed
            if type(step.given) is Died:
                turn.reason = "the proxy that was recording it is gone"
            if step.unknown:
                turn.status, turn.reason = "unknown", step.unknown
                turn.attempts -= self._just_opened  # it was wanted, but never made
        self._just_opened = bool(step.effects) and type(step.effects[-1]) is OpenUpstream
        self._steps += 1

    def recall(self, now: int, entry: Entry) -> None:
        """A transcript does not note text, tools, waits, or the facts behind a decision."""
        if type(entry) is Asked:
            self._begin(entry, now)
        if not self.turns:
            return
        turn = self.turns[-1]
        turn.ended = now
        if type(entry) is Opened:
            self._open(turn, entry, now)
        elif type(entry) is Died:
            self._settle(Settled(turn.number, "interrupted", "abandoned"), now)
        elif type(entry) is Noted and (note := _recalled(entry, turn.number)):
            self._note(turn, note, now)

    def _begin(self, asked: Asked, now: int) -> None:
        is_new, request = asked.kind == "new", asked.request
        if is_new or not self.turns or self.turns[-1].number != asked.turn:
            wanted = Opened(0, model=asked.model, upstream=request.upstream_name)
            self.turns.append(TurnReport(asked.turn, asked.host, asked.model, request.upstream, [wanted], not is_new))
            self.turns[-1].started, self.turns[-1].first_step = now, self._steps
        turn = self.turns[-1]
        replaced = asked.kind == "retry" and turn._texts and turn.status != "failed"
        turn._texts[len(turn._texts) - bool(replaced) :] = [[]]
        turn.status = "running"

    def _note(self, turn: TurnReport, effect: Effect, now: int) -> None:
        if isinstance(effect, OpenUpstream):
            turn.last_opened = effect
            if setback := turn.open_setback:
                setback.sent_next = setback.sent_next or effect.command
            self._open(turn, Opened.of(effect), now)
        elif isinstance(effect, Edited):
            turn.edits.append(effect)
        elif isinstance(effect, Decision):
            turn.decisions.append((self._steps, effect))
            if effect.section == "recover" and (setback := turn.open_setback):
                setback.decision = effect
        elif isinstance(effect, Fault):
            if setback := turn.open_setback:
                setback.stop_waiting(now)  # a stop can end a back-off
            sent = turn.last_opened.command if turn.last_opened else None
            turn.setbacks.append(Setback(effect, self._steps, now, turn.asked[-1], sent))
            self._is_answering = False
        elif isinstance(effect, ToolChanged):
            turn._tools[effect.serial] = effect
        elif isinstance(effect, Settled):
            self._settle(effect, now)

    def _open(self, turn: TurnReport, opened: Opened, now: int) -> None:
        turn.asked.append(opened if opened.model else replace(opened, model=turn.model))  # older files name none
        turn.attempts, self._is_answering = turn.attempts + 1, False
        if setback := turn.open_setback:
            setback.was_tried_again = True
            setback.stop_waiting(now)

    def _settle(self, settled: Settled, now: int) -> None:
        turn = next((each for each in self.turns[:-3:-1] if each.number == settled.turn), None)
        if turn is None:
            self.left_behind = settled
            return
        turn.status, turn.outcome = settled.status, settled.outcome
        if setback := turn.open_setback:
            setback.is_made_up_for = settled.outcome in ANSWERED
            setback.is_moot = settled.outcome == "host_left" and self._is_answering
            if settled.outcome not in ("retry", "observed"):  # after those, the host may try again
                setback.stop_waiting(now)


def report(steps: Iterable[Step]) -> list[TurnReport]:
    reporter = Reporter()
    for step in steps:
        reporter.add(step)
    return reporter.turns


def _recalled(noted: Noted, turn: int) -> Effect | None:
    def text(name: str) -> str:
        return as_text(noted.fields.get(name))

    def number(name: str) -> int:
        return as_count(noted.fields.get(name))

    match text("type"):
        case "status":
            status = text("status") if text("status") in (*TURN_STATUSES, "running") else "unknown"
            return Settled(turn if noted.ends_request else number("turn"), status, text("outcome"))
        case "fault":
            return Fault(number("attempt"), text("class"), text("end"), text("cause"))
        case "decision":
            rule, source = text("rule") or None, text("source")
            return Decision(section=text("section"), rule=rule, source=source, why="", result=text("result"), facts={})
        case "edit":
            changes = as_objects(noted.fields.get("changes"))
            values = ([as_text(each.get(name)) for name in ("path", "before", "after")] for each in changes)
            is_amendment, mended = bool(noted.fields.get("is_amendment")), as_objects(noted.fields.get("mended"))
            return Edited(number("attempt"), tuple(starmap(Change, values)), is_amendment, tuple(map(_mended, mended)))
    return None


def _mended(fields: Json) -> Mended:
    places = fields["places"] if isinstance(fields.get("places"), list) else []
    return Mended(as_text(fields.get("rule")), tuple(map(as_text, places)), as_text(fields.get("loses")))


def _tool_json(tool: ToolChanged) -> Json:
    return {"id": tool.id, "name": tool.name, "arguments": tool.arguments, "status": tool.status, "stage": tool.stage}
