"""Upper bounds worked out from the policy's real budgets, which hold however deep the search went."""

from dataclasses import dataclass

from reknit.policy.compiled import Policy
from reknit.policy.rules import RecoverRule
from reknit.policy.settings import Settings

_DOUBLINGS = 33


@dataclass(frozen=True)
class WorstCase:
    """`attempts` and `backoff_ms` are None if some retry is not paid from a finite budget."""

    scope: str
    attempts: int | None
    backoff_ms: int | None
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
    retrying = [entry.rule for entry in policy.recover if entry.rule.id not in dead and _can_repeat(entry.rule)]
    limits = {rule.budget: budget_limit(policy, rule.budget) for rule in retrying if rule.budget}
    uncounted = tuple(rule.id for rule in retrying if limits.get(rule.budget or "") is None)
    scope = "step" if any(settings.budgets.scope == "step" for settings in every) else "turn"
    silence = max(max(settings.timeouts.headers, settings.timeouts.progress) for settings in every)
    if uncounted:
        return WorstCase(scope, None, None, silence, uncounted)
    counts = [limit or 0 for limit in limits.values()]
    return WorstCase(scope, 1 + sum(counts), sum(_backoff(every, count) for count in counts), silence, ())


def _can_repeat(rule: RecoverRule) -> bool:
    """A failover is bounded by the route, which is no part of a policy."""
    reachable = rule.do[: rule.do.index("fail")] if "fail" in rule.do else rule.do
    return any(action != "failover" for action in reachable)


def _backoff(every: list[Settings], retries: int) -> int:
    initial, longest, jitter = (
        max(getattr(each.backoff, key) for each in every) for key in ("initial", "max", "jitter")
    )
    plain = [min(initial << count, longest) for count in range(min(retries, _DOUBLINGS))]
    waits: list[int] = [wait + round(wait * jitter) for wait in plain]
    return sum(waits) + (retries - len(waits)) * max(waits, default=0)
