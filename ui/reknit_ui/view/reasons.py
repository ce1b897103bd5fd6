"""Why a rule did or did not act in a turn."""

from dataclasses import dataclass

from reknit.basics.plaintext import one_line
from reknit.core.interface.notes import Decision, Skipped
from reknit.core.judging.decisions import BULKY
from reknit.lab.baseline import DRAFT_FILE
from reknit.policy.compiled import Policy
from reknit.policy.facts import Facts
from reknit.policy.match import Clause
from reknit.transcript.losses import is_real_veto
from reknit.transcript.report import TurnReport
from reknit_ui.view.lines import Line
from reknit_ui.view.tones import Tone

_NEAREST = 3
_PARTIES = {"upstream", "host", "dialect"}
_NAMES_OF_FAULT = {"class", "http.status", "error.status", "error.code"}


@dataclass(frozen=True)
class PassedOver:
    rule: str
    wanted: str  # empty for a veto
    found: str
    is_near: bool  # it was vetoed, or nearly acted


def passed_over(policy: Policy, decision: Decision) -> list[PassedOver]:
    """The rules that were vetoed, then those that nearly acted, then the rest from the deciding rule upwards."""
    by_rule: dict[str, list[Skipped]] = {}
    for each in decision.skipped:
        by_rule.setdefault(each.rule, []).append(each)
    clauses = {entry.rule.id: entry.condition.clauses for entry in policy.sections[decision.section]}
    vetoed = [rule for rule in reversed(by_rule) if any(map(is_real_veto, by_rule[rule]))]
    nearness = {
        rule: _nearness(clauses.get(rule, ()), by_rule[rule][0], decision.facts)
        for rule in reversed(by_rule)
        if rule not in vetoed
    }
    others = sorted(nearness, key=lambda rule: -nearness[rule])
    near = {*vetoed, *(rule for rule in others[:_NEAREST] if nearness[rule] > 1)}
    return [_told(by_rule[rule], is_near=rule in near) for rule in (*vetoed, *others)]


def _told(skips: list[Skipped], *, is_near: bool) -> PassedOver:
    first = skips[0]
    if first.vetoed:
        return PassedOver(first.rule, "", one_line("; ".join(map(_objection, skips)), 600), is_near)
    return PassedOver(first.rule, one_line(first.clause or "", 160), one_line(first.reason, 240), is_near)


def _nearness(clauses: tuple[Clause, ...], skipped: Skipped, facts: Facts) -> int:
    """How much of a rule held, if one clause alone stopped it, or its edits found nothing to change."""
    if skipped.vetoed:
        return 1 + sum(map(_weight, clauses))
    at = next((place for place, clause in enumerate(clauses) if clause.text == skipped.clause), None)
    if at is None or "class" in clauses[at].reads or _PARTIES.issuperset(clauses[at].reads):
        return 0  # it was written for another case
    # A decision keeps no long text that it did not read, so a later clause about one counts neither way.
    later = [each for each in clauses[at + 1 :] if all(n in facts or not n.startswith(BULKY) for n in each.reads)]
    return sum(map(_weight, (*clauses[:at], *later))) if all(clause.holds(facts) for clause in later) else 0


def _weight(clause: Clause) -> int:
    """One clause that holds is chance, unless it names the fault. One that only excludes says nothing."""
    if clause.holds({}) or _PARTIES.issuperset(clause.reads):
        return 0
    return 1 if _NAMES_OF_FAULT.isdisjoint(clause.reads) else 2


def fates_of_rules(unedited: Policy, edited: Policy, turn: TurnReport) -> list[Line]:
    """For each rule that the edit added or changed."""
    lines = []
    for section, rules in edited.sections.items():
        for name in (entry.rule.id for entry in rules if entry.source.rpartition(":")[0].endswith(DRAFT_FILE)):
            if edited.rule_as_written(section, name) != unedited.rule_as_written(section, name):
                said, tone = _fate(name, section, [each for each in turn.decisions if each[1].section == section])
                lines.append(Line(section, one_line(f"{name} {said}", 600), tone))
    return lines


def why_not(policy: Policy, turn: TurnReport, start: int) -> list[str]:
    """The rules that were vetoed, or nearly acted, in the first recovery from that step on."""
    recovery = next((each for step, each in turn.decisions if each.section == "recover" and step >= start), None)
    near = [each for each in passed_over(policy, recovery) if each.is_near] if recovery else []
    return [f"{each.rule}: {f'it wants {each.wanted}, but ' if each.wanted else ''}{each.found}" for each in near]


def _fate(name: str, section: str, decisions: list[tuple[int, Decision]]) -> tuple[str, Tone]:
    for step, decision in decisions:
        if decision.rule == name:
            return f"acted at step {step}: {decision.result} {decision.detail}".strip() + ".", "good"
    passed = [(step, each) for step, decision in decisions for each in decision.skipped if each.rule == name]
    if passed:
        step, skipped = max(passed, key=lambda each: each[1].vetoed)
        return f"did not act at step {step}: {_objection(skipped)}.", "warn"
    if decisions:
        step, decision = decisions[0]
        return f"was not reached at step {step}: {decision.rule} stands above it, and decided first.", "warn"
    return f"did not act: no `{section}` rule decided anything in this turn.", "warn"


def _objection(skipped: Skipped) -> str:
    if skipped.vetoed:
        return "`{}` is vetoed, since {}".format(*skipped.reason.split(": ", 1))
    return f"it wants {one_line(skipped.clause or '', 160)}, but {one_line(skipped.reason, 200)}"
