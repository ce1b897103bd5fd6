"""Rules that provably never decide anything. A rule that the search merely did not reach is not one."""

from collections.abc import Iterator
from typing import Any

from reknit.lab.verify.findings import Finding
from reknit.lab.verify.logic import can_hold, formula, reads
from reknit.lab.verify.worst_case import budget_limit
from reknit.policy.compiled import Compiled, Policy
from reknit.policy.rules import RecoverRule, Rule

_EVERY_MATCH_APPLIES = ("guards", "overrides")
_SEEN, _NO_RESULT = {"output.delivered": True}, {"tools.unanswered": {"at_least": 1}}
# Facts under which core/vetoes.py is sure to refuse an action.
VETOED_WHEN: dict[str, list[dict[str, Any]]] = {
    "resend": [_SEEN, _NO_RESULT, {"tools.released": {"at_least": 1}}],
    "resume": [{"upstream": "sse"}, {"checkpoint.eligible": False}],
    "rebuild": [{"upstream": "sse"}, _SEEN, _NO_RESULT],
    "continue": [{"upstream": "cursor"}, {"output.delivered": False}],
    "failover": [_SEEN, _NO_RESULT, {"route.fallbacks": 0}],
    "host_retry": [_NO_RESULT],
}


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
            elif not can_hold([own, *earlier.values()], after_attempt=sure):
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
    return "fail" in first.do or (set(later.do) <= set(first.do) and first.budget in (None, later.budget))


def _certain_veto(policy: Policy, rule: RecoverRule) -> str | None:
    if "fail" in rule.do:
        return None
    if rule.budget and budget_limit(policy, rule.budget) == 0:
        return f"its budget `{rule.budget}` is 0"
    for action in rule.do:
        vetoes = [*VETOED_WHEN[action], *(guard.rule.when for guard in policy.guards if action in guard.rule.forbids)]
        if can_hold([formula(rule.when), *(formula(veto, wanted=False) for veto in vetoes)]):
            return None
    return f"whenever it matches, the core or a guard forbids {' and '.join(rule.do)}"
