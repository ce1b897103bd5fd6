import json
import shlex

import pytest
from typer.testing import CliRunner

from reknit.policy.load import load_policy, profile_names
from reknit_ui.cli.main import app


def reknit(*arguments, exits=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result.stdout if "--json" in arguments else result.output


@pytest.mark.parametrize("profile", profile_names())
@pytest.mark.slow
def test_shipped_profiles_pass(profile):
    result = json.loads(reknit("verify", profile, "--json"))
    assert (result["ok"], result["findings"]) == (True, [])
    assert sum(matchup["closed"] for matchup in result["stages"]) >= 2
    assert (result["worst_case"]["attempts"] is None) == result["worst_case"]["declared_unbounded"]
    if profile in ("default", "patient"):
        loaded = load_policy(profile)
        waiting = [each for each in loaded.recover if each.rule.wait or each.rule.id == "fail-back"]
        aimed = [each for each in loaded.recover if any(edit.is_chosen_once for edit in each.rule.edits)]
        meant = {each.rule.id for each in (*loaded.watch, *loaded.rests, *waiting, *aimed)}
        assert not meant & set(result["unreached_rules"])
    assert result["may_change_protected_fields"] == []


@pytest.mark.slow
def test_a_finding_prints_the_command_that_opens_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CURSOR_ENDLESS_RETRIES", "1")
    monkeypatch.setattr("reknit.lab.verify.verifier.UPSTREAMS", ("sse",))  # one kind is enough here
    output = reknit("verify", "cursor-cli", "--set", "budgets.server=1", "--out", tmp_path / "a b", exits=1)
    assert "unbounded-retries: `resend-unseen` can retry for ever" in output
    assert "host-retries-server" not in output
    line = next(line for line in output.splitlines() if "reknit tui" in line and "resend-unseen" in line)
    *_, file, _, step = shlex.split(line)
    (turn,) = json.loads(reknit("replay", file, "--json"))["turns"]
    assert (int(step), "resend-unseen") in [(each["step"], each["rule"]) for each in turn["decisions"]]


def test_an_invalid_policy(policy_file):
    file = policy_file("budgets: {server: many}")
    assert "team.yaml:3" in reknit("verify", file, exits=1)
    result = json.loads(reknit("verify", file, "--json", exits=1))
    assert not result["ok"]
    assert result["problems"]


def test_wrong_usage(policy_file):
    assert "POLICY" in reknit("verify", exits=2)
    assert "--out" in reknit("verify", "default", "--out", policy_file(""), exits=2)
