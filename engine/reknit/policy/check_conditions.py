"""Checks `when:` blocks against the table of facts."""

from collections.abc import Iterator, Mapping, Sequence

from reknit.policy.diagnostics import Diagnostic, MistakeError, suggest, with_quotes_hint
from reknit.policy.facts import FACTS, FAMILIES, STAGES_KNOWN_IN, Fact, find_fact
from reknit.policy.match import COMBINATORS, COMPARISONS, TEXT_OPERATORS, flow_yaml
from reknit.policy.settings import valid_pattern
from reknit.policy.tree import Node
from reknit.policy.units import parse_duration

Declared = Mapping[str, Sequence[str]]
"""The values of the facts that the policy itself defines: classes, hosts and barriers."""

_UNKNOWN_NAME_CODES = {"class": "unknown-class", "host": "unknown-host", "barriers": "unknown-barrier"}


def operators_for(fact: Fact) -> list[str]:
    comparisons = COMPARISONS if fact.type in ("number", "duration", "value") else ()
    return [*comparisons, *(TEXT_OPERATORS if fact.type in ("text", "names", "value") else ()), "exists"]


def check_condition(when: Node, section: str, declared: Declared) -> Iterator[Diagnostic]:
    if not isinstance(when.value, dict):
        fix = "write it as `{fact: value}`, for example `{dialect: chat}`"
        yield Diagnostic("wrong-type", "a condition maps facts to values", when.span, fix)
    for name, expected in when.fields.items():
        if name == "not":
            yield from check_condition(expected, section, declared)
        elif name in COMBINATORS:
            if not expected.members:
                fix = f"write `{name}: [{{fact: value}}, {{fact: value}}]`"
                yield Diagnostic("wrong-type", f"`{name}` takes a list of conditions", expected.span, fix)
            for member in expected.members:
                yield from check_condition(member, section, declared)
        else:
            yield from _check_fact(name, expected, section, declared)


def _check_fact(name: str, expected: Node, section: str, declared: Declared) -> Iterator[Diagnostic]:
    fact = find_fact(name)
    if fact is None:
        known = [known for known, each in (FACTS | FAMILIES).items() if each.stage in STAGES_KNOWN_IN[section]]
        fix = f"write `{name}.{next(iter(expected.fields), '')}`, with a dot"
        if not any(f"{name}.{field}" in known for field in expected.fields):
            fix = suggest(name, [*known, *COMBINATORS])
        yield Diagnostic("unknown-fact", f"unknown fact `{name}`", expected.label, fix)
    elif fact.stage not in STAGES_KNOWN_IN[section]:
        sections = ", ".join(other for other, stages in STAGES_KNOWN_IN.items() if fact.stage in stages)
        message = f"`{name}` is not known when `{section}` rules run"
        yield Diagnostic("unavailable-fact", message, expected.label, f"it can be used in: {sections}")
    elif expected.value in ([], {}):
        yield Diagnostic("wrong-type", f"`{name}` is given nothing to match", expected.span, "give it a value")
    else:
        for option in expected.one_or_many:
            if isinstance(option.value, dict):
                yield from _check_operators(name, fact, option)
            else:
                yield from _check_value(name, fact, option, declared.get(name, fact.values or None))


def _check_operators(name: str, fact: Fact, operators: Node) -> Iterator[Diagnostic]:
    for operator, operand in operators.fields.items():
        if operator not in operators_for(fact):
            message = f"`{name}` has no operator `{operator}`"
            yield Diagnostic("unknown-operator", message, operand.label, suggest(operator, operators_for(fact)))
        elif operator in COMPARISONS and fact.type == "value":
            if type(operand.value) not in (int, float):
                yield Diagnostic("wrong-type", f"`{operator}` takes a number", operand.span, "write it without quotes")
        elif operator in COMPARISONS:
            yield from _check_value(name, fact, operand, None)
        elif operator == "exists" and not isinstance(operand.value, bool):
            yield Diagnostic("wrong-type", "`exists` is true or false", operand.span, "write `exists: true`")
        elif operator != "exists" and not isinstance(operand.value, str):
            fix = f"quote it; for several, write `[{{{operator}: a}}, {{{operator}: b}}]`"
            yield Diagnostic("wrong-type", f"`{operator}` takes one piece of text", operand.span, fix)
        elif operator in ("pattern", "unlike"):
            try:
                valid_pattern(str(operand.value))
            except MistakeError as mistake:
                yield mistake.at(operand.span)


def _check_value(name: str, fact: Fact, given: Node, choices: Sequence[str] | None) -> Iterator[Diagnostic]:
    if expected := _type_complaint(fact, given.value):
        fix = with_quotes_hint(expected, given.value)
        yield Diagnostic("wrong-type", f"`{name}` cannot be `{_shown(given)}`", given.span, fix)
    elif choices is not None and given.value not in choices:
        code = _UNKNOWN_NAME_CODES.get(name, "unknown-value")
        yield Diagnostic(code, f"`{name}` is never `{_shown(given)}`", given.span, suggest(given.value, choices))


def _shown(given: Node) -> str:
    return flow_yaml(given.plain())[:60]


def _type_complaint(fact: Fact, value: object) -> str | None:
    if fact.type == "duration":
        try:
            parse_duration(value)
        except ValueError as error:
            return str(error)
        return None
    if fact.type == "flag":
        return None if isinstance(value, bool) else "expected `true` or `false`"
    if fact.type == "value":
        return None if type(value) in (str, int, float, bool) else "expected text, a number, `true` or `false`"
    if fact.type == "number":
        return None if type(value) is int else "expected a whole number, or a range such as `{at_least: 500}`"
    return None if type(value) in (str, int) else "expected text; quote it if it looks like something else"
