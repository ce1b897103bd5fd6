"""Upper bounds worked out from the policy's real budgets, which hold however deep the search went."""

from collections.abc import Mapping
from dataclasses import dataclass

from reknit.lab.verify.logic import can_hold, formula, named_bounds
from reknit.policy.actions import ACTIONS
from reknit.policy.compiled import Policy
from reknit.policy.facts import FACTS
from reknit.policy.rules import RecoverRule
from reknit.policy.settings import Backoff, Settings

_DOUBLINGS = 33
# A host is handed the Retry-After, and obeys it in its own time. Another upstream has not asked for one.
_DEAF_TO_RETRY_AFTER = ("host_retry", "failback")


@dataclass(frozen=True)
class WorstCase:
    """None stands for a figure that the budgets do not bound."""

    scope: str
    attempts: int | None
    backoff_ms: int | None
    waiting_ms: int | None  # if the upstream also asks each time for the longest Retry-After that is obeyed
    silence_ms: int  # in one attempt
    uncounted_rules: tuple[str, ...]
    step_ms: int | None  # `limits.step_time`, which ends a step whatever is left of its budgets


def variants(policy: Policy) -> list[Settings]:
    """Each value that a request can get is in one of these."""
    return [policy.settings_with([]), *(policy.settings_with([entry.rule]) for entry in policy.overrides)]


def budget_limit(policy: Policy, name: str) -> int | None:
    limits = [settings.budgets.limit(name) for settings in variants(policy)]
    return None if None in limits else max(limit or 0 for limit in limits)


def worst_case(policy: Policy, dead: set[str]) -> WorstCase:
    every = variants(policy)
    retrying = [entry.rule for entry in policy.recover if entry.rule.id not in dead and repeating(entry.rule)]
    limits = {rule.budget: budget_limit(policy, rule.budget) for rule in retrying if rule.budget}
    uncounted = tuple(rule.id for rule in retrying if limits.get(rule.budget or "") is None)
    scope = "step" if any(settings.budgets.scope == "step" for settings in every) else "turn"
    silence = max(max(settings.timeouts.headers, settings.timeouts.progress) for settings in every)
    step_times = [settings.limits.step_time for settings in every]
    step = None if None in step_times else max(time or 0 for time in step_times)
    silence = _at_most(silence, step) or 0
    if uncounted:
        return WorstCase(scope, None, None, None, silence, uncounted, step)
    backoffs = [settings.backoff for settings in every]
    waiting = [rule for rule in retrying if _waiting(rule)]
    stated = {
        rule.id: ceiling(
            policy, rule, "retry_after", [each for each in _waiting(rule) if each not in _DEAF_TO_RETRY_AFTER]
        )
        for rule in waiting
    }

    def total(at_least: Mapping[str, int | None]) -> int:
        payers = {name: [rule for rule in waiting if rule.budget == name] for name in limits}
        return sum(_waits(backoffs, payers[name], limit or 0, at_least) for name, limit in limits.items())

    cap = step if all(settings.budgets.scope == "step" for settings in every) else None
    longest = None if None in stated.values() else total(stated)
    attempts = 1 + sum(limit or 0 for limit in limits.values())
    return WorstCase(scope, attempts, _at_most(total({}), cap), _at_most(longest, cap), silence, (), step)


def ceiling(policy: Policy, rule: RecoverRule, fact: str, actions: list[str]) -> int | None:
    """The least value past which the rule is sure to take none of these actions, if the policy names one."""
    guards = [[guard.rule for guard in policy.guards if action in guard.rule.forbidden] for action in actions]
    unguarded = [[formula(guard.when, wanted=False) for guard in each] for each in guards]
    for bound in (0, *named_bounds(policy, fact)):
        beyond = formula({fact: {"above": f"{max(0, bound)}ms" if FACTS[fact].type == "duration" else bound}})
        if not any(can_hold([beyond, formula(rule.when), *each]) for each in unguarded):
            return bound
    return None


def repeating(rule: RecoverRule) -> list[str]:
    """A failover is bounded by the route, which is no part of a policy."""
    reachable = rule.do[: rule.do.index("fail")] if "fail" in rule.do else rule.do
    return [action for action in reachable if ACTIONS[action].tried_again_by and action != "failover"]


def _waiting(rule: RecoverRule) -> list[str]:
    return [action for action in repeating(rule) if ACTIONS[action].waits]


def _at_most(figure: int | None, cap: int | None) -> int | None:
    return min((each for each in (figure, cap) if each is not None), default=None)


def _waits(backoffs: list[Backoff], rules: list[RecoverRule], retries: int, at_least: Mapping[str, int | None]) -> int:
    """Each retry of one budget may be made by whichever of its rules then waits longest."""
    waits = [
        max((max(_wait(backoffs, rule, count), at_least.get(rule.id) or 0) for rule in rules), default=0)
        for count in range(min(retries, _DOUBLINGS))
    ]
    return sum(waits) + (retries - len(waits)) * max(waits, default=0)


def _wait(backoffs: list[Backoff], rule: RecoverRule, count: int) -> int:
    if rule.wait is not None:
        return rule.wait
    backoffs = [rule.backoff] if rule.backoff else backoffs
    wait = min(max(each.initial for each in backoffs) << count, max(each.max for each in backoffs))
    return wait + round(wait * max(each.jitter for each in backoffs))
