"""Upper bounds worked out from the policy's real budgets, which hold however deep the search went."""

from dataclasses import dataclass

from reknit.lab.verify.logic import can_hold, formula, largest_bound
from reknit.policy.actions import ACTIONS
from reknit.policy.compiled import Policy
from reknit.policy.facts import FACTS
from reknit.policy.rules import RecoverRule
from reknit.policy.settings import Settings

_DOUBLINGS = 33


@dataclass(frozen=True)
class WorstCase:
    """None stands for a figure that the budgets do not bound."""

    scope: str
    attempts: int | None
    backoff_ms: int | None
    waiting_ms: int | None  # if the upstream also asks each time for the longest Retry-After that is obeyed
    silence_ms: int  # in one attempt
    uncounted_rules: tuple[str, ...]


def variants(policy: Policy) -> list[Settings]:
    """Each value that a request can get is in one of these."""
    return [policy.settings_with([]), *(policy.settings_with([entry.rule]) for entry in policy.overrides)]


def budget_limit(policy: Policy, name: str) -> int | None:
    limits = [settings.budgets.limit(name) for settings in variants(policy)]
    return None if None in limits else max(limit or 0 for limit in limits)


def worst_case(policy: Policy, dead: set[str]) -> WorstCase:
    every = variants(policy)
    retrying = [entry.rule for entry in policy.recover if entry.rule.id not in dead and _repeating(entry.rule)]
    limits = {rule.budget: budget_limit(policy, rule.budget) for rule in retrying if rule.budget}
    uncounted = tuple(rule.id for rule in retrying if limits.get(rule.budget or "") is None)
    scope = "step" if any(settings.budgets.scope == "step" for settings in every) else "turn"
    silence = max(max(settings.timeouts.headers, settings.timeouts.progress) for settings in every)
    if uncounted:
        return WorstCase(scope, None, None, None, silence, uncounted)
    counts = [limit or 0 for limit in limits.values()]
    payers = {name: [rule for rule in retrying if rule.budget == name] for name in limits}
    backoff, waiting = (
        sum(_waits(every, payers[name], limit or 0, at_least) for name, limit in limits.items())
        for at_least in (0, largest_bound(policy, "retry_after"))
    )
    # A host is handed the Retry-After, and obeys it in its own time.
    is_capped = all(has_ceiling(policy, rule, "retry_after", but="host_retry") for rule in retrying if _may_wait(rule))
    return WorstCase(scope, 1 + sum(counts), backoff, waiting if is_capped else None, silence, ())


def has_ceiling(policy: Policy, rule: RecoverRule, fact: str, but: str | None = None) -> bool:
    """Whether the rule is sure not to retry once the fact passes the largest value that the policy names."""
    bound = max(0, largest_bound(policy, fact))
    beyond = formula({fact: {"above": f"{bound}ms" if FACTS[fact].type == "duration" else bound}})
    for action in _repeating(rule):
        unguarded = [
            formula(guard.rule.when, wanted=False) for guard in policy.guards if action in guard.rule.forbidden
        ]
        if action != but and can_hold([beyond, formula(rule.when), *unguarded]):
            return False
    return True


def _repeating(rule: RecoverRule) -> list[str]:
    """A failover is bounded by the route, which is no part of a policy."""
    reachable = rule.do[: rule.do.index("fail")] if "fail" in rule.do else rule.do
    return [action for action in reachable if ACTIONS[action].tried_again_by and action != "failover"]


def _may_wait(rule: RecoverRule) -> bool:
    return any(ACTIONS[action].waits for action in _repeating(rule))


def _waits(every: list[Settings], rules: list[RecoverRule], retries: int, at_least: int) -> int:
    waiting = [rule for rule in rules if _may_wait(rule)]
    at_least = max((max(rule.wait or 0, at_least) for rule in waiting), default=0)
    if all(rule.wait is not None for rule in waiting):
        return retries * at_least
    backoffs = [settings.backoff for settings in every]
    initial, longest = max(each.initial for each in backoffs), max(each.max for each in backoffs)
    jitter = max(each.jitter for each in backoffs)
    plain = [min(initial << count, longest) for count in range(min(retries, _DOUBLINGS))]
    waits = [max(wait + round(wait * jitter), at_least) for wait in plain]
    return sum(waits) + (retries - len(waits)) * max(waits, default=0)
