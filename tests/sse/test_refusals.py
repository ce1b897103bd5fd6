"""Refusals in many providers' words. `default` mends each from what the error points at, or leaves it to the host."""

import copy
import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from reknit.basics.json_paths import ABSENT, find
from reknit.wire.effects import OpenUpstream
from sse.kit import ANSWER
from support import play

GONE = "(gone)"
AGENTS = {"chat": "opencode", "responses": "codex", "messages": "claude-code", "gemini": "gemini-cli"}
CASES = YAML(typ="safe", pure=True).load(Path(__file__).with_name("refusals.yaml"))


def each_case(kind):
    cases = CASES[kind]
    names = tuple(next(iter(cases.values())))
    return pytest.mark.parametrize(names, [pytest.param(*case.values(), id=name) for name, case in cases.items()])


def refused(dialect, request, error, *, agent, status=400):
    """The provider refuses the host's own request, and takes any other."""
    request = copy.deepcopy(request)
    turn = {
        "history": request.pop("history", []),
        "headers": request.pop("headers", {}),
        "fields": request,
        "retries": 0,
    }
    body = {"error": {"message": error}} if isinstance(error, str) else error
    refusals = [[{"error": {"status": status, "body": body}}]] * (2 if status == 500 else 1)
    return play(*refusals, ANSWER, dialect=dialect, host=AGENTS[dialect] if agent else "sdk", turns=[turn])


def last_sent(played):
    opened = played.effects(OpenUpstream)[-1]
    return json.loads(opened.body()) | {"header": dict(opened.headers)}


def holds(body, expected):
    found = {path: [value for _, value in find(body, path) if value is not ABSENT] for path in expected}
    return {path: values[0] if values else GONE for path, values in found.items()}


@pytest.mark.parametrize("agent", [False, True])
@each_case("for_any_host")
def test_a_mend_that_loses_nothing_is_for_any_host(dialect, asked, error, sent, agent):
    played = refused(dialect, asked, error, agent=agent)
    assert (played.turn.attempts, holds(last_sent(played), sent)) == (2, sent)
    assert played.responses[0].text == "Hello, world."


@each_case("for_agents")
def test_a_mend_that_changes_what_was_asked_is_only_for_an_agent(dialect, asked, error, sent):
    played = refused(dialect, asked, error, agent=True)
    assert (played.turn.attempts, holds(last_sent(played), sent)) == (2, sent)
    assert holds(last_sent(refused(dialect, asked, error, agent=False)), sent) != sent


@each_case("for_nobody")
def test_what_is_protected_is_never_changed(dialect, asked, error):
    played = refused(dialect, asked, error, agent=True)
    amendments = [each.rule for each in played.decided("recover") if each.result == "amend"]
    assert set(amendments) <= {"try-plain-turns", "spell-out-schemas", "try-plain-content"}
    assert {name: last_sent(played)[name] for name in asked.keys() - {"history"}} == {
        name: value for name, value in asked.items() if name != "history"
    }
