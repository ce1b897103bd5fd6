import textwrap

import pytest

from reknit.policy.diagnostics import PolicyError
from reknit.policy.load import load_policy


@pytest.fixture
def write(tmp_path):
    """Writes a policy whose own text starts on line 3."""

    def write(body, name="team.yaml", extends="default"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"schema: reknit/v1\nextends: {extends}\n" + textwrap.dedent(body).lstrip("\n"), "utf-8")
        return path

    return write


@pytest.fixture
def problems():
    def problems(source, **options):
        with pytest.raises(PolicyError) as refusal:
            load_policy(source, **options)
        return refusal.value.diagnostics

    return problems
