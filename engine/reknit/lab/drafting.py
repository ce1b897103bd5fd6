"""Drafts a rule from the facts of one fault."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from itertools import chain, count

from reknit.basics.errors import InputError
from reknit.basics.jsonio import Json
from reknit.core.interface.notes import Decision
from reknit.core.judging.vetoes import invariant_veto
from reknit.lab.baseline import DRAFT_FILE, Baseline
from reknit.lab.suggesting import Suggestion, setbacks_under, suggested_by, that_worked
from reknit.policy.actions import ACTIONS
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import suggest
from reknit.policy.facts import Facts
from reknit.policy.load import policy_from_text
from reknit.transcript.records import Recording
from reknit.transcript.report import Setback, TurnReport

REPAIR = "repair"
EFFECTS = {REPAIR: "Makes the edits that worked before the request is first sent"} | {
    name: action.effect for name, action in ACTIONS.items()
}
_LOSS_TOLD = {
    "nothing": "Its edits lose nothing.",
    "settings": "Its edits change what the host asked for.",
    "anything": "Take care: its edits lose something protected, which can make the answer wrong.",
}
RETRIES = 3
_MESSAGE_READ = 120
_TELLING = ("error.status", "error.type", "error.code", "error.reason")
_VARYING = re.compile(
    r"(?i:(?:(?<=id[:=] )|(?<=id[:=])|(?<=\bid ))[\w.-]+)"  # whatever is called an id
    r"|[\w.+/-]*\d[\w.+/-]*"
    r"|\b(?=\w*[a-z][A-Z]\w*[A-Z])\w{16,}|\b[a-f]{8,}\b"  # ids that happen to hold no digit
    r"|\*{3,}|[\x00-\x1f\x7f-\x9f]",  # a blanked credential, or a control character
    re.ASCII,
)


class DraftError(InputError):
    """No such rule can be drafted. The text says why."""


@dataclass(frozen=True)
class Draft:
    text: str
    rule: Json
    action: str  # what the rule does, or `repair`
    recording: str
    step: int  # of the fault
    offered: list[str]
    vetoed: dict[str, str]  # each with the reason
    loss: str  # what the rule's edits lose, if it has any


def draft_rule(recording: Recording, baseline: Baseline, turns: list[TurnReport], step: int, action: str = "") -> Draft:
    """For the fault at that step, or the nearest one in its turn. Raises DraftError."""
    if action and action not in EFFECTS:
        raise DraftError(f"there is no action `{action}`; {suggest(action, EFFECTS)}")
    turn = next((each for each in reversed(turns) if each.first_step <= step), turns[0])
    if not turn.faults:
        raise DraftError(f"turn {turn.number} has no fault to draft a rule from")
    step, fault = min(turn.faults, key=lambda each: abs(each[0] - step))
    # The rule must suit the policy that it joins, which may class the fault otherwise than an older one did.
    today = setbacks_under(baseline.policy, recording, turn)
    recovery = _recoveries([*turn.setbacks, *today.values()]).get(fault.attempt)
    if recovery is None:
        raise DraftError(f"no `recover` rule is asked about the fault at step {step}")

    facts, is_error = recovery.facts, recovery.facts["end"] == "error"
    edits = {
        REPAIR: that_worked(recording, baseline, turn, fault.attempt),
        "amend": suggested_by(recording, baseline, turn, fault.attempt, _condition(facts)) if is_error else None,
    }
    rules = {name: _rule(baseline.policy, facts, name, edits.get(name)) for name in EFFECTS}
    vetoed, acting = {}, []
    for name, rule in rules.items():
        if reason := _known_veto(name, facts, edits.get(name)):
            vetoed[name] = reason
            continue
        if name == REPAIR:
            acting.append(name)
            continue
        # Barriers, guards and limits are the engine's to judge, so the rule is tried, with retries to spare.
        trial = policy_from_text(_text(baseline, rule, [], retries=len(turn.faults)), DRAFT_FILE)
        tried = _recoveries(setbacks_under(trial, recording, turn).values())
        if reason := _veto_of(rule["id"], tried.get(fault.attempt)):
            vetoed[name] = reason
        elif any(each.rule == rule["id"] for each in tried.values()):
            acting.append(name)

    offered = [name for name in EFFECTS if name not in vetoed]
    if action in vetoed:
        raise DraftError(f"`{action}` is not on offer here: {vetoed[action]}. On offer: {', '.join(offered)}")
    action = action or min(acting or offered, key=lambda name: _rank(name, recovery, edits.get(name)))
    loss = _LOSS_TOLD[chosen.loses] if (chosen := edits.get(action)) else ""
    text = _text(baseline, rules[action], offered, loss=loss)
    return Draft(text, rules[action], action, recording.name, step, offered, vetoed, loss)


def section_of(rule: Json) -> str:
    return "recover" if "do" in rule else "repairs"


def unused_name(stem: str, taken: Container[str | None]) -> str:
    return next(name for name in chain([stem], (f"{stem}-{number}" for number in count(2))) if name not in taken)


def _rank(action: str, recovery: Decision, edits: Suggestion | None) -> tuple[bool, bool, bool]:
    """Last comes what is unwise: to lose something protected, or to send again what the error has pointed at."""
    is_at_fault = recovery.facts["class"] == "refused" and bool(recovery.facts.get("error.points_at"))
    if edits:
        is_unwise = edits.loses == "anything" and action != REPAIR
    else:
        is_unwise = is_at_fault and ACTIONS[action].tried_again_by is not None
    return is_unwise, action == recovery.result, edits is None


def pattern_for(message: str) -> str:
    """Matches the words of its first line as text, and anything in place of the parts that vary."""
    line = message.strip().partition("\n")[0]
    if len(line) > _MESSAGE_READ:
        line = re.sub(r"(?a)[\w.+/-]+$", "", line[:_MESSAGE_READ])
    parts = (part.strip() for part in _VARYING.split(line))
    return ".*".join(re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", part) for part in parts if re.search(r"\w", part))


def _recoveries(setbacks: Iterable[Setback]) -> dict[int, Decision]:
    """By the attempt whose fault each one answered."""
    return {each.fault.attempt: each.decision for each in setbacks if each.decision}


def _known_veto(action: str, facts: Facts, edits: Suggestion | None) -> str | None:
    if action == REPAIR:
        return None if edits else "no edit that holds for every request got this one through"
    is_unwritten = ACTIONS[action].takes("edits") and not edits
    return invariant_veto(action, facts) or ("the fault suggests no edit" if is_unwritten else None)


def _veto_of(rule_id: str, recovery: Decision | None) -> str | None:
    skipped = recovery.skipped if recovery else ()
    return next((each.reason.partition(": ")[2] for each in skipped if each.vetoed and each.rule == rule_id), None)


def _rule(policy: Policy, facts: Facts, action: str, edits: Suggestion | None) -> Json:
    taken = {*(rule.id for rule in (*policy.document.recover, *policy.document.repairs)), *policy.resolved["budgets"]}
    stem = "my-" + re.sub(r"[^A-Za-z0-9]+", "-", action if action == REPAIR else str(facts["class"]))[:60]
    name = unused_name(stem, taken)
    arguments = edits.arguments if edits else {}
    if action == REPAIR:
        return {"id": name, "when": _scope(facts, edits.loses if edits else "nothing"), **arguments}
    budget = {"budget": name} if ACTIONS[action].tried_again_by else {}
    return {"id": name, "when": _condition(facts), "do": action, **arguments, **budget}


def _scope(facts: Facts, loses: str) -> Json:
    """What one model or provider refuses, another takes. A change that an agent got is not thereby for programs."""
    scope: Json = {name: facts[name] for name in ("upstream.name", "model", "dialect") if facts.get(name)}
    return scope | ({"not": {"host": "unknown"}} if loses != "nothing" and facts["host"] != "unknown" else {})


def _condition(facts: Facts) -> Json:
    ending = _error_clauses(facts) if facts["end"] == "error" else {"end": facts["end"], "upstream": facts["upstream"]}
    return {"class": facts["class"], **ending, "output.delivered": facts["output.delivered"]}


def _error_clauses(facts: Facts) -> Json:
    told = {name: facts[name] for name in _TELLING if name in facts}
    clauses: Json = {
        name: value for name, value in told.items() if isinstance(value, int) or not _VARYING.search(str(value))
    }
    if clauses.get("error.type") == clauses.get("error.code"):
        clauses.pop("error.type", None)
    if pattern := pattern_for(str(facts.get("error.message", ""))):
        clauses["error.message"] = {"pattern": pattern}
    return clauses


def _text(baseline: Baseline, rule: Json, offered: list[str], retries: int = RETRIES, loss: str = "") -> str:
    """A budget of its own keeps the rule bounded, and lets it act where another budget was spent."""
    fields = baseline.fields
    budgets = {"budgets": fields.get("budgets", {}) | {rule["budget"]: retries}} if "budget" in rule else {}
    section, actions = section_of(rule), [name for name in offered if name in ACTIONS]
    about = [*baseline.about, *[f"In {rule['id']}, `do` may be: {', '.join(actions)}."] * ("do" in rule)]
    about += [loss] if loss else []
    changes = {section: [rule, *fields.get(section, [])]} | budgets
    labels = {key: fields[key] for key in ("schema", "name", "extends") if key in fields}
    return Baseline(labels | changes | fields, about).text(changes)  # in that order, so that the rule is seen first
