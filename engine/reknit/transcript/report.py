"""What happened in each turn, gathered from the steps of a replay or a scenario."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from reknit.core.events import Died, Order
from reknit.core.notes import Began, Decision, Edited, Fault, Settled, ToolChanged
from reknit.jsonio import Json
from reknit.transcript.player import Step
from reknit.wire.effects import Effect, HostData, OpenUpstream


@dataclass
class TurnReport:
    """`status` is a terminal status, `running`, or `unknown`. `reason` explains that, or that the proxy died."""

    number: int
    host: str
    model: str
    status: str = "running"
    reason: str = ""
    assumed: str = ""
    """Where the recording ran out, if the rest of the turn was supposed."""
    attempts: int = 0
    waited: int = 0
    """Milliseconds spent backing off, and in silences that timed out."""
    decisions: list[tuple[int, Decision]] = field(default_factory=list)
    """Each with the number of its step."""
    faults: list[tuple[int, Fault]] = field(default_factory=list)
    edits: list[Edited] = field(default_factory=list)
    last_opened: OpenUpstream | None = field(default=None, repr=False)
    first_step: int = 0
    last_step: int = 0
    _texts: list[list[str]] = field(default_factory=list, repr=False)
    _tools: dict[int, ToolChanged] = field(default_factory=dict, repr=False)

    @property
    def text(self) -> str:
        """What the host received, less the answers that it replaced by retrying."""
        return "".join(part for response in self._texts for part in response)

    @property
    def answered_by(self) -> str:
        """The model that was last asked, with its upstream if that is not the route's first."""
        return self.last_opened.destination if self.last_opened else self.model

    @property
    def tools(self) -> list[ToolChanged]:
        """Without the calls that a retry discarded before the host saw them."""
        return [tool for tool in self._tools.values() if tool.status != "discarded"]

    @property
    def discarded_tools(self) -> list[ToolChanged]:
        return [tool for tool in self._tools.values() if tool.status == "discarded"]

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
    def __init__(self) -> None:
        self.turns: list[TurnReport] = []
        self._steps = 0
        self._just_opened = False
        self._wait_ends = 0

    def add(self, step: Step) -> None:
        if step.effects and isinstance(step.given, Order) and self._wait_ends > step.at:
            self.turns[-1].waited -= self._wait_ends - step.at  # the rest of it was never waited
            self._wait_ends = step.at
        for effect in step.effects:
            if type(effect) is HostData and self.turns:
                self.turns[-1]._texts[-1].append(effect.text)
            elif isinstance(effect, Began):
                self._begin(effect)
            elif self.turns:
                self._note(self.turns[-1], effect, step.at)
        if self.turns:
            turn = self.turns[-1]
            turn.last_step, turn.assumed = self._steps, step.assumed or turn.assumed
            if type(step.given) is Died:
                turn.reason = "the proxy that was recording it is gone"
            if step.unknown:
                turn.status, turn.reason = "unknown", step.unknown
                turn.attempts -= self._just_opened  # it was wanted, but never made
        self._just_opened = bool(step.effects) and type(step.effects[-1]) is OpenUpstream
        self._steps += 1

    def _begin(self, began: Began) -> None:
        if not self.turns or self.turns[-1].number != began.turn:
            self.turns.append(TurnReport(began.turn, began.host, began.model, first_step=self._steps))
        turn = self.turns[-1]
        replaced = began.kind == "retry" and turn._texts and turn.status != "failed"
        turn._texts[len(turn._texts) - bool(replaced) :] = [[]]
        turn.status = "running"

    def _note(self, turn: TurnReport, effect: Effect, now: int) -> None:
        if isinstance(effect, OpenUpstream):
            turn.attempts, turn.last_opened = turn.attempts + 1, effect
        elif isinstance(effect, Edited):
            turn.edits.append(effect)
        elif isinstance(effect, Decision):
            turn.decisions.append((self._steps, effect))
            turn.waited += effect.wait
            self._wait_ends = now + effect.wait if effect.wait else self._wait_ends
        elif isinstance(effect, Fault):
            turn.faults.append((self._steps, effect))
            turn.waited += effect.silence
        elif isinstance(effect, ToolChanged):
            turn._tools[effect.serial] = effect
        elif isinstance(effect, Settled):
            turn.status = effect.status


def report(steps: Iterable[Step]) -> list[TurnReport]:
    reporter = Reporter()
    for step in steps:
        reporter.add(step)
    return reporter.turns


def _tool_json(tool: ToolChanged) -> Json:
    return {"id": tool.id, "name": tool.name, "arguments": tool.arguments, "status": tool.status, "stage": tool.stage}
