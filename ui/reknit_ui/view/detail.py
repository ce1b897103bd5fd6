"""Everything to be said about one step. All text here is safe to print."""

import contextlib
from dataclasses import dataclass

from reknit.basics.plaintext import inert, one_line
from reknit.core.interface.notes import Decision, Edited
from reknit.policy.diagnostics import Span
from reknit.policy.match import show_fact
from reknit.policy.tree import Node
from reknit.policy.units import show_duration
from reknit.policy.yamlwrite import rule_lines
from reknit.wire import effects as fx
from reknit.wire.dialects import dialect_named
from reknit.wire.inputs import HostRequest
from reknit_ui.view.frames import Shown, show_input
from reknit_ui.view.glossary import Term, terms_in
from reknit_ui.view.lines import ROUTINE
from reknit_ui.view.reasons import PassedOver, passed_over
from reknit_ui.view.sent import sent_at
from reknit_ui.view.trace import Trace

_LONGEST = 20_000
_FIRST = ("recover", "watch", "classify", "rests", "remint", "guards", "terminal.signals")  # what people come to see


@dataclass(frozen=True)
class Ruling:
    section: str
    rule: str
    source: str
    outcome: str
    yaml: str
    passed_over: list[PassedOver]
    facts: str
    terms: list[Term]  # that no ruling before it has explained


@dataclass(frozen=True)
class Field:
    name: str
    value: str
    changed: bool


@dataclass(frozen=True)
class Detail:
    step: int
    time: int  # since the turn began
    title: str
    decoded: str
    raw: str
    host: str
    state: list[Field]
    state_terms: list[Term]
    rulings: list[Ruling]


def detail_of(trace: Trace, number: int) -> Detail:
    step = trace.steps[number]
    shown = show_input(step.given) if not step.unknown else None
    if any(isinstance(effect, Edited) for effect in step.effects) and (sent := sent_at(trace.steps, number)):
        changes = sent.differences()
        said = (
            f"{each.path}\nbefore: {each.before or 'nothing'}\nafter: {each.after or 'nothing'}" for each in changes
        )
        shown = Shown("The request was changed", "\n\n".join(said), shown.decoded if shown and step.given else "")
    decisions = [effect for effect in step.effects if isinstance(effect, Decision)]
    decisions.sort(key=lambda each: (each.section in ROUTINE, (*_FIRST, each.section).index(each.section)))
    state, rulings = _state(trace, number), list[Ruling]()
    for decision in decisions:
        rulings.append(_ruling(trace, decision, [term for each in rulings for term in each.terms]))
    return Detail(
        step=number,
        time=step.at - trace.steps.times[trace.turn_at(number).first_step],
        title=one_line(shown.title) if shown else "The recording ends here",
        decoded=_bounded(shown.decoded if shown else step.unknown or ""),
        raw=_bounded(shown.raw) if shown else "",
        host=_bounded("".join(_received(each, trace, number) for each in step.effects).strip()) or "nothing",
        state=state,
        state_terms=terms_in((f"{each.name} {each.value}" for each in state), trace.policy),
        rulings=rulings,
    )


def _bounded(text: str) -> str:
    rest = len(text) - _LONGEST
    return inert(text[:_LONGEST]) + (f"\n… {rest:,} more characters" if rest > 0 else "")


def _received(effect: fx.Effect, trace: Trace, number: int) -> str:
    match effect:
        case fx.HostHead(status, headers):
            return f"HTTP {status}\n" + "".join(f"{name}: {value}\n" for name, value in headers.items()) + "\n"
        case fx.HostData(data):
            return _readable(data, trace, number)[: _LONGEST * 4].decode(errors="replace")
        case fx.HostEnd(abort):
            return "\n(the connection is cut)" if abort else "\n(the response ends)"
    return ""


def _readable(data: bytes, trace: Trace, number: int) -> bytes:
    """Binary frames are shown as the events that they hold."""
    if b"\0" in data[:4]:
        earlier = (step.given for _, step in trace.steps.notable_back_from(number))
        asked = next(given for given in earlier if isinstance(given, HostRequest))
        with contextlib.suppress(ValueError):  # an error's body, which may be anything
            events = dialect_named(asked.dialect, asked.envelope).framing.cutter().feed(data)
            return b"".join(event + b"\n\n" for event in events) or data
    return data


def _state(trace: Trace, number: int) -> list[Field]:
    step, now, due, _ = trace.steps.moment(number)
    last = trace.steps.moment(number - 1) if number else None
    before, due_before = (last.state, last.deadlines) if last else ({}, {})
    fields = [Field(name, value, bool(before) and before.get(name) != value) for name, value in now.items()]
    for name, time in sorted(due.items(), key=lambda each: each[1]):
        label = name.removesuffix("_timeout").replace("finished", "linger").replace("lost", "held_run")
        left = show_duration(max(0, time - step.at))
        fields.append(Field(f"{label} deadline", f"in {left}", due_before.get(name) != time))
    return fields


def _ruling(trace: Trace, decision: Decision, explained: list[Term]) -> Ruling:
    written = trace.policy.rule_as_written(decision.section, decision.rule or "")
    yaml = inert("- " + "\n  ".join(rule_lines(Node.of(written, Span("")), spread=("when",)))) if written else ""
    others = passed_over(trace.policy, decision)
    near = (f"{each.wanted} {each.found}" for each in others if each.is_near)
    named = decision.result if decision.section in ("classify", "watch") else decision.facts.get("class")
    terms = terms_in(
        [decision.section, decision.result, yaml, *near], trace.policy, [named] if isinstance(named, str) else []
    )
    return Ruling(
        section=decision.section,
        rule=one_line(decision.rule or "no rule matched"),
        source=one_line(decision.source),
        outcome=one_line(f"{decision.result} {decision.detail}".strip()),
        yaml=yaml,
        passed_over=others,
        facts=one_line(", ".join(f"{name}: {show_fact(name, value)}" for name, value in decision.facts.items()), 4000),
        terms=[term for term in terms if term not in explained],
    )
