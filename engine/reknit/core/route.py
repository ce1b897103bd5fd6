"""Which of a route's upstreams are fit to be tried, and when one is rested."""

from dataclasses import replace

from reknit.core.context import Cause, Context
from reknit.core.decisions import RuleWalk
from reknit.core.events import Health
from reknit.core.notes import HealthChanged
from reknit.core.vetoes import policy_veto
from reknit.policy.facts import Value
from reknit.policy.units import show_duration


def choose_start(context: Context) -> None:
    """A turn stays where it is, for its prompt cache, unless that upstream is resting."""
    fit = _fit(context)
    if context.target not in fit and _may_fail_over(context):
        move_to(context, fit[0])


def move_to(context: Context, target: int) -> None:
    context.turn.target, context.turn.attempts_here = target, 0


def further(context: Context) -> list[int]:
    return [target for target in _fit(context) if target > context.target]


def earlier(context: Context) -> list[int]:
    return [target for target in _fit(context) if target < context.target]


def route_facts(context: Context) -> dict[str, Value]:
    facts: dict[str, Value] = {
        "route.fallbacks": len(further(context)),
        "upstream.resting": context.health[context.target].rests_until > context.now,
    }
    if back := earlier(context):
        facts["route.back"] = context.health[back[0]].fault or "unclassified"
    return facts


def note_fault(context: Context, cause: Cause) -> None:
    if len(context.health) == 1:
        return
    walk = RuleWalk(context.policy.rests, context.facts | cause.facts)
    rule, known = walk.next_match(), context.health[context.target]
    health = Health(known.faults + 1 if rule else 0, str(cause.facts["class"]))
    if rule and health.faults >= rule.faults:
        length = cause.failure.retry_after or rule.for_
        health = replace(health, rests_until=context.now + length, probe_for=rule.for_)
        context.out.append(
            walk.decision("rest", f"{context.upstream_name or 'the upstream'} for {show_duration(length)}")
        )
    _note(context, health)


def note_success(context: Context) -> None:
    if context.health[context.target] != Health():
        _note(context, Health())


def _note(context: Context, health: Health) -> None:
    context.health[context.target] = health
    context.out.append(HealthChanged(context.target, health))


def _fit(context: Context) -> list[int]:
    """Those that are not resting; if all are, the one whose rest ends first."""
    ends = [max(health.rests_until, context.now) for health in context.health]
    return [target for target, end in enumerate(ends) if end == min(ends)]


def _may_fail_over(context: Context) -> bool:
    is_used = any("failover" in entry.rule.do for entry in context.policy.recover)
    return is_used and policy_veto(context, "failover", context.facts) is None
