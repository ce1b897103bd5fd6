import json
import shlex

import pytest
from typer.testing import CliRunner

from reknit.basics.bundled import bundled
from reknit.policy.load import load_policy, profile_names
from reknit.standin.mock import open_mock
from reknit.standin.script import load_scenarios
from reknit.standin.virtual import Simulation
from reknit_ui.cli.main import app
from reknit_ui.view.library import Library
from support import DIALECTS, play

HEAD = "schema: reknit-scenarios/v1\n"
ONE_503 = "    attempts: [[{error: {status: 503}}], [{text: Hi}, finish]]\n"


def run(*arguments):
    return CliRunner().invoke(app, ["test", *map(str, arguments)])


@pytest.fixture
def write(tmp_path):
    def write(text, name="cases.yaml"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_folder_and_a_mock_know_the_same_scenario_files(tmp_path, encoding, indent):
    fields = {"schema": "reknit-scenarios/v1", "scenarios": [{"name": "a", "attempts": [["finish"]]}]}
    (file := tmp_path / "cases.yaml").write_text(json.dumps(fields, indent=indent), encoding)
    (tmp_path / "other.yaml").write_text("schema: reknit/v1\njobs:\n  scenarios: all\n")
    assert run(tmp_path).output.endswith("1 passed, 0 failed\n")
    assert len(open_mock(file).dialects) == 1


def test_a_scenario_file_that_cannot_be_decoded_fails_its_folder(tmp_path):
    (tmp_path / "cases.yaml").write_text(f"{HEAD}scenarios:\n  - name: café\n{ONE_503}", "latin-1")
    assert "not UTF-8" in run(tmp_path).output


def test_the_shipped_scenarios_pass_and_cover_every_shipped_rule():
    result = run("--coverage")
    rules = {
        entry.source for name in profile_names() for section in load_policy(name).sections.values() for entry in section
    }
    assert result.exit_code == 0, result.output
    assert f"{len(rules)} of the {len(rules)} rules" in result.output


def test_a_failure_shows_expected_beside_actual_and_opens_at_its_step(write):
    path = write(f"{HEAD}scenarios:\n  - name: wrong\n{ONE_503}    expect: {{attempts: 1, rule: give-up, text: Hi}}\n")
    result = run(path)
    rows = [line.split() for line in result.output.splitlines()]
    assert result.exit_code == 1
    assert f"{path}:3" in rows[0]
    assert rows[2] == ["turn", "1", "attempts", "1", "2"]
    assert rows[3][:4] == ["turn", "1", "rule", "give-up"]
    _, command, saved, _, step = shlex.split(result.output.splitlines()[4])
    trace = Library(type(path)(saved)).trace(saved.rpartition("/")[2])
    assert (command, int(step)) == ("tui", trace.opening_step)


@pytest.mark.parametrize(
    "expect",
    [
        "status: failed",
        "class: eof",
        "text: Ho",
        "http_status: 503",
        "tools: [completed]",
        "tools: {run_command: completed}",
    ],
)
def test_every_expectation_can_fail(write, expect):
    result = run(write(f"{HEAD}scenarios:\n  - name: wrong\n{ONE_503}    expect: {{{expect}}}\n"), "--json")
    (failure,) = json.loads(result.output)["failures"]
    assert [each["key"] for each in failure["mismatches"]] == [expect.partition(":")[0]]


def test_coverage_names_the_policys_own_unused_rule(write, tmp_path):
    rules = "classify:\n  - {id: teapot, when: {http.status: 418}, class: refused}\n"
    write(f"schema: reknit/v1\nextends: default\n{rules}", "team.yaml")
    write(f"\ufeff{HEAD}profile: team.yaml\nscenarios:\n  - name: fine\n{ONE_503}".replace("\n", "\r\n"))
    result = run(tmp_path, "--coverage", "--json")
    assert result.exit_code == 0
    assert json.loads(result.output)["unused_rules"] == [
        {"section": "classify", "rule": "teapot", "source": f"{tmp_path}/team.yaml:4"}
    ]


@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        (f"scenarios:\n  - name: a\n{ONE_503}    expcet: {{}}\n", 5, "did you mean `expect`?"),
        ("scenarios:\n  - name: a\n    attempts: [[finsh]]\n", 4, "finish"),
        ("scenarios:\n  - name: a\n    attempts: [[{txet: a}]]\n", 4, "did you mean `text`?"),
        ("scenarios:\n  - name: a\n    attempts: [[{wait: 5}]]\n", 4, "its unit"),
        (f"profile: nowhere.yaml\nscenarios:\n  - name: a\n{ONE_503}", 2, "relative to this file"),
        (f"scenarios:\n  - name: a\n    set: [timeouts.idle=1s]\n{ONE_503}", 4, "read_idle"),
        (f"scenarios:\n  - name: a\n    turns: [{{history: [{{content: a}}]}}]\n{ONE_503}", 3, "the dialect's own"),
    ],
)
def test_a_bad_file_is_reported_with_its_line_and_a_fix(write, text, line, fix):
    result = run(write(HEAD + text), "--json")
    (problem,) = json.loads(result.output)["problems"]
    assert (result.exit_code, problem["line"]) == (1, line)
    assert fix in problem["fix"]


def test_a_newer_format_asks_for_an_upgrade(write):
    assert "upgrade Reknit" in run(write("schema: reknit-scenarios/v2\nscenarios: []\n")).output


def test_nothing_to_run_is_wrong_usage(tmp_path):
    assert run(tmp_path).exit_code == run(tmp_path / "missing.yaml").exit_code == 2


def test_a_policy_that_never_gives_up_is_cut_off(write):
    text = f"{HEAD}profile: endless\nscenarios:\n  - {{name: a, attempts: [[reset]], expect: {{status: running}}}}\n"
    assert run(write(text)).exit_code == 0


@pytest.mark.parametrize("recording", sorted(bundled("transcripts").glob("*.jsonl")), ids=lambda path: path.stem)
def test_each_example_becomes_a_scenario_that_passes(recording, tmp_path):
    made = run("--from", recording, tmp_path / "made.yaml")
    assert "warning" not in made.output
    assert "status:" in (tmp_path / "made.yaml").read_text()
    assert run(tmp_path / "made.yaml").output == "1 passed, 0 failed\n"
    assert run("--from", recording, tmp_path / "made.yaml").exit_code == 2


@pytest.mark.slow
@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("fault", "fields"),
    [
        (["opening", "pings"], {}),
        ([{"text": "a"}, "eof"], {"turns": [{"retries": 1}]}),
        ([{"error": {"status": 429, "retry_after": "3s"}}], {}),
        (["opening", {"raw": "data: {broken\n\n"}], {}),
        (["cut_call", {"finish": "limit"}], {}),
        ([{"text": "a"}, "pings"], {"turns": [{"leave_after": "3s"}]}),
        ([{"text": "a"}, "silence"], {"host": "codex", "turns": [{"shutdown_after": "3s"}]}),
        ([{"error": {"status": 503}}], {"turns": [{"shutdown_after": "500ms"}]}),
        (["call", "results", "silence"], {"upstream": "cursor", "turns": [{"shutdown_after": "3s"}]}),
        ([{"error": {"status": 503}}], {"turns": [{"retry_now_after": "500ms", "give_up_after": "2s"}]}),
        ([{"error": {"status": 403}}], {"host": "codex", "turns": [{"retries": 1}]}),
        (["finish"], {"stream": False}),
        ([{"error": {"code": "resource_exhausted", "reason": 43}}], {"upstream": "cursor"}),
    ],
)
def test_an_incident_is_reproduced(tmp_path, dialect, fault, fields):
    (recording := tmp_path / "incident.jsonl").write_bytes(
        play(fault, dialect=dialect, **fields).simulation.transcript()
    )
    assert json.loads(run("--from", recording, "--json").output)["departures"] == []


SHIPPED = [
    each
    for name in ("mends", "limits")
    for each in load_scenarios(bundled("policies") / f"scenarios/{name}.yaml")[0].scenarios
    if name == "mends" or each.fallbacks or any(word in each.name for word in ("loop", "finish-reason", "as-text"))
]


@pytest.mark.slow
@pytest.mark.parametrize("shipped", SHIPPED, ids=lambda each: each.name)
def test_mends_loops_failovers_and_odd_finishes_are_reproduced(tmp_path, shipped):
    policy = load_policy(shipped.profile or "default", settings=shipped.set)
    (recording := tmp_path / "incident.jsonl").write_bytes(Simulation(shipped, policy).run().transcript())
    assert "warning" not in run("--from", recording, tmp_path / "made.yaml").output
    assert run(tmp_path / "made.yaml").output == "1 passed, 0 failed\n"


def test_texts_that_only_look_alike_are_shown_by_their_code_points(write):
    case = "scenarios: [{name: a, attempts: [[{text: Caf\xe9}, finish]], expect: {text: Cafe\u0301}}]"
    assert r'"Cafe\u0301"  "Caf\u00e9"' in run(write(HEAD + case)).output
