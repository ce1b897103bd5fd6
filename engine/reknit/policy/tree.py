"""YAML as a tree in which every value remembers where it was written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from reknit.policy.diagnostics import Span


@dataclass(frozen=True, slots=True)
class Node:
    value: dict[str, Node] | list[Node] | str | int | float | bool | None
    span: Span
    key_span: Span | None = None

    @staticmethod
    def of(value: Any, span: Span) -> Node:
        if isinstance(value, dict):
            return Node({str(key): Node.of(member, span) for key, member in value.items()}, span)
        if isinstance(value, list):
            return Node([Node.of(member, span) for member in value], span)
        return Node(value, span)

    @property
    def fields(self) -> dict[str, Node]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def members(self) -> list[Node]:
        return self.value if isinstance(self.value, list) else []

    @property
    def one_or_many(self) -> list[Node]:
        return self.value if isinstance(self.value, list) else [self]

    @property
    def label(self) -> Span:
        """Where the key was written, if the value has one."""
        return self.key_span or self.span

    def text(self, key: str) -> str | None:
        found = self.fields.get(key)
        return found.value if found and isinstance(found.value, str) else None

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: member.plain() for key, member in self.value.items()}
        if isinstance(self.value, list):
            return [member.plain() for member in self.value]
        return self.value

    def at(self, path: str) -> Node | None:
        node: Node | None = self
        for key in path.split("."):
            node = node.fields.get(key) if node else None
        return node

    def rules(self, section: str) -> list[Node]:
        found = self.at(section)
        return found.members if found else []

    def nearest(self, path: Iterable[str | int]) -> Node:
        """The deepest node along a path that may run off the tree."""
        node = self
        for step in path:
            if isinstance(step, int) and step < len(node.members):
                node = node.members[step]
            elif isinstance(step, str) and step in node.fields:
                node = node.fields[step]
        return node

    def with_fields(self, fields: dict[str, Node]) -> Node:
        return replace(self, value=fields)

    def without(self, *path: str) -> Node:
        first, *rest = path
        if first not in self.fields:
            return self
        fields = dict(self.fields)
        if rest:
            fields[first] = fields[first].without(*rest)
        else:
            del fields[first]
        return self.with_fields(fields)

    def leaves(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Node]]:
        if not isinstance(self.value, dict):
            yield path, self
        for key, member in self.fields.items():
            yield from member.leaves((*path, key))
