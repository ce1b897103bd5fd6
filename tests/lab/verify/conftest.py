import pytest


@pytest.fixture
def policy_file(tmp_path):
    """Writes a policy that extends `default` with the given YAML."""

    def write(body):
        file = tmp_path / "team.yaml"
        file.write_text(f"schema: reknit/v1\nextends: default\n{body}\n")
        return file

    return write
