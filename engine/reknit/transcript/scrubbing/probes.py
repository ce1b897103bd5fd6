"""What a policy asks of a text, and the least of that text which gives the same answers."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from reknit.basics.json_paths import steps_in
from reknit.policy.compiled import Policy
from reknit.policy.facts import canonical, find_fact
from reknit.policy.match import captured, compile_condition, compile_pattern
from reknit.policy.names import tests_in
from reknit.transcript.scrubbing.public import PUBLIC

Probe = Callable[[str], object]
Span = tuple[int, int]


class Probes:
    """Every single test that some rule puts to a text."""

    def __init__(self, policy: Policy) -> None:
        self._by_fact: defaultdict[str, list[Probe]] = defaultdict(list)
        for key, expected in tests_in(policy.tree):
            if (fact := find_fact(name := canonical(key))) and fact.type in ("text", "names", "value"):
                self._by_fact[name] += [_probe(name, test.plain()) for test in expected.one_or_many]
        self.of_errors = [*self.of("error."), *_captures(policy)]

    def of(self, *facts: str) -> list[Probe]:
        """A name that ends in a dot stands for all that begin with it."""
        families = tuple(fact for fact in facts if fact.endswith("."))
        names = (name for name in self._by_fact if name in facts or name.startswith(families))
        return [probe for name in names for probe in self._by_fact[name]]


def answers(probes: list[Probe], text: str) -> list[object]:
    return [probe(text) for probe in probes]


def without(text: str, private: list[Span], probes: list[Probe], mark: str) -> str:
    """The text with `mark` in place of each private span, but for the characters that a probe depends on."""
    wanted = answers(probes, text)
    if answers(probes, marked := _marked(text, private, mark)) == wanted:
        return marked
    text, spans = _blanked(text, private, probes)
    for span in reversed(spans):
        trials = (_marked(text, [span], each) for each in (mark, "x"))
        text = next((trial for trial in trials if answers(probes, trial) == wanted), text)
    return text


def needed_characters(text: str, probes: list[Probe]) -> dict[int, str]:
    """By their offsets."""
    needed = dict(enumerate(text))
    for start, end in _blanked(text, [(0, len(text))], probes)[1]:
        for at in range(start, end):
            del needed[at]
    return needed


def _blanked(text: str, private: list[Span], probes: list[Probe]) -> tuple[str, list[Span]]:
    """Blanks each span, or else each of its halves, for as long as no answer changes."""
    wanted = answers(probes, text)
    pending, blanked = private[::-1], list[Span]()
    while pending:
        start, end = pending.pop()
        trial = text[:start] + "x" * (end - start) + text[end:]
        if answers(probes, trial) == wanted:
            text = trial
            if blanked and blanked[-1][1] == start:
                start, _ = blanked.pop()
            blanked.append((start, end))
        elif end - start > 1:
            middle = (start + end) // 2
            pending += [(middle, end), (start, middle)]
    return text, blanked


def _marked(text: str, spans: list[Span], mark: str) -> str:
    for start, end in reversed(spans):
        text = text[:start] + mark + text[end:]
    return text


def _probe(fact: str, test: Any) -> Probe:
    (clause,) = compile_condition({fact: test}).clauses
    return lambda text: clause.holds({fact: (text,) if fact == "error.names" else text})


def _captures(policy: Policy) -> Iterator[Probe]:
    """What is picked out of an error: a wait, or the place in the request that an edit is aimed at."""
    for wait in (wait for reading in policy.readings() for wait in reading.waits.values()):
        if wait.pattern:
            yield partial(captured, wait.pattern)
        yield from (compile_pattern(test) for place, test in wait.only_if.items() if place.startswith("body."))
    for edit in (edit for entry in policy.recover for edit in entry.rule.edits):
        if edit.target:
            yield partial(captured if edit.drop == "field" else _public_steps, edit.target)


def _public_steps(pattern: str, text: str) -> list[str]:
    return [step for step in steps_in(captured(pattern, text)) if step.isdecimal() or step in PUBLIC.keys]
