"""One kind of upstream with one host, and what each side puts on the wire."""

from dataclasses import dataclass, field

from reknit.basics.json_paths import changed, steps_of
from reknit.basics.jsonio import Json
from reknit.lab.verify.moves import Move, flawed_history
from reknit.policy.compiled import Policy
from reknit.standin.agent import Agent
from reknit.standin.script import Cue, Scenario
from reknit.standin.upstream import inputs_of
from reknit.wire.dialects import dialect_named
from reknit.wire.inputs import UpstreamInput

_GO_QUIET = Cue(end="silence")


@dataclass(eq=False)
class Matchup:
    upstream: str
    host: str
    dialect: str
    stream: bool = True
    model: str = "stand-in"
    fallbacks: int = 0
    thorough: bool = False
    envelope: str = ""
    signed: bool = False
    _inputs: dict[tuple[int, tuple[Move, ...]], list[UpstreamInput]] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        extras = ([] if self.stream else ["no stream"]) + ([] if self.model == Matchup.model else [self.model])
        extras += ["failover"] if self.fallbacks else []
        extras += ["signed"] if self.signed else []
        return ", ".join([self.upstream, self.host, dialect_named(self.dialect, self.envelope).label, *extras])

    def inputs(self, script: tuple[Move, ...], label: int) -> list[UpstreamInput]:
        """All that an attempt has sent after these moves. `label` keeps the call ids of tool rounds apart."""
        if (label, script) not in self._inputs:
            cues = [cue for move in script for cue in move.cues] + ([] if script[-1].kind == "finish" else [_GO_QUIET])
            dialect = dialect_named(self.dialect, self.envelope) if self.upstream == "sse" else None
            self._inputs[label, script] = inputs_of(cues, dialect, {"model": self.model, "stream": self.stream}, label)
        return self._inputs[label, script]

    def agent(self) -> Agent:
        """The stand-in's host, for the search to move where it would follow a script."""
        names = ("upstream", "host", "dialect", "envelope", "signed", "stream", "model", "fallbacks")
        fields = {name: getattr(self, name) for name in names}
        agent = Agent(Scenario(name="verify", attempts=[[]]).model_copy(update=fields))
        if self.upstream == "sse":  # a Run is not sent the host's history, so no edit changes it
            agent.history = flawed_history(agent.dialect)
        return agent


def fields_to_remove(policy: Policy) -> Json:
    """One for each `remove` whose path is plain names, so that it finds something to change."""
    paths = (steps_of(edit.remove) for entry in policy.recover for edit in entry.rule.edits if edit.remove)
    return dict(changed({}, {steps: 1 for steps in paths if all(step.isidentifier() for step in steps)}))
