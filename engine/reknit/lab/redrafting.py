"""Brings a drafted rule into a policy that someone is editing. Nothing that they typed is lost."""

from contextlib import suppress
from dataclasses import replace

from reknit.basics.jsonio import Json
from reknit.lab.baseline import DRAFT_FILE
from reknit.lab.drafting import REPAIR, RETRIES, Draft, DraftError, section_of, unused_name
from reknit.policy.actions import ACTIONS, ARGUMENTS
from reknit.policy.diagnostics import PolicyError
from reknit.policy.match import flow_yaml
from reknit.policy.tree import Node
from reknit.policy.yamledit import with_first, with_value, without
from reknit.policy.yamlread import normalised, parse_yaml

_SECTIONS = ("recover", "repairs")
# For each fault, its rule as it was last drafted, by which the rule is found again once it has been edited.
Earlier = dict[str, Json]


def drafted_into(text: str, draft: Draft, earlier: Earlier, *, is_chosen: bool) -> Draft:
    """If the text has the fault's rule already, only its action changes, and only if one was chosen.

    Raises DraftError.
    """
    line_end, text = "\r\n" if "\r\n" in text else "\n", normalised(text)
    text += "\n" * (text[-1:] not in "\n")
    before = earlier.get(_fault_of(draft))
    tree = _tree(text)
    if tree.value is None:
        merged = replace(draft, text=text + draft.text)
    elif not is_chosen and (found := _found(tree, before or draft.rule, by_id=bool(before))):
        rule = _renamed(before or draft.rule, found[1].text("id"))
        merged = replace(draft, text=text, rule=rule, action=str(found[1].plain().get("do", REPAIR)), loss="")
    else:
        merged = _merged(text, draft, before)
    _check_kept(tree, merged, before)
    return replace(merged, text=merged.text.replace("\n", line_end))


def remembered(earlier: Earlier, draft: Draft) -> Earlier:
    """An id that was freed, as by an undo, belongs to the fault that took it last."""
    others = {fault: rule for fault, rule in earlier.items() if rule.get("id") != draft.rule["id"]}
    return others | {_fault_of(draft): draft.rule}


def _fault_of(draft: Draft) -> str:
    return f"{draft.recording}:{draft.step}"


def _merged(text: str, draft: Draft, before: Json | None) -> Draft:
    section = section_of(draft.rule)
    if before and section_of(before) != section:
        text, before = _withdrawn(text, before), None
    tree = _tree(text)
    if found := _found(tree, before or draft.rule, by_id=bool(before)):
        position, written = found
        rule = _renamed(draft.rule, written.text("id"))
        if draft.action != REPAIR:
            text = _with_action(text, position, written.plain(), rule, before or {})
    else:
        taken = {each.text("id") for name in _SECTIONS for each in tree.rules(name)}
        rule = _renamed(draft.rule, unused_name(draft.rule["id"], taken))
        text = with_first(text, section, rule)
    budget, tree = rule.get("budget"), _tree(text)
    is_used = any(each.text("budget") == budget for each in tree.rules(section))
    if budget and is_used and budget not in (tree.plain().get("budgets") or {}):
        text = with_value(text, ("budgets", budget), RETRIES)
    return replace(draft, text=text, rule=rule)


def _with_action(text: str, position: int, written: Json, rule: Json, before: Json) -> str:
    """Besides `do`, only what the action needs is added. A typed key that it would refuse becomes a comment."""
    action = ACTIONS[rule["do"]]
    for key, value in rule.items():
        if key == "do" or (key not in written and key not in ("id", "when")):
            text = with_value(text, ("recover", position, key), value)
    for key in (key for key in ARGUMENTS if key in written and not action.takes(key)):
        note = "" if written[key] == before.get(key) else f"Not for `{rule['do']}`"
        text = without(text, ("recover", position, key), note)
    return text


def _withdrawn(text: str, rule: Json) -> str:
    """A repair and a recovery stand in for each other, but one that was edited stays."""
    section, policy, budget = section_of(rule), _tree(text).plain(), rule.get("id", "")
    rules, budgets = policy.get(section) or [], policy.get("budgets") or {}
    spenders = [each for each in _tree(text).rules("recover") if each.text("budget") == budget]
    as_drafted = rule | {"budget": budget} if spenders else rule  # an earlier action may have brought its budget
    if as_drafted not in rules or budgets.get(budget, RETRIES) != RETRIES or len(spenders) > 1:
        return text
    text = without(text, (section, rules.index(as_drafted)) if len(rules) > 1 else (section,))
    if spenders and budget in budgets:
        text = without(text, ("budgets", budget) if len(budgets) > 1 else ("budgets",))
    return text


def _check_kept(tree: Node, merged: Draft, before: Json | None) -> None:
    """An alias is written in one place and read in another, so a change can reach further than was meant."""

    def others(policy: Json) -> Json:
        drafted = (merged.rule["id"], before and before.get("id"))
        rules = (rule for name in _SECTIONS for rule in policy.pop(name, None) or [])
        kept = [rule for rule in rules if not (isinstance(rule, dict) and rule.get("id") in (*drafted, None))]
        budgets = policy.pop("budgets", None) or {}
        return policy | {"recover": kept, "budgets": budgets | dict.fromkeys(drafted)}

    with suppress(PolicyError):
        if tree.value is None or others(tree.plain()) == others(parse_yaml(merged.text, DRAFT_FILE)[0].plain()):
            return
    raise DraftError(f"Your edit is unchanged, since the rule does not fit its layout. Add: {flow_yaml(merged.rule)}")


def _found(tree: Node, rule: Json, *, by_id: bool) -> tuple[int, Node] | None:
    rules = list(enumerate(tree.rules(section_of(rule))))
    keys = ("id", "when") if by_id else ("when",)
    return next(
        (each for key in keys for each in rules if each[1].fields and each[1].plain().get(key) == rule.get(key)), None
    )


def _renamed(rule: Json, name: str | None) -> Json:
    return rule | {key: name for key in ("id", "budget") if name and key in rule}


def _tree(text: str) -> Node:
    try:
        tree = parse_yaml(text, DRAFT_FILE)[0]
    except PolicyError as error:
        problem = error.diagnostics[0]
        raise DraftError(f"Your edit is unchanged. Mend line {problem.span.line} first: {problem.message}") from None
    shapes = [(tree, dict), (tree.at("recover"), list), (tree.at("repairs"), list), (tree.at("budgets"), dict)]
    for node, shape in shapes:
        if node and not isinstance(node.value, shape | None):
            wanted = "a list of rules" if shape is list else "keys with values"
            raise DraftError(f"Your edit is unchanged. Mend line {node.label.line} first: it should hold {wanted}")
    return tree
