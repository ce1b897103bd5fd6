"""What a retry costs in time, budget and tokens, and whether the step can afford it."""

import math

from reknit.core.context import Attempt, Context
from reknit.core.digests import fraction
from reknit.core.interface.events import Failure
from reknit.core.interface.tokens import UNKNOWN_COST, Cost, Tokens
from reknit.core.sending import route
from reknit.policy.actions import ACTIONS
from reknit.policy.rules import RecoverRule
from reknit.policy.units import show_duration

_MAX_DOUBLINGS = 32


def wait_for(context: Context, attempt: Attempt, rule: RecoverRule, action: str, failure: Failure) -> int:
    if not ACTIONS[action].waits:
        return 0
    backoff, count = rule.backoff or context.settings.backoff, context.turn.spent.get(_account(rule), 0)
    wait = min(backoff.initial << min(count, _MAX_DOUBLINGS), backoff.max)
    wait += round(wait * backoff.jitter * fraction(context.caller.request.seed, attempt.number))
    if action == "failback":  # this upstream's wait does not bind another, but that one's own may
        return max(wait, route.stated_wait_back(context)) if rule.wait is None else rule.wait
    wait = wait if rule.wait is None else rule.wait
    return wait if action == "host_retry" else max(wait, failure.retry_after or 0)  # a host obeys it for itself


def spent_budget(context: Context, rule: RecoverRule) -> str | None:
    limit = _limit(context, rule)
    is_spent = limit is not None and context.turn.spent.get(_account(rule), 0) >= limit
    return f"the `{rule.budget}` budget of {limit} is spent" if is_spent else None


def passed_limit(context: Context, attempt: Attempt, action: str, wait: int) -> str | None:
    limits, deadline = context.settings.limits, context.step_deadline
    if deadline is not None and context.now + wait >= deadline:
        return f"it would pass the step's limit of {show_duration(limits.step_time or 0)}"
    if ACTIONS[action].tried_again_by == "reknit" and context.now + wait > context.signature_deadline:
        return f"the request's signature would be more than {show_duration(limits.signature_age)} old"
    tokens = context.turn.retry_tokens + sum(cost_of(context, attempt).in_all)
    if limits.retry_tokens is not None and tokens > limits.retry_tokens:
        return f"it would pass the step's limit of {limits.retry_tokens:,} tokens for retries"
    return None


def spend(context: Context, attempt: Attempt, rule: RecoverRule) -> str:
    """Returns what was paid, for people to read."""
    turn, limit = context.turn, _limit(context, rule)
    count = turn.spent[_account(rule)] = turn.spent.get(_account(rule), 0) + 1
    turn.retry_tokens += sum(cost_of(context, attempt).in_all)
    return f"{rule.budget} {count}/{'∞' if limit is None else limit}" if rule.budget else ""


def cost_of(context: Context, attempt: Attempt) -> Cost:
    """A refused request costs nothing. What the upstream did not report, as a cut stream seldom has, is estimated."""
    if attempt.status is None or attempt.status >= 300:
        return UNKNOWN_COST if attempt.status is None else Cost()
    each, usage = context.settings.continuation.characters_per_token, attempt.usage
    read = Tokens(usage.input, 0 if usage.input else math.ceil(context.caller.request.size / each))
    is_final = usage.output and attempt.finish  # a count from before the finish may be far behind
    unreported = 0 if is_final else max(0, math.ceil(attempt.written.size / each) - usage.output)
    return Cost(read, Tokens(usage.output, unreported))


def _account(rule: RecoverRule) -> str:
    return rule.budget or f"rule:{rule.id}"  # an uncounted rule still backs off


def _limit(context: Context, rule: RecoverRule) -> int | None:
    return context.settings.budgets.limit(rule.budget) if rule.budget else None
