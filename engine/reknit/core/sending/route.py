"""Which of a route's upstreams are fit to be tried, and when one is rested."""

import math
from dataclasses import replace

from reknit.core.context import Cause, Context
from reknit.core.interface.events import Health
from reknit.core.interface.notes import HealthChanged
from reknit.core.interface.plan import Mend
from reknit.core.judging.decisions import RuleWalk
from reknit.core.judging.vetoes import policy_veto
from reknit.core.state import ThreadState
from reknit.policy.facts import Value
from reknit.policy.units import show_duration


def on_route(state: ThreadState, route: tuple[str, ...]) -> ThreadState:
    """The state, less all that was meant for an upstream whose place in the route another has taken."""
    gone = [at for at, upstream in enumerate(state.route) if route[at : at + 1] != (upstream,)]

    def kept(mends: dict[str, tuple[Mend, ...]]) -> dict[str, tuple[Mend, ...]]:
        return {key: each for key, each in mends.items() if not key.startswith(tuple(f"{at}:" for at in gone))}

    turn = state.turn and replace(state.turn, mends=kept(state.turn.mends))
    if turn and turn.target in gone:
        turn = replace(turn, target=0, attempts_here=0, not_before=0, checkpoint=None)
    if state.conversation_target in gone:
        state = replace(state, conversation="", checkpoint=None)
    return replace(state, route=route, mends=kept(state.mends), turn=turn)


def choose_start(context: Context) -> None:
    """A turn stays where it is, for its prompt cache, unless that upstream is resting."""
    fit = _fit(context)
    if context.target not in fit and (fit[0] < context.target or _would_fail_over(context)):
        move_to(context, fit[0])


def move_to(context: Context, target: int) -> None:
    context.turn.target, context.turn.attempts_here = target, 0


def further(context: Context) -> list[int]:
    """A resting upstream is tried if all are resting, but once is enough for one request."""
    left = context.response.left if context.response else ()
    fit = (target for target in _fit(context) if target > context.target)
    return [target for target in fit if target not in left or not _rest_left(context, target)]


def earlier(context: Context) -> list[int]:
    return sorted(range(context.target), key=lambda target: _rest_left(context, target))


def stated_wait_back(context: Context) -> int:
    """What is left of the wait that the upstream before this one asked for."""
    return next((_rest_left(context, back) * context.health[back].is_stated for back in earlier(context)), 0)


def route_facts(context: Context, cause: Cause) -> dict[str, Value]:
    facts: dict[str, Value] = {
        "route.fallbacks": len(further(context)),
        "upstream.resting": _rest_left(context, context.target) > 0,
    }
    if back := earlier(context):
        facts["route.back"] = context.health[back[0]].fault or "unclassified"
        facts["route.back_in"] = _rest_left(context, back[0])
        facts["route.back_resets_first"] = 0 < stated_wait_back(context) < (cause.failure.retry_after or math.inf)
    return facts


def note_fault(context: Context, cause: Cause) -> None:
    if len(context.health) == 1:
        return
    walk = RuleWalk(context.policy.rests, context.facts | cause.facts)
    rule, known = walk.next_match(), context.health[context.target]
    health = Health(known.faults + 1 if rule else 0, str(cause.facts["class"]))
    if rule and health.faults >= rule.faults:
        stated = cause.failure.retry_after
        length = stated or rule.for_
        health = replace(health, rests_until=context.now + length, is_stated=bool(stated), probe_for=rule.for_)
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


def _rest_left(context: Context, target: int) -> int:
    return max(0, context.health[target].rests_until - context.now)


def _fit(context: Context) -> list[int]:
    """Those that are not resting; if all are, the one whose rest ends first."""
    rests = [_rest_left(context, target) for target in range(len(context.health))]
    return [target for target, rest in enumerate(rests) if rest == min(rests)]


def _would_fail_over(context: Context) -> bool:
    """Whether the policy would move this request on, if it met the fault for which the upstream rests."""
    fault: dict[str, Value] = {"class": context.health[context.target].fault, "output.delivered": False}
    facts = context.facts | fault | {"route.fallbacks": len(further(context)), "upstream.resting": True}
    is_wanted = any("failover" in entry.rule.do for entry in context.policy.recover.matching(facts))
    return is_wanted and policy_veto(context, "failover", facts) is None
