"""Every YAML format answers a newer `schema` in the same way."""

import pytest

from reknit.policy.diagnostics import PolicyError
from reknit.policy.load import load_policy
from reknit.proxy.config.routes_file import load_routes
from reknit.standin.script import load_scenarios

READERS = {"reknit": load_policy, "reknit-scenarios": load_scenarios, "reknit-routes": lambda at: load_routes(at, {})}


def refusal(family, path, schema):
    path.write_text(f"new_section: {{}}\nschema: {schema}\n")
    with pytest.raises(PolicyError) as refused:
        READERS[family](path)
    return refused.value.diagnostics


@pytest.mark.parametrize("family", READERS)
@pytest.mark.parametrize("version", ["2", "10", "9" * 5000], ids=["2", "10", "huge"])
def test_a_newer_file_gets_one_problem_that_asks_for_an_upgrade(tmp_path, family, version):
    (problem,) = refusal(family, tmp_path / "a.yaml", f"{family}/v{version}")
    assert (problem.code, problem.span.line, problem.fix) == ("newer-schema", 2, "upgrade Reknit")
    assert problem.message.startswith(f"the file is written for `{family}/v{version}`")


@pytest.mark.parametrize("family", READERS)
@pytest.mark.parametrize("schema", ["{}/v0", "{}/v01", "other/v2", "2"])
def test_no_other_schema_counts_as_newer(tmp_path, family, schema):
    assert "newer-schema" not in [each.code for each in refusal(family, tmp_path / "a.yaml", schema.format(family))]
