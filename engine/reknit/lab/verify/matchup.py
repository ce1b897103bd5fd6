"""One kind of upstream with one host, and what each side puts on the wire."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from reknit.basics.json_paths import steps_of
from reknit.basics.jsonio import Json
from reknit.lab.verify.moves import Move
from reknit.policy.compiled import Policy
from reknit.policy.settings import overlay
from reknit.standin.agent import Agent
from reknit.standin.beats import End, Respond
from reknit.standin.cursor_beats import cursor_beats
from reknit.standin.hosts import Seen
from reknit.standin.script import Cue, HostTurn, Scenario
from reknit.standin.sse_beats import sse_beats
from reknit.wire.dialects import dialect_named
from reknit.wire.framing import ConnectFramer, HttpFramer
from reknit.wire.inputs import Head, HostRequest, UpstreamInput

_GO_QUIET = Cue(end="silence")
_TURN = HostTurn()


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
            self._inputs[label, script] = list(self._perform(script, label)) if script else []
        return self._inputs[label, script]

    def _perform(self, script: tuple[Move, ...], label: int) -> Iterable[UpstreamInput]:
        cues = [cue for move in script for cue in move.cues] + ([] if script[-1].kind == "finish" else [_GO_QUIET])
        framer: HttpFramer | ConnectFramer
        if self.upstream == "cursor":
            beats, framer = cursor_beats(cues, label), ConnectFramer(0)
        else:
            request, dialect = {"model": self.model, "stream": self.stream}, dialect_named(self.dialect, self.envelope)
            beats, framer = sse_beats(cues, dialect, request, label), HttpFramer(0, 200, dialect.framing)
        for beat in beats:
            if isinstance(beat, Respond):
                framer = framer if beat.status == 200 else HttpFramer(0, beat.status)
                yield Head(0, beat.status, beat.headers)
            elif isinstance(beat, bytes):
                yield from framer.feed(beat)
            elif isinstance(beat, End):
                yield from framer.close(beat.how)


class SteeredAgent(Agent):
    """The stand-in's host, moved by the search where it would follow a script."""

    def __init__(self, matchup: Matchup, policy: Policy) -> None:
        names = ("upstream", "host", "dialect", "envelope", "signed", "stream", "model", "fallbacks")
        fields = {name: getattr(matchup, name) for name in names}
        super().__init__(Scenario(name="verify", attempts=[[]]).model_copy(update=fields))
        self._fields = _fields_to_remove(policy)
        if matchup.upstream == "sse":  # a Run is not sent the host's history, so no edit changes it
            self._history = list(self.dialect.flawed_history)

    def request(self) -> HostRequest:
        request = self._request(_TURN)
        return replace(request, body=self._fields | request.body)

    def say(self, text: str) -> None:
        self._say([text])

    def hear(self, seen: Seen, result: str | None) -> None:
        self._hear(seen.text, list(seen.calls.values()))
        if result is not None:
            for call in seen.calls.values():
                self._result(call, result)


def _fields_to_remove(policy: Policy) -> Json:
    """One for each `remove` whose path is plain names, so that it finds something to change."""
    fields: Json = {}
    for steps in (steps_of(edit.remove) for entry in policy.recover for edit in entry.rule.edits if edit.remove):
        if all(step.isidentifier() for step in steps):
            value: Any = 1
            for step in reversed(steps):
                value = {step: value}
            fields = overlay(fields, value)
    return fields
