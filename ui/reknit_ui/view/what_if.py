"""Two runs of one recording, from the first row where they part."""

import contextlib
from dataclasses import dataclass
from itertools import islice, zip_longest

from reknit.plaintext import one_line
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import PolicyError, Span
from reknit.policy.load import policy_from_text, profile_names
from reknit.policy.rules import SCHEMA
from reknit.policy.tree import Node
from reknit.policy.yamlwrite import policy_yaml
from reknit_ui.view.lines import Line
from reknit_ui.view.trace import Row, Trace
from reknit_ui.view.verdict import verdict

_ROWS_SHOWN = 300
_OFFERED = ("budgets", "backoff", "timeouts")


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
    if policy.name in profile_names():
        with contextlib.suppress(PolicyError):
            short = _short_draft(trace)
            # A name proves nothing: the profile may have been changed by `--set`, or since it was recorded.
            if _conduct(policy_from_text(short, "what-if")) == _conduct(policy):
                return short
    return policy_yaml(policy.tree.without("extends"))  # the files that it extended may not be here


def _short_draft(trace: Trace) -> str:
    policy = trace.policy
    draft = {"schema": SCHEMA, "name": "what-if", "extends": policy.name}
    draft |= {section: policy.resolved[section] for section in _OFFERED}
    # Writing a setting cancels the inherited overrides of it, so those are written again.
    overrides = [rule for rule in policy.resolved.get("overrides", []) if rule["set"].keys() & set(_OFFERED)]
    # The rule that made the first recovery is the likeliest one to change.
    decisions = (each for turn in trace.turns for _, each in turn.decisions if each.section == "recover" and each.rule)
    recover = [policy.rule_as_written("recover", each.rule or "") for each in islice(decisions, 1)]
    rules = {section: listed for section, listed in (("overrides", overrides), ("recover", recover)) if listed}
    return policy_yaml(Node.of({**draft, **rules}, Span("what-if")))


def _conduct(policy: Policy) -> dict[str, object]:
    return {key: value for key, value in policy.resolved.items() if key not in ("name", "version", "description")}


def _said(row: Row) -> list[tuple[str, str]]:
    return [(line.kind, line.text) for line in row.lines]


def _side(trace: Trace, fork: int | None) -> Side:
    rows = [] if fork is None else trace.rows[fork : fork + _ROWS_SHOWN]
    turn = trace.turn_at(rows[0].first if rows else len(trace.steps))
    return Side(one_line(trace.policy.name), turn.status, verdict(turn), [(row.first, row.lines) for row in rows])
