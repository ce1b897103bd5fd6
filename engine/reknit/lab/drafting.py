"""Drafts a `recover` rule from the facts of one fault."""

import re
from dataclasses import dataclass
from itertools import count

from reknit.core.notes import Decision
from reknit.core.vetoes import invariant_veto
from reknit.jsonio import Json
from reknit.lab.baseline import Baseline, baseline_of
from reknit.policy.actions import ACTIONS
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import suggest
from reknit.policy.facts import Facts
from reknit.transcript.player import Player
from reknit.transcript.records import Recording
from reknit.transcript.report import TurnReport, report

_RETRIES = 3
_MESSAGE_READ = 120
_TELLING = ("error.status", "error.type", "error.code", "error.reason")
_VARYING = re.compile(
    r"(?i:(?:(?<=id[:=] )|(?<=id[:=])|(?<=\bid ))[\w.-]+)"  # whatever is called an id
    r"|[\w.+/-]*\d[\w.+/-]*"
    r"|\b(?=\w*[a-z][A-Z]\w*[A-Z])\w{16,}|\b[a-f]{8,}\b"  # ids that happen to hold no digit
    r"|\*{3,}|[\x00-\x1f\x7f-\x9f]",  # a blanked credential, or a control character
    re.ASCII,
)


class DraftError(Exception):
    """No such rule can be drafted. The text says why."""


@dataclass(frozen=True)
class Draft:
    text: str
    rule: Json
    step: int  # of the fault
    offered: list[str]
    vetoed: dict[str, str]  # each with the reason


def draft_rule(recording: Recording, recorded: Policy, turns: list[TurnReport], step: int, action: str = "") -> Draft:
    """For the fault at that step, or the nearest one in its turn. Raises DraftError."""
    position = max((index for index, turn in enumerate(turns) if turn.first_step <= step), default=0)
    turn = turns[position]
    if not turn.faults:
        raise DraftError(f"turn {position + 1} has no fault to draft a rule from")
    step, fault = min(turn.faults, key=lambda each: abs(each[0] - step))
    baseline = baseline_of(recorded)
    # The rule must suit the policy that it joins, which may class the fault otherwise than an older one did.
    again = report(Player(recording, baseline.policy).steps())[position : position + 1]
    met = ((each, at) for each in again for at, its in each.faults if its.attempt == fault.attempt)
    turn, at = next(met, (turn, step))
    decisions = [decision for number, decision in turn.decisions if number == at]
    recovery = next(each for each in decisions if each.section == "recover")
    vetoed = {name: reason for name in ACTIONS if (reason := _veto(name, baseline.policy, recovery.facts, decisions))}
    offered = [name for name in ACTIONS if name not in vetoed]
    action = action or next((name for name in offered if name != recovery.result), offered[0])
    if action not in ACTIONS:
        raise DraftError(f"there is no action `{action}`; {suggest(action, ACTIONS)}")
    if action in vetoed:
        raise DraftError(f"`{action}` is not on offer here: {vetoed[action]}. On offer: {', '.join(offered)}")
    rule = _rule(baseline.policy, recovery.facts, action)
    return Draft(_text(baseline, rule, offered), rule, step, offered, vetoed)


def pattern_for(message: str) -> str:
    """Matches the words of its first line as text, and anything in place of the parts that vary."""
    line = message.strip().partition("\n")[0]
    if len(line) > _MESSAGE_READ:
        line = re.sub(r"(?a)[\w.+/-]+$", "", line[:_MESSAGE_READ])
    parts = (part.strip() for part in _VARYING.split(line))
    return ".*".join(re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", part) for part in parts if re.search(r"\w", part))


def _veto(action: str, policy: Policy, facts: Facts, decisions: list[Decision]) -> str | None:
    standing = facts.get("barriers")
    held = {each.rule for each in decisions if each.section == "guards"}
    reasons = [
        invariant_veto(action, facts),
        *(
            f"the barrier `{each.id}` stands"
            for each in policy.document.barriers
            if isinstance(standing, tuple) and each.id in standing and action in each.forbidden
        ),
        *(
            f"the guard `{each.id}` holds"
            for each in policy.document.guards
            if each.id in held and action in each.forbidden
        ),
        "it needs `edits`, which only you can write" if ACTIONS[action].takes("edits") else None,
    ]
    return None if action == "fail" else next(filter(None, reasons), None)


def _rule(policy: Policy, facts: Facts, action: str) -> Json:
    when: Json = {"class": facts["class"]}
    if facts["end"] == "error":
        told = {name: facts[name] for name in _TELLING if name in facts}
        when |= {
            name: value for name, value in told.items() if isinstance(value, int) or not _VARYING.search(str(value))
        }
        if when.get("error.type") == when.get("error.code"):
            when.pop("error.type", None)
        if pattern := pattern_for(str(facts.get("error.message", ""))):
            when["error.message"] = {"pattern": pattern}
    else:
        when |= {"end": facts["end"], "upstream": facts["upstream"]}
    when["output.delivered"] = facts["output.delivered"]
    taken = {*(rule.id for rule in policy.document.recover), *policy.resolved["budgets"]}
    stem = "my-" + re.sub(r"[^A-Za-z0-9]+", "-", str(facts["class"]))[:60]
    name = next(name for number in count(1) if (name := stem if number == 1 else f"{stem}-{number}") not in taken)
    return {"id": name, "when": when, "do": action} | ({"budget": name} if ACTIONS[action].tried_again_by else {})


def _text(baseline: Baseline, rule: Json, offered: list[str]) -> str:
    """A budget of its own keeps the rule bounded, and lets it act where another budget was spent."""
    fields = baseline.fields
    budgets = {"budgets": fields.get("budgets", {}) | {rule["budget"]: _RETRIES}} if "budget" in rule else {}
    about = [*baseline.about, f"For this fault, the `do` of {rule['id']} may be: {', '.join(offered)}."]
    changes = {"recover": [rule, *fields.get("recover", [])]} | budgets
    labels = {key: fields[key] for key in ("schema", "name", "extends") if key in fields}
    return Baseline(labels | changes | fields, about).text(changes)  # in that order, so that the rule is seen first
