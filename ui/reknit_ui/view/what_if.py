"""Two runs of one recording, turn by turn, each from the first row where they part."""

from dataclasses import dataclass
from itertools import islice, zip_longest

from reknit.lab.baseline import baseline_of, recorded_settings
from reknit.lab.supposing import SupposingPlayer
from reknit.plaintext import one_line
from reknit.policy.compiled import Policy
from reknit.policy.load import load_policy
from reknit.transcript.report import TurnReport
from reknit_ui.view.lines import Line
from reknit_ui.view.reasons import fates_of_rules, why_not
from reknit_ui.view.trace import Row, Trace
from reknit_ui.view.verdict import verdict

SUPPOSE = "Suppose the next attempt succeeds"
_OFFERED = ("budgets", "backoff", "timeouts")


@dataclass(frozen=True)
class Side:
    policy: str
    status: str
    is_assumed: bool
    verdict: str
    why_not: list[str]
    rows: list[tuple[int, list[Line]]]  # each with its step


@dataclass(frozen=True)
class Comparison:
    """Of one turn."""

    first_step: int
    parted_at: int | None  # a step of the recorded run
    headline: str
    sides: tuple[Side, Side]
    rules: list[Line]  # what became of each rule that an edit added or changed


def under_profile(trace: Trace, name: str) -> tuple[Policy, str]:
    """The profile with the recorded settings laid over it, and a sentence that says so."""
    settings = recorded_settings(trace.policy)
    said = f"{name} is replayed with the recorded settings: {', '.join(settings)}." if settings else ""
    return load_policy(name, settings=settings), one_line(said, 600)


def replayed(trace: Trace, policy: Policy, *, suppose: bool = False) -> Trace:
    return Trace(trace.recording, policy, SupposingPlayer(trace.recording, policy) if suppose else None)


def compare(recorded: Trace, other: Trace) -> list[Comparison]:
    """One for each recorded turn. A policy that joins turns has fewer, and its last stands for the rest."""
    pairs = [(turn, other.turns[min(index, len(other.turns) - 1)]) for index, turn in enumerate(recorded.turns)]
    rows = [(_rows_of(recorded, ours), _rows_of(other, theirs)) for ours, theirs in pairs]
    forks = [_fork(*both) for both in rows]
    differing = [str(position) for position, fork in enumerate(forks, 1) if fork is not None]
    compared = []
    for position, ((ours, theirs), (left, right), fork) in enumerate(zip(pairs, rows, forks, strict=True), 1):
        parted_at = None if fork is None else left[min(fork, len(left) - 1)].first
        if parted_at is not None:
            headline = f"The two runs part at step {parted_at}" + (f", in turn {position}." if pairs[1:] else ".")
        elif differing:
            listed = ", ".join(differing[:8]) + (", …" if differing[8:] else "")
            headline = f"Both policies do the same in turn {position}. They part in turn {listed}."
        else:
            headline = "Both policies do the same at every step of this recording."
        shown = ([], []) if fork is None else (left[fork:], right[fork:])
        sides = (_side(recorded, ours, shown[0]), _side(other, theirs, shown[1]))
        rules = fates_of_rules(recorded.policy, other.policy, theirs)
        compared.append(Comparison(ours.first_step, parted_at, headline, sides, rules))
    return compared


def starting_text(trace: Trace) -> str:
    """A policy to edit, with the settings and the rule that are the likeliest to be changed."""
    baseline = baseline_of(trace.policy)
    policy = baseline.policy
    offered = {section: policy.resolved[section] for section in _OFFERED}
    # Writing a setting cancels the inherited overrides of it, so those are written again.
    overrides = [rule for rule in policy.resolved.get("overrides", []) if rule["set"].keys() & set(_OFFERED)]
    used = (each.rule for turn in trace.turns for _, each in turn.decisions if each.section == "recover" and each.rule)
    recover = list(islice(filter(None, (policy.rule_as_written("recover", name) for name in used)), 1))
    for section, rules in (("overrides", overrides), ("recover", recover)):
        written = baseline.fields.get(section, [])
        if added := [rule for rule in rules if all(rule["id"] != each["id"] for each in written)]:
            offered[section] = written + added
    return baseline.text(offered)


def _rows_of(trace: Trace, turn: TurnReport) -> list[Row]:
    return trace.rows[trace.row_number(turn.first_step) : trace.row_number(turn.last_step) + 1]


def _fork(ours: list[Row], theirs: list[Row]) -> int | None:
    said = ([[(line.kind, line.text) for line in row.lines] for row in rows] for rows in (ours, theirs))
    return next((number for number, (left, right) in enumerate(zip_longest(*said)) if left != right), None)


def _side(trace: Trace, turn: TurnReport, rows: list[Row]) -> Side:
    mark = Line("assumed", "this step was never recorded", "warn")
    shown = [(row.first, [mark, *row.lines] if trace.steps[row.last].assumed else row.lines) for row in rows]
    reasons = why_not(turn, rows[0].first if rows else turn.first_step)
    return Side(one_line(trace.policy.name), turn.status, bool(turn.assumed), verdict(turn), reasons, shown)
