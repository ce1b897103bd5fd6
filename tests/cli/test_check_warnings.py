import pytest
from typer.testing import CliRunner

from reknit_ui.cli.main import app


@pytest.mark.parametrize(("parent", "warns"), [("", True), ("extends: default", False)])
def test_a_policy_that_forgot_to_extend_is_valid_but_warned_of(tmp_path, parent, warns):
    (policy := tmp_path / "team.yaml").write_text(f"schema: reknit/v1\n{parent}")
    result = CliRunner().invoke(app, ["check", str(policy)])
    assert result.exit_code == 0
    assert ("nothing is retried" in result.stderr) is warns
