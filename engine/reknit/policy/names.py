"""The names that a policy makes up: classes, hosts, barriers and budgets.

A name can outlive the rule that defined it, when a policy removes that rule and inherits others that use it. Such names
are listed under `retired`, so that the resolved policy loads without its parents.
"""

from collections.abc import Iterator

from reknit.policy.facts import SPENT_PREFIX, STAGES_KNOWN_IN
from reknit.policy.match import COMBINATORS
from reknit.policy.tree import Node

Names = dict[str, list[str]]


def defined_names(policy: Node) -> Names:
    def values(section: str, key: str) -> list[str]:
        return [name for rule in policy.rules(section) if (name := rule.text(key))]

    return {
        "class": [*values("watch", "class"), *values("classify", "class"), "unclassified"],
        "host": [*values("identity.hosts", "host"), "unknown"],
        "barriers": values("barriers", "id"),
        "budgets": values("recover", "budget"),
    }


def used_names(policy: Node) -> Names:
    tested = [(fact, option.value) for fact, expected in tests_in(policy) for option in expected.one_or_many]
    texts = [(fact, name) for fact, name in tested if isinstance(name, str)]
    used = {kind: [name for fact, name in texts if fact == kind] for kind in ("class", "host", "barriers")}
    return used | {"budgets": [name for name, _ in budget_limits(policy)]}


def spent_budgets(policy: Node) -> Iterator[tuple[str, Node]]:
    return ((fact.removeprefix(SPENT_PREFIX), node) for fact, node in tests_in(policy) if fact.startswith(SPENT_PREFIX))


def retired_names(policy: Node) -> Names:
    listed = policy.fields["retired"].fields if "retired" in policy.fields else {}
    return {kind: [each.value for each in node.members if isinstance(each.value, str)] for kind, node in listed.items()}


def budget_limits(policy: Node) -> Iterator[tuple[str, Node]]:
    for settings in [policy, *(rule.fields["set"] for rule in policy.rules("overrides") if "set" in rule.fields)]:
        if budgets := settings.at("budgets"):
            yield from ((name, node) for name, node in budgets.fields.items() if name != "scope")


def joined(*groups: Names) -> Names:
    kinds = dict.fromkeys(kind for group in groups for kind in group)
    return {kind: list(dict.fromkeys(name for group in groups for name in group.get(kind, []))) for kind in kinds}


def with_retired(policy: Node, base: Node) -> Node:
    """Lists just the names that need it. `base` holds the settings that a policy has even without `extends`."""
    known = joined(defined_names(policy), used_names(base))
    retired = {kind: sorted(set(names) - set(known[kind])) for kind, names in used_names(policy).items()}
    policy = policy.without("retired")
    if needed := {kind: names for kind, names in retired.items() if names}:
        return policy.with_fields(policy.fields | {"retired": Node.of(needed, policy.fields["name"].span)})
    return policy


def tests_in(policy: Node) -> Iterator[tuple[str, Node]]:
    """Each fact that a rule asks about, with what it expects."""
    rules = (rule for section in STAGES_KNOWN_IN for rule in policy.rules(section))
    return (test for rule in rules if "when" in rule.fields for test in _tested(rule.fields["when"]))


def _tested(when: Node) -> Iterator[tuple[str, Node]]:
    for fact, expected in when.fields.items():
        if fact in COMBINATORS:
            yield from (test for option in expected.one_or_many for test in _tested(option))
        else:
            yield fact, expected
