"""`default` tells an overflow, a spent limit and throttling apart, whatever the provider calls them."""

from pathlib import Path

import pytest
from ruamel.yaml import YAML

from sse.kit import ANSWER
from support import play

TABLE = YAML(typ="safe").load(Path(__file__).with_name("wordings.yaml"))
ROWS = [pytest.param(name, *row[1:], id=f"{name}-{row[0]}") for name, rows in TABLE.items() for row in rows]


@pytest.mark.parametrize(("fault_class", "status", "error"), ROWS)
def test_a_real_wording(fault_class, status, error):
    played = play([{"error": {"status": status, "body": {"error": error}}}], ANSWER)
    assert played.turns[0].faults[0][1].fault_class == fault_class
    assert sum(turn.attempts for turn in played.turns) == (2 if fault_class == "rate_limit" else 1)


def test_an_agent_that_cannot_be_given_the_error_itself_is_told_the_cause_and_the_reset():
    spent = {"status": 429, "message": "Usage limit reached. Resets in 3h"}
    (seen,) = play([{"error": spent}], host="opencode").responses
    assert "resets in 3h" in seen.error.message
    assert "Usage limit reached" in seen.error.message
