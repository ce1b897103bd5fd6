"""What a policy asks of a text, and the least of that text which gives the same answers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from reknit.policy.compiled import Policy
from reknit.policy.facts import canonical
from reknit.policy.match import COMBINATORS, compile_condition

Probe = Callable[[str], object]
Span = tuple[int, int]


def probes_of(policy: Policy) -> dict[str, list[Probe]]:
    """For each fact, every single test that some rule puts to it."""
    probes: dict[str, list[Probe]] = {}
    for rules in policy.sections.values():
        for entry in rules:
            for fact, test in _tests(entry.rule.when or {}):
                (clause,) = compile_condition({fact: test}).clauses
                probes.setdefault(fact, []).append(partial(_holds, clause.holds, fact))
    return probes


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
    wanted, pending, blanked = answers(probes, text), private[::-1], list[Span]()
    while pending:
        start, end = pending.pop()
        trial = text[:start] + "x" * (end - start) + text[end:]
        if answers(probes, trial) == wanted:
            text = trial
            blanked.append((blanked.pop()[0] if blanked and blanked[-1][1] == start else start, end))
        elif end - start > 1:
            pending += [((start + end) // 2, end), (start, (start + end) // 2)]
    return text, blanked


def _marked(text: str, spans: list[Span], mark: str) -> str:
    for start, end in reversed(spans):
        text = text[:start] + mark + text[end:]
    return text


def _holds(holds: Callable[[Any], bool], fact: str, text: str) -> bool:
    return holds({fact: (text,) if fact == "error.names" else text})


def _tests(when: Any) -> Iterator[tuple[str, Any]]:
    for key, expected in when.items():
        for each in expected if isinstance(expected, list) else [expected]:
            yield from _tests(each) if key in COMBINATORS else [(canonical(key), each)]
