"""Why a rule did or did not act in a turn."""

from reknit.basics.plaintext import one_line
from reknit.core.interface.notes import Decision, Skipped
from reknit.lab.baseline import DRAFT_FILE
from reknit.policy.compiled import Policy
from reknit.transcript.report import TurnReport
from reknit_ui.view.lines import Line
from reknit_ui.view.tones import Tone


def fates_of_rules(unedited: Policy, edited: Policy, turn: TurnReport) -> list[Line]:
    """For each rule that the edit added or changed."""
    lines = []
    for section, rules in edited.sections.items():
        for name in (entry.rule.id for entry in rules if entry.source.rpartition(":")[0].endswith(DRAFT_FILE)):
            if edited.rule_as_written(section, name) != unedited.rule_as_written(section, name):
                said, tone = _fate(name, section, [each for each in turn.decisions if each[1].section == section])
                lines.append(Line(section, one_line(f"{name} {said}", 600), tone))
    return lines


def why_not(turn: TurnReport, start: int) -> list[str]:
    """The rules that the first recovery from that step on passed over: the vetoed ones, then the nearest."""
    recoveries = (each for step, each in turn.decisions if each.section == "recover" and step >= start)
    nearest_first = reversed(next((each.skipped for each in recoveries), ()))
    ordered = sorted(nearest_first, key=lambda each: not each.vetoed)
    return [one_line(f"{each.rule}: {_objection(each)}", 400) for each in ordered]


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
