"""Checks what a model's shape cannot: that the names one rule uses are defined by another."""

from collections.abc import Iterator
from dataclasses import replace

from reknit.policy.actions import ACTIONS, ARGUMENTS
from reknit.policy.check_conditions import check_condition
from reknit.policy.diagnostics import Diagnostic, suggest
from reknit.policy.edits import GENERAL, REPAIRS_FOR
from reknit.policy.facts import STAGES_KNOWN_IN
from reknit.policy.merge import lay_over
from reknit.policy.names import Names, budget_limits, defined_names, joined, spent_budgets
from reknit.policy.settings import Settings
from reknit.policy.shape import validate
from reknit.policy.tree import Node


def check_references(policy: Node, inherited: Names) -> Iterator[Diagnostic]:
    """`inherited` holds names that a parent declared, which its rules may still use after a removal."""
    declared = joined(defined_names(policy), inherited)
    yield from _unused_budgets(policy, declared.pop("budgets"))
    for section in STAGES_KNOWN_IN:
        for rule in policy.rules(section):
            if "when" in rule.fields:
                yield from check_condition(rule.fields["when"], section, declared)
    yield from _check_budgets(policy)
    for rule in policy.rules("overrides") + policy.rules("environment"):
        yield from _check_partial_settings(policy, rule)
    for rule in policy.rules("recover"):
        yield from _check_arguments(rule)
    for rule in policy.rules("repairs"):
        yield from _check_repair(rule)


def _unused_budgets(policy: Node, known: list[str]) -> Iterator[Diagnostic]:
    """A new budget that no rule spends is most likely a misspelt one."""
    for name, node in budget_limits(policy):
        if name not in known:
            message = f"no `recover` rule spends a budget `{name}`"
            yield Diagnostic("unknown-budget", message, node.label, suggest(name, known))


def _check_budgets(policy: Node) -> Iterator[Diagnostic]:
    budgets = policy.at("budgets")
    known = [name for name in budgets.fields if name != "scope"] if budgets else []
    read = [(name, node.label) for name, node in spent_budgets(policy)]
    paying = [(name, rule.fields["budget"].span) for rule in policy.rules("recover") if (name := rule.text("budget"))]
    for name, span in read + paying:
        if name not in known:
            yield Diagnostic("unknown-budget", f"`budgets` has no `{name}`", span, suggest(name, known))


def _check_partial_settings(policy: Node, rule: Node) -> Iterator[Diagnostic]:
    changes = rule.fields.get("set")
    if changes and changes.fields:
        problems: list[Diagnostic] = []
        base = policy.with_fields({key: node for key, node in policy.fields.items() if key in Settings.model_fields})
        validate(Settings, lay_over(base, replace(changes, key_span=None), problems), problems)
        yield from problems


def _check_arguments(rule: Node) -> Iterator[Diagnostic]:
    named = [str(each.value) for each in rule.fields["do"].one_or_many] if "do" in rule.fields else []
    if not named or not set(named) <= set(ACTIONS):
        return  # that has been reported
    for argument in ARGUMENTS:
        takers = [name for name, action in ACTIONS.items() if action.takes(argument)]
        if argument in rule.fields and not set(named) & set(takers):
            message, fix = f"`{' and '.join(named)}` takes no `{argument}`", f"it goes with: {', '.join(takers)}"
            yield Diagnostic("conflict", message, rule.fields[argument].label, fix)
    if any(ACTIONS[name].takes("edits") for name in named) and not rule.rules("edits"):
        fix = "add them, such as `edits: [{remove: temperature}]`"
        yield Diagnostic("missing-key", "`edits` is missing", rule.fields["do"].span, fix)
    if "wait" in rule.fields and "backoff" in rule.fields:
        message = "`wait` and `backoff` contradict each other"
        yield Diagnostic("conflict", message, rule.fields["backoff"].label, "keep one of them")


def _check_repair(rule: Node) -> Iterator[Diagnostic]:
    action, defects = rule.text("do"), rule.at("when.defect")
    if "do" not in rule.fields and not rule.rules("edits"):
        yield Diagnostic("missing-key", "`do` is missing", rule.span, "add `do:` with its value, or `edits:`")
    if rule.rules("edits") and "do" in rule.fields:
        yield Diagnostic("conflict", "`do` and `edits` contradict each other", rule.fields["edits"].label, "keep one")
    for target in (edit.fields[key] for edit in rule.rules("edits") for key in ("at", "from") if key in edit.fields):
        yield Diagnostic("conflict", "before sending, there is no error to name a part", target.label, "use `amend`")
    for edit in rule.rules("edits"):
        if general := next((each for each in edit.fields.values() if each.value in GENERAL), None):
            yield Diagnostic("conflict", "before sending, there is no error to go by", general.span, "use `amend`")
        sources = edit.fields["take"].fields.values() if "take" in edit.fields else ()
        for pattern in (each for each in sources if each.value != "thread"):
            yield Diagnostic("conflict", "before sending, there is no error to take from", pattern.span, "use `amend`")
    for defect in defects.one_or_many if defects else []:
        possible = REPAIRS_FOR.get(str(defect.value))
        if possible and action not in possible and any(action in each for each in REPAIRS_FOR.values()):
            message = f"`{action}` cannot repair `{defect.value}`"
            yield Diagnostic("unknown-value", message, rule.fields["do"].span, f"use {' or '.join(possible)}")
