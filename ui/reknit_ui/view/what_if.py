"""Two runs of one recording, from the first row where they part."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, zip_longest

from reknit.plaintext import one_line
from reknit.policy.load import profile_names
from reknit.policy.match import flow_yaml
from reknit.policy.rules import SCHEMA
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
    """A policy to edit, which does the same as the recorded one until it is changed."""
    policy = trace.policy
    if policy.name not in profile_names():
        return "\n".join(_block(policy.resolved)) + "\n"  # the files that it extended may not be here
    draft = {"schema": SCHEMA, "name": "what-if", "extends": policy.name}
    draft |= {section: policy.resolved[section] for section in ("budgets", "backoff", "timeouts")}
    # The rule that made the first recovery is the likeliest one to change.
    decisions = (each for turn in trace.turns for _, each in turn.decisions if each.section == "recover" and each.rule)
    rules = [policy.rule_as_written("recover", each.rule or "") for each in islice(decisions, 1)]
    return "\n".join(_block({**draft, "recover": rules} if rules else draft)) + "\n"


def _block(fields: Mapping[str, object], indent: str = "") -> Iterator[str]:
    for key, value in fields.items():
        if isinstance(value, dict) and value:
            yield from (f"{indent}{key}:", *_block(value, indent + "  "))
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield f"{indent}{key}:"
            for rule in value:
                for number, (name, member) in enumerate(rule.items()):
                    yield f"{indent}  {'  ' if number else '- '}{name}: {flow_yaml(member)}"
        else:
            yield f"{indent}{key}: {flow_yaml(value)}"


def _said(row: Row) -> list[tuple[str, str]]:
    return [(line.kind, line.text) for line in row.lines]


def _side(trace: Trace, fork: int | None) -> Side:
    rows = [] if fork is None else trace.rows[fork : fork + _ROWS_SHOWN]
    turn = trace.turn_at(rows[0].first if rows else len(trace.steps))
    return Side(one_line(trace.policy.name), turn.status, verdict(turn), [(row.first, row.lines) for row in rows])
