import json

import pytest
from typer.testing import CliRunner

from reknit.policy.load import profile_names
from reknit_ui.cli.main import app


@pytest.mark.parametrize(("parent", "warns"), [("", True), ("extends: default", False)])
def test_a_policy_that_forgot_to_extend_is_valid_but_warned_of(tmp_path, parent, warns):
    (policy := tmp_path / "team.yaml").write_text(f"schema: reknit/v1\n{parent}")
    result = CliRunner().invoke(app, ["check", str(policy)])
    assert result.exit_code == 0
    assert ("nothing is retried" in result.stderr) is warns


def check(tmp_path, body, *flags):
    (policy := tmp_path / "team.yaml").write_text(f"schema: reknit/v1\nextends: default\n{body}")
    result = CliRunner().invoke(app, ["check", str(policy), *flags])
    assert result.exit_code == 0, result.output
    return result


@pytest.mark.parametrize("section", ["classify", "watch"])
@pytest.mark.parametrize("name", ["server_eror", "server_errors", "server-error", "sevrer_error", "Server_Error"])
def test_a_class_that_is_one_slip_from_a_known_one(tmp_path, section, name):
    body = f"{section}:\n  - id: mine\n    when: {{model: m}}\n    class: {name}"
    (warning,) = json.loads(check(tmp_path, body, "--json").stdout)["warnings"]
    assert (warning["severity"], warning["line"], warning["fix"]) == ("warning", 6, "did you mean `server_error`?")
    assert "team.yaml:6" in check(tmp_path, body).stderr


@pytest.mark.parametrize(
    ("name", "read"), [("maintenance", "eof"), ("stall2", "stall2"), ("stall2", "{glob: 'stall*'}")]
)
def test_a_class_that_is_new_or_is_read_is_meant(tmp_path, name, read):
    body = f"""
classify: [{{id: mine, when: {{model: m}}, class: {name}}}]
recover: [{{id: stop, when: {{class: {read}}}, do: fail}}]"""
    assert json.loads(check(tmp_path, body, "--json").stdout)["warnings"] == []


@pytest.mark.parametrize("profile", profile_names())
def test_no_shipped_profile_warns(profile):
    assert json.loads(CliRunner().invoke(app, ["check", profile, "--json"]).stdout)["warnings"] == []
