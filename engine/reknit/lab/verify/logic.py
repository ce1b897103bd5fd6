"""Decides whether conditions can hold together. When in doubt it says that they can, so a "no" is a proof."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from reknit.core.interface.abilities import BY_KIND
from reknit.policy.compiled import Policy
from reknit.policy.facts import Value, canonical, find_fact
from reknit.policy.match import COMPARISONS, TEXT_OPERATORS, Condition, compile_condition
from reknit.policy.units import parse_duration

_ALWAYS_SET = ("upstream", "dialect", "request.stream", "output.delivered", "output.produced", "headers.sent")
_MAX_STEPS = 5000
_UNNAMED_TEXT = "\0"


@dataclass(frozen=True)
class Atom:
    fact: str
    text: str
    test: Condition
    named: Value  # the value that it compares with
    opaque: bool  # a pattern, or a test of a fact with several values or types
    wanted: bool


@dataclass(frozen=True)
class Group:
    needs_all: bool
    members: tuple["Formula", ...]


Formula = Atom | Group


def formula(when: Mapping[str, Any] | None, wanted: bool = True) -> Formula:
    members: list[Formula] = []
    for key, expected in (when or {}).items():
        if key == "not":
            members.append(formula(expected, not wanted))
        elif key in ("all", "any"):
            members.append(Group((key == "all") is wanted, tuple(formula(member, wanted) for member in expected)))
        elif key == "upstream.keeps_conversation" and isinstance(expected, bool):  # it follows from the kind
            kinds = [kind for kind, can in BY_KIND.items() if can.keeps_conversation is expected]
            members.append(formula({"upstream": kinds}, wanted))
        else:
            options = expected if isinstance(expected, list) else [expected]
            members.append(Group(not wanted, tuple(_option(canonical(key), option, wanted) for option in options)))
    return Group(wanted, tuple(members))


def can_hold(formulas: list[Formula], *, after_attempt: bool = True) -> bool:
    """Without `after_attempt`, the facts of an attempt may be missing."""
    stack: list[tuple[list[Formula], tuple[Atom, ...]]] = [(formulas[::-1], ())]
    for _ in range(_MAX_STEPS):
        if not stack:
            return False
        pending, atoms = stack.pop()
        if not pending:
            return True
        *rest, first = pending
        if isinstance(first, Atom):
            if _agree([first, *(atom for atom in atoms if atom.fact == first.fact)], after_attempt):
                stack.append((rest, (*atoms, first)))
        elif first.needs_all:
            stack.append(([*rest, *first.members], atoms))
        else:
            stack += [([*rest, member], atoms) for member in first.members]
    return True


def atoms_of(policy: Policy) -> Iterator[Atom]:
    return (atom for rules in policy.sections.values() for entry in rules for atom in _atoms(formula(entry.rule.when)))


def named_bounds(policy: Policy, fact: str) -> list[int]:
    """The numbers that rules compare the fact with, in rising order."""
    conditions = [entry for rules in policy.sections.values() for entry in rules if reads(entry.condition, fact)]
    named = (atom.named for entry in conditions for atom in _atoms(formula(entry.rule.when)) if atom.fact == fact)
    return sorted({value for value in named if isinstance(value, int)})


def reads(condition: Condition, fact: str) -> bool:
    return any(fact in clause.reads for clause in condition.clauses)


def _atoms(whole: Formula) -> Iterator[Atom]:
    if isinstance(whole, Atom):
        yield whole
    else:
        for member in whole.members:
            yield from _atoms(member)


def _option(name: str, option: Any, wanted: bool) -> Formula:
    fact = find_fact(name)
    assert fact is not None
    read: Any = {"duration": parse_duration, "number": int, "flag": bool}.get(fact.type, str)

    def atom(matcher: Any, named: Value, opaque: bool) -> Atom:
        return Atom(name, json.dumps(matcher), compile_condition({name: matcher}), named, opaque, wanted)

    if fact.type in ("names", "value"):
        return atom(option, None, True)
    if not isinstance(option, Mapping):
        return atom(option, read(option), False)
    parts = (
        atom({operator: operand}, read(operand) if operator in COMPARISONS else None, operator in TEXT_OPERATORS)
        for operator, operand in option.items()
    )
    return Group(wanted, tuple(parts))


def _agree(atoms: list[Atom], after_attempt: bool) -> bool:
    """Whether one value of a fact satisfies all these tests of it."""
    name = atoms[0].fact
    fact = find_fact(name)
    assert fact is not None
    if any(atom.text == atoms[0].text and atom.wanted != atoms[0].wanted for atom in atoms):
        return False
    if fact.type in ("names", "value"):
        return True
    named = [atom.named for atom in atoms if atom.named is not None]
    values: list[Value] = [] if after_attempt and name in _ALWAYS_SET else [None]
    if fact.type == "flag":
        values += [True, False]
    elif fact.type == "text":
        values += fact.values or [*named, _UNNAMED_TEXT]
    else:
        values += [0, *(number + step for number in named if isinstance(number, int) for step in (-1, 0, 1))]
    return any(
        all(
            (atom.opaque and value == _UNNAMED_TEXT) or (atom.test.failing_clause({name: value}) is None) is atom.wanted
            for atom in atoms
        )
        for value in values
    )
