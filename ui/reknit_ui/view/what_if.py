"""Two runs of one recording, from the first row where they part."""

from dataclasses import dataclass
from itertools import zip_longest

from reknit.plaintext import one_line
from reknit.policy.load import profile_names
from reknit.policy.match import flow_yaml
from reknit_ui.view.lines import Line
from reknit_ui.view.trace import Row, Trace
from reknit_ui.view.verdict import verdict

_ROWS_SHOWN = 300


@dataclass(frozen=True)
class Side:
    policy: str
    status: str
    verdict: str
    rows: list[tuple[int, list[Line]]]  # each with its step


@dataclass(frozen=True)
class Comparison:
    parted_at: int | None  # a step of the recorded run
    sides: tuple[Side, Side]

    @property
    def headline(self) -> str:
        if self.parted_at is None:
            return "Both policies do the same at every step of this recording."
        return f"The two runs part at step {self.parted_at}."


def compare(recorded: Trace, other: Trace) -> Comparison:
    pairs = enumerate(zip_longest(map(_said, recorded.rows), map(_said, other.rows)))
    fork = next((number for number, (ours, theirs) in pairs if ours != theirs), None)
    parted_at = None if fork is None else recorded.rows[min(fork, len(recorded.rows) - 1)].first
    return Comparison(parted_at, (_side(recorded, fork), _side(other, fork)))


def starting_text(trace: Trace) -> str:
    """A policy to edit. It repeats the rule that made the first recovery, as the likeliest one to change."""
    policy = trace.policy
    parent = policy.name if policy.name in profile_names() else "default"
    lines = ["schema: reknit/v1", "name: what-if", f"extends: {parent}"]
    for section in ("budgets", "backoff", "timeouts"):
        lines += [f"{section}:", *(f"  {key}: {flow_yaml(value)}" for key, value in policy.resolved[section].items())]
    decisions = (each for turn in trace.turns for _, each in turn.decisions if each.section == "recover" and each.rule)
    if (first := next(decisions, None)) and (rule := policy.rule_as_written("recover", first.rule or "")):
        lines += ["", "recover:"]
        lines += [
            f"  {'  ' if number else '- '}{key}: {flow_yaml(value)}" for number, (key, value) in enumerate(rule.items())
        ]
    return "\n".join(lines) + "\n"


def _said(row: Row) -> list[tuple[str, str]]:
    return [(line.kind, line.text) for line in row.lines]


def _side(trace: Trace, fork: int | None) -> Side:
    rows = [] if fork is None else trace.rows[fork : fork + _ROWS_SHOWN]
    turn = trace.turn_at(rows[0].first if rows else len(trace.steps))
    return Side(one_line(trace.policy.name), turn.status, verdict(turn), [(row.first, row.lines) for row in rows])
