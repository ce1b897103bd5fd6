"""Rules that provably never decide anything. A rule that the search merely did not reach is not one."""

from collections.abc import Iterator

from reknit.lab.verify.findings import Finding
from reknit.lab.verify.logic import can_hold, formula, reads
from reknit.lab.verify.worst_case import budget_limit
from reknit.policy.actions import ACTIONS
from reknit.policy.compiled import Compiled, Policy
from reknit.policy.edits import LOSSES
from reknit.policy.rules import RecoverRule, Rule

_EVERY_MATCH_APPLIES = ("guards", "overrides")


def dead_rules(policy: Policy) -> Iterator[Finding]:
    for section, rules in policy.sections.items():
        sure = section != "terminal.turn"
        opposites = {entry.rule.id: formula(entry.rule.when, wanted=False) for entry in rules}
        for place, entry in enumerate(rules):
            rule, own = entry.rule, formula(entry.rule.when)
            before = () if section in _EVERY_MATCH_APPLIES else rules.entries[:place]
            earlier = {each.rule.id: opposites[each.rule.id] for each in before if _takes_from(each, rule)}
            about = f"the `{section}` rule `{rule.id}`"
            if not can_hold([own], after_attempt=sure):
                yield Finding("never-matches", rule.id, f"{about} has clauses that contradict each other", entry.source)
            elif not can_hold([own, *reversed(earlier.values())], after_attempt=sure):  # the broadest rules come last
                alone = (
                    f"`{name}`" for name, other in earlier.items() if not can_hold([own, other], after_attempt=sure)
                )
                message = f"{about} is shadowed by {next(alone, 'the rules above it')}"
                yield Finding("never-matches", rule.id, message, entry.source)
            elif isinstance(rule, RecoverRule) and (reason := _certain_veto(policy, rule)):
                yield Finding("always-vetoed", rule.id, f"{about} is always vetoed: {reason}", entry.source)


def _takes_from(earlier: Compiled[Rule], later: Rule) -> bool:
    """A vetoed `recover` rule passes the fault on, so it shadows only a rule that would be vetoed too."""
    first = earlier.rule
    if not isinstance(first, RecoverRule) or not isinstance(later, RecoverRule):
        return True
    if reads(earlier.condition, "budget.spent"):  # it changes on the way down the list
        return False
    may_lose_more = LOSSES.index(later.may_lose) > LOSSES.index(first.may_lose)
    edits_alike = all(edit in first.edits for edit in later.edits) and not may_lose_more
    is_vetoed_alike = set(later.do) <= set(first.do) and edits_alike
    return "fail" in first.do or (is_vetoed_alike and first.budget in (None, later.budget))


def _certain_veto(policy: Policy, rule: RecoverRule) -> str | None:
    if "fail" in rule.do:
        return None
    is_paid_for = all(ACTIONS[action].tried_again_by for action in rule.do)
    if is_paid_for and rule.budget and budget_limit(policy, rule.budget) == 0:
        return f"its budget `{rule.budget}` is 0"
    for action in rule.do:
        guards = (guard.rule for guard in policy.guards if action in guard.rule.forbidden)
        vetoes = [*(veto.when for veto in ACTIONS[action].vetoes), *(guard.when for guard in guards)]
        if can_hold([formula(rule.when), *(formula(veto, wanted=False) for veto in vetoes)]):
            return None
    return f"whenever it matches, the core or a guard forbids {' and '.join(rule.do)}"
