"""Two runs of one recording, turn by turn, each from the first row where they part."""

from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from reknit.basics.plaintext import one_line
from reknit.lab.baseline import recorded_settings, settings_left_out
from reknit.lab.supposing import SupposingPlayer
from reknit.policy.compiled import Policy
from reknit.policy.load import shipped_policy
from reknit.transcript.comparison import difference
from reknit.transcript.player import Player
from reknit.transcript.report import TurnReport
from reknit_ui.view.lines import Line
from reknit_ui.view.reasons import fates_of_rules, why_not
from reknit_ui.view.tones import Tone
from reknit_ui.view.trace import Trace
from reknit_ui.view.tracer import Row, Tracer
from reknit_ui.view.verdict import badge, verdict

_TURNS_LISTED = 8
_OFFERED = ("budgets", "backoff", "timeouts")


@dataclass(frozen=True)
class Side:
    policy: str
    badge: tuple[str, Tone]
    verdict: str
    why_not: list[str]
    rows: list[tuple[int, list[Line]]]  # each with its step


@dataclass(frozen=True)
class Comparison:
    """Of one turn."""

    number: int
    parted_at: int | None  # a step of the recorded run
    sides: tuple[Side, Side]
    rules: list[Line]  # what became of each rule that an edit added or changed
    headline: str = ""


def under_profile(trace: Trace, name: str) -> tuple[Policy, str]:
    """The profile with the recorded settings laid over it, and a sentence that says so."""
    settings = recorded_settings(trace.policy)
    said = f"{name} is replayed with the recorded settings: {', '.join(settings)}." if settings else ""
    return shipped_policy(name, *settings), one_line(said, 600)


def note_on_edit(trace: Trace, edited: Policy) -> str:
    """An edit may have begun on another recording, with other settings."""
    settings = settings_left_out(trace.policy, edited)
    return one_line(f"Your edit does not have these recorded settings: {', '.join(settings)}.", 600) if settings else ""


def replayed(trace: Trace, policy: Policy, *, suppose: bool = False) -> Trace:
    tracer = Tracer((SupposingPlayer if suppose else Player)(trace.recording, policy))
    tracer.take(tracer.player.steps())
    return Trace(trace.recording, policy, tracer)


def compare(recorded: Trace, other: Trace) -> list[Comparison]:
    """One for each recorded turn. A policy that joins turns has fewer, and its last stands for the rest."""
    compared = [
        _compare_turn(recorded, turn, other, other.turns[min(index, len(other.turns) - 1)])
        for index, turn in enumerate(recorded.turns_in_file)  # like the other
    ]
    differing = [each.number for each in compared if each.parted_at is not None]
    return [replace(each, headline=_headline(each, differing, len(compared))) for each in compared]


def starting_text(trace: Trace) -> str:
    """A policy to edit, with the settings and the rule that are the likeliest to be changed."""
    baseline = trace.baseline
    policy = baseline.policy
    offered = {section: policy.resolved[section] for section in _OFFERED}
    # Writing a setting cancels the inherited overrides of it, so those are written again.
    overrides = [rule for rule in policy.resolved.get("overrides", []) if any(map(rule["set"].get, _OFFERED))]
    used = (each.rule for turn in trace.turns for _, each in turn.decisions if each.section == "recover" and each.rule)
    recover = list(islice(filter(None, (policy.rule_as_written("recover", name) for name in used)), 1))
    for section, rules in (("overrides", overrides), ("recover", recover)):
        written = baseline.fields.get(section, [])
        if added := [rule for rule in rules if all(rule["id"] != each["id"] for each in written)]:
            offered[section] = written + added
    return baseline.text(offered)


def _compare_turn(recorded: Trace, ours: TurnReport, other: Trace, theirs: TurnReport) -> Comparison:
    left, right = recorded.rows_of(ours), other.rows_of(theirs)
    fork = _rows_in_common(left, right) if difference(ours, theirs) else None
    parted_at = None if fork is None else left[min(fork, len(left) - 1)].first
    left, right = ([], []) if fork is None else (left[fork:], right[fork:])
    sides = _side(recorded, ours, left), _side(other, theirs, right)
    return Comparison(ours.number, parted_at, sides, fates_of_rules(recorded.baseline.policy, other.policy, theirs))


def _headline(turn: Comparison, differing: list[int], turns: int) -> str:
    if turn.parted_at is not None:
        return f"The two runs part at step {turn.parted_at}" + (f", in turn {turn.number}." if turns > 1 else ".")
    if not differing:
        return "Both policies do the same throughout this recording."
    listed = ", ".join(map(str, differing[:_TURNS_LISTED])) + (", …" if len(differing) > _TURNS_LISTED else "")
    return f"Both policies do the same in turn {turn.number}. They part in turn {listed}."


def _rows_in_common(ours: list[Row], theirs: list[Row]) -> int:
    pairs = zip_longest(map(_conduct, ours), map(_conduct, theirs))
    return next((number for number, (left, right) in enumerate(pairs) if left != right), 0)


def _conduct(row: Row) -> list[tuple[str, str]]:
    """Attempts are numbered along the thread, so one more in an earlier turn must not set the later ones apart."""
    return [(line.kind, line.text.partition(" ")[2] if line.kind == "attempt" else line.text) for line in row.lines]


def _side(trace: Trace, turn: TurnReport, rows: list[Row]) -> Side:
    mark = Line("assumed", "this step was never recorded", "warn")
    shown = [(row.first, [mark, *row.lines] if trace.steps[row.last].assumed else row.lines) for row in rows]
    reasons = why_not(trace.policy, turn, rows[0].first if rows else turn.first_step)
    return Side(one_line(trace.policy.name), badge(turn), verdict(turn), reasons, shown)
