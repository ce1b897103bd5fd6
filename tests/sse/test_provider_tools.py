"""A tool that the provider has run is not run again by a retry, however it was reported."""

import pytest

from sse.kit import ANSWER, chunk, raw
from support import play


@pytest.mark.parametrize(("place", "attempts"), [("container_auto", 1), ("local", 2)])
def test_a_shell_call_runs_where_its_tool_says(place, attempts):
    item = {"type": "shell_call", "id": "s", "call_id": "c", "action": {"commands": ["./migrate"]}}
    cut = [raw({"type": "response.output_item.done", "output_index": 0, "item": item}), "eof"]
    turns = [{"fields": {"tools": [{"type": "shell", "environment": {"type": place}}]}}]
    assert play(cut, ANSWER, dialect="responses", turns=turns).turn.attempts == attempts


@pytest.mark.parametrize("beside", [{}, {"error": {"message": "boom"}}], ids=str)
@pytest.mark.parametrize(("tool", "attempts"), [("python", 1), ("search", 2)])
def test_a_tool_that_is_reported_beside_the_role_has_run(tool, attempts, beside):
    cut = [raw(chunk({"role": "assistant", "executed_tools": [{"type": tool}]}, **beside)), "eof"]
    assert play(cut, ANSWER).turn.attempts == attempts
