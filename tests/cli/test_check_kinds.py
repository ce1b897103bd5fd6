"""`check` takes a policy or a routes file, and says what any other file is."""

import json
from pathlib import Path

import pytest

from support import play

ROUTES = "schema: reknit-routes/v1\nupstreams: {a: {url: 'http://127.0.0.1:1/v1'}}\nroutes: [{upstream: a%s}]\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_routes_file_is_checked(reknit, encoding):
    Path("routes.yaml").write_text(ROUTES % "", encoding, newline="\r\n")
    assert reknit("check", "routes.yaml").stdout == "routes.yaml: no problems (1 route to 1 upstream)\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (ROUTES % "b", "`upstreams` has no `ab`"),
        (ROUTES % ", profile: team.yaml", "unknown key `timeout`"),
        ((ROUTES % "").partition("\n")[2], "`schema`"),
        ("schema: reknit-scenarios/v1\nscenarios: []", "this is a file of scenarios, not a policy"),
        ("name: shop\nservices: {}\nvolumes: {}", "neither a policy nor a routes file"),
        (play([{"text": "Hi"}, "finish"]).simulation.transcript().decode(), "this is a recording"),
    ],
    ids=["upstream", "its policy", "no schema", "scenarios", "another program's", "recording"],
)
def test_the_one_problem_is_named(reknit, text, said):
    Path("team.yaml").write_text("schema: reknit/v1\nextends: default\ntimeout: {}")
    Path("file").write_text(text, "utf-8")
    (problem,) = json.loads(reknit("check", "file", "--json", exits=1).stdout)["problems"]
    assert said in problem["message"]


def test_another_command_says_what_takes_a_routes_file(reknit):
    Path("routes.yaml").write_text(ROUTES % "")
    assert "this is a routes file, not a policy" in reknit("policy", "show", "routes.yaml", exits=1).stderr


def test_the_help_of_run_names_gemini(reknit):
    assert "gemini" in reknit("run", "--help").stdout
