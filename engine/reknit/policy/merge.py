"""Lays one policy over another: settings by key, rules by id."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from reknit.policy.diagnostics import Diagnostic, suggest
from reknit.policy.rules import RULE_SECTIONS
from reknit.policy.tree import Node

_NOT_INHERITED = ("name", "version", "description", "extends")
_PLACEMENT = ("before", "after", "remove")
_GAP = "(removed)"


@dataclass(frozen=True)
class Layer:
    """What one file says, and what it was written on top of."""

    written: Node
    below: Node


def inheritable(policy: Node) -> Node:
    for key in _NOT_INHERITED:
        policy = policy.without(key)
    return policy


def combine(base: Node, layers: Iterable[Layer]) -> Node:
    """Lays files from several lines of descent over each other. Each has been checked against its own line.

    A removed rule keeps its place until the end, since another line may replace it, remove it too, or be placed by it.
    """
    for layer in layers:
        written = inheritable(layer.written)
        for section in RULE_SECTIONS:
            entries = written.rules(section)
            new = {each.text("id") for each in entries} - {each.text("id") for each in layer.below.rules(section)}
            base = _with_rules(
                base, section, (r for r in base.rules(section) if not (_is_gap(r) and r.text("id") in new))
            )
            written = _with_rules(written, section, (_gap(each) if _is_removal(each, []) else each for each in entries))
        base = lay_over(base, written, [])
    for section in RULE_SECTIONS:
        base = _with_rules(base, section, (rule for rule in base.rules(section) if not _is_gap(rule)))
    return base


def _gap(removal: Node) -> Node:
    return Node.of({"id": removal.text("id"), _GAP: True}, removal.span)


def _is_gap(rule: Node) -> bool:
    return _GAP in rule.fields


def _with_rules(policy: Node, section: str, rules: Iterable[Node]) -> Node:
    if not policy.rules(section):
        return policy
    key, _, rest = section.partition(".")
    member = _with_rules(policy.fields[key], rest, rules) if rest else replace(policy.fields[key], value=list(rules))
    return policy.with_fields(policy.fields | {key: member})


def lay_over(below: Node, above: Node, problems: list[Diagnostic]) -> Node:
    return _merge(yield_to(above, below, "overrides"), above, "", problems)


def settings_of(policy: Node) -> Node:
    for section in RULE_SECTIONS:
        policy = policy.without(*section.split("."))
    return policy


def yield_to(above: Node, below: Node, section: str) -> Node:
    """Takes what `above` sets out of a section's rules; otherwise writing it could change nothing."""
    rules = below.rules(section)
    for path, leaf in above.leaves():
        if leaf.value is not None:  # an empty section sets nothing
            rules = [rule.without("set", *path) for rule in rules]
    return _with_rules(below, section, rules)


def _merge(below: Node | None, above: Node, path: str, problems: list[Diagnostic]) -> Node:
    if above.value is None and below and (path in RULE_SECTIONS or isinstance(below.value, dict)):
        return below  # a section whose entries are all commented out
    if path in RULE_SECTIONS and isinstance(above.value, list | None):
        return replace(above, value=_merge_rules(below.members if below else [], above.members, path, problems))
    if not isinstance(above.value, dict):
        return above
    fields = dict(below.fields) if below else {}
    for key, member in above.value.items():
        fields[key] = _merge(fields.get(key), member, f"{path}.{key}" if path else key, problems)
    return above.with_fields(fields)


def _merge_rules(inherited: list[Node], written: list[Node], section: str, problems: list[Diagnostic]) -> list[Node]:
    rules = list(inherited)
    seen: dict[str, Node] = {}
    on_top: list[Node] = []
    placed: list[tuple[Node, Node]] = []
    successors = {old.value: rule.fields["id"] for rule in rules for old in _former_ids(rule)}
    for entry in written:
        for side in ("before", "after"):
            if (old := entry.text(side)) in successors and _position([*rules, *written], old) is None:
                entry = entry.with_fields(entry.fields | {side: successors[old]})
        name = entry.text("id")
        if name in successors and _position(rules, name) is None and entry.fields.keys().isdisjoint(_PLACEMENT):
            entry = entry.with_fields(entry.fields | {"before": successors[name]})
        rule = entry
        for key in _PLACEMENT:
            rule = rule.without(key)
        if name in seen:
            fix = f"rename one of them; the first is on line {seen[name].span.line}"
            message = f"`{section}` has two rules with the id `{name}`"
            problems.append(Diagnostic("duplicate-id", message, entry.fields["id"].span, fix))
        elif name:
            seen[name] = entry
        position = _position(rules, name)
        if _is_removal(entry, problems):
            if position is not None:
                del rules[position]
            elif name not in successors:
                problems.append(_unknown_rule(entry.fields.get("id", entry), section, rules))
        elif "before" in entry.fields or "after" in entry.fields:
            placed.append((entry, rule))
            if position is not None:
                del rules[position]
        elif position is None:
            on_top.append(rule)
        else:
            rules[position] = rule
    rules = on_top + rules
    _place(placed, rules, section, problems)
    return rules


def _former_ids(rule: Node) -> list[Node]:
    listed = rule.fields["formerly"].members if rule.fields.keys() >= {"id", "formerly"} else []
    return [each for each in listed if isinstance(each.value, str)]


def _is_removal(entry: Node, problems: list[Diagnostic]) -> bool:
    given = [key for key in _PLACEMENT if key in entry.fields]
    if len(given) > 1:
        message = f"`{given[0]}` and `{given[1]}` contradict each other"
        problems.append(Diagnostic("conflict", message, entry.fields[given[1]].label, "keep one of them"))
    flag = entry.fields.get("remove")
    if flag and not isinstance(flag.value, bool):
        problems.append(Diagnostic("wrong-type", "`remove` is true or false", flag.span, "write `remove: true`"))
    return bool(flag and flag.value)


def _place(placed: list[tuple[Node, Node]], rules: list[Node], section: str, problems: list[Diagnostic]) -> None:
    last_after: dict[str | None, str | None] = {}  # rules placed after the same one keep their written order
    while placed:
        # A rule may be placed by one that is itself placed further down the file.
        anchors = (entry.text("before") or entry.text("after") for entry, _ in placed)
        ready = (index for index, anchor in enumerate(anchors) if _position(rules, anchor) is not None)
        entry, rule = placed.pop(next(ready, 0))
        side = "before" if "before" in entry.fields else "after"
        anchor = entry.text(side)
        position = _position(rules, last_after.get(anchor, anchor) if side == "after" else anchor)
        if position is None:
            problems.append(_unknown_rule(entry.fields[side], section, rules))
        rules.insert(0 if position is None else position + (side == "after"), rule)
        if side == "after":
            last_after[anchor] = rule.text("id")


def _position(rules: list[Node], name: str | None) -> int | None:
    return next((index for index, rule in enumerate(rules) if name and rule.text("id") == name), None)


def _unknown_rule(name: Node, section: str, rules: list[Node]) -> Diagnostic:
    fix = suggest(name.plain(), filter(None, (rule.text("id") for rule in rules)))
    return Diagnostic("unknown-rule", f"`{section}` has no rule `{name.plain()}`", name.span, fix)
