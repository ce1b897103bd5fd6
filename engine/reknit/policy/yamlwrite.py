"""Writes a policy's tree as YAML that reads back the same."""

from collections.abc import Container, Iterator

from reknit.basics.plaintext import one_line
from reknit.policy.diagnostics import Span
from reknit.policy.match import flow_yaml
from reknit.policy.tree import Node


def policy_yaml(tree: Node, *, with_places: bool = False, spread: Container[str] = ()) -> str:
    """`with_places` adds where each value was written. A rule's keys in `spread` get a line for each entry."""
    return "".join(
        f"{line:<58}  # {one_line(str(place), 4096)}\n" if place and with_places else f"{line}\n"
        for line, place in _lines(tree, "", spread)
    )


def _lines(node: Node, indent: str, spread: Container[str]) -> Iterator[tuple[str, Span | None]]:
    for key, member in node.fields.items():
        start = f"{indent}{flow_yaml(key)}:"
        if member.fields:
            yield start, None
            yield from _lines(member, indent + "  ", spread)
        elif member.members and all(rule.fields for rule in member.members):
            yield start, None
            for rule in member.members:
                first, *rest = rule_lines(rule, spread)
                yield f"{indent}  - {first}", rule.span
                yield from ((f"{indent}    {line}", None) for line in rest)
        else:
            yield f"{start} {flow_yaml(member.plain())}", member.label


def rule_lines(rule: Node, spread: Container[str]) -> Iterator[str]:
    for name, value in rule.fields.items():
        if name in spread and value.fields:
            yield f"{name}:"
            yield from (f"  {flow_yaml(key)}: {flow_yaml(each.plain())}" for key, each in value.fields.items())
        else:
            yield f"{name}: {flow_yaml(value.plain())}"
