"""A tool that the provider has run is not run again by a retry, however it was reported."""

import pytest

from sse.kit import ANSWER, chunk, error, once, raw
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


ACTING = [
    ("responses", {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
    ("responses", {"tools": [{"type": "function", "name": "f"}, {"type": "code_interpreter"}]}),
    ("responses", {"tools": [{"type": "mcp", "server_label": "pay"}]}),
    ("responses", {"tools": [{"type": "not_invented_yet"}]}),
    ("responses", {"prompt": {"id": "pmpt_1"}}),
    ("messages", {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]}),
    ("messages", {"mcp_servers": [{"type": "url", "name": "pay"}]}),
    ("chat", {"tools": [{"code_execution": {}}]}),
]
HARMLESS = [
    ("responses", {"tools": [{"type": "shell", "environment": {"type": "local"}}, {"type": "web_search_preview"}]}),
    ("responses", {"tools": [{"type": "custom", "name": "f"}, {"type": "file_search"}, {"type": "apply_patch"}]}),
    ("messages", {"tools": [{"name": "f"}, {"type": "bash_20250124", "name": "bash"}, {"type": "web_fetch_20250910"}]}),
    ("chat", {"tools": [{"function": {"name": "f"}}, {"googleSearch": {}}]}),
]


def attempts_with_no_stream(fault, dialect, fields):
    return play([fault], ANSWER, dialect=dialect, stream=False, turns=once(fields=fields)).turn.attempts


@pytest.mark.parametrize(("dialect", "fields"), ACTING, ids=str)
@pytest.mark.parametrize("fault", [error(500), error(503), error(408), "reset", "eof"], ids=str)
def test_with_no_stream_a_request_whose_tools_may_have_run_is_posted_once(dialect, fields, fault):
    assert attempts_with_no_stream(fault, dialect, fields) == 1


@pytest.mark.parametrize(("dialect", "fields"), ACTING, ids=str)
@pytest.mark.parametrize("fault", [error(429), "unreachable"], ids=str)
def test_a_request_that_never_began_is_posted_again(dialect, fields, fault):
    assert attempts_with_no_stream(fault, dialect, fields) == 2


@pytest.mark.parametrize(("dialect", "fields"), HARMLESS, ids=str)
def test_tools_that_the_host_runs_or_that_only_read_are_no_bar(dialect, fields):
    assert attempts_with_no_stream(error(500), dialect, fields) == 2
